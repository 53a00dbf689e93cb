import { readFileSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { hex } from "../../src/base/zxid.ts";
import { Op } from "../../src/protocol/codes.ts";
import { ADMIN_ON, createMany } from "../support/admin.ts";
import { startServers, type TestEnsemble, type TestServer } from "../support/servers.ts";
import { OPEN_ACL, type WireClient } from "../support/wire.ts";
import { originOf } from "./chromium.ts";
import {
  ALICE_ONLY,
  EPHEMERAL,
  EPHEMERAL_SEQUENTIAL,
  link,
  MARKUP,
  memberRow,
  nextAnswer,
  open,
  openNode,
  PATIENTLY,
  page,
  textOf,
  texts,
} from "./rig.ts";

let ensemble: TestEnsemble;
let server: TestServer;
let client: WireClient;

beforeAll(async () => {
  ensemble = await startServers({ settings: { ...ADMIN_ON, maxClientCnxns: 0 } });
  server = ensemble.member(1);
  client = await server.connect({ timeoutMs: 60_000 });
});
afterAll(() => ensemble?.stop());

const NAMES = "#children td:first-child";
const scrollY = () => page.evaluate(() => window.scrollY);

async function lineUp(path: string, prefixes: string[]) {
  await client.create(path);
  const paths = [];
  for (const prefix of prefixes) paths.push(await client.create(`${path}/${prefix}`, "", EPHEMERAL_SEQUENTIAL));
  return paths;
}

test("a standalone server has one member and no elections, under a strict policy", async () => {
  const response = await open(server);
  expect(response?.headers()["content-security-policy"]).toMatch(/^default-src 'none'; script-src 'self';/);
  await memberRow(server).toMatch(/this one\) standalone 0 0x\w+ 0$/);
  await textOf("#elections").toContain("holds no elections");
});

test.each(["overview", "sessions", "tree", "commands"])("the %s view says how old it is", async (view) => {
  await open(server, { view });
  await textOf("#status").toBe("server 1 standalone Updated just now");
});

test("names and data stay text", async () => {
  await client.create(`/${MARKUP}`, `<script>alert(2)</script>${MARKUP}`);
  await client.create(`/${MARKUP}/a&b=c#d %2F+`, Buffer.from([0, 255, 16]), EPHEMERAL);
  await openNode(server, "/");
  await link(MARKUP).click();
  await textOf("pre").toBe(`<script>alert(2)</script>${MARKUP}`);
  await textOf("#crumbs").toContain(MARKUP);
  expect(await page.locator("main img, main script").count()).toBe(0);
  await link("a&b=c#d %2F+").first().click();
  await textOf("pre").toBe("00 ff 10");
  for (const id of [hex(client.sessionId), MARKUP]) {
    await open(server, { view: "sessions", id });
    await textOf("main").toContain(MARKUP);
    expect(await page.locator("main img").count()).toBe(0);
  }
});

test("a paused server shows as loading, then as silent, and never one node under another's path", async () => {
  await client.create("/first", "the first value");
  await client.create("/second", "the second value");
  await createMany(
    client,
    Array.from({ length: 100 }, (_, index) => `/first/${index}`),
  );
  await openNode(server, "/first");
  await textOf("pre").toBe("the first value");
  await server.pause();
  try {
    await page.evaluate(() => scrollTo(0, 2000));
    await textOf("#status").toMatch(/^server 1 no answer The server is slow to answer, or has stopped\. As of /);
    expect((await page.getByRole("alert").boundingBox())?.y).toBeGreaterThanOrEqual(0);
    expect(await page.locator(".badge.standalone").count()).toBe(0);
    await openNode(server, "/second");
    await textOf("#crumbs").toContain("second");
    expect(await texts("#content")).toMatch(/^(Loading|Waiting for the server)…$/);
  } finally {
    server.resume();
  }
  await textOf("pre").toBe("the second value");
  await textOf("#status").toBe("server 1 standalone Updated just now");
});

