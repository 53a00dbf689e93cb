/** Faults that last: an ensemble must go on serving through them, with bounded memory, and say what is wrong. */

import { readFileSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import { expect, test } from "vitest";
import { prepareEnsemble, startLedByTwo } from "../support/ensembles.ts";
import { faultyDisk } from "../support/faulty-disk.ts";
import { startRelay } from "../support/relay.ts";
import { waitFor } from "../support/wait.ts";
import { equalTrees, withClient } from "../support/writers.ts";

const MIB = 1024 ** 2;

function residentBytes({ pid }) {
  return 1024 * Number(/^VmRSS:\s+(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1]);
}

/** Has `server` reach `peer` at other ports. */
function divert(server, peer, { quorum = peer.ports.quorum, election = peer.ports.election }) {
  server.configure({ [`server.${peer.id}`]: `127.0.0.1:${quorum}:${election}` });
}

function create(server, path) {
  return withClient(server, (client) => client.create(`${path}-`, "", 2));
}

test("an observer does not make the leader keep every txn", async () => {
  const ensemble = await prepareEnsemble({ servers: 2, observers: 1 });
  await ensemble.start();
  const [leader, observer] = [await ensemble.waitForLeader(), ensemble.members[2]];
  const client = await observer.connect();
  await client.create("/a");
  const before = residentBytes(leader);
  const data = Buffer.alloc(1_000_000);
  for (let count = 0; count < 320; count++) await client.set("/a", data);
  expect(residentBytes(leader) - before).toBeLessThan(200 * MIB);
});

test.for(["leader", "follower"])("a %s whose fsync hangs steps aside and says so, until it answers", async (role) => {
  const ensemble = await prepareEnsemble({ servers: 3, settings: { syncLimit: 12, "admin.enableServer": true } });
  const victim = ensemble.members[role === "leader" ? 1 : 0];
  const others = ensemble.members.filter((server) => server !== victim);
  const disk = faultyDisk(victim);
  await startLedByTwo(ensemble);
  disk.hang();
  await create(others[0], "/during");
  await waitFor(async () => /disk has not answered/.test(await victim.word("ruok")));
  for (const path of ["healthz", "readyz"]) {
    expect((await fetch(`http://127.0.0.1:${victim.ports.admin}/${path}`)).status).toBe(503);
  }
  await waitFor(async () => /not currently serving/.test(await victim.word("srvr")));
  await ensemble.waitForLeader(others);
  await create(others[0], "/after");
  disk.heal();
  await victim.waitForMode("follower");
  expect(await victim.word("ruok")).toBe("imok");
  await equalTrees(ensemble.members);
});

test("fsyncs of 1.5 s on every member cause no election", async () => {
  const ensemble = await prepareEnsemble({ servers: 3, settings: { syncLimit: 50, silenceLimitMs: 1400 } });
  const disks = ensemble.members.map(faultyDisk);
  const leader = await startLedByTwo(ensemble);
  const client = await leader.connect();
  await client.create("/a");
  for (const disk of disks) disk.slow(1500);
  await client.set("/a", "1");
  expect(Number((await leader.mntr()).zk_disk_stalled_ms)).toBeLessThan(10_000);
  expect(await leader.word("ruok")).toBe("imok");
  expect((await client.get("/a")).stat.mzxid >> 32n).toBe(1n);
  for (const disk of disks) disk.heal();
});

test("a silent leader is given up long before syncLimit", async () => {
  const ensemble = await prepareEnsemble({ servers: 3, settings: { syncLimit: 5000, silenceLimitMs: undefined } });
  await ensemble.start();
  const leader = await ensemble.waitForLeader();
  await leader.pause();
  const others = ensemble.members.filter((server) => server !== leader);
  await ensemble.waitForLeader(others);
  expect(others.map((server) => server.log()).join()).toContain("the leader was silent for longer than silenceLimitMs");
  leader.resume();
  await leader.waitForMode("follower");
});

test("members that cannot reach the best candidate's quorum port elect one of themselves", async () => {
  const ensemble = await prepareEnsemble({ servers: 3, settings: { silenceLimitMs: undefined } });
  const [one, two, three] = ensemble.members;
  const blocked = await startRelay(three.ports.quorum);
  blocked.cut = "there";
  for (const server of [one, two]) divert(server, three, { quorum: blocked.port });
  await Promise.all([one.start(), three.start()].map((started) => started.catch(() => undefined)));
  await two.start();
  expect(await ensemble.waitForLeader(ensemble.members)).not.toBe(three);
  expect(three.log()).toContain("no quorum connected to its quorum port");
  await create(three, "/a");
});

test("the followers of a leader that can send but not receive elect one of themselves", async () => {
  const ensemble = await prepareEnsemble({ servers: 3, settings: { silenceLimitMs: 2000 } });
  const [one, two, three] = ensemble.members;
  const [quorum, election] = await Promise.all([startRelay(two.ports.quorum), startRelay(two.ports.election)]);
  // Of each pair, the higher id's election link is the one that lives.
  const toOne = await startRelay(one.ports.election);
  for (const server of [one, three]) divert(server, two, { quorum: quorum.port, election: election.port });
  divert(two, one, { election: toOne.port });
  await startLedByTwo(ensemble);
  await create(two, "/before");
  quorum.cut = election.cut = "there";
  toOne.cut = "back";
  await waitFor(async () => [await one.mode(), await three.mode()].sort().join() === "follower,leader");
  await create(one, "/after");
  await waitFor(() => /waits for a quorum: server 1 does not answer; server 3 does not answer/.test(two.log()));
});

test("a follower behind a slow link gets a snapshot under writes, and serves once it has caught up", async () => {
  const ensemble = await prepareEnsemble({ servers: 3, settings: { initLimit: 15, syncLimit: 15 } });
  const [one, two, three] = ensemble.members;
  const link = await startRelay(two.ports.quorum);
  link.backBytesPerSecond = 10_000_000;
  divert(three, two, { quorum: link.port });
  await Promise.all([one.start(), two.start()]);
  expect(await ensemble.waitForLeader([one, two])).toBe(two);
  const client = await two.connect();
  const data = Buffer.alloc(500_000);
  for (let count = 0; count < 80; count++) await client.create(`/${count}`, data);

  let written = 0;
  let isWriting = true;
  const writing = (async () => {
    for (; isWriting; written++) await Promise.all([client.set("/0", data), delay(125)]);
  })();
  await three.start();
  await waitFor(() => three.log().includes("In step with the leader"));
  const writtenDuringSync = written;
  await three.waitForMode("follower");
  const { stat } = await withClient(three, (reader) => reader.get("/0"));
  isWriting = false;
  await writing;
  const servedFrom = BigInt(/Following.*zxid=(0x\w+)/.exec(three.log())[1]);
  expect(stat.version - Number(stat.mzxid - servedFrom)).toBeGreaterThan(writtenDuringSync / 2);
  expect(three.log().match(/In step with the leader.*/g)).toEqual([expect.stringContaining("SNAP")]);
  expect(two.log()).not.toContain("Lost a learner");
});
