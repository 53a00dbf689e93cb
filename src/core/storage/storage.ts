import { assert } from "../../base/assert.ts";
import { withFile } from "../../base/files.ts";
import type { Ports, Timer } from "../../base/ports.ts";
import { background, type Pause } from "../../base/turn.ts";
import { counterOf, epochOf, hex, later, type Zxid } from "../../base/zxid.ts";
import type { Reader } from "../../protocol/jute.ts";
import { txnEpoch } from "../../protocol/txn-header.ts";
import type { Config } from "../config/config.ts";
import { Tree } from "../state/tree/tree.ts";
import { clockEpoch } from "./clock-epoch.ts";
import { DataDirectory } from "./directory.ts";
import { dropSnapshotsFrom, dropTxnsAbove, mendAndFsync } from "./discard.ts";
import { Epochs, readEpoch } from "./epochs.ts";
import { DamageError } from "./errors.ts";
import { LogWriter } from "./log/writer.ts";
import { forgetLogsAbove, lossOfLog, readNewestLog } from "./newest-log.ts";
import { type NoteName, Notes } from "./notes.ts";
import { PendingConfigWrites } from "./pending-config-writes.ts";
import { Purger } from "./purger.ts";
import { recover } from "./recovery.ts";
import { beginResync, endRepair, markAwaitingSync, resumeRepair } from "./repair.ts";
import { Room } from "./room.ts";
import { SnapshotWriter, writeSnapshotNow } from "./snapshot/writer.ts";
import { StorageStats } from "./stats.ts";
import { Syncer } from "./syncer.ts";

/** The bytes that a node takes in a snapshot, beside its path and its value. */
const NODE_RECORD_BYTES = 76;

/**
 * A server's history on disk, in ZooKeeper's `version-2` format. A power loss at any point leaves a directory that
 * both Zabra and ZooKeeper open. Every failure of the disk is a FatalError, also from callbacks.
 */
export class Storage {
  /** `durableZxid` has risen. Never called from inside a method of this class. */
  onDurable: () => void = () => undefined;
  /** Of the newest snapshot that was loaded, written or installed. */
  snapshotZxid: Zxid = 0n;
  /** This member may have lost its history, as `zabra repair` or `db.autocreate` says, and has not been synced since. */
  repairing = false;
  readonly stats = new StorageStats();
  readonly notes: Notes;
  readonly configWrites: PendingConfigWrites;
  protected readonly ports: Pick<Ports, "clock" | "random" | "log"> & { readonly syncer: Syncer };
  private readonly directory: DataDirectory;
  private readonly epochs: Epochs;
  private readonly txnLog: LogWriter;
  private readonly purger: Purger;
  private readonly room: Room;
  private lacksSnapshot = false;
  /** At most one of these is under way. */
  private snapshot: SnapshotWriter | undefined;
  private installation: SnapshotWriter | undefined;
  /** No snapshot begins until the last one's name is durable, so a purge always keeps a durable one. */
  private isNamingSnapshot = false;
  /** The values of `stats.loggedTxns` and `stats.loggedBytes` past which a snapshot is due. */
  private dueTxns = 0;
  private dueBytes = 0;
  /** The value that `stats.loggedBytes` had at the last snapshot. */
  private bytesAtSnapshot = 0;

  constructor(
    protected readonly config: Config,
    ports: Pick<Ports, "clock" | "random" | "log" | "disk">,
  ) {
    this.room = new Room(config, ports);
    this.directory = new DataDirectory(config, this.room.guardedDisk());
    this.ports = { ...ports, syncer: new Syncer(this.directory.disk, ports.clock) };
    this.notes = new Notes(this.directory);
    this.epochs = new Epochs(config.membership && this.directory);
    this.purger = new Purger(this.directory, config, ports);
    this.configWrites = new PendingConfigWrites(this.directory.disk, this.ports.syncer);
    this.txnLog = new LogWriter(this.directory, config, this.ports, this.configWrites, this.stats, () => {
      this.onDurable();
      this.publishIfCovered();
    });
    this.txnLog.mayWrite = (bytes) => this.mayLog(bytes);
  }

  get acceptedEpoch(): number {
    return this.epochs.accepted;
  }

