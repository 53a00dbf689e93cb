/** Reads a data directory into a tree and judges whether it is whole. Nothing here changes the disk. */

import { withFile } from "../../base/files.ts";
import type { Log } from "../../base/ports.ts";
import { allAtOnce } from "../../base/turn.ts";
import { counterOf, epochOf, hex, isNextZxid, type Zxid } from "../../base/zxid.ts";
import { DecodeError, type Reader } from "../../protocol/jute.ts";
import { txnCounter, txnEpoch, txnZxid } from "../../protocol/txn-header.ts";
import type { Config } from "../config/config.ts";
import { TreeLoader } from "../state/tree/loader.ts";
import { Tree } from "../state/tree/tree.ts";
import type { DataDirectory, DataFile } from "./directory.ts";
import { readEpoch } from "./epochs.ts";
import { DamageError } from "./errors.ts";
import type { LogExtent } from "./log/mend.ts";
import { LogReader } from "./log/reader.ts";
import { isFinished } from "./snapshot/finished.ts";
import type { SnapshotDigest } from "./snapshot/format.ts";
import { readSnapshot } from "./snapshot/reader.ts";

export interface ReadLog extends DataFile, LogExtent {
  readonly records: number;
  readonly isTorn: boolean;
  /** The file goes on past `length`. */
  readonly isPadded: boolean;
}

export interface DamagedSnapshot extends DataFile {
  readonly cause: string;
}

export interface Recovery {
  readonly tree: Tree;
  /** Undefined if the tree was built from nothing. */
  readonly snapshot: DataFile | undefined;
  /** Newer snapshots that could not be read, and that the logs make up for. */
  readonly damagedSnapshots: readonly DamagedSnapshot[];
  /** Newer snapshots that ZooKeeper never finished, of txns that this member never acknowledged. */
  readonly abandonedSnapshots: readonly DamagedSnapshot[];
  readonly logs: readonly ReadLog[];
  readonly replayedTxns: number;
  readonly replayedBytes: number;
  /** The tree is not what the last digest in its history says. */
  readonly digestDisagrees: boolean;
}

interface Base {
  readonly tree: Tree;
  readonly file: DataFile | undefined;
  readonly digest: SnapshotDigest | undefined;
  /** The last txn that may be in the snapshot, where it says. */
  readonly endZxid: Zxid | undefined;
  readonly damaged: readonly DamagedSnapshot[];
}

/** Throws DamageError. `loaded` is shown the snapshot's tree, and `replayed` each later txn, once it is applied. */
export function recover(
  directory: DataDirectory,
  config: Config,
  log: Log,
  replayed: (txn: Reader, previousZxid: Zxid) => void,
  loaded?: (tree: Tree) => void,
): Recovery {
  directory.refuseMisplacedFiles();
  const base = loadNewestSnapshot(directory, config, log);
  loaded?.(base.tree);
  const replay = new Replay(base, config, log, replayed);
  const logs = logsAfter(directory, base.tree.lastZxid).map((file) => replay.readLog(directory, file));
  const lastLog = logs.findLast((file) => file.records > 0);
  const abandonedSnapshots = base.damaged.filter(
    (file) => config.membership && lastLog && wasAbandoned(directory, file, replay.lastZxid, lastLog),
  );
  const damagedSnapshots = base.damaged.filter((file) => !abandonedSnapshots.includes(file));
  return {
    tree: base.tree,
    snapshot: base.file,
    damagedSnapshots,
    abandonedSnapshots,
    logs,
    replayedTxns: replay.txns,
    replayedBytes: replay.bytes,
    digestDisagrees: replay.finish(damagedSnapshots),
  };
}

