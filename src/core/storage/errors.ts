import { FatalError, messageOf } from "../../base/assert.ts";
import type { Disk, DiskFile } from "../../base/ports.ts";
import type { Config } from "../config/config.ts";

/** The disk works, but what it holds is not a whole history. */
export class DamageError extends FatalError {
  override readonly name = "DamageError";

  withAdvice(config: Pick<Config, "file" | "membership">): DamageError {
    const advice = config.membership
      ? `To set this member's data aside and fetch it from the others, run: zabra repair ${config.file ?? "zoo.cfg"}`
      : "Put back a good copy of what is named, or use zabra restore";
    return new DamageError(`${this.message}. ${advice}`);
  }
}

export function isDiskFull(error: unknown): boolean {
  const { code } = ((error instanceof FatalError ? error.cause : error) ?? {}) as { code?: string };
  return code === "ENOSPC" || code === "EDQUOT";
}

/** The same disk, whose every failure is a FatalError that names the file and the cause. */
export function withFatalErrors(disk: Disk): Disk {
  return {
    exists: (path) => attempt(path, "read", () => disk.exists(path)),
    list: (path) => attempt(path, "listed", () => disk.list(path)),
    space: (path) => disk.space(path),
    makeDirectory: (path) => attempt(path, "made", () => disk.makeDirectory(path)),
    open: (path, mode) => openWithFatalErrors(path, () => disk.open(path, mode)),
    rename: (from, to) => attempt(from, `renamed to ${to}`, () => disk.rename(from, to)),
    copyAccess: (model, path) => attempt(path, `given the mode of ${model}`, () => disk.copyAccess(model, path)),
    remove: (path) => attempt(path, "removed", () => disk.remove(path)),
    fsyncDirectory: (path) => attempt(path, "synced", () => disk.fsyncDirectory(path)),
    fsyncDirectoryInBackground: (path, done) =>
      attemptSync(path, done, (end) => disk.fsyncDirectoryInBackground(path, end)),
    gzipInBackground: (bytes, level, done) => disk.gzipInBackground(bytes, level, done),
  };
}

/** `path` is what the messages call the file. */
export function openWithFatalErrors(path: string, open: () => DiskFile): DiskFile {
  const file = attempt(path, "opened", open);
  return {
    size: () => attempt(path, "read", () => file.size()),
    read: (into, position) => attempt(path, "read", () => file.read(into, position)),
    write: (bytes, position) => attempt(path, "written", () => file.write(bytes, position)),
    truncate: (size) => attempt(path, "resized", () => file.truncate(size)),
    fsync: () => attempt(path, "synced", () => file.fsync()),
    fsyncInBackground: (done) => attemptSync(path, done, (end) => file.fsyncInBackground(end)),
    close: () => attempt(path, "closed", () => file.close()),
    closeInBackground: () => file.closeInBackground(),
  };
}

function attempt<T>(path: string, verb: string, action: () => T): T {
  try {
    return action();
  } catch (error) {
    throw failure(path, verb, error);
  }
}

function attemptSync(path: string, done: () => void, begin: (end: (error?: Error) => void) => void): void {
  attempt(path, "synced", () =>
    begin((error) => {
      if (error) throw failure(path, "synced", error);
      done();
    }),
  );
}

function failure(path: string, verb: string, cause: unknown): FatalError {
  return new FatalError(`${path}: cannot be ${verb}: ${messageOf(cause)}`, { cause });
}
