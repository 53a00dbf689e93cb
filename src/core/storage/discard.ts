/** Every way in which history leaves a directory: what a crash left over, a truncation and a purge. */

import { basename, join } from "node:path";
import type { Log } from "../../base/ports.ts";
import type { Zxid } from "../../base/zxid.ts";
import { txnZxid } from "../../protocol/txn-header.ts";
import { type DataDirectory, type DataFile, withFile } from "./directory.ts";
import { LogReader } from "./log/reader.ts";
import type { DamagedSnapshot, Recovery } from "./recovery.ts";
import { compressionOf } from "./snapshot/compression.ts";

const END_OF_SEAL = Buffer.from("\0\0\0\x01/");

/** Drops what holds no txn, and syncs the rest: a killed process may have left it in the page cache only. */
export function mendAndFsync(directory: DataDirectory, recovery: Recovery, log: Log): void {
  // First, because once the last log is trimmed they would count as damage.
  for (const file of recovery.abandonedSnapshots) {
    setAside(directory, file, log, "Set aside a snapshot that ZooKeeper did not finish");
  }
  if (recovery.snapshot) directory.fsyncFile(recovery.snapshot.path);
  for (const { path, length, records, isTorn } of recovery.logs) {
    if (isTorn) log.warn("Dropped a torn record at the end of a txn log", { file: path, position: length });
    if (records > 0) cutFile(directory, path, length);
    else {
      log.warn("Removed an empty txn log", { file: path });
      directory.removeDurably(path);
    }
  }
  for (const file of recovery.damagedSnapshots) {
    setAside(directory, file, log, "Rebuilt the state of an unreadable snapshot from older files");
  }
}

function setAside(directory: DataDirectory, { path, cause }: DamagedSnapshot, log: Log, message: string): void {
  const movedTo = join(directory.snapshotDir, `damaged-${basename(path)}`);
  log.warn(message, { cause, movedTo });
  directory.renameDurably(path, movedTo);
}

/** Newest first, so that a crash leaves a prefix. Returns the last zxid that is left in the logs, or 0. */
export function dropTxnsAbove(directory: DataDirectory, zxid: Zxid): Zxid {
  for (const file of directory.logs().reverse()) {
    const { lastZxid, length } = file.zxid > zxid ? { lastZxid: 0n, length: 0 } : prefixUpTo(directory, file, zxid);
    if (length > 0) {
      cutFile(directory, file.path, length);
      return lastZxid;
    }
    directory.removeDurably(file.path);
  }
  return 0n;
}

/** Leaves `kept` as the newest snapshot. */
export function dropSnapshotsFrom(directory: DataDirectory, kept: DataFile): void {
  for (const { path, zxid } of directory.snapshots().reverse()) {
    if (zxid >= kept.zxid && path !== kept.path) directory.removeDurably(path);
  }
}

/** All that the newest `retainCount` snapshots have no need of, in the order in which to remove it. */
export function filesToPurge(directory: DataDirectory, retainCount: number): string[] {
  const snapshots = directory.snapshots();
  let retained = 0;
  const oldest = snapshots.findLast((file) => looksFinished(directory, file) && ++retained === retainCount);
  if (!oldest) return [];
  const logs = directory.logs();
  const firstNeeded = logs.findLastIndex((file) => file.zxid <= oldest.zxid);
  const unneeded = [...snapshots.filter((file) => file.zxid < oldest.zxid), ...logs.slice(0, Math.max(firstNeeded, 0))];
  return unneeded.map((file) => file.path);
}

/** ZooKeeper writes snapshots in place, and leaves part of one when it is killed. */
function looksFinished(directory: DataDirectory, { path }: DataFile): boolean {
  return withFile(directory.disk, path, "read", (file) => {
    const end = Buffer.alloc(END_OF_SEAL.length);
    file.read(end, Math.max(0, file.size() - end.length));
    return end.equals(END_OF_SEAL) || compressionOf(file) !== "";
  });
}

function prefixUpTo(directory: DataDirectory, { path }: DataFile, zxid: Zxid): { lastZxid: Zxid; length: number } {
  return withFile(directory.disk, path, "read", (file) => {
    const reader = new LogReader(file, path);
    const prefix = { lastZxid: 0n, length: 0 };
    for (let txn = reader.next(); txn && txnZxid(txn) <= zxid; txn = reader.next()) {
      if (txnZxid(txn) > prefix.lastZxid) prefix.lastZxid = txnZxid(txn);
      prefix.length = reader.position;
    }
    return prefix;
  });
}

function cutFile(directory: DataDirectory, path: string, length: number): void {
  withFile(directory.disk, path, "update", (file) => {
    if (file.size() > length) file.truncate(length);
    file.fsync();
  });
}
