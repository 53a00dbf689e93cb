/** Keeps a server's history for as long as its disks have room, and no longer. */

import { dirname } from "node:path";
import { withFile } from "../../base/files.ts";
import type { Disk, DiskSpace, Ports, Timer } from "../../base/ports.ts";
import { background, type Pause, repeat } from "../../base/turn.ts";
import type { Zxid } from "../../base/zxid.ts";
import type { Config } from "../config/config.ts";
import { DataDirectory } from "./directory.ts";
import { isDiskFull } from "./errors.ts";
import { removing } from "./purger.ts";

const MIB = 1024 ** 2;
const LOOK_INTERVAL_MS = 10_000;
const MAX_BYTES_BETWEEN_LOOKS = 8 * MIB;

/** The file system under one of the two directories, or under both. */
interface Volume extends DiskSpace {
  readonly directories: string[];
  /** The bytes that the next snapshot will take on it. */
  snapshotBytes: number;
}

/** A snapshot that is durable and whole, and the first txn that a start would read after it. */
interface Base {
  readonly snapshotZxid: Zxid;
  readonly logZxid: Zxid;
}

/**
 * There are two marks. Below the reserve, old files go in the background, and `autopurge.snapRetainCount` snapshots
 * stay. Below the margin, a write first removes whatever it must of the files that a start would not read.
 */
export class Room {
  /** So many bytes of txns call for a snapshot, since only a snapshot lets their logs go. */
  maxLoggedBytes = Infinity;
  private readonly directory: DataDirectory;
  private base: Base | undefined;
  private snapshotBytes = 0;
  private bytesUntilLook = 0;
  private timer: Timer | undefined;
  private purge: Timer | undefined;
  private readonly freeAtWarning = new Map<number, number>();

  constructor(
    private readonly config: Config,
    private readonly ports: Pick<Ports, "clock" | "log" | "disk">,
  ) {
    this.directory = new DataDirectory(config, ports.disk);
  }

  /** The same disk, on which each write makes room for itself. */
  guardedDisk(): Disk {
    const { disk } = this.ports;
    return {
      exists: (path) => disk.exists(path),
      list: (path) => disk.list(path),
      space: (path) => disk.space(path),
      makeDirectory: (path) => this.use(path, 0, () => disk.makeDirectory(path)),
      open: (path, mode) => {
        if (mode === "read") return disk.open(path, mode);
        const file = this.use(path, 0, () => disk.open(path, mode));
        const write = file.write.bind(file);
        file.write = (bytes, position) => this.use(path, bytes.length, () => write(bytes, position));
        return file;
      },
      rename: (from, to) => disk.rename(from, to),
      copyAccess: (model, path) => disk.copyAccess(model, path),
      remove: (path) => disk.remove(path),
      fsyncDirectory: (path) => disk.fsyncDirectory(path),
      fsyncDirectoryInBackground: (path, done) => disk.fsyncDirectoryInBackground(path, done),
      gzipInBackground: (bytes, level, done) => disk.gzipInBackground(bytes, level, done),
    };
  }

  start(): void {
    this.timer ??= repeat(this.ports.clock, LOOK_INTERVAL_MS, () => this.tidy());
    this.tidy();
  }

  /** Without a base, nothing is removed. */
  setBase(base: Base | undefined): void {
    // A purge under way has made its choice for the history that is being set aside, or replaced by an earlier one.
    if (!base || base.snapshotZxid < (this.base?.snapshotZxid ?? 0n)) this.endPurge();
    this.base = base;
    if (base) this.tidy();
  }

  stop(): void {
    this.timer?.cancel();
    this.timer = undefined;
    this.endPurge();
  }

  /** Says about how large the next snapshot is. The next write looks at the disk anew. */
  expectSnapshot(bytes: number): void {
    this.snapshotBytes = bytes;
    this.bytesUntilLook = 0;
  }

  /** Whether the log can grow by `logBytes`, and still leave what a snapshot under way has yet to write. */
  makeRoomForLog(logBytes: number, snapshotBytesWritten: number): boolean {
    const unwritten = (snapshotBytes: number): number => Math.max(0, snapshotBytes - snapshotBytesWritten);
    if (logBytes + unwritten(this.snapshotBytes) <= this.bytesUntilLook) return true;
    const volume = this.volumes().find(({ directories }) => directories.includes(this.directory.logDir));
    if (!volume) return true;
    const wantedBytes = logBytes + unwritten(volume.snapshotBytes) + marginOf(volume);
    return this.freeNow(volume.directories, wantedBytes - volume.freeBytes) + volume.freeBytes >= wantedBytes;
  }

  private use<T>(path: string, bytes: number, change: () => T): T {
    this.bytesUntilLook -= bytes;
    if (this.bytesUntilLook < 0) this.look(bytes);
    for (;;) {
      try {
        return change();
      } catch (error) {
        // Another program has taken the room since the last look, or a quota or the inodes have run out.
        if (!isDiskFull(error)) throw error;
        const volume = this.volumes().find(({ directories }) => directories.includes(dirname(path)));
        if (this.freeNow(volume?.directories ?? this.directory.all, Math.max(1, bytes)) === 0) throw error;
      }
    }
  }

  private look(bytes: number): void {
    this.bytesUntilLook = MAX_BYTES_BETWEEN_LOOKS;
    this.maxLoggedBytes = Infinity;
    for (const volume of this.volumes()) {
      const { directories, freeBytes, totalBytes, snapshotBytes } = volume;
      const left = freeBytes - bytes + this.freeNow(directories, marginOf(volume) + bytes - freeBytes);
      this.bytesUntilLook = Math.min(this.bytesUntilLook, Math.max(0, left / 8));
      if (directories.includes(this.directory.logDir)) {
        // Under load a snapshot falls inside the newest log, so the logs of three snapshots' time must fit.
        const least = Math.max(snapshotBytes / 4, Math.min(MIB / 4, totalBytes / 64));
        this.maxLoggedBytes = Math.max((left - snapshotBytes) / 3, least);
      }
    }
  }

