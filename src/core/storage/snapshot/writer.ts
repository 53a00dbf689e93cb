import { join } from "node:path";
import type { Clock, DiskFile } from "../../../base/ports.ts";
import { background, type Pause } from "../../../base/turn.ts";
import type { Zxid } from "../../../base/zxid.ts";
import type { Config } from "../../config/config.ts";
import type { FrozenTree, Tree } from "../../state/tree/tree.ts";
import { type DataDirectory, UNFINISHED_PREFIX } from "../directory.ts";
import { isDiskFull } from "../errors.ts";
import type { Syncer } from "../syncer.ts";
import { type Compression, compress, GZIP_LEVEL } from "./compression.ts";
import { snapshotSlices, type Trailer } from "./format.ts";

/** An fsync of the log can have to wait for other files' unsynced bytes, so a snapshot never has more than this. */
const SYNC_EVERY_BYTES = 2 * 1024 * 1024;

/** Writes a snapshot one slice a turn, under a name that no recovery reads until `publish`. */
export class SnapshotWriter {
  readonly zxid: Zxid;
  readonly path: string;
  readonly startMs: number;
  /** All of it is on disk and synced. */
  isWritten = false;
  /** The bytes that it has written. */
  size = 0;
  /** If this is set, a full disk is not fatal: the file is removed, and this is called in place of `onWritten`. */
  onNoRoom: (() => void) | undefined;
  private readonly unfinishedPath: string;
  private readonly file: DiskFile;
  private readonly state: FrozenTree;
  private isAbandoned = false;

  constructor(
    private readonly directory: DataDirectory,
    config: Config,
    { clock, syncer }: { readonly clock: Clock; readonly syncer: Syncer },
    tree: Tree,
    private readonly onWritten: () => void,
  ) {
    this.startMs = clock.monotonicMs();
    this.unfinishedPath = join(directory.snapshotDir, `${UNFINISHED_PREFIX}snapshot`);
    this.file = directory.disk.open(this.unfinishedPath, "create");
    this.state = tree.freeze();
    this.zxid = this.state.zxid;
    this.path = directory.snapshotPath(this.zxid, config.snapshotCompression);
    const slices = snapshotSlices(this.state, trailerOf(config, tree));
    background(clock, this.writing(slices, config.snapshotCompression, syncer));
  }

  /** The name is durable only once the directory has been synced. */
  publish(): void {
    this.directory.disk.rename(this.unfinishedPath, this.path);
  }

  /** The file is closed by the step, compression or sync that is under way. */
  abandon(): void {
    this.isAbandoned = true;
    if (!this.isWritten) this.state.close();
    this.directory.removeWithoutWaiting(this.unfinishedPath);
  }

  private *writing(slices: Iterator<Buffer, void>, compression: Compression, syncer: Syncer): Generator<Pause, void> {
    const synced: Pause = (resume) => syncer.syncFile(this.file, resume);
    let syncedSize = 0;
    yield;
    while (!this.isAbandoned) {
      const slice = slices.next();
      if (slice.done) {
        yield synced;
        break;
      }
      if (!this.store(yield* this.compressing(slice.value, compression))) return;
      const mustSync = this.size - syncedSize >= SYNC_EVERY_BYTES;
      if (mustSync) syncedSize = this.size;
      yield mustSync ? synced : undefined;
    }
    this.file.close();
    if (this.isAbandoned) return;
    this.state.close();
    this.isWritten = true;
    this.onWritten();
  }

  private *compressing(slice: Buffer, compression: Compression): Generator<Pause, Buffer> {
    if (compression !== "gz") return compress(compression, slice, this.size === 0);
    let member = slice;
    yield (resume) =>
      this.directory.disk.gzipInBackground(slice, GZIP_LEVEL, (bytes) => {
        member = bytes;
        resume();
      });
    return member;
  }

  /** False if the disk is full, and the snapshot has been given up. */
  private store(bytes: Buffer): boolean {
    try {
      if (!this.isAbandoned) this.file.write(bytes, this.size);
    } catch (error) {
      if (!this.onNoRoom || !isDiskFull(error)) throw error;
      this.state.close();
      this.file.close();
      this.directory.disk.remove(this.unfinishedPath);
      this.onNoRoom();
      return false;
    }
    this.size += bytes.length;
    return true;
  }
}

/** Writes and publishes a snapshot in one go, for when nothing is being served. Returns its path. */
export function writeSnapshotNow(directory: DataDirectory, config: Config, tree: Tree): string {
  const state = tree.freeze();
  const path = directory.snapshotPath(state.zxid, config.snapshotCompression);
  directory.writeAtomically(path, (file) => {
    let size = 0;
    for (const slice of snapshotSlices(state, trailerOf(config, tree))) {
      const bytes = compress(config.snapshotCompression, slice, size === 0);
      file.write(bytes, size);
      size += bytes.length;
    }
  });
  state.close();
  return path;
}

/** A fuzzy tree may hold parts of later txns, so its digest is not that of its zxid. */
function trailerOf(config: Config, tree: Tree): Trailer {
  if (!config.digestEnabled) return "none";
  return tree.fuzzy ? "unverified" : "digest";
}
