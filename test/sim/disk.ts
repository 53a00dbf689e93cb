import { posix } from "node:path";
import { gzipSync } from "node:zlib";
import { assert } from "../../src/base/assert.ts";
import type { Disk, DiskFile, DiskSpace } from "../../src/base/ports.ts";
import type { SimClock } from "./clock.ts";
import { Inode } from "./inode.ts";
import type { SimRandom } from "./random.ts";

/** Thrown out of a disk call to stand for the death of the process at that point. */
export class SimulatedCrash extends Error {
  override readonly name = "SimulatedCrash";
}

/** The calls that change the disk. A crash at any other leaves what a crash at the next of these would. */
export type DiskCall = "create" | "write" | "truncate" | "sync" | "rename" | "remove" | "mkdir" | "fsyncDirectory";

class Directory {
  entries = new Map<string, Inode | Directory>();
  readonly durable = new Map<string, Inode | Directory>();
}

interface Link {
  readonly directory: Directory;
  readonly name: string;
  readonly target: Inode | Directory | undefined;
}

function diskError(code: string, text: string, path: string): Error {
  return Object.assign(new Error(`${code}: ${text}, '${path}'`), { code });
}

function setLink(entries: Map<string, Inode | Directory>, link: Link): void {
  if (link.target) entries.set(link.name, link.target);
  else entries.delete(link.name);
}

/** A disk in memory that promises what the Disk port promises and no more. It outlives the processes that use it. */
export class SimDisk implements Disk {
  /** Set once a SimulatedCrash was thrown. Every call then throws, until `restart` or `losePower`. */
  crashed = false;
  /** While set, whatever needs new space fails with ENOSPC; a write may land in part. */
  full = false;
  /** The room for the `version-2` directories. A write that does not fit fails with ENOSPC, and may land in part. */
  capacityBytes = Infinity;
  /** While no server runs, the operator's commands may use the blocks that are reserved for root. */
  isServerRunning: () => boolean = () => true;
  /** The next sync of a file fails with EIO. What it covered stays readable, but only some of it is on the disk. */
  failNextSync = false;
  /** How many calls have failed through `full`, `capacityBytes` or `failNextSync`. */
  failures = 0;
  /** How many calls have changed the disk. */
  calls = 0;
  openFiles = 0;
  /** The time that a background sync takes. */
  syncMs: () => number = () => this.random.scaled(0.1, 5);
  /** Whether a blocking sync takes that time too, in which the process does nothing else. */
  blockingTakesTime = false;
  onBlockingSync: (path: string) => void = () => undefined;
  /** Asked before each call that changes the disk: true crashes the process there. A write may land in part. */
  crashAt: ((call: DiskCall, path: string) => boolean) | undefined;
  private readonly clock: SimClock;
  private readonly random: SimRandom;
  private readonly root = new Directory();
  /** Changes of names that are not yet durable. Each is atomic: a rename has two links. */
  private unsynced: Link[][] = [];
  private life = 0;
  /** While the disk hangs, the syncs that wait for it. */
  private hung: (() => void)[] | undefined;
  private blockedUntilMs = 0;

  constructor(clock: SimClock, random: SimRandom) {
    this.clock = clock;
    this.random = random;
  }

  get usedBytes(): number {
    const bytesIn = (entry: Inode | Directory | undefined): number =>
      entry instanceof Directory
        ? [...entry.entries.values()].reduce((sum, each) => sum + bytesIn(each), 0)
        : (entry?.usedBytes ?? 0);
    const tops = [...this.root.entries.values()].filter((top) => top instanceof Directory);
    return tops.reduce((sum, top) => sum + bytesIn(top.entries.get("version-2")), 0);
  }

  /** Lets `calls` more changes through and crashes at the next. */
  crashAfter(calls: number): void {
    const last = this.calls + calls;
    this.crashAt = () => this.calls >= last;
  }

  /** No sync returns until `answer`, even in a later process. A blocking one stops its process. */
  hang(): void {
    this.hung ??= [];
  }

  answer(): void {
    const { hung = [] } = this;
    this.hung = undefined;
    for (const finish of hung) finish();
  }

  /** Flips one bit of what is durable in a file. False if there is none. */
  rot(path: string): boolean {
    return this.inodeAt(path).rot(this.random);
  }

  /** The process has died: its files are closed and its syncs forgotten. The page cache is as it was. */
  restart(): void {
    this.life++;
    this.openFiles = 0;
    this.blockedUntilMs = 0;
    this.crashed = false;
    this.crashAt = undefined;
  }

