import * as fs from "node:fs";
import { dirname, resolve } from "node:path";
import { gzip } from "node:zlib";
import { fsyncNow } from "../../base/files.ts";
import type { Disk, DiskFile, DiskSpace } from "../../base/ports.ts";
import { copyAccess, giveToOwnerOf, privateMode } from "./file-access.ts";

const OPEN_FLAGS = { read: "r", update: "r+" } as const;

export const nodeDisk: Disk = {
  // Unlike existsSync, this does not take a directory that we may not read for an empty one.
  exists: (path) => fs.statSync(path, { throwIfNoEntry: false }) !== undefined,
  list: (directory) => fs.readdirSync(directory).sort(),
  space,
  makeDirectory,
  open(path, mode) {
    if (mode === "read" && process.platform === "win32") return new WindowsReadFile(path);
    return new NodeFile(mode === "create" ? createFile(path) : fs.openSync(path, OPEN_FLAGS[mode]));
  },
  rename: (from, to) => fs.renameSync(from, to),
  copyAccess(model, path) {
    const access = fs.statSync(model, { throwIfNoEntry: false });
    if (access) withEntry(path, (descriptor) => copyAccess(access, descriptor));
  },
  remove: (path) => fs.unlinkSync(path),
  fsyncDirectory,
  fsyncDirectoryInBackground,
  gzipInBackground,
};

function space(directory: string): DiskSpace | undefined {
  try {
    const { bavail, blocks, bsize } = fs.statfsSync(directory);
    const device = fs.statSync(directory).dev;
    return blocks > 0 ? { device, freeBytes: bavail * bsize, totalBytes: blocks * bsize } : undefined;
  } catch {
    // A disk that has failed is reported by the next write to it.
    return undefined;
  }
}

/** A file that was there is not reused: others may have it open, and it may be a link to anywhere. */
function createFile(path: string): number {
  const directory = fs.statSync(dirname(path));
  if (fs.lstatSync(path, { throwIfNoEntry: false })) fs.unlinkSync(path);
  const descriptor = fs.openSync(path, "wx+", privateMode(directory) & 0o666);
  giveToOwnerOf(directory, descriptor);
  return descriptor;
}

/** Missing parents get the usual mode, since they may come to hold more than ours. */
function makeDirectory(directory: string, isPrivate = true): void {
  const path = resolve(directory);
  if (fs.statSync(path, { throwIfNoEntry: false })?.isDirectory()) return;
  makeDirectory(dirname(path), false);
  const parent = fs.statSync(dirname(path));
  // Servers that start together may share a parent, and `recursive` lets another make it first.
  fs.mkdirSync(path, { recursive: true, mode: isPrivate ? privateMode(parent) : 0o777 });
  withEntry(path, (descriptor) => giveToOwnerOf(parent, descriptor));
  fsyncDirectory(dirname(path));
}

/** Follows no link, or the owner of a directory could have root give away any file. */
function withEntry(path: string, use: (descriptor: number) => void): void {
  const descriptor = fs.openSync(path, fs.constants.O_RDONLY | fs.constants.O_NOFOLLOW);
  try {
    use(descriptor);
  } finally {
    fs.closeSync(descriptor);
  }
}

/** False on a file system that has no such call, such as SMB. Its names are as durable as it makes them unasked. */
export function fsyncDirectory(directory: string): boolean {
  const descriptor = fs.openSync(directory, "r");
  try {
    fs.fsyncSync(descriptor);
    return true;
  } catch (error) {
    if (isUnsupported(error as NodeJS.ErrnoException)) return false;
    throw error;
  } finally {
    fs.closeSync(descriptor);
  }
}

function fsyncDirectoryInBackground(directory: string, done: (error?: Error) => void): void {
  const descriptor = fs.openSync(directory, "r");
  fs.fsync(descriptor, (error) => {
    fs.closeSync(descriptor);
    done(error && !isUnsupported(error) ? error : undefined);
  });
}

function gzipInBackground(bytes: Buffer, level: number, done: (member: Buffer) => void): void {
  // Each chunk of output costs a turn of the event loop, so one has room for all of it.
  gzip(bytes, { level, chunkSize: bytes.length + 1024 }, (error, member) => {
    if (error) throw error;
    done(member);
  });
}

function isUnsupported({ code }: NodeJS.ErrnoException): boolean {
  // Windows flushes only what is open for writing, which a directory is not.
  if (process.platform === "win32" && code === "EPERM") return true;
  return code === "EINVAL" || code === "ENOTSUP" || code === "ENOSYS";
}

class NodeFile implements DiskFile {
  constructor(private descriptor: number) {}

  size(): number {
    return fs.fstatSync(this.descriptor).size;
  }

  read(into: Buffer, position: number): number {
    let filled = 0;
    while (filled < into.length) {
      const count = fs.readSync(this.descriptor, into, filled, into.length - filled, position + filled);
      if (count === 0) break;
      filled += count;
    }
    return filled;
  }

  write(bytes: Buffer, position: number): void {
    // A filling disk takes part of a write, and fails only the next.
    for (let done = 0; done < bytes.length; ) {
      done += fs.writeSync(this.descriptor, bytes, done, bytes.length - done, position + done);
    }
  }

  truncate(size: number): void {
    fs.ftruncateSync(this.descriptor, size);
  }

  fsync(): void {
    fs.fdatasyncSync(this.descriptor);
  }

  fsyncInBackground(done: (error?: Error) => void): void {
    fs.fdatasync(this.descriptor, (error) => done(error ?? undefined));
  }

  close(): void {
    fs.closeSync(this.giveUpDescriptor());
  }

  closeInBackground(): void {
    fs.close(this.giveUpDescriptor(), () => undefined);
  }

  /** The number is soon reused, and a late write must fail, not land in another file. */
  private giveUpDescriptor(): number {
    const { descriptor } = this;
    this.descriptor = -1;
    return descriptor;
  }
}

/** Windows flushes a file only through a handle that may write. */
class WindowsReadFile extends NodeFile {
  constructor(private readonly path: string) {
    super(fs.openSync(path, OPEN_FLAGS.read));
  }

  override fsync(): void {
    fsyncNow(nodeDisk, { file: this.path });
  }
}
