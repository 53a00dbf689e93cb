import type { Disk, DiskFile } from "../../../base/ports.ts";
import { DecodeError } from "../../../protocol/jute.ts";
import { compressionOf, plainPieces } from "./compression.ts";
import { SEAL_BYTES } from "./format.ts";

/** In hexadecimal: a checksum in the low half of an i64, and the string "/". */
const SEAL = /^0{8}.{8}000000012f$/;

/**
 * Whether a snapshot ends in the shape of a seal. ZooKeeper writes snapshots in place, and leaves part of one when it is
 * killed. A compressed one must be read through to tell, so this yields after each piece.
 */
export function* isFinished(disk: Disk, path: string): Generator<undefined, boolean> {
  const file = disk.open(path, "read");
  let end = Buffer.alloc(0);
  try {
    for (const piece of compressionOf(file) ? plainPieces(file) : [lastBytes(file)]) {
      end = Buffer.concat([end, piece.subarray(-SEAL_BYTES)]).subarray(-SEAL_BYTES);
      yield;
    }
    return SEAL.test(end.toString("hex"));
  } catch (error) {
    if (error instanceof DecodeError) return false;
    throw error;
  } finally {
    file.close();
  }
}

function lastBytes(file: DiskFile): Buffer {
  const bytes = Buffer.alloc(SEAL_BYTES);
  return bytes.subarray(0, file.read(bytes, Math.max(0, file.size() - SEAL_BYTES)));
}
