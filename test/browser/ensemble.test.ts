/** One ensemble with an observer, which the tests take apart in their order. */

import { afterAll, beforeAll, expect, test } from "vitest";
import { hex } from "../../src/base/zxid.ts";
import { ADMIN_ON, prepareWithClientAddresses } from "../support/admin.ts";
import type { TestEnsemble, TestServer } from "../support/servers.ts";
import {
  EPHEMERAL,
  EPHEMERAL_SEQUENTIAL,
  link,
  memberRow,
  open,
  openNode,
  overflowing,
  PATIENTLY,
  page,
  textOf,
  texts,
} from "./rig.ts";

const LONG_NAME = "_c_6f1f2a1e-8a53-4c0e-9d55-0d2c8c1b7e42-lock-";

let ensemble: TestEnsemble;
let leader: TestServer;
/** The follower whose dashboard is open. */
let shown: TestServer;
/** It has the default whitelist. */
let observer: TestServer;

beforeAll(async () => {
  ensemble = await prepareWithClientAddresses({ servers: 3, observers: 1, settings: ADMIN_ON });
  observer = ensemble.member(4);
  observer.configure({ "4lw.commands.whitelist": undefined });
  leader = await ensemble.start();
  shown = ensemble.member(leader.id === 1 ? 2 : 1);
});
afterAll(() => ensemble?.stop());

test("shows members with role, epoch and lag, and charts that move", async () => {
  const client = await shown.connect();
  await open(shown);
  await memberRow(leader).toMatch(/leader 1 0x100000001 0$/);
  await memberRow(shown).toMatch(/this one\) follower 1 0x100000001 0$/);
  await memberRow(observer).toMatch(/observer 1 0x100000001 0$/);
  await textOf("#elections").toContain("the server started");

  await client.create("/busy");
  const legendAfterWrite = () => client.set("/busy", "x").then(() => texts(".legend"));
  await expect.poll(legendAfterWrite, PATIENTLY).toMatch(/writes [1-9][\d.]*\/s.*write [\d.]+ ms/);
  expect(await page.locator("#throughput path.series1").getAttribute("d")).toMatch(/^M\d/);
  await client.close();

  await open(observer);
  await textOf("#identity").toBe("server 4 observer");
  await memberRow(leader).toMatch(/leader 1 0x\w+ 0$/);
});

test("a client of another member is found by its address, or the page says why it has none", async () => {
  const [told, untold] = [await leader.connect(), await observer.connect()];
  await untold.create("/untold", "", EPHEMERAL);
  const why = "Server 4 does not tell: its 4lw.commands.whitelist does not allow cons.";
  await open(shown, { view: "sessions", contains: `127.0.0.1:${told.socket.localPort}` });
  await textOf("#content td a").toBe(hex(told.sessionId));
  await page.getByLabel("Filter").fill(`127.0.0.1:${untold.socket.localPort}`);
  await textOf("#content").toContain(`could not be searched. ${why}`);
  await openNode(shown, "/untold");
  await textOf("#content").toMatch(new RegExp(`opened on server 4 .*${why}`));
});

test("a lock that changes hands while its page's server is down shows a warning, and then its new holder", async () => {
  const [first, second] = [await leader.connect(), await leader.connect({ timeoutMs: 60_000 })];
  const holder = (client: typeof first) =>
    textOf("#children tr:has(.holds)").toContain(
      `${hex(client.sessionId)} 127.0.0.1:${client.socket.localPort} at server ${leader.id}`,
    );
  await first.create("/lock");
  for (const client of [first, second]) await client.create(`/lock/${LONG_NAME}`, "", EPHEMERAL_SEQUENTIAL);
  await openNode(shown, "/lock");
  await holder(first);

  await shown.kill();
  await textOf("#status").toMatch(/no answer This server does not answer\. As of /);
  expect(await page.locator(".stale #children").count()).toBe(1);
  await first.close();
  await shown.start();
  await textOf("#status").toBe(`server ${shown.id} follower Updated just now`);
  expect(await texts("#children")).not.toContain(hex(first.sessionId));
  await holder(second);
});

test("an error from an outage goes when the outage does", async () => {
  await open(shown);
  await textOf("#identity").toContain("follower");
  await shown.kill();
  await link("Sessions").click();
  await textOf("#content").toBe("Waiting for the server…");
  await shown.start();
  await textOf("#content").toContain("at server");
  await textOf("[role=alert]").toBe("");
  await link("Overview").click();
  await textOf("#elections .badge").toBe("rejoin");
});

test("copes with a dead member, and tells the election's cause and how clients came through it", async () => {
  const client = await shown.connect({ timeoutMs: 60_000 });
  await open(shown);
  await leader.pause();
  const write = client.create("/in-flight");
  await expect.poll(async () => (await shown.srvr()).Outstanding, PATIENTLY).toBe("1");
  await leader.kill();
  await write;
  await memberRow(leader).toMatch(/connection refused down/);
  await memberRow(shown).toMatch(/(leader|follower) 2 /);
  await textOf("#status").toContain(`Server ${leader.id} is down.`);
  await textOf("#elections tbody tr:first-child").toMatch(/election .*the link to the leader ended/);
  await textOf("#elections .hold").toMatch(/^Held 1 client here for [\d.]+ m?s\. .* 0 already committed, 1 sent again/);
});

test("the bar, which is always in sight, says whose clients Busiest lacks", async () => {
  await open(shown, { view: "busiest" });
  await textOf("#status").toContain(`The clients of server ${leader.id} are not counted`);
});

test.each([390, 800, 1024])("everything is readable in a window %i px wide", async (width) => {
  await page.setViewportSize({ width, height: 800 });
  for (const [place, longText] of [
    [{ view: "overview" }, ".cause"],
    [{ view: "sessions" }, "td.wide"],
    [{ view: "tree", path: "/lock" }, "#children td"],
    [{ view: "tree", path: `/lock/${LONG_NAME}0000000001` }, "#crumbs"],
    [{ view: "commands", name: "monitor" }, "#answer pre"],
  ] as const) {
    await open(shown, place);
    await textOf("#status .age").toBe("Updated just now");
    expect((await page.locator(longText).first().boundingBox())?.width, longText).toBeGreaterThan(200);
    expect(await overflowing()).toEqual([]);
  }
});

test("without a quorum, every view says so, and a node is kept as last seen", async () => {
  await openNode(shown, "/busy");
  await textOf("pre").toBe("x");
  await ensemble.member(6 - leader.id - shown.id).kill();
  await textOf("#status").toMatch(/looking This server has no quorum.* As of /);
  expect(await texts(".stale pre")).toBe("x");
  await link("Overview").click();
  await memberRow(shown).toContain("looking");
  await memberRow(observer).toContain("looking");
  await textOf("#members .down").toBe("down,down");
  await textOf("[role=alert]").toContain("no quorum");
});