describe("a protected subtree", () => {
  let owner: WireClient;
  beforeAll(async () => {
    owner = await server.connect();
    await owner.auth("digest", "bob:secret");
    await owner.create("/vault", "", 0, [...OPEN_ACL, ...ALICE_ONLY]);
    await owner.create("/vault/payroll", "classified", 0, [{ perms: 31, scheme: "auth", id: "" }]);
    await owner.create("/vault/payroll/open-but-under-it", "", EPHEMERAL);
    await owner.create("/vault/public", "", EPHEMERAL);
  });

  test("keeps its names out of its parent, a session's page and the commands", async () => {
    await openNode(server, "/vault");
    await textOf("#content").toMatch(/Not shown: 1 .*digest:alice:x/);
    expect(await page.content()).not.toMatch(/payroll|V28q/);
    await link(hex(owner.sessionId)).first().click();
    await textOf("#ephemerals").toMatch(/Not shown: 1 .*\/vault\/public$/);
    expect(await page.content()).not.toMatch(/payroll|under-it/);
    await open(server, { view: "commands", name: "dump" });
    await textOf("#answer").toContain("does not show it");
    expect(await page.content()).not.toContain("payroll");
  });

  test("is explained otherwise than a missing node, and does not tell which of its names exist", async () => {
    for (const [path, words] of [
      ["/vault/payroll", "protected by an ACL"],
      ["/vault/missing", "There is no such node."],
      ["/vault/payroll/missing", "protected by an ACL"],
      ["/vault//", "not a path"],
    ]) {
      await openNode(server, path);
      await textOf("#content").toContain(words);
    }
  });
});

describe("sessions", () => {
  test("are found by their address, and by their id in any form", async () => {
    const other = await server.connect();
    const id = hex(other.sessionId);
    const address = `127.0.0.1:${other.socket.localPort}`;
    await open(server, { view: "sessions" });
    for (const filter of [
      address,
      `/${address}`,
      `${address} at server 1`,
      `${other.sessionId}`,
      ` ${id} `,
      id.toUpperCase(),
    ]) {
      await page.getByLabel("Filter").fill("nobody");
      await textOf("#content").toContain("None matches the filter.");
      await page.getByLabel("Filter").fill(filter);
      await textOf("#content td a").toBe(id);
    }
  });

  test("show all of 250 ephemerals, a page at a time, and then their own end", async () => {
    const other = await server.connect();
    const paths = Array.from({ length: 250 }, (_, index) => `/many/${index}`);
    await other.create("/many");
    await Promise.all(paths.map((path) => other.create(path, "", EPHEMERAL)));
    await open(server, { view: "sessions", id: hex(other.sessionId) });
    for (const [from, next] of [
      [0, "Next page (150 more)"],
      [100, "Next page (50 more)"],
      [200, "Previous page"],
      [100, "Previous page"],
    ] as const) {
      await textOf("#ephemerals td").toBe(String(paths.slice(from, from + 100)));
      await link(next).click();
    }
    await other.close();
    await textOf("#content").toMatch(/^There is no such session\. It has ended Its client closed it at 20\S+ \S+ \w/);
  });

  test("a page whose sessions have ended gives way to the last, and leads to the one before", async () => {
    const others = await Promise.all(Array.from({ length: 110 }, () => server.connect({ timeoutMs: 60_000 })));
    const rows = page.locator("#content tbody tr");
    await open(server, { view: "sessions" });
    await link(/^Next page/).click();
    await expect.poll(() => rows.count(), PATIENTLY).toBeLessThan(100);
    const secondPage = await texts("#content td a");
    await page.mouse.move(0, 0);
    await Promise.all(
      others.filter(({ sessionId }) => secondPage.includes(hex(sessionId))).map((each) => each.close()),
    );
    await expect.poll(() => rows.count(), PATIENTLY).toBe(100);
    await textOf("#content td a").toContain(hex(client.sessionId));
    await Promise.all(
      others.filter(({ sessionId }) => !secondPage.includes(hex(sessionId))).map((each) => each.close()),
    );
  });
});

