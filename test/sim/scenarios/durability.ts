/** Something is acknowledged that is not yet durable, or not on enough servers. */

import { epochOf } from "../../../src/base/zxid.ts";
import { Op } from "../../../src/protocol/codes.ts";
import { SUPER_USER } from "../checks/access.ts";
import { create, type Scenario, type Stage } from "./stage.ts";

/** Server 3 is the only one with the last txn, and serves it as soon as server 1 has acknowledged its DIFF. */
function syncOnSlowDisk(stage: Stage): void {
  stage.serve(1, 2, 3);
  stage.writeAlone(3);
  stage.kill(1, 2, 3);
  stage.world.network.heal();
  stage.slowDisk(1);
  stage.serve(1, 3);
}

export const DURABILITY: readonly Scenario[] = [
  {
    name: "ZOOKEEPER-3911",
    what: "everyone loses power just after a DIFF was acknowledged, and the followers elect alone",
    play(stage) {
      syncOnSlowDisk(stage);
      stage.losePower(1, 3);
      stage.serve(1, 2);
    },
  },
  {
    name: "ZOOKEEPER-4646",
    what: "a follower whose log writer is slow has logged and applied its DIFF by the time it serves (also 3023)",
    play(stage) {
      syncOnSlowDisk(stage);
      const [follower, leader] = [1, 3].map((id) => stage.server(id).replica?.database);
      stage.expect("the DIFF is durable", follower?.durableZxid === leader?.loggedZxid);
      stage.expect("the DIFF is applied", follower?.appliedZxid === leader?.loggedZxid);
    },
  },
  {
    name: "ZOOKEEPER-4643",
    what: "a follower dies at each disk call of a DIFF, and then stands against one with more txns (also 4785)",
    play(stage) {
      stage.serve(1, 2, 3);
      stage.write(3);
      stage.kill(1);
      stage.write(3);
      stage.kill(2, 3);
      stage.slowDisk(1);
      stage.start(1, 3);
      stage.crashAtEachDiskCall(1, () => stage.server(1).isInQuorum);
      stage.kill(3);
      stage.serve(1, 2);
    },
  },
  {
    name: "ZOOKEEPER-2307",
    what: "a new leader dies at each disk call of saving its epochs, and starts again",
    play(stage) {
      stage.serve(1, 2, 3);
      stage.write(3);
      stage.serve(1, 2, 3);
      stage.kill(3);
      stage.crashAtEachDiskCall(2, () => stage.world.leader?.id === 2);
    },
  },
  {
    name: "ZOOKEEPER-4269",
    what: "the disk is full when an epoch must be saved",
    play(stage) {
      stage.serve(1, 2, 3);
      stage.wait(50);
      stage.server(1).disk.full = true;
      stage.kill(3);
      stage.until("s1 exits", () => !stage.server(1).replica);
      stage.expectPath("exit on a disk error");
    },
  },
  {
    name: "slow-follower",
    what: "the only follower has a proposal that is not on its disk, and the leader never returns",
    play(stage) {
      stage.leaveBehind(1);
      stage.write(3);
      const client = stage.client(3);
      stage.wait(50);
      stage.slowDisk(2);
      client.send(create());
      stage.wait(100);
      stage.losePower(2, 3);
      stage.serve(1, 2);
    },
  },
  {
    name: "slow-leader",
    what: "the leader has a proposal that is not on its disk, and its only follower never returns",
    play(stage) {
      stage.leaveBehind(1);
      stage.write(3);
      const client = stage.client(3);
      stage.wait(50);
      stage.slowDisk(3);
      client.send(create());
      stage.wait(100);
      stage.losePower(2, 3);
      stage.serve(1, 3);
    },
  },
  {
    name: "power-cut-after-election",
    what: "a lone voter loses power as soon as it leads, and must not lead that epoch again",
    setup: { voters: 1 },
    play(stage) {
      for (let round = 0; round < 3; round++) {
        stage.serve(1);
        stage.losePower(1);
      }
    },
  },
  {
    name: "longer-but-older",
    what: "two leaders in turn log a txn alone, and each then stands against the server that has followed both",
    play(stage) {
      stage.serve(1, 2, 3);
      stage.writeAlone(3);
      stage.kill(3);
      stage.until("s2 leads", () => stage.world.leader?.id === 2 && stage.server(1).isInQuorum);
      stage.until("s2 takes clients", () => !stage.server(2).replica?.clients.route.isHeld);
      stage.isolate(2);
      stage.world.addClient().connect("s2");
      stage.until(
        "s2 has a txn of its epoch",
        () => epochOf(stage.server(2).replica?.database.durableZxid ?? 0n) === 2,
      );
      stage.kill(1, 2);
      stage.world.network.heal();
      stage.serve(1, 3);
      stage.kill(1, 3);
      stage.serve(1, 2);
      stage.expectLeader(1);
    },
  },
  {
    name: "repair",
    what: "a repaired member, which had acknowledged a write, meets only the server that lacks it",
    play(stage) {
      stage.serve(1, 2, 3);
      stage.kill(1);
      stage.write(3);
      stage.kill(2, 3);
      stage.server(2).repair();
      stage.start(1, 2);
      // If these two elect a leader, it lacks the write.
      stage.wait(5000);
    },
  },
  {
    name: "slow-new-quorum",
    what: "the members that a reconfig keeps lose power before it is on their disks",
    setup: { voters: 5, reconfig: true },
    play(stage) {
      stage.serve(1, 2, 5);
      stage.serve(1, 2, 3, 4, 5);
      const client = stage.client(5);
      stage.slowDisk(1, 2);
      client.authenticate(SUPER_USER);
      client.send({ op: Op.reconfig, joining: null, leaving: "3,4", members: null, fromVersion: -1n });
      stage.wait(100);
      stage.losePower(1, 2, 5);
      stage.start(1, 2);
      // If 3 and 4 tell these two that the change is made, they are a quorum that lacks it.
      stage.wait(2000);
      stage.serve(1, 2, 5);
    },
  },
];
