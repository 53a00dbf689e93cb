import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { surveyOne } from "../../src/node/survey.ts";
import { Code, Op } from "../../src/protocol/codes.ts";
import { Writer } from "../../src/protocol/jute.ts";
import { writeRequest } from "../../src/protocol/requests.ts";
import { prepareServers, type ServersOptions, startServers } from "../support/servers.ts";
import { waitFor } from "../support/wait.ts";

const MEGABYTE = Buffer.alloc(1_000_000, "x");

async function started(options: ServersOptions = {}) {
  const ensemble = await startServers(options);
  onTestFinished(() => ensemble.stop());
  const server = await ensemble.waitForLeader();
  return { ensemble, server, followers: ensemble.members.filter((member) => member !== server) };
}

async function rawSocket(port) {
  const socket = connect(port, "127.0.0.1").on("error", () => {});
  const closed = new Promise((resolve) => socket.resume().on("close", resolve));
  await once(socket, "connect");
  return { socket, closed };
}

const peakMegabytes = (server) =>
  Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${server.pid}/status`, "utf8"))[1]) / 1024;
const linesWith = (server, text) =>
  server
    .log()
    .split("\n")
    .filter((line) => line.includes(text));

test("a value over jute.maxbuffer costs its connection and one line that names client, size and setting", async () => {
  const { server } = await started({ settings: { "jute.maxbuffer": 2_000_000 } });
  const [client, other] = [await server.connect(), await server.connect()];
  await client.create("/large", Buffer.alloc(1_900_000));
  await expect(client.set("/large", Buffer.alloc(2_000_000))).rejects.toThrow("ConnectionLoss");
  expect((await other.get("/large")).stat.dataLength).toBe(1_900_000);
  expect(linesWith(server, "WARN")).toEqual([
    expect.stringMatching(/client=127\.0\.0\.1:\d+ bytes=20000\d\d jute\.maxbuffer=2000000/),
  ]);
});

test.each(["maxClientCnxns", "maxCnxns"])("%s refuses the next connection, until one closes", async (key) => {
  const ensemble = await prepareServers({ settings: { [key]: 3 } });
  onTestFinished(() => ensemble.stop());
  const server = await ensemble.start();
  const clients = [];
  while (clients.length < 3) clients.push(await waitFor(() => server.connect()));
  for (let attempt = 0; attempt < 20; attempt++) await expect(server.connect()).rejects.toThrow("ConnectionLoss");
  expect(linesWith(server, `${key}=3`)).toHaveLength(1);
  // A full server does not seem to be down, also while others over the limit say nothing.
  const silent = await Promise.all(Array.from({ length: 40 }, () => rawSocket(server.ports.client)));
  expect(await surveyOne({ host: "127.0.0.1", port: server.ports.client })).toMatchObject({
    role: "standalone",
    connections: 3,
    note: `it refuses clients, since ${key}=3 is used up`,
  });
  await waitFor(() => silent.filter(({ socket }) => !socket.destroyed).length <= 32, "the oldest to be dropped");
  await clients[0].close();
  expect((await waitFor(() => server.connect())).sessionId).not.toBe(0n);
});

test("a connection that does not finish its handshake is closed, on every port", async () => {
  const { server } = await started({ servers: 3, settings: { syncLimit: 10, "nio.sessionlessCnxnTimeout": 500 } });
  const { client, quorum, election } = server.ports;
  const sockets = await Promise.all([client, quorum, election].map(rawSocket));
  for (const { socket } of sockets) socket.write(Buffer.from([0, 0, 0]));
  await Promise.all(sockets.map(({ closed }) => closed));
  expect(await server.mode()).toBe("leader");
});

test("a malformed or truncated request closes its own connection and uses no zxid", async () => {
  const { ensemble, followers } = await started({ servers: 3 });
  const writer = await followers[0].connect();
  await writer.create("/a");
  for (const server of ensemble.members) {
    for (const [op, body] of [
      [Op.create, new Writer().string("/b").int(5)],
      [Op.setData, new Writer().string("/a").buffer(Buffer.from("x"))],
      [Op.multi, new Writer().int(Op.create).boolean(false).int(-1)],
      [Op.getData, new Writer().int(-7)],
    ]) {
      const client = await server.connect();
      const before = await writer.set("/a", "");
      await expect(client.send(op, body.written())).rejects.toThrow("ConnectionLoss");
      expect((await writer.set("/a", "")).mzxid).toBe(before.mzxid + 1n);
    }
  }
});

test("past globalOutstandingLimit a client waits, and loses nothing", async () => {
  const { server, followers } = await started({ servers: 3, settings: { globalOutstandingLimit: 20 } });
  const client = await server.connect();
  await client.create("/count");
  for (const follower of followers) await follower.pause();
  const writes = Array.from({ length: 500 }, () => client.set("/count", "x"));
  await waitFor(async () => (await server.srvr()).Outstanding === "20");
  for (const follower of followers) follower.resume();
  expect((await Promise.all(writes)).map((stat) => stat.version)).toEqual(writes.map((_, index) => index + 1));
});

test.each([
  ["3,000 gets of a 1 MB node", () => false],
  ["as many, with writes among them", (index) => index % 100 === 0],
])("a client that sends %s and reads nothing costs bounded memory and stops nobody", async (_, isWrite) => {
  const { server } = await started();
  const [greedy, other] = [await server.connect(), await server.connect()];
  await other.create("/large", MEGABYTE);
  await other.create("/small");
  greedy.socket.pause();
  const request = (index) =>
    isWrite(index)
      ? { op: Op.setData, path: "/small", data: null, version: -1 }
      : { op: Op.getData, path: "/large", watch: false };
  const out = new Writer();
  for (let index = 0; index < 3000; index++) {
    const start = out.beginSized();
    writeRequest(out.int(index + 1).int(request(index).op), request(index)).endSized(start);
  }
  await new Promise((resolve) => greedy.socket.write(out.written(), resolve));
  for (let index = 0; index < 200; index++) await other.set("/small", "x");
  expect(peakMegabytes(server)).toBeLessThan(500);
});

test("a slow reader gets every reply in order, each read seeing just the writes sent before it", async () => {
  const { server } = await started();
  const client = await server.connect();
  await client.create("/large", MEGABYTE);
  client.socket.pause();
  const versions = [];
  for (let round = 0; round < 4; round++) {
    versions.push(client.set("/large", MEGABYTE).then((stat) => stat.version));
    for (let read = 0; read < 30; read++) versions.push(client.get("/large").then(({ stat }) => stat.version));
  }
  await (await server.connect()).create("/meanwhile");
  client.socket.resume();
  expect(await Promise.all(versions)).toEqual(versions.map((_, index) => 1 + Math.floor(index / 31)));
});

test("a stalled follower is dropped when it is too far behind, holds up nobody, and catches up", async () => {
  const settings = { syncLimit: 500, initLimit: 500, silenceLimitMs: 0, "autopurge.purgeInterval": 1 };
  const { server, followers } = await started({ servers: 3, settings });
  const client = await server.connect();
  await client.create("/large");
  await followers[0].pause();
  let writes = 0;
  for (; !server.log().includes("it fell too far behind"); writes += 10) {
    expect(writes).toBeLessThan(700);
    await Promise.all(Array.from({ length: 10 }, () => client.set("/large", MEGABYTE)));
  }
  expect(peakMegabytes(server)).toBeLessThan(1000);
  followers[0].resume();
  await waitFor(async () => (await (await followers[0].connect()).exists("/large")).version === writes);
});

test("probes of any port log nothing, and a peer that stays down logs each change once", async () => {
  const { ensemble, server, followers } = await started({ servers: 3 });
  await waitFor(() => linesWith(server, "A learner is in step").length === 2);
  const before = server.log();
  for (const port of [server.ports.client, server.ports.quorum, server.ports.election]) {
    for (let probe = 0; probe < 100; probe++) {
      const { socket, closed } = await rawSocket(port);
      socket.end();
      await closed;
    }
  }
  expect(
    server
      .log()
      .slice(before.length)
      .replace(/.*reachable again.*\n/g, ""),
  ).toBe("");

  // A listener in the place of a peer that hangs up on every dial shows when several have been made.
  await Promise.all(followers.map((follower) => follower.kill()));
  let dials = 0;
  const listener = createServer((socket) => socket.destroy()).on("connection", () => dials++);
  onTestFinished(() => void listener.close());
  listener.listen(followers[0].ports.election, "127.0.0.1");
  await waitFor(() => dials >= 3);
  const since = server.log().slice(before.length);
  expect(since.match(/Looking for a leader/g)).toHaveLength(1);
  expect(since.match(new RegExp(`unreachable server=${followers[1].id}`, "g"))).toHaveLength(1);
  expect(ensemble.members.filter((member) => member.running)).toEqual([server]);
});

test("an unknown opcode, a bare check too, is answered after the writes before it", async () => {
  const { server } = await started();
  for (const op of [9999, Op.check, Op.createSession, Op.deleteContainer]) {
    const client = await server.connect();
    const [path, reply] = await Promise.all([client.create(`/${op}`), client.send(op)]);
    expect([path, reply.code, reply.zxid]).toEqual([`/${op}`, Code.Unimplemented, -1n]);
    await client.closed;
  }
});

test("clients that have each read a large node hold next to nothing afterwards", async () => {
  const { server } = await started({ settings: { maxClientCnxns: 0 } });
  await (await server.connect()).create("/large", Buffer.alloc(400_000));
  const before = peakMegabytes(server);
  for (let round = 0; round < 20; round++) {
    await Promise.all(Array.from({ length: 50 }, async () => (await server.connect()).get("/large")));
  }
  expect(peakMegabytes(server) - before).toBeLessThan(80);
});

test("clients that do not read share one budget, and the greediest go first", async () => {
  const { server } = await started();
  const modest = await server.connect();
  await modest.create("/large", MEGABYTE);
  await modest.create("/small");
  const greedy = await Promise.all(Array.from({ length: 12 }, () => server.connect({ pings: false })));
  for (const client of greedy) {
    client.socket.pause().cork();
    const calls = [client.set("/small", ""), ...Array.from({ length: 120 }, () => client.get("/large"))];
    Promise.allSettled([...calls, client.set("/small", "")]);
    client.socket.uncork();
  }
  await waitFor(async () => (await modest.exists("/small")).version === 24, "all the writes");
  expect(server.log()).toContain("Dropped a client");
  expect(peakMegabytes(server)).toBeLessThan(600);
});

test("clients that close their sessions and leave the replies unread stay within the budget", async () => {
  const { server } = await started();
  const modest = await server.connect();
  await modest.create("/large", MEGABYTE);
  for (let round = 0; round < 7; round++) {
    const client = await server.connect({ pings: false });
    await client.create("/held", "", 1);
    client.socket.pause().cork();
    const calls = [client.set("/held", ""), ...Array.from({ length: 120 }, () => client.get("/large"))];
    Promise.allSettled([...calls, client.call({ op: Op.closeSession })]);
    client.socket.uncork();
    await waitFor(async () => !(await modest.exists("/held")), "the session's end");
  }
  expect(peakMegabytes(server)).toBeLessThan(600);
});
