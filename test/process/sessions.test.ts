import { expect, onTestFinished, test } from "vitest";
import { CreateMode, EventType, Op } from "../../src/protocol/codes.ts";
import { startServers } from "../support/servers.ts";
import { waitFor } from "../support/wait.ts";

async function started(servers = 3) {
  const ensemble = await startServers({ servers });
  onTestFinished(() => ensemble.stop());
  return ensemble;
}

const again = (server, { sessionId, password, lastZxid }) =>
  server.connect({ sessionId, password, lastZxidSeen: lastZxid });

test.each([1, 3])(
  "a session and its ephemeral survive a lost socket and a restart of all %i servers",
  async (servers) => {
    const ensemble = await started(servers);
    const client = await ensemble.member(1).connect();
    await client.create("/mine", "", CreateMode.ephemeral);
    client.destroy();
    await Promise.all(ensemble.members.map((server) => server.kill()));
    await ensemble.start();
    const resumed = await again(ensemble.member(servers), client);
    expect((await resumed.exists("/mine")).ephemeralOwner).toBe(client.sessionId);
    await resumed.close();
    expect(await (await ensemble.member(1).connect()).exists("/mine")).toBeUndefined();
  },
);

test("once a session has moved, its old connection cannot write", async () => {
  const ensemble = await started();
  for (const [from, to] of [
    [1, 2],
    [2, 3],
    [3, 1],
  ]) {
    const old = await ensemble.member(from).connect();
    const moved = await waitFor(() => again(ensemble.member(to), old));
    await expect(old.create(`/stale${from}`)).rejects.toThrow("ConnectionLoss");
    // As in ZooKeeper, a txn finds its request by session and xid, and both connections count from 1.
    await moved.sync();
    await moved.create(`/fresh${from}`);
    expect(await moved.exists(`/stale${from}`)).toBeUndefined();
  }
});

test("a resume that races its session's close is never left with a connection that answers", async () => {
  const ensemble = await started();
  const leader = await ensemble.waitForLeader();
  const [first, second] = ensemble.members.filter((server) => server !== leader);
  for (let round = 0; round < 40; round++) {
    const client = await first.connect();
    const resuming = again(second, client).catch(() => undefined);
    // Each read puts the close a little later in the resume.
    for (let reads = round % 8; reads > 0; reads--) await client.exists("/");
    const hasClosed = await client.ok({ op: Op.closeSession }).then(
      () => true,
      () => false,
    );
    const resumed = await resuming;
    // A close that comes after the resume is refused, as any other write would be.
    if (!hasClosed) await resumed.sync().then(() => resumed.close());
    else if (resumed) await expect(resumed.sync()).rejects.toThrow("ConnectionLoss");
  }
});

test("a wrong password is told of an expiry, and leaves the session's connection alone", async () => {
  const server = (await started(1)).member(1);
  const client = await server.connect();
  expect(await again(server, { ...client, password: Buffer.alloc(16) })).toMatchObject({ sessionId: 0n, timeoutMs: 0 });
  expect(await client.create("/alive")).toBe("/alive");
});

test("a client that has seen a later zxid gets no reply", async () => {
  const server = (await started(1)).member(1);
  const client = await server.connect();
  await client.create("/a");
  await expect(again(server, { ...client, lastZxid: client.lastZxid + 1n })).rejects.toThrow("ConnectionLoss");
  expect((await again(server, client)).sessionId).toBe(client.sessionId);
});

test("an event comes before the reply that shows the change, and what was missed fires on reconnect", async () => {
  const ensemble = await started();
  const [client, writer] = [await ensemble.member(1).connect(), await ensemble.member(2).connect()];
  for (const path of ["/changed", "/deleted", "/parent", "/same"]) await client.create(path);
  await client.get("/changed", true);
  await client.set("/changed", "1");
  expect(client.events).toMatchObject([{ type: EventType.dataChanged, path: "/changed" }]);

  client.destroy();
  await writer.sync();
  await Promise.all([
    writer.set("/changed", "2"),
    writer.delete("/deleted"),
    writer.create("/parent/child"),
    writer.create("/new"),
  ]);
  const resumed = await waitFor(() => again(ensemble.member(3), client));
  const lists = { data: ["/changed", "/deleted", "/same"], exist: ["/new"], child: ["/parent"] };
  await resumed.ok({ op: Op.setWatches, relativeZxid: client.lastZxid, ...lists });
  expect(resumed.events.map(({ type, path }) => [type, path])).toEqual([
    [EventType.dataChanged, "/changed"],
    [EventType.deleted, "/deleted"],
    [EventType.created, "/new"],
    [EventType.childrenChanged, "/parent"],
  ]);
});

test("a leader that has no quorum does not answer sync", async () => {
  const ensemble = await startServers({ servers: 3, settings: { syncLimit: 10 } });
  onTestFinished(() => ensemble.stop());
  const leader = await ensemble.waitForLeader();
  const client = await leader.connect();
  await client.sync();
  for (const server of ensemble.members) if (server !== leader) await server.pause();
  await expect(client.sync()).rejects.toThrow("ConnectionLoss");
});
