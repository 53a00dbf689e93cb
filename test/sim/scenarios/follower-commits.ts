/** A follower commits what it and its leader have on disk, so the leader is not the first to know what is committed. */

import { assert } from "../../../src/base/assert.ts";
import { hex } from "../../../src/base/zxid.ts";
import { outcomesOfWrites } from "../../../src/core/frontend/write-outcomes.ts";
import { CreateMode, Op } from "../../../src/protocol/codes.ts";
import { Reader, Writer } from "../../../src/protocol/jute.ts";
import { SUPER_USER } from "../checks/access.ts";
import type { SimClient } from "../client.ts";
import { memberLine } from "../setup.ts";
import { check } from "../timeline.ts";
import { create, type Scenario, type Stage } from "./stage.ts";

const CROSSING_MS = 50;
/** In a node's record. */
const LOW_WORD_OF_CTIME = 5;
/** No link is given up while a scenario holds it up. */
const PATIENT = { tickMs: 2000 };

/** Server 1 answers a write that the leader, server 3, has yet to commit. Server 2 is slow to acknowledge it. */
function answerAheadOfLeader(stage: Stage, before: () => void = () => undefined): SimClient {
  stage.serve(1, 2, 3);
  stage.write(3);
  const client = stage.client(1);
  before();
  stage.wait(20);
  const { database } = stage.server(3).replica ?? {};
  const committedZxid = database?.appliedZxid;
  stage.server(2).disk.syncMs = () => 400;
  const call = client.send(create());
  stage.until("s3 proposes the write", () => database?.loggedZxid !== committedZxid);
  stage.block(1, 3);
  stage.until("s1 answers it", () => call.answer);
  stage.expect("s3 has not committed it", database?.appliedZxid === committedZxid);
  return client;
}

/** Server 2 never gets the write. Server 1 comes back to the same leader, which then dies as soon as it can do harm. */
function returnToLeader(stage: Stage, leave: () => void): void {
  answerAheadOfLeader(stage, () => {
    stage.wait(20);
    stage.block(3, 2);
  });
  leave();
  stage.world.network.unblock(stage.server(1).host, stage.server(3).host);
  stage.untilSent("ackEpoch", 1);
  stage.world.scheduler.runUntil(() => stage.phaseOf(1) === "synced", 200);
  stage.server(2).disk.syncMs = () => 1;
  for (const stream of stage.server(3).host.streams) stream.reset();
  stage.losePower(3);
  // If these two elect a leader, it must have the write.
  stage.wait(5000);
}

/** How often a call waits for a link between two servers. A client's request takes as long to reach its server. */
function expectCrossings(stage: Stage, what: string, expected: number, begin: () => () => unknown): void {
  const { scheduler } = stage.world;
  stage.wait(10 * CROSSING_MS);
  const startMs = scheduler.nowMs;
  stage.until(`${what} is done`, begin());
  const crossings = Math.floor((scheduler.nowMs - startMs) / CROSSING_MS) - 1;
  check(crossings === expected, "crossings", () => `${what} takes ${crossings} crossings, and not ${expected}`);
}

function countCrossings(stage: Stage, expected: Record<"write" | "session" | "event" | "sync", number>): void {
  const { world } = stage;
  stage.serve(...world.machines.map(({ id }) => id));
  stage.write(1);
  const [atFollower, atLeader] = [stage.client(1), stage.client(world.leader?.id ?? 0)];
  stage.expect("s1 follows", stage.server(1).mode === "follower");
  stage.call(atFollower, { op: Op.getChildren, path: "/", watch: true });
  for (const { host } of world.machines) host.extraLatencyMs = CROSSING_MS;
  expectCrossings(stage, "the event for a write at the leader", expected.event, () => {
    atLeader.send(create());
    return () => world.timeline.counts.work["watch events"];
  });
  expectCrossings(stage, "a write", expected.write, () => {
    const call = atFollower.send(create());
    return () => call.answer;
  });
  expectCrossings(stage, "a sync", expected.sync, () => {
    const call = atFollower.send({ op: Op.sync, path: "/" });
    return () => call.answer;
  });
  expectCrossings(stage, "a new session", expected.session, () => {
    const client = world.addClient();
    client.connect("s1");
    return () => client.state === "open";
  });
  for (const { host } of world.machines) host.extraLatencyMs = 0;
}

