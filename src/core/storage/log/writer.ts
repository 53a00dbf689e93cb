import { assert, InvariantError } from "../../../base/assert.ts";
import type { Clock, Log, Timer } from "../../../base/ports.ts";
import { counterOf, epochOf, hex, isNextZxid, makeZxid, type Zxid } from "../../../base/zxid.ts";
import { Reader, Writer } from "../../../protocol/jute.ts";
import { txnCounter, txnEpoch, txnZxid } from "../../../protocol/txn-header.ts";
import type { Config } from "../../config/config.ts";
import type { DataDirectory } from "../directory.ts";
import type { PendingConfigWrites } from "../pending-config-writes.ts";
import type { StorageStats } from "../stats.ts";
import type { Syncer } from "../syncer.ts";
import { LogFile } from "./file.ts";
import { RECORD_PREFIX_BYTES, writeRecord } from "./format.ts";

/** A batch buffer that a burst has grown past this is given back. */
const KEPT_BATCH_BYTES = 4 * 1024 * 1024;

/**
 * Appends txns with group commit: what arrives during one fsync is written and synced together after it.
 * A new file is begun only once the last is wholly durable, so a power loss can cut the log but leaves no hole in it.
 */
export class LogWriter {
  durableZxid: Zxid = 0n;
  /** Asked before a batch is written in the background. After a refusal, the batch waits for `schedule`. */
  mayWrite: (bytes: number) => boolean = () => true;
  private readonly batch = new Writer();
  /** The last zxid in two halves, because a bigint per txn would be an allocation. */
  private epoch = 0;
  private counter = 0;
  private file: LogFile | undefined;
  private isSyncing = false;
  /** What the background sync makes durable; undefined once a flush has overtaken it. */
  private syncingZxid: Zxid | undefined;
  private syncingBytes = 0;
  /** The value that `stats.loggedTxns` had at the last txn that is synced. A zxid would not survive a truncation. */
  private syncedTxns = 0;
  private readonly waiting = new Set<{ readonly txns: number; readonly done: () => void }>();
  private isScheduled = false;
  private wantsNewFile = false;

  constructor(
    private readonly directory: DataDirectory,
    private readonly config: Config,
    private readonly ports: { readonly clock: Clock; readonly log: Log; readonly syncer: Syncer },
    private readonly configWrites: PendingConfigWrites,
    private readonly stats: StorageStats,
    private readonly onDurable: () => void,
  ) {
    configWrites.onDone = () => {
      this.schedule();
      ports.clock.defer(this.wake);
    };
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
    const epoch = txnEpoch(txn);
    const counter = txnCounter(txn);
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

  /** Calls back, in a later turn, once all that is appended by now is synced, even with `forceSync=no`. */
  whenDurable(done: () => void): Timer {
    const waiter = { txns: this.stats.loggedTxns, done };
    this.waiting.add(waiter);
    if (waiter.txns > this.syncedTxns) this.schedule();
    else this.ports.clock.defer(this.wake);
    return { cancel: () => void this.waiting.delete(waiter) };
  }

  flush(): void {
    this.configWrites.finishNow();
    if (this.batch.length > 0) this.writeBatch();
    if (this.file && !this.file.isSynced) {
      const startMs = this.ports.clock.monotonicMs();
      this.file.sync();
      this.countSync(this.file, startMs);
    }
    this.syncingZxid = undefined;
    this.syncingBytes = 0;
    this.syncedTxns = this.stats.loggedTxns;
    this.durableZxid = this.loggedZxid;
    if (this.waiting.size > 0) this.ports.clock.defer(this.wake);
  }

  /** Flushes and lets go of the file. The next txn begins a new one. */
  close(): void {
    this.flush();
    this.closeFile();
  }

  schedule(): void {
    if (this.isScheduled || this.isSyncing) return;
    this.isScheduled = true;
    this.ports.clock.defer(this.writeAndSync);
  }

  private readonly writeAndSync = (): void => {
    this.isScheduled = false;
    if (!this.configWrites.areDone) return;
    const bytes = this.batch.length;
    if (bytes > 0 && !this.mayWrite(bytes)) return;
    const file = bytes > 0 ? this.writeBatch() : this.file;
    if (!file || file.isSynced) return;
    if (this.config.forceSync || this.wantsNewFile || file.isNew || this.waiting.size > 0) {
      this.syncInBackground(file, bytes);
    } else if (bytes > 0) {
      this.durableZxid = this.loggedZxid;
      this.onDurable();
    }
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

  private syncInBackground(file: LogFile, bytes: number): void {
    const { clock, syncer } = this.ports;
    const startMs = clock.monotonicMs();
    const { loggedTxns } = this.stats;
    this.isSyncing = true;
    this.syncingZxid = this.loggedZxid;
    this.syncingBytes = bytes;
    file.syncInBackground(syncer, () => {
      const zxid = this.syncingZxid;
      this.isSyncing = false;
      this.syncingBytes = 0;
      this.countSync(file, startMs);
      if (this.batch.length > 0) this.schedule();
      if (zxid === undefined) return;
      this.syncedTxns = loggedTxns;
      this.durableZxid = zxid;
      this.onDurable();
      this.wake();
    });
  }

  private readonly wake = (): void => {
    if (this.waiting.size === 0) return;
    for (const waiter of [...this.waiting]) {
      if (waiter.txns > this.syncedTxns || !this.configWrites.areDone) return;
      if (this.waiting.delete(waiter)) waiter.done();
    }
  };

  private closeFile(): void {
    const { file } = this;
    this.file = undefined;
    this.wantsNewFile = false;
    file?.close();
  }

  private countSync(file: LogFile, startMs: number): void {
    const { stats } = this;
    const ms = this.ports.clock.monotonicMs() - startMs;
    stats.fsyncMs.record(ms);
    if (ms <= this.config.fsyncWarningMs) return;
    stats.slowFsyncCount++;
    this.ports.log.warn("An fsync of the txn log was slow, and writes waited for it", {
      file: file.path,
      ms: Math.round(ms),
    });
  }
}
