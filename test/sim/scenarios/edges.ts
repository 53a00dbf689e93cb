/** The order of packets during a sync, and cases at the ends of ranges. */

import { hexDigits } from "../../../src/base/zxid.ts";
import { Op } from "../../../src/protocol/codes.ts";
import { create, type Scenario, type Stage } from "./stage.ts";

/** Server 1 joins while proposals are in flight. */
function joinUnderLoad(stage: Stage, then: () => void): void {
  stage.leaveBehind(1);
  const writing = stage.keepWriting(3);
  stage.wait(50);
  stage.start(1);
  then();
  writing.cancel();
}

export const EDGES: readonly Scenario[] = [
  {
    name: "ZOOKEEPER-4394",
    what: "proposals are open all through a follower's sync",
    play(stage) {
      joinUnderLoad(stage, () => stage.until("s1 serves", () => stage.server(1).isInQuorum));
      stage.expect("s1 joined at its first try", stage.server(1).replica?.elections?.lookingCount === 1);
    },
  },
  {
    name: "ZOOKEEPER-4685",
    what: "a follower's disk finishes txns of its DIFF, and pings come, long before NEWLEADER",
    play(stage) {
      joinUnderLoad(stage, () => {
        stage.untilSent("ackEpoch", 1);
        stage.world.network.windowBytes = 256;
        stage.until("s1 serves", () => stage.server(1).isInQuorum);
      });
      stage.expect("s1 joined at its first try", stage.server(1).replica?.elections?.lookingCount === 1);
    },
  },
  {
    name: "ZOOKEEPER-3104",
    what: "a follower gets a snapshot under load, and loses power as it acknowledges NEWLEADER",
    setup: { tuning: { windowBytes: 256 } },
    play(stage) {
      joinUnderLoad(stage, () => {
        stage.untilPhase(1, "synced");
        stage.expectPath("SNAP");
        stage.losePower(1);
        stage.start(1);
      });
    },
  },
  {
    name: "ZOOKEEPER-1277",
    what: "the counter reaches its last value",
    setup: { tuning: { windowBytes: 65_536, rolloverCounter: 20 } },
    play(stage) {
      stage.serve(1, 2, 3);
      const writing = stage.keepWriting(1);
      stage.wait(200);
      writing.cancel();
      stage.expectPath("rollover");
      stage.expect("the last counter was not used", stage.world.proposals.committed[20]?.zxid !== 0x1_0000_0014n);
    },
  },
  {
    name: "ZOOKEEPER-2332",
    what: "a crash leaves the newest log file empty",
    play(stage) {
      stage.serve(1, 2, 3);
      stage.write(3);
      stage.serve(1, 2, 3);
      stage.kill(1);
      stage.server(1).disk.writeFile(`/data/version-2/log.${hexDigits(stage.world.proposals.last.zxid + 1n)}`, "");
      stage.serve(1, 2, 3);
      stage.expectPath("empty log");
    },
  },
  {
    name: "ZOOKEEPER-2623",
    what: "a client sends a check outside a multi",
    play(stage) {
      stage.serve(1, 2, 3);
      const client = stage.client(1);
      const { last } = stage.world.proposals;
      client.send({ op: Op.check, path: "/", version: -1 });
      client.disconnect();
      stage.wait(50);
      stage.expect("it makes no txn", stage.server(3).replica?.database.loggedZxid === last.zxid);
    },
  },
  {
    name: "ZOOKEEPER-1675",
    what: "a deposed leader that has yet to notice gets a sync",
    setup: { tickMs: 2000 },
    play(stage) {
      stage.serve(1, 2, 3);
      const stale = stage.client(3);
      stage.wait(50);
      stage.isolate(3);
      stage.kill(1, 2);
      stage.serve(1, 2);
      stage.call(stage.client(2), create());
      stage.expect("s3 still thinks that it leads", stage.server(3).mode === "leader");
      stale.send({ op: Op.sync, path: "/" });
      stage.until("the client is dropped", () => stale.state === "closed");
    },
  },
];