export const FOLLOWER_COMMITS: readonly Scenario[] = [
  {
    name: "crossings",
    what: "a follower's client waits for two crossings between three members, and for one to hear of a write",
    setup: PATIENT,
    play: (stage) => countCrossings(stage, { write: 2, session: 2, event: 1, sync: 2 }),
  },
  {
    name: "crossings-weighted",
    what: "so it does among five, if its server and the leader weigh most",
    setup: { ...PATIENT, voters: 5, hierarchy: ["group.1=1:2:3:4:5", "weight.1=2", "weight.5=2"] },
    play(stage) {
      stage.serve(1, 5);
      countCrossings(stage, { write: 2, session: 2, event: 1, sync: 2 });
    },
  },
  {
    name: "crossings-five",
    what: "among five equals it waits for the leader's word",
    setup: { ...PATIENT, voters: 5 },
    play: (stage) => countCrossings(stage, { write: 4, session: 4, event: 3, sync: 4 }),
  },
  {
    name: "ahead-sync",
    what: "clients of the leader and of the other follower sync, after a write that only one follower has committed",
    setup: PATIENT,
    play(stage) {
      const readers: SimClient[] = [];
      answerAheadOfLeader(stage, () => readers.push(stage.client(2), stage.client(3)));
      const calls = readers.map((reader) => reader.send({ op: Op.sync, path: "/" }));
      stage.until("both are answered", () => calls.every((call) => call.answer));
    },
  },
  {
    name: "ahead-client",
    what: "a client comes to the leader with a zxid that the leader has not committed",
    setup: PATIENT,
    play(stage) {
      const client = answerAheadOfLeader(stage);
      client.connect("s3");
      stage.until("the leader lets it in", () => client.state === "open");
    },
  },
  {
    name: "ahead-backup",
    what: "the leader is asked for a backup before it has committed a write that was answered",
    setup: PATIENT,
    play(stage) {
      const { seen } = answerAheadOfLeader(stage);
      const { clock, replica } = stage.server(3);
      let zxid: bigint | undefined;
      clock.run(() =>
        replica?.freezeCommitted((state) => {
          if (state instanceof Error) throw state;
          zxid = state.zxid;
          state.close();
        }),
      );
      stage.until("the backup begins", () => zxid);
      check(zxid === seen.zxid, "sync", () => `the backup lacks ${hex(seen.zxid)}`);
    },
  },
  {
    name: "ahead-handover",
    what: "the leader hands over to the slow follower before it has committed a write that was answered",
    setup: PATIENT,
    play(stage) {
      const { seen } = answerAheadOfLeader(stage);
      const { clock, replica } = stage.server(3);
      clock.run(() => replica?.peer?.requestTransfer(2, (cause) => stage.expect(`none says "${cause}"`, false)));
      stage.untilSent("handover", 3);
      const hasIt = stage.server(2).replica?.database.durableZxid === seen.zxid;
      check(hasIt, "a successor has every commit", () => `s2 lacks ${hex(seen.zxid)}`);
      stage.server(2).disk.syncMs = () => 1;
      stage.until("s2 leads", () => stage.world.leader?.id === 2);
    },
  },
  {
    name: "ahead-link",
    what: "a follower that has answered a write loses its link, and the same leader sends it a TRUNC",
    setup: PATIENT,
    play(stage) {
      returnToLeader(stage, () => stage.resetLink(1));
      stage.expectPath("TRUNC");
    },
  },
  {
    name: "behind-link",
    what: "a follower that has missed what it was told comes back, and the leader needs it for a quorum",
    setup: PATIENT,
    play(stage) {
      stage.serve(1, 2, 3);
      const client = stage.client(3);
      stage.block(3, 1);
      stage.call(client, create());
      stage.slowDisk(2);
      const call = client.send(create());
      stage.wait(20);
      stage.resetLink(1);
      stage.world.network.heal();
      stage.wait(200);
      check(call.answer, "progress", () => "s1 and s3 are a quorum, and the write waits for s2");
    },
  },
  {
    name: "ahead-for-ever",
    what: "a client that has seen more than the ensemble has keeps coming back, with a request behind its handshake",
    play(stage) {
      const { proposals, scheduler } = stage.world;
      stage.serve(1, 2, 3);
      const client = stage.client(1, 1000);
      const sessionId = client.session?.id ?? 0n;
      client.seen = { ...proposals.last, zxid: proposals.last.zxid + 1000n };
      for (const endMs = scheduler.nowMs + 2000; scheduler.nowMs < endMs; ) {
        client.connect("s1");
        stage.until("s1 has let it go", () => stage.server(1).replica?.clients.admission.attached.size === 0);
        stage.until("s1 has its handshake", () => stage.server(1).replica?.clients.admission.attached.size);
        client.send({ op: Op.ping });
        stage.until("it is turned away", () => client.state === "closed");
      }
      stage.expect("it never got in", client.session?.id === sessionId);
      check(!proposals.last.step.sessions.has(sessionId), "sessions end", () => "its session lives on");
    },
  },
  {
    name: "confirm-renews",
    what: "a follower asks its leader before it answers a client that has long been silent, and is then cut off",
    setup: { settings: { syncLimit: 20 } },
    play(stage) {
      stage.serve(1, 2, 3);
      const client = stage.client(1, 1500);
      stage.wait(1210);
      stage.call(client, { op: Op.ping });
      stage.block(1, 3);
      stage.wait(1000);
      const isLive = stage.world.proposals.last.step.sessions.has(client.session?.id ?? 0n);
      check(isLive, "sessions", () => "the session has expired while its client may trust the last answer");
    },
  },
  {
    name: "ahead-snapshot",
    what: "a follower that has answered a write is repaired, and asks the same leader for a snapshot",
    setup: PATIENT,
    play(stage) {
      returnToLeader(stage, () => {
        for (const stream of stage.server(1).host.streams) stream.reset();
        stage.kill(1);
        stage.server(1).repair();
        stage.start(1);
      });
    },
  },
  {
    name: "ahead-first-change",
    what: "the leader and one follower have a new ensemble's first node on disk, with which it gets its id",
    setup: PATIENT,
    play(stage) {
      stage.serve(1, 2, 3);
      const client = stage.client(1);
      stage.server(3).host.extraLatencyMs = CROSSING_MS;
      stage.call(client, create());
      const hasId = stage.server(3).replica?.database.notes.get("ensembleId") !== undefined;
      check(hasId, "strangers stay out", () => "the ensemble has answered a write, and has no id");
    },
  },
  {
    name: "ahead-reconfig",
    what: "the leader and one follower have a write on disk behind a change to five voters",
    setup: { ...PATIENT, observers: 2, reconfig: true },
    play(stage) {
      stage.serve(1, 2, 3, 4, 5);
      stage.write(3);
      const [operator, client] = [stage.client(3), stage.client(1)];
      stage.wait(20);
      stage.server(2).disk.syncMs = () => 50;
      const joining = [4, 5].map((id) => memberLine(id, "participant")).join();
      operator.authenticate(SUPER_USER);
      operator.send({ op: Op.reconfig, joining, leaving: null, members: null, fromVersion: -1n });
      const { database } = stage.server(2).replica ?? {};
      stage.until("s2 has logged the change", () => database?.loggedZxid !== database?.appliedZxid);
      stage.block(3, 2);
      const call = client.send(create());
      stage.until("the change takes effect", () => stage.server(3).replica?.roster?.committed.voters.length === 5);
      stage.world.network.heal();
      stage.until("the write is answered", () => call.answer);
    },
  },
  {
    name: "ahead-old-epoch",
    what: "a leader and a follower have an older epoch's txn on disk, and the follower has yet to take the new epoch",
    play(stage) {
      const { network } = stage.world;
      stage.serve(1, 2, 3);
      stage.writeAlone(3, 5);
      stage.kill(3);
      stage.untilSent("ackEpoch", 1);
      stage.block(2, 1);
      stage.until("s2 has the epoch 2", () => stage.server(2).replica?.database.currentEpoch === 2);
      stage.kill(1, 2);
      network.heal();
      // Without frames, the txns can arrive ahead of NEWLEADER.
      Object.assign(stage.world.setup, { featuresVersions: [1] });
      stage.trickle();
      stage.start(1, 3);
      const { database } = stage.server(1).replica ?? {};
      const sharedZxid = database?.appliedZxid;
      stage.until("s1 has some of the DIFF", () => database?.appliedZxid !== sharedZxid);
      stage.block(3, 1);
      stage.wait(20);
      stage.expect(
        "s1 is in the epoch 1, and has that on disk",
        database?.currentEpoch === 1 && !database.unsyncedBytes,
      );
      stage.losePower(1, 3);
      network.heal();
      stage.serve(1, 2);
      stage.expectLeader(2);
    },
  },
  {
    name: "ahead-wrong-tree",
    what: "a follower whose tree is wrong commits a write at the end of its own fsync, with a read behind it",
    setup: PATIENT,
    play(stage) {
      const { world } = stage;
      stage.serve(1, 2, 3);
      stage.write(3);
      const client = stage.client(1);
      stage.wait(20);
      const { replica, disk, excuses } = stage.server(1);
      excuses.push(/Digest mismatch|set its data aside/);
      world.replicas.wrongTrees.add(replica?.tree ?? {});
      const stray = new Writer().long(0n).int(0).long(0n).long(0n).int(Op.setData).string("/").string("wrong").int(7);
      replica?.tree.apply(new Reader(stray.written()));
      disk.syncMs = () => 20;
      stage.server(2).disk.syncMs = () => 100;
      client.send(create());
      const read = client.send({ op: Op.getData, path: "/", watch: false });
      client.send({ op: Op.closeSession });
      stage.until("the client is answered or sent away", () => read.answer || client.state === "closed");
    },
  },
  {
    name: "wrong-then-right",
    what: "a follower holds the answer of a wrong node, and its tree is right again once that node is deleted",
    setup: PATIENT,
    play(stage) {
      stage.serve(1, 2, 3);
      const [client, other] = [stage.client(1), stage.client(3)];
      stage.call(other, create(CreateMode.persistent));
      stage.wait(20);
      const { replica, excuses } = stage.server(1);
      assert(replica, "s1 is up");
      const { tree } = replica;
      excuses.push(/Digest mismatch|set its data aside/);
      stage.world.replicas.wrongTrees.add(tree);
      tree.store.nodes.records.set(tree.store.find("/a"), LOW_WORD_OF_CTIME, 7);
      const write = client.send({ op: Op.setData, path: "/a", data: Buffer.from("new"), version: -1 });
      stage.until("s1 finds its tree wrong", () => tree.digestMismatches > 0);
      const asked = { serverId: 1, afterZxid: tree.lastZxid - 1n };
      other.send({ op: Op.delete, path: "/a", version: -1 });
      stage.until("the client is answered or sent away", () => write.answer || client.state === "closed");
      const recalled = tree.journal && outcomesOfWrites(tree.journal, write.sessionId, asked);
      check(
        recalled?.isComplete === false,
        "model",
        () => "s1 would tell the wrong result to a client that comes back",
      );
    },
  },
];