  private tidy(): void {
    this.look(0);
    for (const volume of this.timer ? this.volumes() : []) if (!this.purge) this.keepReserve(volume);
  }

  private keepReserve(volume: Volume): void {
    const { directories, freeBytes } = volume;
    const reserveBytes = reserveOf(volume);
    const oldest = (bytes: number): OldFile[] => this.oldFiles(directories, this.config.snapRetainCount, bytes);
    // It frees an eighth more than is missing, so that a long directory is seldom listed.
    const missingBytes = freeBytes < reserveBytes ? 1.125 * reserveBytes - freeBytes : 0;
    // If other programs have filled the disk, removing old files helps little while they take less than is still free.
    const oldBytes = missingBytes && bytesOf(oldest(freeBytes + 2 * missingBytes));
    const doomed = oldest(Math.min(missingBytes, (oldBytes - freeBytes) / 2));
    if (doomed.length === 0) {
      this.warnIfFilling(volume, reserveBytes);
      return;
    }
    this.announce(doomed);
    this.purge = background(this.ports.clock, this.purging(doomed.map(({ path }) => path)));
  }

  private *purging(paths: readonly string[]): Generator<Pause, void> {
    yield 0;
    yield* removing(this.directory, paths);
    this.purge = undefined;
  }

  private endPurge(): void {
    this.purge?.cancel();
    this.purge = undefined;
  }

  /** Warns below half of the reserve, and again each time that the free space halves. */
  private warnIfFilling({ device, directories, freeBytes }: Volume, reserveBytes: number): void {
    const { log } = this.ports;
    const fields = { directory: directories.join(), freeMB: Math.floor(freeBytes / MIB) };
    if (freeBytes < Math.min(reserveBytes, this.freeAtWarning.get(device) ?? Infinity) / 2) {
      this.freeAtWarning.set(device, freeBytes);
      log.warn("The disk is filling up, and old files are not the cause. The server stops when it is full", fields);
    } else if (freeBytes > reserveBytes && this.freeAtWarning.delete(device)) {
      log.info("The disk has room again", fields);
    }
  }

  /** Returns the bytes that it has freed. */
  private freeNow(directories: readonly string[], wantedBytes: number): number {
    const doomed = this.oldFiles(directories, 1, wantedBytes);
    for (const { path } of doomed) this.directory.disk.remove(path);
    // Afterwards, since the server's own log may be on that disk.
    if (doomed.length > 0) this.announce(doomed);
    return bytesOf(doomed);
  }

  private announce(files: readonly OldFile[]): void {
    this.ports.log.info("Removing the oldest snapshots and txn logs, to keep room on the disk", {
      files: files.length,
      through: files.at(-1)?.path ?? "",
    });
  }

  /** The oldest files in these directories, as far as `retainCount` snapshots up to the base have no need of them. */
  private oldFiles(directories: readonly string[], retainCount: number, wantedBytes: number): OldFile[] {
    const { base, directory } = this;
    if (!base || wantedBytes <= 0) return [];
    const snapshots = directory.snapshots().filter(({ zxid }) => zxid <= base.snapshotZxid);
    const keptZxid = snapshots.at(-retainCount)?.zxid ?? -1n;
    const logs = directory.logs();
    // A log ends before the next begins.
    const closedLogs = logs.flatMap(({ path }, index) => {
      const next = logs[index + 1]?.zxid;
      return next !== undefined && next <= base.logZxid ? { path, zxid: next - 1n } : [];
    });
    const unneeded = [
      ...closedLogs.filter(({ zxid }) => zxid <= keptZxid),
      ...snapshots.filter(({ zxid }) => zxid < keptZxid),
    ]
      .filter(({ path }) => directories.includes(dirname(path)))
      .sort((a, b) => Number(a.zxid - b.zxid));
    const files: OldFile[] = [];
    let sum = 0;
    for (const { path } of unneeded) {
      if (sum >= wantedBytes) break;
      const bytes = withFile(directory.disk, path, "read", (file) => file.size());
      files.push({ path, bytes });
      sum += bytes;
    }
    return files;
  }

  private volumes(): Volume[] {
    const volumes = new Map<number, Volume>();
    for (const path of this.directory.all) {
      const space = this.ports.disk.space(path);
      if (!space) continue;
      const volume = volumes.get(space.device) ?? { ...space, directories: [], snapshotBytes: 0 };
      volume.directories.push(path);
      if (path === this.directory.snapshotDir) volume.snapshotBytes = this.snapshotBytes;
      volumes.set(space.device, volume);
    }
    return [...volumes.values()];
  }
}

interface OldFile {
  readonly path: string;
  readonly bytes: number;
}

/** The reserve is more than a tenth of the disk, because at a tenth alerts fire and Kubernetes evicts pods. */
function reserveOf({ totalBytes, snapshotBytes }: Volume): number {
  return Math.max(Math.min(totalBytes / 8, 20 * 1024 * MIB), Math.min(totalBytes / 4, 512 * MIB) + 2 * snapshotBytes);
}

/** The margin is left free for the server's own log, its config and whatever else shares the disk. */
function marginOf({ totalBytes }: Volume): number {
  return Math.min(totalBytes / 16, 64 * MIB);
}

function bytesOf(files: readonly OldFile[]): number {
  return files.reduce((sum, { bytes }) => sum + bytes, 0);
}