describe("locks", () => {
  test.each([
    [
      "curator-rw",
      ["z-__READ__", "y-__READ__", "x-__WRIT__", "w-__READ__"],
      "holds a read lock,holds a read lock,waits,waits",
    ],
    ["kazoo-rw", ["z__lock__", "y__rlock__"], "holds the lock,waits"],
    ["latch", ["z-latch-", "y-latch-"], "leads,waits"],
    ["group", ["member-", "member-"], ""],
  ])("%s has the turns that its recipe gives", async (name, prefixes, turns) => {
    const paths = await lineUp(`/${name}`, prefixes);
    await openNode(server, `/${name}`);
    await textOf(NAMES).toBe(String(paths.map((path) => path.split("/")[2])));
    expect(await texts("#children .badge")).toBe(turns);
  });

  test("a filter does not make a holder of the first that it finds", async () => {
    await lineUp("/filtered", ["a-lock-", "b-lock-"]);
    await open(server, { view: "tree", path: "/filtered", contains: "b-" });
    await textOf("#children .badge").toBe("waits");
  });

  test("names that end in a timestamp imply no lock, and are in the order of the alphabet", async () => {
    const names = ["a-lock-1798316000", "b-1799999999999", "b-1800000005000", "c-lock-1798315000"];
    await client.create("/stamped");
    for (const name of names) await client.create(`/stamped/${name}`, "", EPHEMERAL);
    await openNode(server, "/stamped");
    await textOf(NAMES).toBe(String(names));
    expect(await texts("#children .badge")).toBe("");
  });

  test("a lock changes hands by itself, and no row moves under the pointer", async () => {
    const [first] = await lineUp("/moving", ["lock-", "lock-", "lock-"]);
    await openNode(server, "/moving");
    const pointed = link("lock-0000000001");
    await pointed.hover();
    const box = await pointed.boundingBox();
    await client.delete(first);
    await textOf("#children tbody tr").toMatch(/^lock-0+ no longer in this list,lock-0+1 holds the lock .*2 waits/);
    expect(await pointed.boundingBox()).toEqual(box);
    await page.mouse.move(0, 0);
    await textOf(NAMES).toBe("lock-0000000001,lock-0000000002");
  });
});

test("JSON is indented with all its digits, times have a zone, and blanks in a name show", async () => {
  const json = '{"id":12345678901234567890,"a, b":[{},"{"]}';
  await client.create("/twin", "the other one");
  await client.create("/twin ", json);
  await openNode(server, "/");
  await textOf(NAMES).toContain("twin,twin");
  expect((await page.locator("#children .blank").boundingBox())?.width).toBeGreaterThan(5);
  await page.getByLabel("Go to a path").fill("/twin ");
  await page.keyboard.press("Enter");
  const shown = () => expect.poll(() => page.locator("#data pre").textContent(), PATIENTLY);
  await shown().toBe('{\n  "id": 12345678901234567890,\n  "a, b": [\n    {},\n    "{"\n  ]\n}');
  expect(await page.locator("#crumbs .blank").getAttribute("title")).toBe("U+0020");
  await textOf(".stat").toMatch(/ctime \S+ \d\d:\d\d:\d\d [A-Z]{3}/);
  await page.getByRole("button", { name: "Show as stored" }).click();
  await shown().toBe(json);
});

test("cookies that are too large are named as the cause", async () => {
  await open(server);
  await textOf("#identity").toContain("standalone");
  const cookies = Array.from({ length: 5 }, (_, index) => ({
    name: `c${index}`,
    value: "x".repeat(4000),
    url: originOf(server),
  }));
  await page.context().addCookies(cookies);
  await textOf("[role=alert]").toContain("clear this host's cookies");
  await page.context().clearCookies();
});

test("a ping is no read", async () => {
  await open(server);
  const legendAfterPing = () => client.ok({ op: Op.ping }).then(() => texts("#throughput .legend"));
  await expect.poll(legendAfterPing, PATIENTLY).toMatch(/^reads 0\/s .* pings [1-9]/);
});

test("a size has no false digit, and a long value can be read to its end and saved", async () => {
  const value = Buffer.from(`${"a line of text\n".repeat(20_000)}the end`);
  await client.create("/value", Buffer.alloc(1023));
  await openNode(server, "/value");
  await textOf("#data h2").toBe("Data · 1,023 B");
  await client.set("/value", value);
  await textOf("#data .note").toContain("Only the first 64 KiB");
  await page.getByRole("button", { name: "Show all" }).click();
  await expect.poll(async () => (await page.locator("pre").textContent()) === String(value), PATIENTLY).toBe(true);
  const [download] = await Promise.all([page.waitForEvent("download"), link("Download").click()]);
  expect(download.suggestedFilename()).toBe("value");
  expect(readFileSync(await download.path()).equals(value)).toBe(true);
});

