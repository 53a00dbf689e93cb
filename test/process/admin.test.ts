import { once } from "node:events";
import { existsSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { COMMANDS } from "../../src/core/admin/commands.ts";
import { JSON_COMMANDS } from "../../src/core/admin/json-commands.ts";
import { Op, Permission } from "../../src/protocol/codes.ts";
import { reservePorts } from "../../src/testing/free-ports.ts";
import { ADMIN_ON, adminJson, createMany, http, PROMETHEUS_PROVIDER } from "../support/admin.ts";
import {
  prepareServers,
  type ServersOptions,
  startServers,
  type TestEnsemble,
  type TestServer,
} from "../support/servers.ts";
import { waitFor } from "../support/wait.ts";
import { OPEN_ACL, type WireClient } from "../support/wire.ts";

const HASH = "V28q/NynI4JI3Rk54h0r8O5kMug=";
const PRIVATE_ACL = [{ perms: Permission.all, scheme: "digest", id: `alice:${HASH}` }];
const SESSION_SECRET = "a-session-secret-that-is-long-enough";
const nodeUrl = (path: string, more = {}) => `/dashboard/api/node?${new URLSearchParams({ path, ...more })}`;

async function prepared(options: ServersOptions) {
  const ensemble = await prepareServers(options);
  onTestFinished(() => ensemble.stop());
  return ensemble;
}

describe("a standalone server", () => {
  let ensemble: TestEnsemble;
  let server: TestServer;
  let client: WireClient;
  let port: number;
  beforeAll(async () => {
    const secrets = { "DigestAuthenticationProvider.superDigest": `super:${HASH}`, sessionSecret: SESSION_SECRET };
    ensemble = await startServers({ settings: { ...ADMIN_ON, ...secrets, "admin.pathReports": true } });
    server = ensemble.member(1);
    port = server.ports.admin;
    client = await server.connect();
  });
  afterAll(() => ensemble.stop());

  test("answers every command, and shows no secret in any", async () => {
    await client.auth("digest", "alice:her-password");
    const words = COMMANDS.flatMap(({ word, text }) => (word && text ? word : []));
    const answers = await Promise.all(words.map((word) => server.word(word)));
    for (const { name } of JSON_COMMANDS) {
      const answer = await adminJson(server, `/commands/${name}`);
      expect(answer).toMatchObject({ command: name, error: name === "leader" ? "server is not initialized" : null });
      answers.push(JSON.stringify(answer));
    }
    expect(words).toHaveLength(16);
    for (const secret of [HASH, SESSION_SECRET, "her-password"]) expect(answers.join()).not.toContain(secret);
    for (const name of ["snapshot", "restore", "initial_configuration", "system_properties", "trac"]) {
      expect(await adminJson(server, `/commands/${name}`)).toEqual({
        command: name,
        error: `Unknown command: ${name}`,
      });
    }
    expect((await http(port, "/commands")).body).toContain('<a href="/commands/monitor">');
  });

  test("keeps every digit of a session id, and resets statistics", async () => {
    await client.exists("/");
    expect((await http(port, "/commands/cons")).body).toContain(`"session_id" : ${client.sessionId},`);
    expect(await server.word("crst")).toBe("Connection stats reset.\n");
    expect(await server.word("cons")).toMatch(/recved=0,sent=0,sid=0x\w+,lop=NA,/);
    await adminJson(server, "/commands/stat_reset");
    expect(await server.srvr()).toMatchObject({ Received: "1", "Latency min/avg/max": "0/0.0/0" });
  });

  test("a watched path cannot forge a line", async () => {
    const watcher = await server.connect();
    await watcher.exists("/a\n0xbad\u001b[2J", true);
    expect(await server.word("wchp")).toMatch(/^\/a\\u000a0xbad\\u001b\[2J\n\t0x\w+\n\n$/);
    await watcher.close();
  });

  test("a long dump waits for its reader, who may have half closed, while others are served", async () => {
    const watcher = await server.connect();
    const watched = Array.from({ length: 20_000 }, (_, index) => `/${"w".repeat(1000)}${index}`);
    await Promise.all(watched.map((path) => watcher.exists(path, true)));
    // A large table has an order of its own.
    const paths = Object.keys((await adminJson(server, "/commands/wchp")).path_to_session_ids);
    expect(paths.toSorted()).toEqual(watched.toSorted());
    const socket = connect({ host: "127.0.0.1", port: server.ports.client }).end("wchp\n");
    await once(socket, "readable");
    // 20 MB fit in no socket buffer, so the end of the dump is not made yet, and lacks a watch that fires now.
    await client.create(paths[19_999]);
    const lines = (await text(socket)).split("\n");
    expect(lines.filter((line) => line.startsWith("/"))).toEqual(paths.slice(0, -1));
    expect(Object.keys((await adminJson(server, "/commands/wchp")).path_to_session_ids)).toHaveLength(19_999);
    expect(await server.word("wchs")).toBe("1 connections watching 19999 paths\nTotal watches:19999\n");
    await watcher.close();
  });

  test("refuses other methods, bodies, long headers and too many connections", async () => {
    expect((await http(port, "/commands/restore", { method: "POST" })).status).toBe(405);
    expect((await http(port, "/healthz", { headers: { "content-length": 1 } }, "x")).status).toBe(413);
    expect((await http(port, `/${"x".repeat(20_000)}`)).status).toBe(431);
    expect((await http(port, "/dashboard/../../package.json")).status).toBe(404);
    const sockets = Array.from({ length: 300 }, () =>
      connect({ host: "127.0.0.1", port })
        .on("error", () => {})
        .resume(),
    );
    await waitFor(() => sockets.filter((socket) => socket.closed).length >= 300 - 256);
    for (const socket of sockets) socket.destroy();
    await waitFor(async () => (await http(port, "/healthz")).status === 200);
  });

  test("the tree browser shows what an anonymous client may read, and no hash", async () => {
    await client.create("/top", "open", 0, [...OPEN_ACL, ...PRIVATE_ACL]);
    await client.create("/top/private", "classified", 1, PRIVATE_ACL);
    await client.create("/top/by-address", "", 0, [{ perms: Permission.all, scheme: "ip", id: "127.0.0.1" }]);
    await client.create("/top/public", "", 1);
    const top = await adminJson(server, nodeUrl("/top"));
    expect(top).toMatchObject({
      hidden: 2,
      children: [{ name: "public" }],
      acl: [{ id: "anyone" }, { id: "alice:x" }],
    });
    expect(await adminJson(server, nodeUrl("/top", { contains: "priv" }))).toMatchObject({ hidden: 2, remaining: 0 });
    const session = top.children[0].owner.id;
    expect(await adminJson(server, `/dashboard/api/ephemerals?session=${session}`)).toEqual(["/top/public"]);
    for (const path of ["/top/private", "/top/by-address", "/top/private/missing"]) {
      for (const url of [nodeUrl(path), `/dashboard/api/data?path=${path}`]) {
        expect(await http(port, url)).toMatchObject({ status: 403, body: expect.stringContaining("protected") });
      }
    }
    for (const path of ["/missing", "/top/missing/too", "/top/private/", "//top/private", "", "top"]) {
      expect((await http(port, nodeUrl(path))).status).toBe(404);
    }
  });

  test("the tree browser answers only to loopback names", async () => {
    const statusAt = async (host: string) => (await http(port, nodeUrl("/"), { headers: { host } })).status;
    for (const host of [`localhost:${port}`, `[::1]:${port}`, "127.0.0.1"]) expect(await statusAt(host)).toBe(200);
    for (const host of [`other.test:${port}`, "127.0.0.1.other.test"]) expect(await statusAt(host)).toBe(403);
  });

  test("a page of children is right while the others are deleted", async () => {
    const paths = Array.from({ length: 20_000 }, (_, index) => `/queue/item-${index}`);
    await createMany(client, ["/queue", ...paths, "/queue/stays"]);
    let isDone = false;
    const deletions = Promise.all(paths.map((path) => client.ok({ op: Op.delete, path, version: -1 })));
    void deletions.then(() => (isDone = true));
    do {
      expect((await adminJson(server, nodeUrl("/queue", { contains: "stays" }))).children).toMatchObject([
        { name: "stays" },
      ]);
    } while (!isDone);
  });
});

test.each([
  [{ "admin.treeBrowser": false }, 403, "is off"],
  [{ "admin.treeBrowser": true }, 200, "zookeeper"],
  [{ "admin.treeBrowser": true, "enforce.auth.enabled": true, "enforce.auth.schemes": "digest" }, 403, "no anonymous"],
])("the tree browser under another name, with %o", async (settings, status, words) => {
  const server = await (await prepared({ settings: { ...ADMIN_ON, ...settings } })).start();
  const answer = await http(server.ports.admin, nodeUrl("/"), { headers: { host: "proxy.test" } });
  expect(answer).toMatchObject({ status, body: expect.stringContaining(words) });
});

test.each([
  [{}, true],
  [{ "admin.pathReports": false }, false],
  [{ "admin.treeBrowser": false }, false],
  [{ "admin.treeBrowser": false, "admin.pathReports": true }, true],
])("with %o, that dump and the watch reports print paths is %s", async (settings, isOpen) => {
  const server = await (await prepared({ settings: { ...ADMIN_ON, ...settings } })).start();
  const client = await server.connect();
  await client.exists(await client.create("/payroll", "", 1), true);
  for (const name of ["dump", "watches", "wchc", "watches_by_path", "wchp"]) {
    expect((await http(server.ports.admin, `/commands/${name}`)).body).toMatch(
      isOpen ? /payroll/ : /admin.pathReports/,
    );
  }
  expect((await adminJson(server, "/commands/watch_summary")).num_paths).toBe(1);
});

test("the whitelist guards words, and admin.commandURL moves the commands", async () => {
  const settings = { ...ADMIN_ON, "4lw.commands.whitelist": "ruok", "admin.commandURL": "/zk" };
  const server = await (await prepared({ settings })).start();
  expect(await server.word("ruok")).toBe("imok");
  expect(await server.word("dump")).toBe("dump is not executed because it is not in the whitelist.\n");
  expect(await server.word("nope")).toBe("");
  expect((await http(server.ports.admin, "/zk/ruok")).body).toBe('{\n  "command" : "ruok",\n  "error" : null\n}');
  expect((await http(server.ports.admin, "/commands/ruok")).status).toBe(404);
});

test("a busy default admin port is a warning, and a busy chosen one an error before any data is written", async () => {
  // An address of its own leaves 127.0.0.1:8080 to others.
  const host = process.platform === "linux" ? `127.80.${process.pid % 256}.1` : "127.0.0.1";
  const squatter = createServer().listen({ host, port: 8080 });
  onTestFinished(() => void squatter.close());
  await once(squatter, "listening").catch((error) => expect(error.code).toBe("EADDRINUSE"));
  const ensemble = await prepared({ settings: { ...ADMIN_ON, "admin.serverAddress": host, "admin.serverPort": 8080 } });
  const server = ensemble.member(1);
  server.spawn();
  expect((await server.exited).code).toBe(1);
  expect(server.log()).toContain("(admin.serverPort): the port is in use");
  expect(existsSync(join(server.dataDir, "version-2"))).toBe(false);

  server.configure({ "admin.serverPort": undefined });
  await ensemble.start();
  expect(server.log()).toMatch(/8080 is in use.*admin\.serverPort/);
  expect(await (await server.connect()).create("/a")).toBe("/a");
});

test("ready means serving with a quorum, in probes and in metrics", async () => {
  const spare = await reservePorts();
  onTestFinished(() => spare.release());
  const ensemble = await prepared({ servers: 3, settings: ADMIN_ON });
  const [first, second] = ensemble.members;
  const metrics = { className: PROMETHEUS_PROVIDER, httpHost: "127.0.0.1", httpPort: spare.ports.admin };
  second.configure(
    Object.fromEntries(Object.entries(metrics).map(([key, value]) => [`metricsProvider.${key}`, value])),
  );
  const probes = () =>
    Promise.all(["/healthz", "/readyz"].map(async (path) => (await http(second.ports.admin, path)).status));
  const scrape = async () => (await http(spare.ports.admin, "/metrics")).body;

  await second.start();
  expect(await probes()).toEqual([200, 503]);
  expect(await scrape()).toMatch(/^zabra_ready 0$/m);
  expect(await second.word("mntr")).toBe("This ZooKeeper instance is not currently serving requests\n");
  expect((await adminJson(second, "/commands/srvr")).error).toContain("not currently serving");
  expect((await http(second.ports.admin, nodeUrl("/"))).status).toBe(503);

  await first.start();
  await ensemble.waitForLeader();
  expect(await probes()).toEqual([200, 200]);
  expect(await scrape()).toMatch(/^synced_followers 1$.*^zabra_ready 1$.*^process_resident_memory_bytes \d+/ms);
  expect(await second.srvr()).toMatchObject({ Mode: "leader", Zxid: "0x100000000" });
  const roles = async (server: TestServer) =>
    (await adminJson(server, "/dashboard/api/members")).map(({ role }: { role: string }) => role);
  expect(await roles(second)).toEqual(["follower", "leader", "down"]);
  expect(await roles(first)).toEqual(["follower", "leader", "unknown"]);

  await first.kill();
  await second.waitForMode("looking");
  expect(await probes()).toEqual([200, 503]);
  expect(await scrape()).not.toMatch(/^synced_followers/m);
});
