/** What fills the tree, who is busiest, and what has changed. */

import { execFile } from "node:child_process";
import { resolve } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, test } from "vitest";
import { hex } from "../../src/base/zxid.ts";
import { Op } from "../../src/protocol/codes.ts";
import { ADMIN_ON, createMany } from "../support/admin.ts";
import { prepareEnsemble } from "../support/ensembles.ts";
import { scratchDirectory } from "../support/run.ts";
import { startServers, type TestEnsemble, type TestServer } from "../support/servers.ts";
import type { WireClient } from "../support/wire.ts";
import { ALICE_ONLY, link, MARKUP, open, openNode, overflowing, PATIENTLY, page, textOf, texts } from "./rig.ts";

let ensemble: TestEnsemble;
let server: TestServer;
let client: WireClient;

beforeAll(async () => {
  ensemble = await startServers({ settings: ADMIN_ON });
  server = ensemble.member(1);
  client = await server.connect();
  await client.auth("digest", "bob:secret");
  await createMany(client, ["/app", "/app/queue", ...Array.from({ length: 299 }, (_, index) => `/app/queue/${index}`)]);
  await createMany(client, ["/app/blobs", ...Array.from({ length: 99 }, (_, index) => `/app/blobs/${index}`)]);
  await client.set("/app/blobs/0", Buffer.alloc(4096));
  await client.create(`/app/${MARKUP}`, "x");
  await client.create("/app/payroll", "", 0, [{ perms: 31, scheme: "auth", id: "" }]);
  await client.create("/app/payroll/salaries");
});
afterAll(() => ensemble?.stop());

async function expectNoLeakMarkupOrOverflow() {
  expect(await page.content()).not.toMatch(/payroll|salaries/);
  expect(await page.locator("main img").count()).toBe(0);
  await page.setViewportSize({ width: 390, height: 800 });
  expect(await overflowing()).toEqual([]);
}

test("the picture of the tree gives each child its share, and leads into it", async () => {
  const tile = (name: string) => page.locator(".treemap a", { hasText: name });
  const areaOf = (name: string) => tile(name).evaluate((box) => box.clientWidth * box.clientHeight);
  await open(server, { view: "usage", path: "/app" });
  await textOf("#usage td:first-child").toBe(`queue,blobs,Protected,${MARKUP},This node itself`);
  expect((await areaOf("queue")) / (await areaOf("blobs"))).toBeCloseTo(3, 1);
  await textOf("#usage td:last-child").toBe("74.3%,24.8%,0.5%,0.2%,0.2%");
  await expectNoLeakMarkupOrOverflow();

  await page.getByRole("button", { name: "By bytes" }).click();
  await textOf("#usage tbody tr:first-child").toMatch(/^blobs 100 4 KiB /);
  await textOf("#usage .note").toContain("That of 2 protected nodes is not counted");
  await tile("blobs").click();
  await textOf("#crumbs").toBe("root / app / blobs");
  await textOf("#usage tbody tr:first-child").toBe("0 1 4 KiB 100.0%");
  await link("0").click();
  await textOf("#usage tbody tr").toBe("This node itself 1 4 KiB 100.0%");
});

test("the busiest client and its paths are named, but no protected path", async () => {
  await open(server, { view: "busiest" });
  const pathsUnderLoad = async () => {
    await Promise.all([`/app/${MARKUP}`, `/app/${MARKUP}`, "/app/payroll/salaries"].map((path) => client.get(path)));
    return texts("#paths td:first-child");
  };
  await expect.poll(pathsUnderLoad, PATIENTLY).toBe(`/app/${MARKUP},/app/*`);
  expect(await texts("#clients tbody tr:first-child")).toContain(
    `${hex(client.sessionId)} 127.0.0.1:${client.socket.localPort}`,
  );
  await expectNoLeakMarkupOrOverflow();
});