test("the commands are part of the page, each with a line, and no click resets anything", async () => {
  await open(server);
  await page.goto(`${originOf(server)}commands`, { waitUntil: "commit" });
  await textOf("header a[aria-current]").toBe("Commands");
  await textOf("#commands").toContain("zabstate");
  expect(await page.locator("#commands td:last-child:empty").count()).toBe(0);
  await link("connections").click();
  await textOf("#answer").toContain(`"session_id": ${client.sessionId},`);
  expect(await page.locator("#answer pre").textContent()).toContain('"connections": [\n    {\n      "');
  await textOf("#status .age").toMatch(/^Updated \d+ s ago$/);
  const newcomer = await server.connect();
  await link("connections").click();
  await textOf("#answer").toContain(`"session_id": ${newcomer.sessionId},`);
  await Promise.all(Array.from({ length: 50 }, () => client.exists("/")));
  const received = Number((await server.srvr()).Received);
  await link("stat_reset").click();
  await textOf("#answer pre").toBe(`curl ${originOf(server)}commands/stat_reset`);
  await nextAnswer("commands");
  expect(Number((await server.srvr()).Received)).toBeGreaterThan(received);
});

describe("the browser's usual ways", () => {
  const name = (index: number) => `child-${String(index).padStart(6, "0")}`;
  const names = (from: number) => String(Array.from({ length: 100 }, (_, index) => name(from + index)));
  const focused = () => texts(":focus");
  beforeAll(() =>
    createMany(client, ["/wide", ...Array.from({ length: 10_000 }, (_, index) => `/wide/${name(9999 - index)}`)]),
  );

  test("the keyboard pages through a list, and keeps its place", async () => {
    await openNode(server, "/wide");
    await textOf(NAMES).toBe(names(0));
    await link("Next page (9,900 more)").focus();
    for (const from of [100, 200]) {
      await page.keyboard.press("Enter");
      await textOf(NAMES).toBe(names(from));
    }
    await nextAnswer("node");
    expect(await focused()).toBe("Next page (9,700 more)");
    await open(server, { view: "tree", path: "/wide", after: "zzz" });
    await textOf(NAMES).toBe(names(9900));
    await link("Previous page").click();
    await textOf(NAMES).toBe(names(9800));
  });

  test("Back returns to the same scroll and the same link", async () => {
    await openNode(server, "/wide");
    await link(name(70)).focus();
    const before = await scrollY();
    expect(before).toBeGreaterThan(1000);
    await page.keyboard.press("Enter");
    await textOf("#children").toContain("None to show.");
    await page.goBack();
    await textOf(NAMES).toBe(names(0));
    expect([await scrollY(), await focused()]).toEqual([before, name(70)]);
  });

  test("typing a filter keeps the focus, and adds no step to Back", async () => {
    await openNode(server, "/");
    await link("wide").click();
    await textOf(NAMES).toBe(names(0));
    await page.getByLabel("Filter").focus();
    await page.keyboard.type("d-0099");
    await textOf(NAMES).toBe(names(9900));
    await page.keyboard.type("99");
    await textOf(NAMES).toBe(name(9999));
    await page.goBack();
    await textOf("#crumbs").toBe("root");
  });

  test("a pasted path opens its node", async () => {
    await openNode(server, "/");
    await page.getByLabel("Go to a path").fill(` /wide/${name(7)}/ `);
    await page.keyboard.press("Enter");
    await textOf("#crumbs").toBe(`root / wide / ${name(7)}`);
  });

  test("a selected zxid stays selected while writes go on, and the page says that it has paused", async () => {
    await open(server);
    const zxid = page.locator("#figures dd").first();
    await zxid.dblclick({ position: { x: 10, y: 10 } });
    const selection = () => page.evaluate(() => String(getSelection()).trim());
    const selected = await selection();
    expect(selected).toMatch(/^0x\w+$/);
    await client.set("/wide", "x");
    await nextAnswer("overview");
    expect(await selection()).toBe(selected);
    expect(await texts("#status")).toContain("Paused while text is selected");
    await page.mouse.click(5, 300);
    await expect.poll(() => zxid.innerText(), PATIENTLY).not.toBe(selected);
  });
});
