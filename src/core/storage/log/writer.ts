import { assert, FatalError, InvariantError } from "../../../base/assert.ts";
import type { Clock, DiskFile, Log } from "../../../base/ports.ts";
import { counterOf, epochOf, hex, isNextZxid, makeZxid, type Zxid } from "../../../base/zxid.ts";
import { Reader, Writer } from "../../../protocol/jute.ts";
import { txnZxid } from "../../../protocol/txn-header.ts";
import type { Config } from "../../config/config.ts";
import type { DataDirectory } from "../directory.ts";
import type { StorageStats } from "../stats.ts";
import { LOG_HEADER, RECORD_PREFIX_BYTES, writeRecord } from "./format.ts";

/** A batch buffer that a burst has grown past this is given back. */
const KEPT_BATCH_BYTES = 4 * 1024 * 1024;

/**
 * An fsync that has blocks to allocate must commit the file system's journal, which doubles its time on ext4 and ties
 * it to other files. So zeros are written a little ahead, except for batches so large that this would not pay.
 */
const ZEROS_AHEAD = Buffer.alloc(512 * 1024);
const LARGE_BATCH_BYTES = ZEROS_AHEAD.length / 4;

/** One log that is open for appending. */
class LogFile {
  readonly path: string;
  readonly handle: DiskFile;
  /** Linux reports a failed write once per descriptor, so two syncs that may overlap must not share one. */
  readonly blockingHandle: DiskFile;
  /** Whether all that was written has been synced. */
  isSynced = true;
  private readonly preallocateBytes: number;
  private length = LOG_HEADER.length;
  private allocated = LOG_HEADER.length;
  private zeroed = LOG_HEADER.length;

  constructor(directory: DataDirectory, firstZxid: Zxid, preallocateBytes: number) {
    this.path = directory.logPath(firstZxid);
    this.preallocateBytes = preallocateBytes;
    if (directory.disk.exists(this.path)) throw new FatalError(`${this.path}: it is in the way of a new txn log`);
    // ZooKeeper cannot start on a log without its header, so the name comes only once that is durable.
    directory.writeAtomically(this.path, (file) => file.write(LOG_HEADER, 0));
    this.handle = directory.disk.open(this.path, "update");
    this.blockingHandle = directory.disk.open(this.path, "update");
  }

  write(bytes: Buffer): void {
    const end = this.length + bytes.length;
    if (end > this.allocated && this.preallocateBytes > 0) {
      this.allocated = Math.ceil(end / this.preallocateBytes) * this.preallocateBytes;
      this.handle.truncate(this.allocated);
    }
    this.isSynced = false;
    this.handle.write(bytes, this.length);
    this.length = end;
    if (end > this.zeroed && end < this.allocated && bytes.length < LARGE_BATCH_BYTES) {
      this.zeroed = Math.min(end + ZEROS_AHEAD.length, this.allocated);
      this.handle.write(ZEROS_AHEAD.subarray(0, this.zeroed - end), end);
    }
  }

  /** Gives back the unused space, which the next start would have to read through. */
  trim(): void {
    this.handle.truncate(this.length);
  }

  close(): void {
    this.handle.close();
    this.blockingHandle.close();
  }
}

/**
 * Appends txns with group commit: what arrives during one fsync is written and synced together after it.
 * A new file is begun only once the last is wholly durable, so a power loss can cut the log but leaves no hole in it.
 */
export class LogWriter {
  durableZxid: Zxid = 0n;
  private readonly directory: DataDirectory;
  private readonly config: Config;
  private readonly clock: Clock;
  private readonly log: Log;
  private readonly stats: StorageStats;
  private readonly onDurable: () => void;
  private readonly batch = new Writer();
  /** The last zxid in two halves, because a bigint per txn would be an allocation. */
  private epoch = 0;
  private counter = 0;
  private file: LogFile | undefined;
  /** The file of the background sync that is running. */
  private syncing: LogFile | undefined;
  /** What that sync makes durable; undefined once a flush has overtaken it. */
  private syncingZxid: Zxid | undefined;
  private syncingBytes = 0;
  private isScheduled = false;
  private wantsNewFile = false;

  constructor(
    directory: DataDirectory,
    config: Config,
    ports: { readonly clock: Clock; readonly log: Log },
    stats: StorageStats,
    onDurable: () => void,
  ) {
    this.directory = directory;
    this.config = config;
    this.clock = ports.clock;
    this.log = ports.log;
    this.stats = stats;
    this.onDurable = onDurable;
  }

