import { epochOf } from "../../src/base/zxid.ts";
import type { Tree } from "../../src/core/state/tree/tree.ts";
import { DataDirectory } from "../../src/core/storage/directory.ts";
import { beginRepair } from "../../src/core/storage/repair.ts";
import { readBackup, restoreTree } from "../../src/core/storage/restore.ts";
import { snapshotSlices } from "../../src/core/storage/snapshot/format.ts";
import { Op } from "../../src/protocol/codes.ts";
import { txnOp } from "../../src/protocol/txn-header.ts";
import type { Machine } from "./machine.ts";
import { check } from "./timeline.ts";
import type { World } from "./world.ts";

const SILENT = { debug() {}, info() {}, warn() {}, error() {} };

/**
 * The end of a seed: again and again, the operator restores every member, or only some, from one of the backups so
 * far, each at a time of its own. The others are repaired or get an empty volume.
 * The history goes back, so the checkers that follow it are off and these rules take their place.
 */
export function restoreRepeatedly(world: World): void {
  const { random, scheduler, timeline, members } = world;
  const backups: Buffer[] = [];
  for (const machine of world.machines) Object.assign(machine, { onDown: () => undefined, isChecked: false });
  // Restarts that the operator has already planned must be over.
  scheduler.runFor(3000);
  let passedMs = 0;
  for (let round = 0; round < 3; round++) {
    const before = world.leader?.replica;
    if (!before) return;
    const usedEpoch = Math.max(before.database.currentEpoch, epochOf(before.tree.lastZxid));
    backups.push(backupOf(before.tree));
    const backup = random.pick(backups);
    for (const machine of members) machine.kill();
    timeline.count("paths", "restore");
    const digests: bigint[] = [];
    const first = random.pick(members.filter(({ id }) => before.roster?.committed.canLead(id) ?? true));
    // ZooKeeper cannot say that it was restored, nor hear it, so the manual has the file on every member then.
    const isEverywhere = random.chance(0.5) || members.some(({ featuresVersion }) => featuresVersion === 0);
    for (const machine of random.shuffled([...members])) {
      passedMs += random.scaled(10_000, 1e8);
      for (const { clock } of members) clock.wallOffsetMs = passedMs;
      if (isEverywhere || machine === first) digests.push(restore(machine, backup, round));
      else if (!before.tree.isPristine && random.chance(0.5)) machine.wipe();
      else repair(machine);
    }
    for (const machine of random.shuffled([...members])) {
      machine.start();
      followReaper(machine, digests);
      scheduler.runFor(random.scaled(1, 1500));
    }
    const serves = scheduler.runUntil(() => members.every((machine) => machine.isInQuorum), 30_000);
    check(serves, "progress", () => `restored members do not all serve: ${world.describeServers()}`);
    for (const { name, replica } of members) {
      const epoch = replica?.database.currentEpoch ?? 0;
      check(epoch > usedEpoch, "epochs rise", () => `${name} is restored into ${epoch}, after ${usedEpoch}`);
      check(digests.includes(replica?.tree.digest ?? 0n), "the backup is served", () => `${name} has another tree`);
    }
  }
}

/** The clock has moved on, so TTL nodes expire. Adds the digests that a right tree has after each such txn. */
function followReaper({ replica }: Machine, digests: bigint[]): void {
  let isReapingRightTree = false;
  replica?.hub.listen({
    applying: (txn) => {
      isReapingRightTree = txnOp(txn) === Op.deleteContainer && digests.includes(replica.tree.digest);
    },
    applied: () => isReapingRightTree && digests.push(replica.tree.digest),
  });
}

export function backupOf(tree: Tree): Buffer {
  const state = tree.freeze();
  const slices = Array.from(snapshotSlices(state, "unverified"), (slice) => Buffer.from(slice));
  state.close();
  return Buffer.concat(slices);
}

export function repair(machine: Machine): void {
  beginRepair(new DataDirectory(machine.readConfig(), machine.disk));
}

/** Returns the digest of the restored tree. */
export function restore(machine: Machine, backup: Buffer, round: number): bigint {
  const { disk, clock } = machine;
  const config = machine.readConfig();
  const directory = new DataDirectory(config, disk);
  for (const path of directory.all) disk.rename(path, `${path}.old-${round}`);
  disk.writeFile("/backup", backup);
  const tree = readBackup(disk, "/backup", config, SILENT);
  restoreTree(directory, config, tree, clock.wallMs());
  return tree.digest;
}
