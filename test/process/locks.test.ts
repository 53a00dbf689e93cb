import { expect, onTestFinished, test } from "vitest";
import { CreateMode, Op } from "../../src/protocol/codes.ts";
import { prepareEnsemble } from "../support/ensembles.ts";
import { waitFor } from "../support/wait.ts";
import { OPEN_ACL } from "../support/wire.ts";

/** Those of a sample zoo.cfg, in place of the quick ticks and long limits that most tests have. */
const DEFAULTS = {
  tickTime: 2000,
  initLimit: 10,
  syncLimit: 5,
  silenceLimitMs: undefined,
  maxSessionTimeout: undefined,
};
/** Set ZABRA_TEST_EPHEMERALS=1500000 for the size at which one closeSession would depose the leader. */
const EPHEMERALS = Number(process.env.ZABRA_TEST_EPHEMERALS ?? 70_000);

async function started() {
  const ensemble = await prepareEnsemble({ servers: 3, settings: DEFAULTS });
  await ensemble.start();
  const leader = await ensemble.waitForLeader();
  return { ensemble, leader, followers: ensemble.members.filter((server) => server !== leader) };
}

async function connected(server, options?) {
  const client = await waitFor(() => server.connect(options));
  onTestFinished(() => client.destroy());
  return client;
}

test("a session that was resumed with a longer timeout has it under the next leader", async () => {
  const { ensemble, leader, followers } = await started();
  const first = await connected(followers[0], { timeoutMs: 4000 });
  await first.create("/lock", "", CreateMode.ephemeral);
  first.destroy();
  const holder = await connected(followers[0], { sessionId: first.sessionId, password: first.password, pings: false });
  expect(holder.timeoutMs).toBe(30_000);
  // This one's end shows when the first timeout has run out.
  const clock = await connected(followers[1], { timeoutMs: 5000, pings: false });
  await clock.create("/clock", "", CreateMode.ephemeral);
  await leader.kill();
  await ensemble.waitForLeader(followers);
  const watcher = await connected(followers[1]);
  await waitFor(async () => !(await watcher.exists("/clock")));
  await watcher.sync();
  expect((await watcher.exists("/lock"))?.ephemeralOwner).toBe(first.sessionId);
});

test("dead holders lose their locks while one leader after another pauses, and a live one keeps its own", {
  timeout: 90_000,
}, async () => {
  const { ensemble, leader, followers } = await started();
  const timeoutMs = 8000;
  const killed = await connected(leader, { timeoutMs });
  const frozen = await connected(followers[0], { timeoutMs, pings: false });
  const alive = await connected(followers[1], { timeoutMs });
  for (const [name, client] of Object.entries({ killed, frozen, alive }))
    await client.create(`/${name}`, "", CreateMode.ephemeral);
  killed.destroy();
  const diedMs = performance.now();
  const held = async () => (await alive.children("/")).filter((name) => name !== "zookeeper").sort();

  // No leader lasts for as long as a timeout, so a session that each election renewed would never end.
  for (let elections = 0; (await held()).length > 1; elections++) {
    expect(elections).toBeLessThan(7);
    const paused = await ensemble.waitForLeader();
    await paused.pause();
    await ensemble.waitForLeader(ensemble.members.filter((server) => server !== paused));
    paused.resume();
    const untilMs = performance.now() + 2500;
    await waitFor(async () => (await held()).length < 3 || performance.now() > untilMs);
    if ((await held()).length < 3) expect(performance.now() - diedMs).toBeGreaterThan(timeoutMs);
    await waitFor(async () => (await held()).length === 1 || performance.now() > untilMs);
  }
  expect(await held()).toEqual(["alive"]);
});

test(`a session with ${EPHEMERALS} ephemerals expires, and the leader stays`, { timeout: 230_000 }, async () => {
  const { ensemble, leader, followers } = await started();
  const watcher = await connected(followers[0]);
  const owner = await connected(followers[1], { timeoutMs: 4000 });
  await watcher.create("/many");
  const part = {
    op: Op.create,
    path: "/many/n",
    data: Buffer.alloc(0),
    acl: OPEN_ACL,
    flags: CreateMode.ephemeralSequential,
  };
  for (let made = 0; made < EPHEMERALS; made += 2000) await owner.ok({ op: Op.multi, parts: Array(2000).fill(part) });
  const before = await watcher.exists("/many");
  expect(before.numChildren).toBeGreaterThanOrEqual(EPHEMERALS);
  owner.destroy();

  await waitFor(async () => (await watcher.exists("/many")).numChildren === 0, "the ephemerals to go", 120_000);
  const { pzxid } = await watcher.exists("/many");
  expect(pzxid >> 32n).toBe(before.pzxid >> 32n);
  // They went in several txns, after the one that ended the session.
  expect(pzxid - before.pzxid).toBeGreaterThan(2n);
  expect(await ensemble.waitForLeader()).toBe(leader);
  for (const server of ensemble.members) await waitFor(async () => (await server.mntr()).zk_global_sessions === "1");
});

test("a close that comes through a server which the client has left does not end the session", async () => {
  const { followers } = await started();
  const left = await connected(followers[0]);
  const moved = await connected(followers[1], { sessionId: left.sessionId, password: left.password });
  await moved.create("/lock", "", CreateMode.ephemeral);
  await expect(left.ok({ op: Op.closeSession })).rejects.toThrow("ConnectionLoss");
  await moved.sync();
  expect((await moved.exists("/lock")).ephemeralOwner).toBe(left.sessionId);
});