test("one burst is counted, and a client that connects for each request, and a new leader shows beside the pointer", async () => {
  await createMany(client, ["/phones", "/phones/4915112345"]);
  const queued = [await client.create("/phones/q-", "", 2), await client.create("/phones/q-", "", 2)];
  await Promise.all(["/phones", "/app"].map((path) => client.exists(path, true)));
  await open(server, { view: "busiest" });
  await page.locator("#paths tbody tr").last().hover();
  await Promise.all(queued.map((path) => client.get(path)));
  for (let count = 0; count < 30; count++) {
    const brief = await server.connect();
    await Promise.all(Array.from({ length: 20 }, () => brief.get("/phones/4915112345")));
    await brief.close();
  }
  await textOf("#clients tbody tr:first-child").toMatch(
    /and 29 more that have left 127\.0\.0\.1 at server 1 mostly \/phones\/4915112345 /,
  );
  await textOf("#paths tbody tr:first-child").toContain("/phones/4915112345");
  await textOf("#paths td:first-child").toContain("/phones/q-*");
  await textOf("#content").toMatch(/over the last [\d.]+ s\./);
});

test("a deleted node says who deleted it, and its commands bring the subtree back", async () => {
  const path = "/it's $HOME";
  await createMany(client, [path, `${path}/child`, "/payroll-of-old"]);
  await client.ok({ op: Op.setACL, path: "/payroll-of-old", acl: ALICE_ONLY, version: -1 });
  for (const each of [`${path}/child`, path, "/payroll-of-old"]) await client.delete(each);
  await openNode(server, "/payroll-of-old");
  await textOf("#ended").toContain("knows of no deletion since 20");
  await openNode(server, path);
  await textOf("#ended").toContain(`by ${hex(client.sessionId)} (127.0.0.1:${client.socket.localPort}).`);
  const commands = (await page.locator("#ended pre").innerText())
    .replace("zoo.cfg", server.configFile)
    .replace("HOST:PORT", server.address)
    .replace(/^zabra/gm, `${process.execPath} ${resolve("dist/cli/main.js")}`);
  await promisify(execFile)("sh", ["-ec", commands], { cwd: scratchDirectory() });
  await textOf("#children td:first-child").toBe("child");
});

test("a node's changes come by themselves, with who made them", async () => {
  await openNode(server, "/app");
  await textOf("#changes").toContain(`created ${MARKUP}`);
  await expectNoLeakMarkupOrOverflow();
  await link("queue").click();
  await page.mouse.move(0, 0);
  await client.delete("/app/queue/7");
  await textOf("#changes tbody tr:first-child").toMatch(
    new RegExp(`^deleted 7 .* ${hex(client.sessionId)} 127.0.0.1:${client.socket.localPort}$`),
  );
});

test("all three are closed with the tree browser", async () => {
  const closed = await (await prepareEnsemble({ settings: { ...ADMIN_ON, "admin.treeBrowser": false } })).start();
  for (const view of ["usage", "busiest", "tree"]) {
    await open(closed, { view });
    await textOf("#content").toContain("The tree browser is off.");
  }
  expect(await page.evaluate(async () => (await fetch("dashboard/api/changes?path=/")).status)).toBe(403);
});

test("of many changes among many of other nodes, the newest hundred show in their order", async () => {
  await createMany(client, ["/log", "/noise"]);
  const noise = Buffer.alloc(5000);
  const writes = Array.from({ length: 150 }, (_, index) => [
    client.create(`/log/${index}`),
    client.set("/noise", noise),
  ]);
  await Promise.all([...writes.flat(), client.set("/noise", Buffer.alloc(200_000))]);
  await openNode(server, "/log");
  await textOf("#changes td:first-child").toBe(
    String(Array.from({ length: 100 }, (_, index) => `created ${149 - index}`)),
  );
  await textOf("#changes .note").toMatch(/^Only the newest 100 changes .*, back to 20/);
});
