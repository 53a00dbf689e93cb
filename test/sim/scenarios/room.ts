/** Disks have a size, and steady writes fill them. */

import { repeat } from "../../../src/base/turn.ts";
import { Op } from "../../../src/protocol/codes.ts";
import { create, type Scenario, type Stage } from "./stage.ts";

const DISK_BYTES = 96 * 1024;
const LOG_DIR = "/data/version-2";
const VALUE = Buffer.alloc(500, "v");

/** Overwrites one node, eight writes at a time, until the leader has logged this many bytes. */
function overwrite(stage: Stage, id: number, bytes: number): void {
  const client = stage.client(id);
  stage.call(client, create(0));
  const { stats } = stage.server(id).replica?.database ?? { stats: { loggedBytes: 0 } };
  const endBytes = stats.loggedBytes + bytes;
  const writer = repeat(client.host.clock, 0.3, () => {
    if (client.pending.length < 8) client.send({ op: Op.setData, path: "/a", data: VALUE, version: -1 });
  });
  const running = stage.world.members.filter(({ replica }) => replica);
  stage.until("the writes end", () => stats.loggedBytes > endBytes || running.some(({ replica }) => !replica));
  writer.cancel();
  stage.expect(
    "no server has stopped",
    running.every(({ replica }) => replica),
  );
  stage.call(client, { op: Op.closeSession });
}

export const ROOM: readonly Scenario[] = [
  {
    name: "small-disks",
    what: "with default settings, steady writes come to several times the size of the disks",
    play(stage) {
      for (const { disk } of stage.world.members) disk.capacityBytes = DISK_BYTES;
      stage.serve(1, 2, 3);
      overwrite(stage, 3, 4 * DISK_BYTES);
      stage.expectPath("old files removed for room");
    },
  },
  {
    name: "no-room-at-start",
    what: "a member starts on a disk that its history has filled to the last byte, and is needed for the quorum",
    setup: { settings: { snapCount: 30 } },
    play(stage) {
      stage.serve(1, 2, 3);
      overwrite(stage, 3, DISK_BYTES);
      stage.kill(1, 2, 3);
      const { disk } = stage.server(1);
      disk.capacityBytes = disk.usedBytes;
      stage.start(1);
      stage.expect("s1 has started", stage.server(1).replica);
      stage.serve(1, 3);
      overwrite(stage, 3, DISK_BYTES / 2);
    },
  },
  {
    name: "logs-deleted",
    what: "someone deletes the logs of a member that holds one of two copies of a write, and the other is down",
    play(stage) {
      stage.serve(1, 2, 3);
      stage.write(3);
      stage.kill(1);
      stage.write(3);
      stage.kill(2, 3);
      const { disk } = stage.server(2);
      for (const name of disk.list(LOG_DIR)) if (name.startsWith("log.")) disk.remove(`${LOG_DIR}/${name}`);
      stage.start(1, 2);
      stage.wait(3000);
      stage.expect("nobody leads", !stage.world.leader);
      stage.serve(1, 2, 3);
    },
  },
  {
    name: "room-and-power-loss",
    what: "a server with no room for older files than its last snapshot loses power at each disk call",
    setup: { isStandalone: true, voters: 1, settings: { snapCount: 4 } },
    play(stage) {
      stage.serve(1);
      stage.write(1, 5);
      const { disk } = stage.server(1);
      const { stats } = stage.server(1).replica?.database ?? { stats: { loggedTxns: 0 } };
      const writer = stage.keepWriting(1);
      // It says that it is full and takes the writes all the same, as with the blocks that are reserved for root.
      disk.space = () => ({ device: 0, freeBytes: 0, totalBytes: DISK_BYTES });
      stage.crashAtEachDiskCall(1, () => stats.loggedTxns > 60);
      writer.cancel();
    },
  },
];
