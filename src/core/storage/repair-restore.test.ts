import { describe, expect, test } from "vitest";
import { Line, Rig, SILENT, THREE_VOTERS } from "../../../test/support/storage-rig.ts";
import { makeZxid } from "../../base/zxid.ts";
import { Op } from "../../protocol/codes.ts";
import { Writer } from "../../protocol/jute.ts";
import { beginRepair } from "./repair.ts";
import { readBackup, restoreTree } from "./restore.ts";
import { snapshotSlices } from "./snapshot/format.ts";

const MEMBER = { membership: THREE_VOTERS, snapCount: 2, dataLogDir: "/logs" };

function usedMember(seed = 1) {
  const rig = new Rig(MEMBER, seed).boot();
  const line = new Line().beginEpoch(4);
  rig.storage.saveAcceptedEpoch(5);
  rig.storage.saveCurrentEpoch(4);
  rig.commit(line.take(3)).commit(line.take(1)).storage.close();
  return rig;
}

/** The disk crashes after so many calls, and then loses power. True if the repair had ended by then. */
function repairUntilCrash(rig, calls) {
  rig.disk.crashAfter(calls);
  let isWhole = false;
  try {
    beginRepair(rig.directory);
    isWhole = true;
  } catch (error) {
    if (!rig.disk.crashed) throw error;
  }
  rig.disk.losePower();
  return isWhole;
}

describe("repair", () => {
  test("a crash at any step leaves the member as it was, or marked and empty with nothing deleted", () => {
    let marked = 0;
    for (let calls = 0, isWhole = false; !isWhole; calls++) {
      const rig = usedMember(calls);
      isWhole = repairUntilCrash(rig, calls);
      const { storage } = rig.boot();
      const state = [storage.acceptedEpoch, storage.currentEpoch, storage.loggedZxid];
      expect(state).toEqual(storage.repairing ? [5, 0, 0n] : [5, 4, makeZxid(4, 4)]);
      if (!storage.repairing) continue;
      marked++;
      expect(rig.names("/data/version-2/set-aside-1")).toEqual([
        "currentEpoch",
        "newestLog",
        "snapshot.0",
        "snapshot.400000003",
      ]);
      expect(rig.names("/logs/version-2/set-aside-1")).toEqual(["log.400000001", "log.400000004"]);
    }
    expect(marked).toBeGreaterThan(10);
  });

  test("the marker outlives restarts and part of a sync, and a second repair keeps the first one's files", () => {
    const rig = usedMember();
    beginRepair(rig.directory);
    rig.boot().commit(new Line().beginEpoch(4).take(1)).boot();
    expect([rig.storage.repairing, rig.storage.loggedZxid]).toEqual([true, makeZxid(4, 1)]);
    expect(beginRepair(rig.directory)).toEqual(["/data/version-2/set-aside-2", "/logs/version-2/set-aside-2"]);
    rig.boot().storage.finishRepair();
    rig.disk.losePower("nothing");
    expect(rig.boot().storage.repairing).toBe(false);
  });

  test.each(["refused", "restored", "recovering"])(
    "the epoch of a member that is %s goes too, at any crash",
    (note) => {
      for (let calls = 0, isWhole = false; !isWhole; calls++) {
        const rig = usedMember(calls);
        rig.directory.writeText(rig.path(note), "so it is\n");
        isWhole = repairUntilCrash(rig, calls);
        const { storage } = rig.boot();
        expect(storage.acceptedEpoch).toBe(storage.repairing ? 0 : 5);
      }
    },
  );

  test("an unreadable acceptedEpoch is set aside too", () => {
    const rig = usedMember().edit("acceptedEpoch", () => Buffer.from("?"));
    beginRepair(rig.directory);
    expect(rig.boot().storage.repairing).toBe(true);
  });
});

describe("restore", () => {
  function withBackup(trailer = "digest") {
    const line = new Line().beginEpoch(3);
    line.nextOf(Op.createSession, new Writer().int(5000), 7n);
    line.next("kept");
    line.next("of a session", 7n);
    line.next("of a session that is not in the table", 8n);
    const rig = new Rig(MEMBER);
    const slices = Array.from(snapshotSlices(line.tree.freeze(), trailer, 100), (slice) => Buffer.from(slice));
    rig.disk.writeFile("/backup", Buffer.concat(slices));
    const restore = (epoch?: number) =>
      restoreTree(
        rig.directory,
        rig.config,
        readBackup(rig.disk, "/backup", rig.config, SILENT),
        rig.clock.wallMs(),
        epoch,
      );
    return { rig, restore };
  }

  test("begins a far later epoch, without sessions or ephemerals", () => {
    const { rig, restore } = withBackup();
    beginRepair(rig.directory);
    restore();
    rig.disk.losePower("nothing");
    const { tree, storage } = rig.boot();
    expect([...tree.children("/")].sort()).toEqual(["n3-2", "zookeeper"]);
    expect([tree.sessions.size, tree.lastZxid, storage.repairing]).toEqual([0, makeZxid(1_000_003, 0), false]);
    expect([storage.acceptedEpoch, storage.currentEpoch]).toEqual([1_000_003, 1_000_003]);
    expect(storage.leastNewEpoch).toBe(122_163_200);
    storage.saveCurrentEpoch(storage.leastNewEpoch);
    expect([storage.leastNewEpoch, rig.boot().storage.leastNewEpoch]).toEqual([0, 0]);
  });

  test("refuses an epoch that goes back, a used directory, and a file that is no backup", () => {
    const { rig, restore } = withBackup();
    expect(() => restore(3)).toThrow("must be from 4 to");
    rig.disk.writeFile(rig.path("acceptedEpoch"), "50");
    expect(() => restore(49)).toThrow("must be from 50 to");
    restore(50);
    expect(rig.boot().storage.leastNewEpoch).toBe(0);
    expect(() => restore(51)).toThrow(/snapshot\.3200000000: restore needs a directory without/);
    expect(() => withBackup("none").restore()).toThrow("not a whole backup");
  });
});
