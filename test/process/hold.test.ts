import { expect, test } from "vitest";
import { CreateMode, EventType, Op, Permission } from "../../src/protocol/codes.ts";
import { prepareEnsemble, startLedByTwo } from "../support/ensembles.ts";
import { waitFor } from "../support/wait.ts";
import type { WireClient } from "../support/wire.ts";

/** Long enough for an election on a busy machine. */
const PATIENT = { clientHoldTime: 25_000 };

/** Keeps twenty sequential creates in flight. A WireClient never reconnects, so any closed connection fails it. */
function keepCreating(client: WireClient, parent: string) {
  const names: string[] = [];
  let sent = 0;
  let isStopped = false;
  const lane = async () => {
    while (!isStopped) {
      const index = sent++;
      names[index] = await client.create(`${parent}/n`, "", CreateMode.persistentSequential);
    }
  };
  const lanes = Promise.all(Array.from({ length: 20 }, lane));
  return {
    progress: (more = 100, from = sent) => Promise.race([lanes, waitFor(() => sent >= from + more, "more writes")]),
    async expectEachOnceInOrder() {
      isStopped = true;
      await lanes;
      expect(names).toEqual(names.map((_, index) => `${parent}/n${String(index).padStart(10, "0")}`));
      expect((await client.exists(parent)).numChildren).toBe(sent);
      return names;
    },
  };
}

test.each(["kill", "stop", "pause"])("clients of the other servers do not notice a %s of the leader", async (fault) => {
  const ensemble = await prepareEnsemble({ servers: 3, observers: 1, settings: PATIENT });
  const leader = await startLedByTwo(ensemble);
  const survivors = ensemble.members.filter((server) => server !== leader);
  const clients = await Promise.all(survivors.map((server) => server.connect({ timeoutMs: 60_000 })));
  for (const [index, client] of clients.entries()) {
    await client.auth("digest", "me:secret");
    await client.create(`/c${index}`, "", 0, [{ perms: Permission.all, scheme: "auth", id: "" }]);
    await client.ok({ op: Op.addWatch, path: `/c${index}`, mode: 1 });
    await client.get("/zookeeper/config", true);
  }
  const writers = clients.map((client, index) => keepCreating(client, `/c${index}`));
  await Promise.all(writers.map((writer) => writer.progress()));

  await leader[fault]();
  const newcomer = await survivors[0].connect({ timeoutMs: 60_000 });
  await newcomer.create("/new");
  await Promise.all(writers.map((writer) => writer.progress()));

  for (const [index, writer] of writers.entries()) {
    const names = await writer.expectEachOnceInOrder();
    expect(clients[index].events.map(({ type, path }) => [type, path])).toEqual(
      names.map((path) => [EventType.created, path]),
    );
  }
  const figures = await survivors[0].mntr();
  const heldWrites = Number(figures.zk_held_writes_answered) + Number(figures.zk_held_writes_resent);
  // Only a pause is sure to catch writes on their way. The other two can fall between two batches.
  expect(heldWrites).toBeGreaterThanOrEqual(fault === "pause" ? 1 : 0);
  expect(survivors[0].log()).toMatch(/Held clients through a change of leader.* resentWrites=\d+/);
});

test("a write that was held never lands after those that its client sent through another server", async () => {
  const ensemble = await prepareEnsemble({ servers: 5, settings: PATIENT });
  const leader = await ensemble.start();
  const [old, next] = ensemble.members.filter((server) => server !== leader);
  const client = await old.connect({ timeoutMs: 60_000 });
  await client.create("/value");
  await old.pause();
  const stale = client.set("/value", "old").catch((error) => error.code);
  const moved = await next.connect({ sessionId: client.sessionId, password: client.password, timeoutMs: 60_000 });
  await moved.set("/value", "new");
  // The next leader does not know who owns the session.
  await leader.kill();
  await ensemble.waitForLeader(ensemble.members.filter((server) => server !== leader && server !== old));
  old.resume();
  expect(await stale).toBe("ConnectionLoss");
  await old.waitForMode("follower");
  const reader = await old.connect();
  await reader.sync();
  expect(String((await reader.get("/value")).data)).toBe("new");
});

test("a server that is cut off stops answering a session, and sends it away", async () => {
  const ensemble = await prepareEnsemble({ servers: 3, settings: { syncLimit: 100 } });
  const leader = await startLedByTwo(ensemble);
  const [alone, , other] = ensemble.members;
  const client = await alone.connect({ timeoutMs: 1500, pings: false });
  await client.exists("/");
  await Promise.all([leader.pause(), other.pause()]);
  const cutMs = performance.now();
  let lastAnsweredRequestMs = 0;
  const ask = async () => {
    for (;;) {
      const sentMs = performance.now();
      await client.exists("/");
      lastAnsweredRequestMs = sentMs - cutMs;
    }
  };
  await expect(ask()).rejects.toThrow("ConnectionLoss");
  // A bound that a slow machine cannot break: it is on when the request was sent.
  expect(lastAnsweredRequestMs).toBeLessThan(1500 / 3);
});

test.each([0, 300])("with clientHoldTime=%i and no quorum, clients are then turned away", async (clientHoldTime) => {
  const ensemble = await prepareEnsemble({ servers: 3, settings: { clientHoldTime } });
  const leader = await startLedByTwo(ensemble);
  const [alone, , other] = ensemble.members;
  const client = await alone.connect();
  await Promise.all([leader.kill(), other.kill()]);
  await client.closed;
  await expect(alone.connect()).rejects.toThrow("ConnectionLoss");
  expect(await alone.word("srvr")).toContain("not currently serving requests");
  expect(alone.log().includes("No leader came in time")).toBe(clientHoldTime > 0);
});

test.each(["leader", "follower"])("a %s that stops in order answers every write that takes effect", async (mode) => {
  const ensemble = await prepareEnsemble({ servers: 3, settings: PATIENT });
  const leader = await startLedByTwo(ensemble);
  const server = mode === "leader" ? leader : ensemble.members[0];
  const [client, reader] = [await server.connect(), await ensemble.members[2].connect()];
  await client.create("/n");
  let answered = 0;
  const lane = async () => {
    for (;;) await client.set("/n", "").then(() => answered++);
  };
  const lanes = Promise.allSettled(Array.from({ length: 50 }, lane));
  await waitFor(() => answered > 200);
  await server.stop();
  await lanes;
  await reader.sync();
  expect((await reader.exists("/n")).version).toBe(answered);
});