  /** A sync that spans epochs raises it on the way, as a restart at that point would. */
  get currentEpoch(): number {
    return this.epochs.current;
  }

  /** Whether the member has no history. An accepted epoch whose history was deleted does not count as one. */
  get isEmpty(): boolean {
    return this.loggedZxid === 0n && this.currentEpoch === 0 && (this.acceptedEpoch === 0 || this.lacksSnapshot);
  }

  /** The least epoch that this member may begin as a leader, whatever has been promised. */
  get leastNewEpoch(): number {
    return this.epochs.isRestored ? clockEpoch(this.ports.clock.wallMs()) : 0;
  }

  get loggedZxid(): Zxid {
    return this.txnLog.loggedZxid;
  }

  get durableZxid(): Zxid {
    return this.txnLog.durableZxid;
  }

  get unsyncedBytes(): number {
    return this.txnLog.unsyncedBytes;
  }

  /** How long the oldest fsync that is under way has been waiting, or 0. */
  get diskStalledMs(): number {
    return this.ports.syncer.stalledMs;
  }

  /** Loads the newest good snapshot and the log after it, and makes all of that durable. */
  recover(replayed: (txn: Reader, previousZxid: Zxid) => void, loaded?: (tree: Tree) => void): Tree {
    try {
      return this.readAndMend(replayed, loaded);
    } catch (error) {
      throw error instanceof DamageError ? error.withAdvice(this.config) : error;
    }
  }

  saveAcceptedEpoch(epoch: number): void {
    if (this.lacksSnapshot && !this.repairing) this.writeEmptySnapshot();
    this.epochs.saveAccepted(epoch);
  }

  saveCurrentEpoch(epoch: number): void {
    this.epochs.saveCurrent(epoch);
  }

  addNoteInBackground(name: NoteName, text: string): void {
    this.notes.addInBackground(name, text, this.ports.syncer);
  }

  /** The txn must be the next in the history. It is written and synced, with others, at the end of the turn. */
  append(txn: Reader): void {
    const epoch = txnEpoch(txn);
    if (epoch > this.epochs.admitted) this.admit(epoch);
    this.txnLog.append(txn);
  }

  /** A flush that does not block. If nothing is appended meanwhile, `flush` has nothing to wait for after `done`. */
  whenDurable(done: () => void): Timer {
    return this.txnLog.whenDurable(done);
  }

  /** Syncs the directory of the epoch files in the background, to learn whether its disk answers. */
  probeDisk(done: () => void): Timer {
    const pause: Pause = (resume) => this.ports.syncer.syncDirectory(this.directory.snapshotDir, resume);
    return background(this.ports.clock, [pause].values(), done);
  }

  /** Blocks until all that was appended is durable. `onDurable` is not called for it. */
  flush(): void {
    this.txnLog.flush();
    if (this.snapshot) this.ports.clock.defer(this.publishIfCovered);
  }

  /** Durably drops every txn above `zxid`. `loggedZxid` becomes that of the last one left. */
  truncate(zxid: Zxid): void {
    assert(zxid >= this.snapshotZxid, `cannot truncate to ${hex(zxid)}, below snapshot ${hex(this.snapshotZxid)}`);
    this.settle();
    if (zxid >= this.loggedZxid) return;
    const lastZxid = dropTxnsAbove(this.directory, zxid, this.ports.log);
    this.txnLog.continueFrom(later(this.snapshotZxid, lastZxid));
  }

  /** All that `tree` holds must be committed: a snapshot cannot be truncated (ZOOKEEPER-1549). */
  snapshotIfDue(tree: Tree): void {
    const { loggedTxns, loggedBytes } = this.stats;
    const dueBytes = Math.min(this.dueBytes, this.bytesAtSnapshot + this.room.maxLoggedBytes);
    const isDue = loggedTxns > this.dueTxns || loggedBytes > dueBytes;
    // A leader's fuzzy snapshot does not say where it ends, so ZooKeeper would report mismatches on replaying over it.
    if (!isDue && !(tree.hasFuzzySnapshot && !tree.fuzzy)) return;
    if (this.snapshot || this.installation || this.isNamingSnapshot) return;
    // The log never reaches a zxid that names no txn, so the snapshot waits for the next txn.
    if (tree.lastZxid <= this.snapshotZxid || counterOf(tree.lastZxid) === 0) return;
    if (!tree.fuzzy) tree.hasFuzzySnapshot = false;
    this.planSnapshot(0, 0);
    this.txnLog.roll();
    this.room.expectSnapshot(snapshotBytesOf(tree));
    this.snapshot = new SnapshotWriter(this.directory, this.config, this.ports, tree, this.publishIfCovered);
    this.snapshot.onNoRoom = () => {
      this.ports.log.warn("The disk has no room for a snapshot, so the txn logs keep growing. Add space");
      this.snapshot = undefined;
      this.txnLog.schedule();
    };
  }

