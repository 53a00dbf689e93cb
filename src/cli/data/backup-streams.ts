/** A backup on its way out and on its way in. Either may be a pipe, which can break at any byte. */

import { existsSync } from "node:fs";
import { buffer } from "node:stream/consumers";
import { adler32 } from "../../base/adler32.ts";
import { withFile } from "../../base/files.ts";
import type { Disk, DiskFile } from "../../base/ports.ts";
import type { Zxid } from "../../base/zxid.ts";
import type { Config } from "../../core/config/config.ts";
import type { Tree } from "../../core/state/tree/tree.ts";
import { withFatalErrors } from "../../core/storage/errors.ts";
import { readBackup } from "../../core/storage/restore.ts";
import { compressionOf } from "../../core/storage/snapshot/compression.ts";
import { SEAL_BYTES, SNAPSHOT_HEADER } from "../../core/storage/snapshot/format.ts";
import { nodeDisk } from "../../node/ports/disk.ts";
import { Writer } from "../../protocol/jute.ts";
import { backupsIn, isDirectory, newestBackupIn } from "./backup-directory.ts";
import { logAsNotes } from "./notes.ts";
import { diskWithProgress } from "./progress.ts";

export const STANDARD_STREAM = "-";

/** A backup ends with its zxid, and a checksum of all before it. */
const END_BYTES = 8 + SEAL_BYTES;

/** Holds the end back until it has proved right, so what a failed run has written never restores. */
export async function* verified(
  pieces: Iterable<Buffer> | AsyncIterable<Buffer>,
  zxid: Zxid,
  passed: { bytes: number },
): AsyncGenerator<Buffer> {
  let checksum = 1;
  const summed = (bytes: Buffer): Buffer => {
    checksum = adler32(new DataView(bytes.buffer, bytes.byteOffset, bytes.length), 0, bytes.length, checksum);
    passed.bytes += bytes.length;
    return bytes;
  };
  let held = Buffer.alloc(0);
  for await (const piece of pieces) {
    const bytes = Buffer.concat([held, piece]);
    held = bytes.subarray(-END_BYTES);
    yield summed(bytes.subarray(0, -END_BYTES));
  }
  const end = new Writer()
    .raw(summed(new Writer().long(zxid).written()))
    .int(0)
    .int(checksum)
    .string("/");
  if (!held.equals(end.written())) throw new Error("the stream from the server ended early, or has a bad checksum");
  passed.bytes += SEAL_BYTES;
  yield held;
}

/** Whether this is meant as a backup, sound or not, and not as a zoo.cfg. */
export function namesBackup(source: string): boolean {
  if (source === STANDARD_STREAM || source.endsWith(".backup")) return true;
  if (!existsSync(source)) return false;
  if (isDirectory(source)) return backupsIn(source).length > 0;
  return withFile(withFatalErrors(nodeDisk), source, "read", (file) => {
    const start = Buffer.alloc(SNAPSHOT_HEADER.length);
    file.read(start, 0);
    return start.equals(SNAPSHOT_HEADER) || compressionOf(file) !== "";
  });
}

/** From a file, the newest in a directory, or standard input. */
export async function loadBackup(source: string, config: Config): Promise<{ tree: Tree; name: string }> {
  const isPiped = source === STANDARD_STREAM;
  const name = isPiped ? "standard input" : isDirectory(source) ? newestBackupIn(source) : source;
  const disk = isPiped ? diskOf(await buffer(process.stdin)) : diskWithProgress();
  return { tree: readBackup(disk, name, config, logAsNotes(console.error)), name };
}

/** Every file on it has these bytes, and can only be read. */
function diskOf(bytes: Buffer): Disk {
  const file: Partial<DiskFile> = {
    size: () => bytes.length,
    read: (into, position) => bytes.subarray(position).copy(into),
    close: () => undefined,
  };
  return { ...nodeDisk, open: () => file as DiskFile };
}
