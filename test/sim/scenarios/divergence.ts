/** A server's memory and its log disagree, or it passes a hole in its history on to others. */

import { hexDigits } from "../../../src/base/zxid.ts";
import { CreateMode, Op } from "../../../src/protocol/codes.ts";
import { check } from "../timeline.ts";
import { create, type Scenario, type Stage } from "./stage.ts";

/** A few writes put a server out of the reach of a DIFF. */
const TINY_WINDOW = { tuning: { windowBytes: 256 } };

/** Server 3 has a txn that the new leader, server 2, lacks. */
function leaveBehindWithTail(stage: Stage): void {
  stage.serve(1, 2, 3);
  stage.write(3);
  stage.writeAlone(3);
  stage.until("s2 leads", () => stage.world.leader?.id === 2 && stage.server(1).isInQuorum);
  stage.write(2);
}

/** Servers 1 and 5 miss some writes. Then server 5 catches up and leads, and server 1 must get them from it. */
function passOn(stage: Stage, missedWrites: number, beforeLeading: () => void): void {
  stage.serve(1, 2, 3, 4, 5);
  stage.write(5);
  stage.serve(1, 2, 3, 4, 5);
  stage.kill(1, 5);
  stage.until("s4 leads", () => stage.world.leader?.id === 4 && stage.server(4).isInQuorum);
  stage.write(4, missedWrites);
  stage.serve(2, 3, 4, 5);
  stage.write(4, 1);
  beforeLeading();
  stage.serve(2, 3, 4, 5);
  stage.kill(4);
  stage.until("s5 leads", () => stage.world.leader?.id === 5);
  stage.serve(1, 2, 3, 5);
}

export const DIVERGENCE: readonly Scenario[] = [
  {
    name: "ZOOKEEPER-2845",
    what: "a deposed leader rejoins, with no restart, with a txn that it logged and never applied",
    play(stage) {
      leaveBehindWithTail(stage);
      stage.world.network.heal();
      stage.serve(1, 2, 3);
      stage.expectPath("TRUNC");
    },
  },
  {
    name: "ZOOKEEPER-4712",
    what: "a follower becomes the leader while its log writer is still at work",
    play(stage) {
      stage.leaveBehind(1);
      const client = stage.client(3);
      stage.wait(50);
      stage.slowDisk(2, 3);
      client.send(create());
      stage.wait(20);
      stage.losePower(3);
      stage.serve(1, 2);
      stage.expectLeader(2);
      stage.losePower(1, 2);
      stage.serve(2, 3);
    },
  },
  {
    name: "ZOOKEEPER-4882",
    what: "an fsync fails for a txn that the follower has already applied",
    play(stage) {
      stage.serve(1, 2, 3);
      stage.write(3);
      stage.wait(50);
      const { disk } = stage.server(1);
      Object.assign(disk, { failNextSync: true, syncMs: () => 30 });
      stage.write(3);
      stage.until("the fsync fails", () => disk.failures > 0);
      stage.write(3);
      stage.expect("s1 has exited", !stage.server(1).replica);
    },
  },
  {
    name: "ZOOKEEPER-3642",
    what: "the leader dies when its snapshot has arrived and is not yet saved",
    setup: TINY_WINDOW,
    play(stage) {
      stage.leaveBehind(1);
      stage.write(3, 20);
      stage.server(1).disk.syncMs = () => 200;
      stage.start(1);
      stage.untilPhase(1, "installing");
      stage.kill(3);
      stage.serve(1, 2);
      stage.losePower(1, 2);
      stage.serve(1, 3);
    },
  },
  {
    name: "ZOOKEEPER-5094",
    what: "the leader dies after TRUNC, with part of the txns after it sent",
    // A frame would bring them all, or none.
    setup: { featuresVersions: [1, 1, 1] },
    play(stage) {
      leaveBehindWithTail(stage);
      stage.trickle();
      stage.slowDisk(3);
      stage.world.network.heal();
      stage.untilSent("trunc", 2);
      stage.until("s3 has a new txn", () => (stage.server(3).replica?.database.loggedZxid ?? 0n) >> 32n === 2n);
      stage.losePower(2);
      stage.until("another leads", () => stage.world.leader);
      stage.serve(1, 3);
      stage.losePower(1, 3);
      stage.serve(2, 3);
    },
  },
  {
    name: "ZOOKEEPER-2355",
    what: "the link breaks between DIFF and its txns, one of which closes a session with an ephemeral",
    // A frame would bring DIFF and its txns together.
    setup: { featuresVersions: [1] },
    play(stage) {
      stage.serve(1, 2, 3);
      const client = stage.client(3);
      stage.call(client, create(CreateMode.ephemeral));
      stage.serve(1, 2, 3);
      stage.kill(1);
      stage.call(client, { op: Op.closeSession });
      stage.trickle();
      stage.start(1);
      stage.untilPhase(1, "catchingUp");
      for (const stream of stage.server(1).host.streams) stream.reset();
      stage.serve(1, 2, 3);
      stage.expect("the ephemeral is gone", !stage.server(1).replica?.tree.stat("/a"));
    },
  },
  {
    name: "ZOOKEEPER-1549",
    what: "a would-be leader applies its uncommitted tail while a snapshot is due, and loses",
    setup: { settings: { snapCount: 2 } },
    play(stage) {
      stage.serve(1, 2, 3);
      stage.writeAlone(3, 5);
      stage.kill(1, 2, 3);
      stage.world.network.heal();
      stage.start(1, 3);
      stage.untilSent("ackEpoch", 1);
      stage.until("s3 adopts its history", () => stage.server(3).replica?.database.currentEpoch === 2);
      stage.losePower(1);
      stage.wait(300);
      const saved = stage.server(3).replica?.database.snapshotZxid ?? 0n;
      check(saved <= stage.world.proposals.last.zxid, "snapshots hold committed txns", () => `0x${hexDigits(saved)}`);
      stage.kill(3);
      stage.serve(1, 2);
      stage.write(2);
    },
  },
  {
    name: "ZOOKEEPER-4925",
    what: "a server leads with txns that it got in a DIFF, and must pass them on",
    setup: { voters: 5 },
    play(stage) {
      passOn(stage, 5, () => undefined);
      stage.expect("all went by DIFF", !stage.world.timeline.counts.paths.SNAP);
    },
  },
  {
    name: "ZOOKEEPER-2418",
    what: "a server whose log has a gap from a SNAP restarts, leads, and syncs one from before the gap (also 2846)",
    setup: { voters: 5, tuning: { windowBytes: 2048 } },
    play(stage) {
      passOn(stage, 40, () => stage.kill(5));
      stage.expect(
        "s1 got a snapshot too",
        stage.world.timeline.lines.some((line) => /s1 +In step with the leader by=SNAP/.test(line)),
      );
    },
  },
  {
    name: "ZOOKEEPER-3526",
    what: "a server leads after a spell in read-only mode",
    setup: { readOnlyMode: true },
    play(stage) {
      stage.serve(1, 2, 3);
      stage.write(3);
      stage.kill(1);
      stage.write(3);
      stage.kill(2);
      stage.until("s3 is read-only", () => stage.server(3).mode === "read-only");
      stage.serve(1, 3);
      stage.expectLeader(3);
      stage.serve(1, 2, 3);
      stage.expect("nothing was truncated", !stage.world.timeline.counts.paths.TRUNC);
    },
  },
];