  get loggedZxid(): Zxid {
    return makeZxid(this.epoch, this.counter);
  }

  get unsyncedBytes(): number {
    return this.batch.length + this.syncingBytes;
  }

  /** Takes up a history that is durable up to `zxid`. No file may be open. */
  continueFrom(zxid: Zxid): void {
    assert(!this.file && this.batch.length === 0, "the log is moved while it is being written");
    this.epoch = epochOf(zxid);
    this.counter = counterOf(zxid);
    this.durableZxid = zxid;
  }

  append(txn: Reader): void {
    const epoch = txn.view.getInt32(txn.offset + 12);
    const counter = txn.view.getUint32(txn.offset + 16);
    // Recovery would refuse a gap, so it must not reach the disk.
    if (!isNextZxid(this.epoch, this.counter, epoch, counter)) {
      throw new InvariantError(`txn ${hex(txnZxid(txn))} cannot follow ${hex(this.loggedZxid)} in the log`);
    }
    this.epoch = epoch;
    this.counter = counter;
    writeRecord(this.batch, txn);
    this.stats.loggedTxns++;
    this.stats.loggedBytes += txn.end - txn.offset;
    this.schedule();
  }

  /** Has a later batch begin a new file. */
  roll(): void {
    this.wantsNewFile = true;
  }

  flush(): void {
    if (this.batch.length > 0) this.writeBatch();
    if (this.file && !this.file.isSynced) {
      const startMs = this.clock.monotonicMs();
      this.file.blockingHandle.fsync();
      this.file.isSynced = true;
      this.countSync(this.file, startMs);
    }
    this.syncingZxid = undefined;
    this.syncingBytes = 0;
    this.durableZxid = this.loggedZxid;
  }

  /** Flushes and lets go of the file. The next txn begins a new one. */
  close(): void {
    this.flush();
    this.closeFile();
  }

  private schedule(): void {
    if (this.isScheduled || this.syncing) return;
    this.isScheduled = true;
    this.clock.defer(this.commitBatch);
  }

  private readonly commitBatch = (): void => {
    this.isScheduled = false;
    if (this.batch.length === 0) return;
    const bytes = this.batch.length;
    const file = this.writeBatch();
    if (this.config.forceSync || this.wantsNewFile) {
      this.fsyncInBackground(file, bytes);
      return;
    }
    this.durableZxid = this.loggedZxid;
    this.onDurable();
  };

  private writeBatch(): LogFile {
    const { batch } = this;
    if (this.wantsNewFile && (this.file?.isSynced ?? true)) this.closeFile();
    this.file ??= new LogFile(
      this.directory,
      txnZxid(new Reader().point(batch, RECORD_PREFIX_BYTES, batch.length)),
      this.config.preallocateBytes,
    );
    this.file.write(batch.written());
    if (batch.bytes.length > KEPT_BATCH_BYTES) batch.release();
    batch.length = 0;
    return this.file;
  }

  private fsyncInBackground(file: LogFile, bytes: number): void {
    const startMs = this.clock.monotonicMs();
    this.syncing = file;
    this.syncingZxid = this.loggedZxid;
    this.syncingBytes = bytes;
    file.handle.fsyncInBackground(() => {
      const zxid = this.syncingZxid;
      this.syncing = undefined;
      this.syncingBytes = 0;
      this.countSync(file, startMs);
      if (file !== this.file) file.close();
      if (this.batch.length > 0) this.schedule();
      if (zxid === undefined) return;
      file.isSynced = true;
      this.durableZxid = zxid;
      this.onDurable();
    });
  }

  private closeFile(): void {
    const { file } = this;
    this.file = undefined;
    this.wantsNewFile = false;
    file?.trim();
    if (file !== this.syncing) file?.close();
  }

  private countSync(file: LogFile, startMs: number): void {
    const { stats } = this;
    const ms = this.clock.monotonicMs() - startMs;
    stats.fsyncCount++;
    stats.fsyncTotalMs += ms;
    stats.fsyncMaxMs = Math.max(stats.fsyncMaxMs, ms);
    if (ms <= this.config.fsyncWarningMs) return;
    stats.slowFsyncCount++;
    this.log.warn("An fsync of the txn log was slow, and writes waited for it", {
      file: file.path,
      ms: Math.round(ms),
    });
  }
}
