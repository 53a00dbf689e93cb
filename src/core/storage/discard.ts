/** How history leaves a directory: what a crash left over, and a truncation. */

import { basename, dirname, join } from "node:path";
import { withFile } from "../../base/files.ts";
import type { Log } from "../../base/ports.ts";
import type { Zxid } from "../../base/zxid.ts";
import { txnZxid } from "../../protocol/txn-header.ts";
import type { DataDirectory, DataFile } from "./directory.ts";
import { LOG_HEADER } from "./log/format.ts";
import { copyRange, mendLog } from "./log/mend.ts";
import { LogReader } from "./log/reader.ts";
import { forgetLogsAbove } from "./newest-log.ts";
import type { DamagedSnapshot, Recovery } from "./recovery.ts";

const DISCARDED_NAME = /^discarded-(\d+)-/;
const KEPT_PILES = 10;

/** Drops what holds no txn, and syncs the other logs: a killed process may have left it in the page cache only. */
export function mendAndFsync(directory: DataDirectory, recovery: Recovery, log: Log): void {
  // These go first, because once the last log is trimmed they would count as damage.
  for (const file of recovery.abandonedSnapshots) {
    setAside(directory, file, log, "Set aside a snapshot that ZooKeeper did not finish");
  }
  const newest = recovery.logs.findLast(({ records }) => records > 0);
  for (const txnLog of recovery.logs) {
    const { path, length, records, isTorn } = txnLog;
    if (isTorn) log.warn("Dropped a torn record at the end of a txn log", { file: path, position: length });
    if (records > 0) withFile(directory.disk, path, "update", (file) => mendLog(file, txnLog, txnLog === newest));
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
  directory.setAside(directory.snapshotDir, [basename(path)], "damaged-");
}

/** The newest logs go first, so that a crash leaves a prefix. Returns the last zxid that is left in the logs, or 0. */
export function dropTxnsAbove(directory: DataDirectory, zxid: Zxid, log: Log): Zxid {
  forgetLogsAbove(directory, zxid);
  const pile = new DiscardPile(directory, log);
  for (const file of directory.logs().reverse()) {
    const cut = file.zxid > zxid ? undefined : cutAfter(directory, file, zxid);
    if (cut?.position) {
      if (cut.end > cut.position) pile.copyRecords(file.path, cut.position, cut.end);
      const kept = { length: cut.position, syncedLength: undefined };
      withFile(directory.disk, file.path, "update", (handle) => mendLog(handle, kept, false));
      return cut.lastZxid;
    }
    pile.move(file.path);
  }
  return 0n;
}

/** Leaves `kept` as the newest snapshot. */
export function dropSnapshotsFrom(directory: DataDirectory, kept: DataFile, log: Log): void {
  const pile = new DiscardPile(directory, log);
  for (const { path, zxid } of directory.snapshots().reverse()) {
    if (zxid >= kept.zxid && path !== kept.path) pile.move(path);
  }
}

interface Cut {
  lastZxid: Zxid;
  /** Where the txns to keep end, or 0 if there are none. */
  position: number;
  /** Where the log's records end. */
  end: number;
}

function cutAfter(directory: DataDirectory, { path }: DataFile, zxid: Zxid): Cut {
  return withFile(directory.disk, path, "read", (file) => {
    const reader = new LogReader(file, path);
    const cut = { lastZxid: 0n, position: 0, end: 0 };
    let isKept = true;
    for (let txn = reader.next(); txn; txn = reader.next()) {
      cut.end = reader.position;
      isKept &&= txnZxid(txn) <= zxid;
      if (!isKept) continue;
      if (txnZxid(txn) > cut.lastZxid) cut.lastZxid = txnZxid(txn);
      cut.position = reader.position;
    }
    return cut;
  });
}

/**
 * What one sync takes out of a history. Zab takes only txns that were never committed, but if the leader has the wrong
 * data, they may have been acknowledged. So they are kept as `discarded-<n>-<name>`, until ten later piles exist.
 */
export class DiscardPile {
  private number: number | undefined;

  constructor(
    private readonly directory: DataDirectory,
    private readonly log: Log,
  ) {}

  move(path: string): void {
    this.directory.setAside(dirname(path), [basename(path)], this.prefixFor(path));
  }

  /** Makes a log of the records between two positions of another. */
  copyRecords(path: string, start: number, end: number): void {
    const { directory } = this;
    const keptIn = join(dirname(path), this.prefixFor(path) + basename(path));
    withFile(directory.disk, path, "read", (source) =>
      directory.writeAtomically(keptIn, (copy) => {
        copy.write(LOG_HEADER, 0);
        copyRange(source, start, end, copy, LOG_HEADER.length);
      }),
    );
  }

  private prefixFor(path: string): string {
    this.number ??= this.makeRoom();
    const prefix = `discarded-${this.number}-`;
    const keptIn = join(dirname(path), prefix + basename(path));
    this.log.warn("Setting aside txns that the leader does not have", { keptIn });
    return prefix;
  }

  /** Returns this pile's number. */
  private makeRoom(): number {
    const { disk, all } = this.directory;
    const files = all.flatMap((folder) =>
      disk.list(folder).flatMap((name) => {
        const digits = DISCARDED_NAME.exec(name)?.[1];
        return digits ? { path: join(folder, name), pile: Number(digits) } : [];
      }),
    );
    const number = 1 + Math.max(0, ...files.map(({ pile }) => pile));
    for (const { path, pile } of files) if (pile <= number - KEPT_PILES) disk.remove(path);
    return number;
  }
}