function loadNewestSnapshot(directory: DataDirectory, config: Config, log: Log): Base {
  const damaged: DamagedSnapshot[] = [];
  for (const file of directory.snapshots().reverse()) {
    try {
      const { body, digest, endZxid } = withFile(directory.disk, file.path, "read", (handle) =>
        readSnapshot(handle, file.path, new TreeLoader(config, log)),
      );
      body.lastZxid = file.zxid;
      // ZooKeeper's digest can be older than its snapshot, and then says nothing of it.
      const current = digest && digest.zxid >= file.zxid ? digest : undefined;
      return { tree: body, file, digest: current, endZxid: endZxid ?? current?.zxid, damaged };
    } catch (error) {
      if (!(error instanceof DamageError)) throw error;
      damaged.push({ ...file, cause: error.message });
    }
  }
  const firstLog = directory.logs().find((file) => hasRecords(directory, file));
  if (firstLog && !config.trustEmptySnapshot) {
    throw new DamageError(
      damaged[0]
        ? `${damaged[0].cause}, and no older snapshot can be read`
        : `${directory.snapshotDir}: there is no snapshot to go with ${firstLog.path}. ` +
            "If ZooKeeper 3.4 wrote this directory, start once with snapshot.trust.empty=true",
    );
  }
  return { tree: new Tree(config, log), file: undefined, digest: undefined, endZxid: 0n, damaged };
}

/**
 * Whether a member's unreadable snapshot is one that ZooKeeper was still writing, in place and ahead of its log.
 * No ack may rest on it. A member logs each proposal that it acks, so the only snapshot that one can rest on is the
 * one that brought the member into its current epoch.
 */
function wasAbandoned(directory: DataDirectory, snapshot: DataFile, endZxid: Zxid, lastLog: ReadLog): boolean {
  if (snapshot.zxid <= endZxid) return false;
  const currentEpoch = readEpoch(directory, "currentEpoch");
  if (currentEpoch === undefined) return false;
  // After a TRUNC, the txns that follow go to a snapshot alone, and only then does the epoch rise.
  const wasSyncing = epochOf(snapshot.zxid) > currentEpoch;
  // ZooKeeper may snapshot committed txns before its own log has them. It leaves its log padded, and Zabra does not.
  const wasServing = epochOf(endZxid) === currentEpoch && lastLog.isPadded;
  return (wasSyncing || wasServing) && !allAtOnce(isFinished(directory.disk, snapshot.path));
}

/** The logs that can hold a txn above `zxid`. */
function logsAfter(directory: DataDirectory, zxid: Zxid): DataFile[] {
  const logs = directory.logs();
  const first = logs.findLastIndex((file) => file.zxid <= zxid + 1n && hasRecords(directory, file));
  return logs.slice(Math.max(first, 0));
}

function hasRecords(directory: DataDirectory, { path }: DataFile): boolean {
  return withFile(directory.disk, path, "read", (file) => new LogReader(file, path).next() !== undefined);
}

/** Applies the logs to a snapshot's tree, and gathers the evidence that none of them is missing. */
class Replay {
  txns = 0;
  bytes = 0;
  lastZxid: Zxid;
  /** Whether the tree matched the latest digest that was met. */
  private agrees: boolean | undefined;
  /** Zxids do not show that the end of an epoch is missing, but the digests part there and never meet again. */
  private suspectedGap: string | undefined;
  /** Damaged snapshots that the replay has yet to reach, newest first. */
  private readonly uncovered: DamagedSnapshot[];
  private repeats = 0;

  constructor(
    private readonly base: Base,
    private readonly config: Config,
    private readonly log: Log,
    private readonly replayed: (txn: Reader, previousZxid: Zxid) => void,
  ) {
    this.lastZxid = base.tree.lastZxid;
    this.uncovered = base.damaged.filter((file) => file.zxid > this.lastZxid);
    this.compareWithSnapshotDigest();
  }

