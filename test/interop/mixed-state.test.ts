import { expect, test } from "vitest";
import { acl } from "../../src/client/index.ts";
import { Code, CreateMode, EventType, Op, Permission } from "../../src/protocol/codes.ts";
import { Writer } from "../../src/protocol/jute.ts";
import { writeRequest } from "../../src/protocol/requests.ts";
import { prepareEnsemble, startLedByTwo } from "../support/ensembles.ts";
import { expectUpgrades, startWithLocalSessions } from "../support/local-sessions.ts";
import { zabra } from "../support/run.ts";
import type { Kind, TestServer } from "../support/servers.ts";
import { waitFor } from "../support/wait.ts";
import { OPEN_ACL, type WireClient } from "../support/wire.ts";
import { equalTrees } from "../support/writers.ts";

const PAIRS: [Kind, Kind][] = [
  ["zabra", "apache"],
  ["apache", "zabra"],
];

async function move(client: WireClient, to: TestServer) {
  const { sessionId, password, lastZxid } = client;
  client.destroy();
  const moved = await waitFor(() => to.connect({ sessionId, password, lastZxidSeen: lastZxid }));
  expect(moved.sessionId).toBe(sessionId);
  return moved;
}

test.for(PAIRS)("what a client began on %s goes on under %s", async ([first, second]) => {
  const ensemble = await prepareEnsemble({
    servers: [second, first, second],
    settings: { extendedTypesEnabled: true, enforceQuota: true },
    jvmFlags: ["-Dznode.container.checkIntervalMs=100"],
  });
  const [follower, leader] = ensemble.members;
  await startLedByTwo(ensemble);
  let client = await leader.connect();
  await client.auth("digest", "app:secret");
  await client.create("/private", "p", 0, [acl.creator(), acl.anyone(Permission.read)]);
  await client.create("/held", "", CreateMode.ephemeral);
  await client.create("/queue");
  await client.delete(await client.create("/queue/n-", "", CreateMode.persistentSequential));
  const node = { data: null, acl: OPEN_ACL };
  await client.ok({ op: Op.createContainer, path: "/box", flags: CreateMode.container, ...node });
  await client.ok({
    op: Op.multi,
    parts: [
      { op: Op.createTTL, path: "/brief", flags: CreateMode.persistentWithTtl, ttlMs: 100n, ...node },
      { op: Op.create, path: "/brief/child", flags: 0, ...node },
    ],
  });
  for (const path of ["/box/child", "/limited", "/limited/a", "/changed", "/quiet"]) await client.create(path);
  expect(await zabra(["cli", "-server", follower.address, "setquota", "-N", "3", "/limited"])).toMatchObject({
    code: 0,
  });
  const relativeZxid = client.lastZxid;

  // A follower of the other kind passes on who the client is.
  const other = await follower.connect();
  await expect(other.set("/private", "no")).rejects.toThrow("NoAuth");
  await other.auth("digest", "app:secret");
  await other.set("/private", "yes");
  await other.set("/changed", "while away");

  await leader.kill();
  await ensemble.waitForLeader();
  client = await move(client, follower);
  const watches = { data: ["/changed", "/quiet"], exist: [], child: [], persistent: ["/queue"], recursive: [] };
  await client.ok({ op: Op.setWatches2, relativeZxid, ...watches });
  expect(await client.create("/queue/n-", "", CreateMode.persistentSequential)).toBe("/queue/n-0000000001");
  await client.set("/quiet", "now");
  expect(client.events).toMatchObject([
    { type: EventType.dataChanged, path: "/changed" },
    { type: EventType.childrenChanged, path: "/queue" },
    { type: EventType.dataChanged, path: "/quiet" },
  ]);
  await expect(client.set("/private", "no")).rejects.toThrow("NoAuth");
  await client.create("/limited/b");
  await expect(client.create("/limited/c")).rejects.toThrow("QuotaExceeded");
  for (const path of ["/box", "/brief"]) {
    await client.delete(`${path}/child`);
    await waitFor(async () => !(await client.exists(path)), `${path} to be reaped`);
  }

  // And back, as a follower now.
  await ensemble.start();
  client = await move(client, leader);
  await client.auth("digest", "app:secret");
  await client.set("/private", "again");
  expect((await client.exists("/held")).ephemeralOwner).toBe(client.sessionId);
  await client.close();
  expect((await equalTrees(ensemble.members)).has("/held")).toBe(false);
});

test.for(PAIRS)("under a leader that is %s, truncated requests and a huge session harm nobody", async (kinds) => {
  const [leading, following] = kinds;
  const ensemble = await prepareEnsemble({ servers: [following, leading, "apache"] });
  const [follower, leader, latecomer] = ensemble.members;
  await startLedByTwo(ensemble);

  // What Apache ZooKeeper's leader makes of a request that reaches it through Apache servers alone is its own affair.
  const entrances = leading === "zabra" ? [follower, leader] : [follower];
  const node = { path: "/cut", data: Buffer.from("data"), acl: OPEN_ACL, flags: 0 };
  const requests = [
    { op: Op.create, ...node },
    { op: Op.setData, path: "/", data: node.data, version: -1 },
    { op: Op.multi, parts: [{ op: Op.create, ...node }] },
  ];
  for (const server of entrances) {
    const bystander = await server.connect();
    for (const request of requests) {
      const sender = await server.connect();
      const cut = writeRequest(new Writer(), request).written().subarray(0, -12);
      const outcome = await sender.send(request.op, cut).catch(() => ({ code: Code.ConnectionLoss }));
      expect(outcome.code).toBe(server.kind === "zabra" ? Code.ConnectionLoss : Code.MarshallingError);
      await bystander.set("/", "still served");
    }
  }
  // A follower that was sent a zxid twice would have dropped out and synced again.
  expect(follower.log().match(/In step with the leader|Learner received UPTODATE/g)).toHaveLength(1);

  // Its list of ephemerals is over what Java reads in one packet.
  await latecomer.stop();
  const owner = await follower.connect();
  await owner.create("/many");
  const path = `/many/${"x".repeat(20_000)}`;
  await Promise.all(Array.from({ length: 120 }, () => owner.create(path, "", CreateMode.ephemeralSequential)));
  await owner.ok({ op: Op.closeSession });
  await equalTrees([leader, follower]);
  if (leading === "apache") await leader.kill();
  await latecomer.start();
  await ensemble.waitForLeader();
  const tree = await equalTrees(ensemble.members.filter(({ running }) => running));
  expect([tree.get("/many").stat.numChildren, tree.has("/cut")]).toEqual([0, false]);
});

test.for(PAIRS)("local sessions upgrade between a follower that is %s and a leader that is %s", async (kinds) => {
  await expectUpgrades(await startWithLocalSessions(kinds, true));
});