  /** Makes a leader's tree the whole history. Until `done` nothing may be appended; a cancel leaves the old history. */
  install(tree: Tree, done: () => void): Timer {
    this.settle();
    // An empty member is about to have data, and must not take that for a whole sync if it crashes.
    if (this.repairing) markAwaitingSync(this.directory);
    const writer = new SnapshotWriter(this.directory, this.config, this.ports, tree, () => {
      this.installation = undefined;
      this.replaceHistory(writer);
      done();
    });
    this.installation = writer;
    return {
      cancel: () => {
        if (this.installation === writer) this.abandonSnapshots();
      },
    };
  }

  /** Does what `zabra repair` does, in a running server. `recover` must follow. */
  setAside(): string[] {
    this.settle();
    this.purger.interrupt();
    return beginResync(this.directory);
  }

  /** Marks the member as needing a sync: it is empty and has heard of a history, or it has lost the end of its own. */
  beginRepair(): void {
    markAwaitingSync(this.directory);
    this.repairing = true;
  }

  /** The sync after `zabra repair` is durable. */
  finishRepair(): void {
    if (this.lacksSnapshot) this.writeEmptySnapshot();
    endRepair(this.directory);
    this.repairing = false;
  }

  start(): void {
    this.purger.start();
    this.room.start();
  }

  close(): void {
    this.purger.stop();
    this.room.stop();
    this.settle();
  }

  private readAndMend(replayed: (txn: Reader, previousZxid: Zxid) => void, loaded?: (tree: Tree) => void): Tree {
    const { directory, config } = this;
    const { log } = this.ports;
    this.settle();
    this.room.setBase(undefined);
    directory.prepare();
    this.repairing = resumeRepair(directory);
    const recovery = recover(directory, config, log, replayed, loaded);
    const { tree, snapshot } = recovery;
    const loss = lossOfLog(directory, readNewestLog(directory), recovery);
    if (loss && !config.membership) throw loss;
    if (recovery.digestDisagrees) {
      log.error("The tree on disk does not match the digest in its history", { zxid: hex(tree.lastZxid) });
    }
    this.room.expectSnapshot(snapshotBytesOf(tree));
    if (snapshot) {
      // A killed process may have left it in the page cache only. All that follows may need room.
      withFile(directory.disk, snapshot.path, "read", (file) => file.fsync());
      this.room.setBase({ snapshotZxid: snapshot.zxid, logZxid: recovery.logs[0]?.zxid ?? 0n });
    }
    if (loss) {
      log.warn("This member's newest txn log is gone. It will not vote until it has synced with a leader");
      this.beginRepair();
      forgetLogsAbove(directory, tree.lastZxid);
    }
    mendAndFsync(directory, recovery, log);
    const hasHistory = snapshot !== undefined || recovery.replayedTxns > 0;
    if (hasHistory) this.notes.load();
    else this.notes.clear();
    // Only a member writes epoch files, so this history is a standalone server's. Empty members may join it.
    if (config.membership && tree.lastZxid > 0n && readEpoch(directory, "currentEpoch") === undefined) {
      this.notes.set("recovering", "has the data of a standalone server, and waits for a quorum");
    }
    this.epochs.recover(hasHistory ? epochOf(tree.lastZxid) : undefined);
    this.lacksSnapshot = !hasHistory;
    const initializeFiles = directory.initializeFiles();
    const mayStartEmpty = !config.membership || config.trustEmptyDatabase || initializeFiles.length > 0;
    if (!hasHistory && !mayStartEmpty) {
      this.repairing = true;
      log.warn(
        "This member has no data, and db.autocreate is false. It will not vote until it has synced with a leader",
      );
    } else if (!snapshot && (hasHistory || this.repairing || this.acceptedEpoch === 0)) {
      this.writeEmptySnapshot();
    }
    for (const path of initializeFiles) directory.removeDurably(path);
    this.snapshotZxid = snapshot?.zxid ?? 0n;
    this.txnLog.continueFrom(tree.lastZxid);
    this.planSnapshot(recovery.replayedTxns, recovery.replayedBytes);
    return tree;
  }

