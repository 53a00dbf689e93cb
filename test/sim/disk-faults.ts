/** What goes wrong with a server's disk in a seed, and the rule for when a server may wait for it. */

import { DataDirectory } from "../../src/core/storage/directory.ts";
import { isDiskFull } from "../../src/core/storage/errors.ts";
import type { Machine } from "./machine.ts";
import type { Operator } from "./operator.ts";
import type { SimRandom } from "./random.ts";
import { check } from "./timeline.ts";

/** The files at whose change a process dies. */
const CRASH_SITES = [/./, /Epoch/, /snapshot/, /log/, /conf/, /version-2$/];

/** `forAWhile` undoes a fault later, unless the faults stop first. */
export function diskFaults(
  random: SimRandom,
  forAWhile: (undo: () => void) => true,
): Record<string, (target: Machine) => boolean> {
  const usualSyncMs = (): number => random.scaled(0.1, 5);
  return {
    "crash at a disk call": (target) => {
      const site = random.pick(CRASH_SITES);
      let left = random.between(0, 5);
      target.losesPowerAtCrash = random.chance(0.6);
      target.disk.crashAt = (_call, path) => site.test(path) && left-- <= 0;
      return true;
    },
    "failed fsync": ({ disk }) => (disk.failNextSync = true),
    // The restarted server finds txns in the page cache that the disk never got.
    "failed fsync, and a power cut after the restart": (target) => {
      target.disk.failNextSync = true;
      return forAWhile(() => target.losePower());
    },
    // The batch that gathers behind a slow fsync spans many sectors.
    "power cut in a long batch": (target) => {
      const { disk } = target;
      disk.syncMs = () => random.scaled(100, 300);
      return forAWhile(() => {
        disk.syncMs = usualSyncMs;
        target.losePower();
      });
    },
    "full disk": ({ disk }) => {
      disk.full = true;
      return forAWhile(() => (disk.full = false));
    },
    "small disk": ({ disk }) => {
      disk.capacityBytes = disk.usedBytes + Math.round(random.scaled(100, 30_000));
      return random.chance(0.5) || forAWhile(() => (disk.capacityBytes = Infinity));
    },
    "slow disk": ({ disk }) => {
      disk.syncMs = () => random.scaled(20, 600);
      return forAWhile(() => (disk.syncMs = usualSyncMs));
    },
    "hung disk": ({ disk }) => {
      disk.hang();
      return forAWhile(() => disk.answer());
    },
  };
}

export function mendDisk({ disk }: Machine): void {
  Object.assign(disk, {
    full: false,
    capacityBytes: Infinity,
    failNextSync: false,
    crashAt: undefined,
    syncMs: () => 1,
  });
  disk.answer();
}

const MISMATCH = /Digest mismatch/;

/**
 * Flips a bit in a file that a start reads, and restarts the server. If it refuses its data, the operator repairs it.
 * The epoch files are spared: ZooKeeper's format gives them no checksum.
 */
export function rotABit(machine: Machine, operator: Operator, random: SimRandom): boolean {
  const { disk, replica } = machine;
  if (!replica || disk.full || disk.failNextSync || disk.crashAt || !operator.mayRepair(machine)) return false;
  const directory = new DataDirectory(replica.config, disk);
  const snapshot = directory.snapshots().at(-1);
  const logs = directory.logs().filter(({ zxid }) => zxid > (snapshot?.zxid ?? 0n));
  const file = logs.length > 0 && random.chance(0.7) ? random.pick(logs) : snapshot;
  if (!file) return false;
  machine.kill();
  if (!disk.rot(file.path)) return false;
  machine.mayFindDamage = true;
  // An older snapshot and the logs may leave a hole. The replay then logs a mismatch, and the start must be refused.
  machine.excuses.push(MISMATCH);
  operator.start(machine);
  machine.excuses.splice(machine.excuses.lastIndexOf(MISMATCH), 1);
  machine.mayFindDamage = false;
  check(!machine.replica?.tree.digestMismatches, "integrity", () => `${machine.name} starts on a tree that differs`);
  if (!machine.replica) operator.repair(machine);
  return true;
}

/** A server may stop for want of room only once no snapshot is left but its last durable one and a newer one. */
export function checkExitForRoom({ name, replica, disk }: Machine, error: unknown): void {
  if (!replica || !isDiskFull(error) || disk.full) return;
  const { length } = new DataDirectory(replica.config, disk).snapshots();
  check(length <= 2, "a full disk is cleared first", () => `${name} stops, and keeps ${length} snapshots`);
}

export function checkBlockingSync({ name, replica }: Machine, path: string): void {
  const isAllowed = !replica || replica.mode === "looking";
  check(isAllowed, "no fsync blocks a server that serves", () => `${name} waits for ${path}`);
}
