import { expect, onTestFinished, test } from "vitest";
import { CreateMode, EventType } from "../../src/protocol/codes.ts";
import { prepareServers, type ServersOptions } from "../support/servers.ts";
import { waitFor } from "../support/wait.ts";

async function prepared(options: ServersOptions) {
  const ensemble = await prepareServers(options);
  onTestFinished(() => ensemble.stop());
  return ensemble;
}

test("of five started one by one, the third leads and keeps leading", async () => {
  const ensemble = await prepared({ servers: 5 });
  const [one, two, three, four, five] = ensemble.members;
  for (const server of [one, two]) {
    await server.start();
    await expect(server.connect()).rejects.toThrow("ConnectionLoss");
  }
  expect([await one.mode(), await two.mode()]).toEqual(["looking", "looking"]);
  for (const server of [three, four, five]) {
    await server.start();
    expect((await ensemble.waitForLeader()).id).toBe(3);
  }
  const client = await five.connect();
  await client.create("/a");
  expect((await client.exists("/a")).czxid >> 32n).toBe(1n);
});

test("three elect by epoch, zxid and id, and a write outlives its leader", async () => {
  const ensemble = await prepared({ servers: 3 });
  const [one, two, three] = ensemble.members;
  await one.start();
  await two.start();
  expect((await ensemble.waitForLeader()).id).toBe(2);
  await three.start();
  expect((await ensemble.waitForLeader()).id).toBe(2);

  await (await one.connect()).create("/data11", "1");
  for (const server of ensemble.members) {
    const { data, stat } = await (await server.connect()).get("/data11");
    expect([String(data), stat.czxid]).toEqual(["1", 0x100000002n]);
  }
  await waitFor(async () => new Set(await Promise.all([one, three].map(zxidOf))).size === 1);

  await two.kill();
  expect((await ensemble.waitForLeader()).id).toBe(3);
  const client = await one.connect();
  await client.create("/later", "2");
  expect((await client.exists("/later")).czxid >> 32n).toBe(2n);

  await Promise.all([one.stop(), three.stop()]);
  await Promise.all([one.start(), two.start()]);
  expect((await ensemble.waitForLeader()).id).toBe(1);
  expect(String((await (await two.connect()).get("/later")).data)).toBe("2");
});

test("a proposal that only a dead leader logged is gone once it rejoins, and after a restart", async () => {
  const ensemble = await prepared({ servers: 3 });
  const leader = await ensemble.start();
  const followers = ensemble.members.filter((server) => server !== leader);
  const client = await leader.connect();
  await client.create("/kept");
  for (const follower of followers) await follower.pause();
  client.create("/orphan").catch(() => undefined);
  await waitFor(() => leader.loggedBytes().includes("/orphan"));
  // Killed while paused, they never read the proposal.
  await Promise.all(ensemble.members.map((server) => server.kill()));

  await Promise.all(followers.map((follower) => follower.start()));
  await (await (await ensemble.waitForLeader()).connect()).create("/newer");
  for (let start = 0; start < 2; start++) {
    await leader.restart();
    await leader.waitForMode("follower");
    expect(await (await leader.connect()).children("/")).toEqual(["kept", "newer", "zookeeper"]);
  }
  expect(leader.loggedBytes().includes("/orphan")).toBe(false);
});

test("an observer forwards writes, and does not count towards a quorum", async () => {
  const ensemble = await prepared({ servers: 3, observers: 1 });
  const leader = await ensemble.start();
  const observer = ensemble.member(4);
  expect(await observer.mode()).toBe("observer");
  const client = await observer.connect();
  await client.create("/seen", "x");
  expect(String((await (await leader.connect()).get("/seen")).data)).toBe("x");

  await Promise.all(ensemble.members.filter((server) => server !== leader && !server.observer).map((s) => s.kill()));
  await client.closed;
  for (const server of [leader, observer]) {
    await server.waitForMode("looking");
    await expect(server.connect()).rejects.toThrow("ConnectionLoss");
  }
});

test("an ephemeral outlives the leader, and goes with its session", async () => {
  const ensemble = await prepared({ servers: 3 });
  const leader = await ensemble.start();
  const [first, second] = ensemble.members.filter((server) => server !== leader);
  const owner = await leader.connect({ timeoutMs: 3000 });
  await owner.create("/held", "", CreateMode.ephemeral);
  await leader.kill();
  await ensemble.waitForLeader();

  const { sessionId, password } = owner;
  const resumed = await first.connect({ sessionId, password, timeoutMs: 1000 });
  expect(resumed.sessionId).toBe(sessionId);
  const watcher = await second.connect();
  expect((await watcher.exists("/held", true)).ephemeralOwner).toBe(sessionId);
  resumed.destroy();
  await waitFor(() => watcher.events.length > 0);
  expect(watcher.events).toMatchObject([{ type: EventType.deleted, path: "/held" }]);
  expect(await second.connect({ sessionId, password })).toMatchObject({ sessionId: 0n, timeoutMs: 0 });
});

async function zxidOf(server) {
  return (await server.srvr()).Zxid;
}