  /** As `restart`, and each file keeps only some sectors of its unsynced changes, and any unsynced name may be dropped. */
  losePower(keep: "some" | "nothing" = "some"): void {
    this.restart();
    const random = keep === "some" ? this.random : undefined;
    for (const links of this.unsynced) {
      if (random?.chance(0.5)) for (const link of links) setLink(link.directory.durable, link);
    }
    this.unsynced = [];
    const revert = (directory: Directory): void => {
      directory.entries = new Map(directory.durable);
      for (const entry of directory.entries.values()) {
        if (entry instanceof Directory) revert(entry);
        else entry.losePower(random);
      }
    };
    revert(this.root);
  }

  /** Puts a file in place, durably, with its directories. */
  writeFile(path: string, content: Buffer | string): void {
    this.makeDirectory(posix.dirname(path));
    const file = this.open(path, "create");
    file.write(Buffer.from(content), 0);
    file.fsync();
    file.close();
    this.fsyncDirectory(posix.dirname(path));
  }

  readFile(path: string): Buffer {
    const inode = this.inodeAt(path);
    const content = Buffer.allocUnsafe(inode.size);
    inode.read(content, 0);
    return content;
  }

  /** The names in a directory that a power cut would leave. */
  durableEntries(path: string): ReadonlyMap<string, unknown> {
    let entry: Inode | Directory | undefined = this.root;
    for (const name of path.split("/").slice(1))
      entry = entry instanceof Directory ? entry.durable.get(name) : undefined;
    return entry instanceof Directory ? entry.durable : new Map();
  }

  exists(path: string): boolean {
    return this.find(path) !== undefined;
  }

  list(directory: string): string[] {
    return [...this.directoryAt(directory).entries.keys()].sort();
  }

  space(): DiskSpace | undefined {
    const totalBytes = this.capacityBytes;
    return totalBytes < Infinity
      ? { device: 0, freeBytes: Math.max(0, totalBytes - this.usedBytes), totalBytes }
      : undefined;
  }

  makeDirectory(directory: string): void {
    if (this.find(directory) instanceof Directory) return;
    if (this.exists(directory)) throw diskError("EEXIST", "file already exists", directory);
    this.makeDirectory(posix.dirname(directory));
    this.begin("mkdir", directory);
    this.needSpace(directory);
    const link = this.linkTo(directory, new Directory());
    this.relink([link]);
    this.flush(link.directory);
  }

  open(path: string, mode: "read" | "update" | "create"): DiskFile {
    if (mode === "create") {
      this.begin("create", path);
      if (this.exists(path)) this.inodeAt(path).truncate(0);
      else {
        this.needSpace(path);
        this.relink([this.linkTo(path, new Inode())]);
      }
    }
    return this.handle(path, this.inodeAt(path), mode !== "read");
  }

  rename(from: string, to: string): void {
    this.begin("rename", to);
    this.relink([this.linkTo(from, undefined), this.linkTo(to, this.entryAt(from))]);
  }

  /** This disk has one user. */
  copyAccess(): void {}

  remove(path: string): void {
    this.begin("remove", path);
    this.inodeAt(path);
    this.relink([this.linkTo(path, undefined)]);
  }

  fsyncDirectory(directory: string): void {
    this.begin("fsyncDirectory", directory);
    this.block(directory);
    this.flush(this.directoryAt(directory));
  }

  fsyncDirectoryInBackground(directory: string, done: (error?: Error) => void): void {
    this.begin("fsyncDirectory", directory);
    const covered = new Set(this.unsynced);
    this.inBackground(() => {
      this.flush(this.directoryAt(directory), covered);
      done();
    });
  }

  gzipInBackground(bytes: Buffer, level: number, done: (member: Buffer) => void): void {
    this.inBackground(() => done(gzipSync(bytes, { level })));
  }

  private inBackground(finish: () => void): void {
    const { life } = this;
    const attempt = (): void => {
      if (this.crashed || life !== this.life) return;
      if (this.hung) this.hung.push(() => life === this.life && this.clock.after(0, attempt));
      else finish();
    };
    this.clock.after(this.syncMs(), attempt);
  }

  private block(path: string): void {
    const { clock } = this;
    this.onBlockingSync(path);
    this.hung?.push(clock.block());
    if (!this.blockingTakesTime) return;
    this.blockedUntilMs = Math.max(this.blockedUntilMs, clock.monotonicMs()) + this.syncMs();
    clock.scheduler.after(this.blockedUntilMs - clock.monotonicMs(), clock.block());
  }