  readLog(directory: DataDirectory, file: DataFile): ReadLog {
    return withFile(directory.disk, file.path, "read", (handle) => {
      const reader = new LogReader(handle, file.path);
      let records = 0;
      for (let txn = reader.next(); txn; txn = reader.next()) {
        const zxid = txnZxid(txn);
        if (zxid > this.lastZxid) this.apply(txn, zxid, file.path, records === 0);
        else if (this.txns > 0) this.repeats++;
        records++;
      }
      const { position: length, syncedLength, isTorn } = reader;
      return { ...file, records, length, syncedLength, isTorn, isPadded: handle.size() > length };
    });
  }

  /** Throws unless the history is whole. Returns whether the tree is known to differ from its digest. */
  finish(damaged: readonly DamagedSnapshot[]): boolean {
    const { tree, endZxid } = this.base;
    const uncovered = damaged.find((file) => this.uncovered.includes(file));
    if (uncovered) throw new DamageError(`${uncovered.cause}, and the txn logs do not hold all that it did`);
    if (this.agrees === false && damaged[0]) {
      throw new DamageError(`${damaged[0].cause}, and the digests do not agree when an older snapshot is replayed`);
    }
    if (this.suspectedGap) throw new DamageError(this.suspectedGap);
    if (this.repeats > 0) this.log.warn("Skipped txns that are out of order in the log", { count: this.repeats });
    if (endZxid !== undefined && endZxid > this.lastZxid) {
      this.log.warn("The snapshot holds parts of txns that the log does not reach", {
        snapshotEnd: hex(endZxid),
        logEnd: hex(this.lastZxid),
      });
      return false;
    }
    // A snapshot that does not say where it ends may still be ahead of the log.
    const disagrees = this.agrees === false && (!tree.fuzzy || this.base.digest !== undefined);
    if (this.agrees || disagrees) tree.fuzzy = false;
    return disagrees;
  }

  private apply(txn: Reader, zxid: Zxid, path: string, startsFile: boolean): void {
    const { tree } = this.base;
    const previous = this.lastZxid;
    if (zxid !== previous + 1n && !isNextZxid(epochOf(previous), counterOf(previous), txnEpoch(txn), txnCounter(txn))) {
      const cause = this.uncovered[0] ? `${this.uncovered[0].cause}, and ` : "";
      throw new DamageError(`${cause}${path}: there is a gap in the txn log between ${hex(previous)} and ${hex(zxid)}`);
    }
    try {
      tree.apply(txn);
    } catch (error) {
      if (!(error instanceof DecodeError)) throw error;
      throw new DamageError(`${path}: txn ${hex(zxid)} cannot be decoded: ${error.message}`);
    }
    this.lastZxid = zxid;
    this.txns++;
    this.bytes += txn.remaining;

    const agrees = tree.lastDigestAgreed;
    if (agrees) this.suspectedGap = undefined;
    else if (agrees === false && this.agrees && startsFile && epochOf(zxid) > epochOf(previous)) {
      this.suspectedGap = `${path}: the digests show a gap in the txn log between ${hex(previous)} and ${hex(zxid)}`;
    }
    if (agrees === undefined) this.compareWithSnapshotDigest();
    else this.agrees = agrees;
    if (this.uncovered.length > 0) this.cover(zxid, agrees === true);
    this.replayed(txn, previous);
  }

  private compareWithSnapshotDigest(): void {
    const { tree, digest } = this.base;
    if (this.config.digestEnabled && digest?.zxid === this.lastZxid) this.agrees = tree.digest === digest.value;
  }

  /**
   * A snapshot that came from a leader may stand for txns that were never logged here, or overrule some that were.
   * So its own txn must be in the log; where it has none, only a later digest can vouch for what led up to it.
   */
  private cover(zxid: Zxid, digestAgrees: boolean): void {
    for (let next = this.uncovered.at(-1); next; next = this.uncovered.at(-1)) {
      const isCovered = next.zxid === zxid || (next.zxid < zxid && counterOf(next.zxid) === 0 && digestAgrees);
      if (!isCovered) return;
      this.uncovered.pop();
    }
  }
}
