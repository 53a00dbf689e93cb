import { FatalError } from "../../../base/assert.ts";
import type { DiskFile } from "../../../base/ports.ts";
import type { Zxid } from "../../../base/zxid.ts";
import { type DataDirectory, unfinishedPathOf } from "../directory.ts";
import { noteNewestLog } from "../newest-log.ts";
import type { Syncer } from "../syncer.ts";
import { LOG_HEADER, writeSyncedLength } from "./format.ts";

/**
 * An fsync that has blocks to allocate must commit the file system's journal, which doubles its time on ext4 and ties
 * it to other files. So zeros are written a little ahead, except for batches so large that this would not pay.
 */
const ZEROS_AHEAD = Buffer.alloc(512 * 1024);
const LARGE_BATCH_BYTES = ZEROS_AHEAD.length / 4;

/**
 * One log that is open for appending. ZooKeeper cannot start on a log without its header, so a new one gets its name
 * only after its first fsync. Nothing in it is durable until that name is too.
 */
export class LogFile {
  readonly path: string;
  private readonly handle: DiskFile;
  /** Linux reports a failed write once per descriptor, so two syncs that may overlap must not share one. */
  private readonly blockingHandle: DiskFile;
  private isNamed = false;
  private length = LOG_HEADER.length;
  private allocated = LOG_HEADER.length;
  private zeroed = LOG_HEADER.length;
  private syncedLength = 0;
  private isSyncing = false;
  private isClosed = false;

  constructor(
    private readonly directory: DataDirectory,
    private readonly firstZxid: Zxid,
    private readonly preallocateBytes: number,
  ) {
    this.path = directory.logPath(firstZxid);
    if (directory.disk.exists(this.path)) throw new FatalError(`${this.path}: it is in the way of a new txn log`);
    this.handle = directory.openUnfinished(this.path, "create");
    this.blockingHandle = directory.openUnfinished(this.path, "update");
    this.handle.write(LOG_HEADER, 0);
    writeSyncedLength(this.handle, LOG_HEADER.length);
  }

  /** Until its first sync has ended, a restart would not find it. */
  get isNew(): boolean {
    return this.syncedLength === 0;
  }

  get isSynced(): boolean {
    return this.syncedLength === this.length;
  }

  write(bytes: Buffer): void {
    const end = this.length + bytes.length;
    if (end > this.allocated && this.preallocateBytes > 0) {
      this.allocated = Math.ceil(end / this.preallocateBytes) * this.preallocateBytes;
      this.handle.truncate(this.allocated);
    }
    this.handle.write(bytes, this.length);
    this.length = end;
    if (end > this.zeroed && end < this.allocated && bytes.length < LARGE_BATCH_BYTES) {
      this.zeroed = Math.min(end + ZEROS_AHEAD.length, this.allocated);
      this.handle.write(ZEROS_AHEAD.subarray(0, this.zeroed - end), end);
    }
  }

  sync(): void {
    this.blockingHandle.fsync();
    if (this.isNew) {
      this.takeName();
      this.directory.disk.fsyncDirectory(this.directory.logDir);
    }
    this.noteSynced(this.length);
  }

  /** Only one runs at a time. A blocking `sync` may finish first, and the file may then be closed under it. */
  syncInBackground(syncer: Syncer, done: () => void): void {
    const { length } = this;
    const finish = (): void => {
      this.isSyncing = false;
      if (this.isClosed) this.closeHandles();
      else if (length > this.syncedLength) this.noteSynced(length);
      done();
    };
    this.isSyncing = true;
    syncer.syncFile(this.handle, () => {
      if (!this.isNew) return finish();
      this.takeName();
      syncer.syncDirectory(this.directory.logDir, finish);
    });
  }

  /** Gives back the unused space, which the next start would have to read through. All must be synced. */
  close(): void {
    this.handle.truncate(this.length);
    this.isClosed = true;
    if (!this.isSyncing) this.closeHandles();
  }

  private takeName(): void {
    if (!this.isNamed) this.directory.disk.rename(unfinishedPathOf(this.path), this.path);
    this.isNamed = true;
  }

  private noteSynced(length: number): void {
    if (this.isNew) noteNewestLog(this.directory, this.firstZxid);
    this.syncedLength = length;
    writeSyncedLength(this.handle, length);
  }

  private closeHandles(): void {
    this.handle.close();
    this.blockingHandle.close();
  }
}
