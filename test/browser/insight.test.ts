/** What fills the tree, who is busiest, and what has changed. */

import { afterAll, beforeAll, expect, test } from "vitest";
import { hex } from "../../src/base/zxid.ts";
import { ADMIN_ON, createMany } from "../support/admin.ts";
import { prepareEnsemble } from "../support/ensembles.ts";
import { startServers, type TestEnsemble, type TestServer } from "../support/servers.ts";
import type { WireClient } from "../support/wire.ts";
import { link, MARKUP, open, openNode, overflowing, PATIENTLY, page, textOf, texts } from "./rig.ts";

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
  await textOf("#usage td:first-child").toBe(`queue,blobs,${MARKUP}`);
  expect((await areaOf("queue")) / (await areaOf("blobs"))).toBeCloseTo(3, 1);
  await textOf("#usage .note").toContain("Not counted: 2 ");
  await expectNoLeakMarkupOrOverflow();

  await page.getByRole("button", { name: "By bytes" }).click();
  await textOf("#usage tbody tr:first-child").toMatch(/^blobs 100 4 KiB /);
  await tile("blobs").click();
  await textOf("#crumbs").toBe("root / app / blobs");
  await textOf("#usage tbody tr:first-child").toBe("0 1 4 KiB 100.0%");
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
});
