import { basename, dirname, join } from "node:path";
import { FatalError } from "../../base/assert.ts";
import { withFile } from "../../base/files.ts";
import type { Disk, DiskFile } from "../../base/ports.ts";
import { hexDigits, type Zxid } from "../../base/zxid.ts";
import type { Config } from "../config/config.ts";
import { openWithFatalErrors, withFatalErrors } from "./errors.ts";

/** A log is named after its first txn, a snapshot after the last txn that it surely holds. */
export interface DataFile {
  readonly path: string;
  readonly zxid: Zxid;
}

const LOG_NAME = /^log\.([0-9a-f]{1,16})$/;
const SNAPSHOT_NAME = /^snapshot\.([0-9a-f]{1,16})(?:\.gz|\.snappy)?$/;

/** ZooKeeper takes any name that starts with `log.` or `snapshot.` for data, so unfinished files are named otherwise. */
export const UNFINISHED_PREFIX = "unfinished-";

export function unfinishedPathOf(path: string): string {
  return join(dirname(path), UNFINISHED_PREFIX + basename(path));
}

/** The two `version-2` directories of a server, which are one unless `dataLogDir` is set. */
export class DataDirectory {
  readonly disk: Disk;
  readonly snapshotDir: string;
  readonly logDir: string;
  /** Each directory once. */
  readonly all: readonly string[];

  constructor(
    config: Pick<Config, "dataDir" | "dataLogDir">,
    private readonly bareDisk: Disk,
  ) {
    this.disk = withFatalErrors(bareDisk);
    this.snapshotDir = join(config.dataDir, "version-2");
    this.logDir = join(config.dataLogDir, "version-2");
    this.all = [...new Set([this.snapshotDir, this.logDir])];
  }

  /** Oldest first. */
  logs(directory = this.logDir): DataFile[] {
    return this.filesNamed(directory, LOG_NAME);
  }

  /** Oldest first. */
  snapshots(directory = this.snapshotDir): DataFile[] {
    return this.filesNamed(directory, SNAPSHOT_NAME);
  }

  /**
   * With `db.autocreate=false`, a file named `initialize` tells a new member from one that has lost its data. It is good
   * for one start. ZooKeeper looks in dataLogDir, though its own script writes the file to dataDir.
   */
  initializeFiles(): string[] {
    return this.all.map((path) => join(dirname(path), "initialize")).filter((path) => this.disk.exists(path));
  }

  logPath(zxid: Zxid): string {
    return join(this.logDir, `log.${hexDigits(zxid)}`);
  }

  snapshotPath(zxid: Zxid, compression: Config["snapshotCompression"]): string {
    return join(this.snapshotDir, `snapshot.${hexDigits(zxid)}${compression && `.${compression}`}`);
  }

  /** Makes the directories, and makes durable the names that a killed process left in them. */
  prepare(): void {
    for (const directory of this.all) {
      this.disk.makeDirectory(directory);
      this.disk.fsyncDirectory(dirname(directory));
      for (const name of this.disk.list(directory)) {
        const isUnfinished = name.startsWith(UNFINISHED_PREFIX) || /^snapshot\..*\.tmp$/.test(name);
        if (isUnfinished) this.disk.remove(join(directory, name));
      }
      this.disk.fsyncDirectory(directory);
    }
  }

  /** Files in the wrong directory would be passed over, and their txns lost. */
  refuseMisplacedFiles(): void {
    if (this.logDir === this.snapshotDir) return;
    const [log] = this.logs(this.snapshotDir);
    if (log) throw new FatalError(`${log.path}: a txn log is in dataDir, but dataLogDir puts logs in ${this.logDir}`);
    const [snapshot] = this.snapshots(this.logDir);
    if (snapshot) {
      throw new FatalError(
        `${snapshot.path}: a snapshot is in dataLogDir, but dataDir puts them in ${this.snapshotDir}`,
      );
    }
  }

  /** Opens the file that will be renamed to `path`. Its failures name `path`. */
  openUnfinished(path: string, mode: "create" | "update"): DiskFile {
    return openWithFatalErrors(path, () => this.bareDisk.open(unfinishedPathOf(path), mode));
  }

  /** After a crash `path` is either as it was or holds all that `fill` wrote. */
  writeAtomically(path: string, fill: (file: DiskFile) => void): void {
    const unfinished = unfinishedPathOf(path);
    withFile(this.disk, unfinished, "create", (file) => {
      fill(file);
      file.fsync();
    });
    this.disk.copyAccess(path, unfinished);
    this.disk.rename(unfinished, path);
    this.disk.fsyncDirectory(dirname(unfinished));
  }

  writeText(path: string, text: string): void {
    this.writeAtomically(path, (file) => file.write(Buffer.from(text), 0));
  }

  /**
   * The one way to take files out of the history and keep them. Each name gets `prefix`, which may be a folder and a
   * slash. Durable on return.
   */
  setAside(folder: string, names: readonly string[], prefix: string): void {
    for (const name of names) this.disk.rename(join(folder, name), join(folder, prefix + name));
    if (prefix.endsWith("/")) this.disk.fsyncDirectory(join(folder, prefix.slice(0, -1)));
    this.disk.fsyncDirectory(folder);
  }

  removeDurably(path: string): void {
    this.disk.remove(path);
    this.disk.fsyncDirectory(dirname(path));
  }

  /** The trimmed text of a file's first bytes. Undefined if there is no such file. */
  readText(path: string, maxBytes: number): string | undefined {
    if (!this.disk.exists(path)) return undefined;
    return withFile(this.disk, path, "read", (file) => {
      const bytes = Buffer.alloc(Math.min(file.size(), maxBytes));
      return bytes.toString("utf8", 0, file.read(bytes, 0)).trim();
    });
  }

  /** The name goes at once. While the file is open its blocks stay, so they are freed off the main thread. */
  removeWithoutWaiting(path: string): void {
    const file = this.disk.open(path, "read");
    this.disk.remove(path);
    file.closeInBackground();
  }

  private filesNamed(directory: string, pattern: RegExp): DataFile[] {
    if (!this.disk.exists(directory)) return [];
    return this.disk
      .list(directory)
      .flatMap((name) => {
        const digits = pattern.exec(name)?.[1];
        return digits ? [{ path: join(directory, name), zxid: BigInt(`0x${digits}`) }] : [];
      })
      .sort((a, b) => Number(a.zxid - b.zxid));
  }
}