  private handle(path: string, inode: Inode, writable: boolean): DiskFile {
    const life = this.life;
    let closed = false;
    const usable = (): Inode => {
      if (this.crashed || life !== this.life) throw new SimulatedCrash("the process has died");
      assert(!closed, `${path} is used after it was closed`);
      return inode;
    };
    const changeable = (): Inode => {
      if (!writable) throw diskError("EBADF", "bad file descriptor", path);
      return usable();
    };
    const finishSync = (changeCount: number): Error | undefined => {
      if (!this.failNextSync) return void inode.sync(changeCount);
      this.failNextSync = false;
      this.failures++;
      inode.failSync(this.random);
      return diskError("EIO", "i/o error, fsync", path);
    };
    const close = (): void => {
      usable();
      closed = true;
      this.openFiles--;
    };
    this.openFiles++;
    return {
      size: () => usable().size,
      read: (into, position) => usable().read(into, position),
      write: (bytes, position) => {
        changeable();
        try {
          this.begin("write", path);
          this.needSpace(path, position + bytes.length - inode.usedBytes);
        } catch (error) {
          const most = Math.min(bytes.length, Math.max(0, inode.usedBytes + this.freeBytesFor(path) - position));
          if (this.random.chance(0.5)) inode.write(bytes.subarray(0, this.random.between(0, most)), position);
          throw error;
        }
        inode.write(bytes, position);
      },
      truncate: (size) => {
        changeable();
        this.begin("truncate", path);
        inode.truncate(size);
      },
      fsync: () => {
        usable();
        this.begin("sync", path);
        this.block(path);
        const error = finishSync(inode.changeCount);
        if (error) throw error;
      },
      fsyncInBackground: (done) => {
        const { changeCount } = usable();
        this.begin("sync", path);
        this.inBackground(() => {
          assert(!closed, `${path} was closed during its sync`);
          done(finishSync(changeCount));
        });
      },
      close,
      closeInBackground: close,
    };
  }

  private begin(call: DiskCall, path: string): void {
    this.crashed ||= this.crashAt?.(call, path) ?? false;
    if (this.crashed) throw new SimulatedCrash(`the process died at ${call} of ${path}`);
    this.calls++;
  }

  private freeBytesFor(path: string): number {
    const isLimited = this.capacityBytes < Infinity && path.includes("/version-2/") && this.isServerRunning();
    return isLimited ? Math.max(0, this.capacityBytes - this.usedBytes) : Infinity;
  }

  private needSpace(path: string, bytes = 0): void {
    if (!this.full && bytes <= this.freeBytesFor(path)) return;
    this.failures++;
    throw diskError("ENOSPC", "no space left on device", path);
  }

  private linkTo(path: string, target: Inode | Directory | undefined): Link {
    return { directory: this.directoryAt(posix.dirname(path)), name: posix.basename(path), target };
  }

  private relink(links: Link[]): void {
    for (const link of links) setLink(link.directory.entries, link);
    this.unsynced.push(links);
  }

  /** A rename between two directories is atomic, so syncing one takes along what led up to it in the other. */
  private flush(directory: Directory, covered?: ReadonlySet<Link[]>): void {
    const reached = new Set([directory]);
    const flushed = new Set<Link[]>();
    for (const links of this.unsynced.toReversed()) {
      if (covered && !covered.has(links)) continue;
      if (!links.some((link) => reached.has(link.directory))) continue;
      for (const link of links) reached.add(link.directory);
      flushed.add(links);
    }
    for (const link of [...flushed].reverse().flat()) setLink(link.directory.durable, link);
    this.unsynced = this.unsynced.filter((links) => !flushed.has(links));
  }

  private find(path: string): Inode | Directory | undefined {
    if (this.crashed) throw new SimulatedCrash("the process has died");
    let entry: Inode | Directory | undefined = this.root;
    for (const name of (path.includes("..") ? posix.normalize(path) : path).split("/")) {
      if (name !== "" && name !== ".") entry = entry instanceof Directory ? entry.entries.get(name) : undefined;
    }
    return entry;
  }

  private entryAt(path: string): Inode | Directory {
    const entry = this.find(path);
    if (!entry) throw diskError("ENOENT", "no such file or directory", path);
    return entry;
  }

  private inodeAt(path: string): Inode {
    const entry = this.entryAt(path);
    if (entry instanceof Directory) throw diskError("EISDIR", "illegal operation on a directory", path);
    return entry;
  }

  private directoryAt(path: string): Directory {
    const entry = this.entryAt(path);
    if (entry instanceof Inode) throw diskError("ENOTDIR", "not a directory", path);
    return entry;
  }
}
