/** The tree as it was. Recovery builds it, with all its checks, from a view of the directory that ends at that moment. */

import { FatalError } from "../../base/assert.ts";
import type { Disk, Log } from "../../base/ports.ts";
import { counterOf, hex, type Zxid } from "../../base/zxid.ts";
import type { Config } from "../../core/config/config.ts";
import type { Tree } from "../../core/state/tree/tree.ts";
import { DataDirectory, type DataFile } from "../../core/storage/directory.ts";
import { recover } from "../../core/storage/recovery.ts";
import { follows, type LoggedTxn, loggedTxns } from "../../node/history/logged-txns.ts";
import { isAfter, type Moment, momentText } from "../../node/history/moment.ts";

export function treeAt(moment: Moment, config: Config, disk: Disk, log: Log): Tree {
  const directory = new DataDirectory(config, disk);
  let last: LoggedTxn | undefined;
  let next: Zxid | undefined;
  for (const logged of loggedTxns(directory, moment)) {
    if (isAfter(logged.txn, moment)) {
      next = logged.zxid;
      break;
    }
    last = logged;
  }
  const refusal = (cause: string) =>
    new FatalError(`This member cannot tell how the tree was at ${momentText(moment)}: ${cause}`);
  const bound = "zxid" in moment ? moment.zxid : (last?.zxid ?? -1n);
  const snapshots = directory.snapshots();
  const bases = snapshots.filter(({ zxid }) => zxid <= bound);
  if (bases.length === 0) {
    throw refusal(snapshots[0] ? `its history begins later, at zxid ${hex(snapshots[0].zxid)}` : "it has no snapshot");
  }

  // ZooKeeper's snapshots are fuzzy: one may hold changes from after its name. A digest shows it, and an older one does.
  const build = (from: DataFile[], to?: LoggedTxn) =>
    recover(new EarlierDirectory(config, disk, from, to), config, log, () => undefined).tree;
  let tree = build(bases, last);
  while (tree.fuzzy && config.digestEnabled && bases.pop() && bases.length > 0) tree = build(bases, last);
  if (tree.lastDigestAgreed === false)
    throw refusal("the tree that its files give does not match the digest in its log");

  const reached = tree.lastZxid;
  if ("zxid" in moment && reached === bound) return tree;
  // A member that was sent a snapshot never logged the txns before it. At the start of an epoch, only a digest tells.
  const isSkipped = (file: DataFile): boolean =>
    file.zxid > reached &&
    (next === undefined || file.zxid < next) &&
    (counterOf(file.zxid) > 0 || build([file]).digest !== tree.digest);
  if (snapshots.some(isSkipped) || (next !== undefined && !follows(reached, next))) {
    throw refusal(`its logs have a gap after zxid ${hex(reached)}. Try another member`);
  }
  if ("zxid" in moment && next === undefined) throw refusal(`its history ends at zxid ${hex(reached)}`);
  return tree;
}

class EarlierDirectory extends DataDirectory {
  constructor(
    config: Config,
    disk: Disk,
    private readonly bases: DataFile[],
    private readonly last: LoggedTxn | undefined,
  ) {
    super(config, last ? cutOff(disk, last.file.path, last.end) : disk);
  }

  override snapshots(directory = this.snapshotDir): DataFile[] {
    return directory === this.snapshotDir ? [...this.bases] : [];
  }

  override logs(directory = this.logDir): DataFile[] {
    return super.logs(directory).filter(({ zxid }) => this.last && zxid <= this.last.file.zxid);
  }
}

/** A disk on which one file seems to end early. */
function cutOff(disk: Disk, cutPath: string, size: number): Disk {
  return {
    ...disk,
    open(path, mode) {
      const file = disk.open(path, mode);
      if (path !== cutPath) return file;
      const read = file.read.bind(file);
      file.size = () => size;
      file.read = (into, position) => read(into.subarray(0, Math.max(0, size - position)), position);
      return file;
    },
  };
}
