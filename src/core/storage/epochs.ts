import { join } from "node:path";
import type { DataDirectory } from "./directory.ts";
import { DamageError } from "./errors.ts";

export const MAX_EPOCH = 0x7fff_ffff;
const MAX_FILE_BYTES = 256;

/** ZooKeeper falls back on `currentEpoch.tmp` when, and only when, its last txn is of a later epoch than `currentEpoch`. */
export type EpochFile = "acceptedEpoch" | "currentEpoch" | "currentEpoch.tmp" | "restoredEpoch";

export function epochPath(directory: DataDirectory, name: EpochFile): string {
  return join(directory.snapshotDir, name);
}

/** Undefined if there is no such file. Throws DamageError. */
export function readEpoch(directory: DataDirectory, name: EpochFile): number | undefined {
  const path = epochPath(directory, name);
  const text = directory.readText(path, MAX_FILE_BYTES);
  if (text === undefined) return undefined;
  if (!/^\d+$/.test(text) || Number(text) > MAX_EPOCH) throw new DamageError(`${path}: it does not hold an epoch`);
  return Number(text);
}

export function writeEpoch(directory: DataDirectory, name: EpochFile, epoch: number): void {
  directory.writeText(epochPath(directory, name), String(epoch));
}

/**
 * A member's two epochs. Each changes in memory only once it has on disk (ZOOKEEPER-2307). At every moment the files
 * let ZooKeeper start, which needs acceptedEpoch >= currentEpoch >= the epoch of the last txn.
 */
export class Epochs {
  accepted = 0;
  current = 0;
  /** Txns up to this epoch may go to disk with no call of `admit`. */
  admitted = 0;
  /** `current` is the epoch that `zabra restore` gave this member, which nobody has led. */
  isRestored = false;

  /** A standalone server has no epoch files, and so no directory. */
  constructor(private readonly directory: DataDirectory | undefined) {}

  /** `lastEpoch` is that of the last durable txn, and undefined if the directory holds no history at all. */
  recover(lastEpoch: number | undefined): void {
    const { directory } = this;
    if (!directory) {
      this.accepted = this.current = lastEpoch ?? 0;
      this.admitted = MAX_EPOCH;
      return;
    }
    const accepted = readEpoch(directory, "acceptedEpoch");
    const current = readEpoch(directory, "currentEpoch");
    // A sync that was cut short leaves txns above currentEpoch. A member whose data was deleted must not outrank others.
    this.current = lastEpoch === undefined ? 0 : Math.max(current ?? 0, lastEpoch);
    this.accepted = Math.max(accepted ?? 0, current ?? 0, this.current);
    if (accepted !== this.accepted) writeEpoch(directory, "acceptedEpoch", this.accepted);
    if (current !== this.current) writeEpoch(directory, "currentEpoch", this.current);
    this.withdrawAdmission(directory);
    this.isRestored = readEpoch(directory, "restoredEpoch") === this.current;
  }

  saveAccepted(epoch: number): void {
    if (this.directory && epoch !== this.accepted) writeEpoch(this.directory, "acceptedEpoch", epoch);
    this.accepted = epoch;
  }

  saveCurrent(epoch: number): void {
    const { directory } = this;
    if (directory && epoch !== this.current) writeEpoch(directory, "currentEpoch", epoch);
    if (directory && epoch !== this.current && this.isRestored) {
      directory.disk.remove(epochPath(directory, "restoredEpoch"));
      this.isRestored = false;
    }
    this.current = epoch;
    if (directory && epoch >= this.admitted) this.withdrawAdmission(directory);
  }

  /**
   * Comes before a txn or snapshot of a later epoch than `admitted` goes to disk, as one does in a sync. It leaves word
   * for ZooKeeper to do what `recover` does. All that is logged must be durable; `lastEpoch` is that of its last txn.
   */
  admit(epoch: number, lastEpoch: number): void {
    if (!this.directory) return;
    // Without this, ZooKeeper would see these older txns and take `epoch` as its current epoch.
    if (lastEpoch > this.current) this.saveCurrent(lastEpoch);
    writeEpoch(this.directory, "currentEpoch.tmp", epoch);
    this.admitted = epoch;
  }

  private withdrawAdmission(directory: DataDirectory): void {
    const path = epochPath(directory, "currentEpoch.tmp");
    if (directory.disk.exists(path)) directory.disk.remove(path);
    this.admitted = this.current;
  }
}
