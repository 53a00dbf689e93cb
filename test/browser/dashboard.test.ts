import { existsSync } from "node:fs";
import { type Browser, chromium, type Page } from "playwright-core";
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { hex } from "../../src/base/zxid.ts";
import { Permission } from "../../src/protocol/codes.ts";
import { ADMIN_ON, createMany, prepareWithClientAddresses } from "../support/admin.ts";
import type { TestEnsemble, TestServer } from "../support/servers.ts";
import { OPEN_ACL, type WireClient } from "../support/wire.ts";

const CHROMIUM = process.env.CHROMIUM ?? "/usr/bin/chromium";
const MARKUP = "<img src=x onerror=alert(1)>";
const HASH = "V28q/NynI4JI3Rk54h0r8O5kMug=";
const EPHEMERAL_SEQUENTIAL = 3;

let ensemble: TestEnsemble;
let leader: TestServer;
/** The follower whose dashboard is open. */
let shown: TestServer;
let client: WireClient;
let browser: Browser;
let page: Page;
let origin: string;
const faults: string[] = [];

beforeAll(async () => {
  if (!existsSync(CHROMIUM)) throw new Error("Install Chromium (apt-get install chromium), or name it in CHROMIUM");
  ensemble = await prepareWithClientAddresses({ servers: 3, observers: 1, settings: ADMIN_ON });
  [leader, browser] = await Promise.all([ensemble.start(), chromium.launch({ executablePath: CHROMIUM })]);
  shown = ensemble.member(leader.id === 1 ? 2 : 1);
  client = await shown.connect();
  origin = `http://127.0.0.1:${shown.ports.admin}/`;
  page = await browser.newPage();
  page.on("dialog", (dialog) => void faults.push(`a dialog: ${dialog.message()}`));
  page.on("pageerror", (error) => void faults.push(error.message));
  page.on("console", (line) => void (/Content Security|Trusted/.test(line.text()) && faults.push(line.text())));
  page.on("request", (request) => {
    if (!request.url().startsWith(origin) || request.method() !== "GET") faults.push(request.url());
  });
});
afterEach(() => expect(faults).toEqual([]));
afterAll(async () => {
  await browser?.close();
  await ensemble?.stop();
});

const textOf = (selector: string) =>
  expect.poll(() => page.locator(selector).allInnerTexts().then(String), { timeout: 30_000 });
const click = (name: string | RegExp) => page.getByRole("link", { name, exact: true }).click();
const open = (path: string) => page.goto(`${origin}#${new URLSearchParams({ view: "tree", path })}`);
const memberRow = ({ id }: { id: number }) => textOf(`#members tbody tr:nth-child(${id})`);

test("shows members with role, epoch and lag, and charts that move", async () => {
  const response = await page.goto(origin);
  expect(response?.headers()["content-security-policy"]).toMatch(/^default-src 'none'; script-src 'self';/);
  await memberRow(leader).toMatch(/leader\s+1\s+0x100000001\s+0$/);
  await memberRow(shown).toMatch(/this one\)\s+follower\s+1\s+0x100000001\s+0$/);
  await memberRow({ id: 4 }).toMatch(/observer\s+1\s+0x100000001\s+0$/);
  await textOf("#elections").toContain("the server started");

  await client.create("/busy");
  const legendAfterWrite = async () => {
    await client.set("/busy", "x");
    return String(await page.locator(".legend").allInnerTexts());
  };
  await expect.poll(legendAfterWrite, { timeout: 30_000 }).toMatch(/writes [1-9][\d.]*\/s.*write [\d.]+ ms/s);
  expect(await page.locator("#throughput path.series1").getAttribute("d")).toMatch(/^M\d/);
});

test("names and data stay text", async () => {
  await client.create(`/${MARKUP}`, `<script>alert(2)</script>${MARKUP}`);
  await client.create(`/${MARKUP}/a&b=c#d %2F+`, Buffer.from([0, 255, 16]));
  await click("Tree");
  await click(MARKUP);
  await textOf("pre").toBe(`<script>alert(2)</script>${MARKUP}`);
  await textOf("#crumbs").toContain(MARKUP);
  expect(await page.locator("main img, main script").count()).toBe(0);
  await click("a&b=c#d %2F+");
  await textOf("pre").toBe("00 ff 10");
});

test("a protected node is not shown, and no ACL shows its hash", async () => {
  const owner = { perms: Permission.all, scheme: "digest", id: `alice:${HASH}` };
  await client.create("/vault", "", 0, [...OPEN_ACL, owner]);
  await client.create("/vault/payroll", "classified", 0, [owner]);
  await open("/vault");
  await textOf("#content").toMatch(/Not shown: 1 .*digest:alice:x/s);
  expect(await page.content()).not.toMatch(/payroll|V28q/);
  await open("/vault/payroll");
  await textOf("#content").toContain("an anonymous client may not read it");
  expect(await page.content()).not.toContain("classified");
});

test("one click tells who holds a lock, also through another member", async () => {
  const holder = await leader.connect();
  await holder.create("/lock");
  await holder.create("/lock/z-lock-", "", EPHEMERAL_SEQUENTIAL);
  await client.create("/lock/a-lock-", "", EPHEMERAL_SEQUENTIAL);
  await open("/");
  await click("lock");
  const where = `127.0.0.1:${holder.socket.localPort} at server ${leader.id}`;
  await textOf("tr:has(.badge):visible").toMatch(
    new RegExp(`z-lock-0+\\s*first in line\\s+${hex(holder.sessionId)}\\s+${where}`),
  );
  await click(hex(holder.sessionId));
  await textOf("#content").toMatch(/30 s\s+1.*\/lock\/z-lock-0000000000/s);
  await click("Sessions");
  await textOf("#content").toContain(hex(client.sessionId));
});

test("100,000 children come a page at a time, and can be filtered", async () => {
  const name = (index: number) => `child-${String(index).padStart(6, "0")}`;
  await createMany(client, [
    "/wide",
    ...Array.from({ length: 100_000 }, (_, index) => `/wide/${name(99_999 - index)}`),
  ]);
  const names = (from: number) => String(Array.from({ length: 100 }, (_, index) => name(from + index)));
  await open("/wide");
  await textOf("#content td a").toBe(names(0));
  await click("Next page (99,900 more)");
  await textOf("#content td a").toBe(names(100));
  await page.getByLabel("Filter").fill("d-099999");
  await textOf("#content td a").toBe(name(99_999));
});

test("copes with a dead member, and gives the cause of the election", async () => {
  await click("Overview");
  await leader.kill();
  await memberRow(leader).toMatch(/down\s+connection refused/);
  await memberRow(shown).toMatch(/(leader|follower)\s+2\s/);
  await textOf("#elections tbody tr:first-child").toContain("the link to the leader ended");
  await shown.kill();
  await textOf("#alarm").toContain("This server does not answer");
});