  private writeEmptySnapshot(): void {
    writeSnapshotNow(this.directory, this.config, new Tree(this.config, this.ports.log));
    this.lacksSnapshot = false;
  }

  /** Leaves no write under way and no file open for more. */
  private settle(): void {
    this.txnLog.close();
    this.abandonSnapshots();
  }

  private abandonSnapshots(): void {
    (this.snapshot ?? this.installation)?.abandon();
    this.snapshot = this.installation = undefined;
  }

  private admit(epoch: number): void {
    this.txnLog.flush();
    this.epochs.admit(epoch, epochOf(this.loggedZxid));
  }

  /** Members take their snapshots at different times, so that a quorum is never busy with them at once. */
  private planSnapshot(txnsSinceLast: number, bytesSinceLast: number): void {
    const { snapCount, snapSizeLimitBytes } = this.config;
    const share = (1 + this.ports.random.fraction()) / 2;
    this.dueTxns = this.stats.loggedTxns - txnsSinceLast + Math.floor(snapCount * share);
    this.bytesAtSnapshot = this.stats.loggedBytes - bytesSinceLast;
    this.dueBytes = this.bytesAtSnapshot + (snapSizeLimitBytes || Infinity) * share;
  }

  /** A log can grow faster than a snapshot. If both do not fit, the log waits, since the snapshot will free old logs. */
  private mayLog(bytes: number): boolean {
    const { snapshot, room } = this;
    if (!snapshot) return !this.isNamingSnapshot || room.makeRoomForLog(bytes, Infinity);
    return snapshot.zxid > this.durableZxid || room.makeRoomForLog(bytes, snapshot.size);
  }

  /** The newest snapshot is durable, under its name. */
  private rebase(): void {
    this.room.setBase({ snapshotZxid: this.snapshotZxid, logZxid: this.snapshotZxid + 1n });
  }

  /** A snapshot ahead of the log could not be rebuilt from an older one if it were damaged. */
  private readonly publishIfCovered = (): void => {
    const { snapshot } = this;
    if (!snapshot?.isWritten || snapshot.zxid > this.durableZxid) return;
    this.snapshot = undefined;
    this.publish(snapshot);
    this.isNamingSnapshot = true;
    this.ports.syncer.syncDirectory(this.directory.snapshotDir, () => {
      this.isNamingSnapshot = false;
      this.rebase();
      this.txnLog.schedule();
    });
  };

  /** After each step the directory holds a prefix of the old history or the whole of the new, never a mix. */
  private replaceHistory(writer: SnapshotWriter): void {
    const { zxid } = writer;
    this.purger.interrupt();
    if (epochOf(zxid) > this.epochs.admitted) this.admit(epochOf(zxid));
    if (this.loggedZxid > zxid) dropTxnsAbove(this.directory, zxid, this.ports.log);
    this.publish(writer);
    this.directory.disk.fsyncDirectory(this.directory.snapshotDir);
    dropSnapshotsFrom(this.directory, writer, this.ports.log);
    this.txnLog.continueFrom(zxid);
    this.planSnapshot(0, 0);
    this.room.expectSnapshot(writer.size);
    this.rebase();
  }

  private publish(writer: SnapshotWriter): void {
    const { stats } = this;
    writer.publish();
    this.lacksSnapshot = false;
    this.snapshotZxid = writer.zxid;
    const ms = this.ports.clock.monotonicMs() - writer.startMs;
    stats.snapshotMs.record(ms);
    this.ports.log.info("Wrote a snapshot", { file: writer.path, ms: Math.round(ms) });
  }
}

/** Without compression. */
function snapshotBytesOf(tree: Tree): number {
  return tree.approximateDataBytes + tree.nodeCount * NODE_RECORD_BYTES;
}
