/** The three encodings of a snapshot file, piece by piece. */

import { createRequire } from "node:module";
import { gzipSync } from "node:zlib";
import { FatalError, messageOf } from "../../../base/assert.ts";
import type { DiskFile } from "../../../base/ports.ts";
import { DecodeError, Writer } from "../../../protocol/jute.ts";
import type { Config } from "../../config/config.ts";

export type Compression = Config["snapshotCompression"];

interface Snappy {
  compress(bytes: Buffer): Buffer;
  uncompress(bytes: Buffer, maxLength: number): Buffer;
}

/** Few servers compress, so the others do not load the libraries. */
const load = createRequire(import.meta.url);

/** The quickest level of gzip. */
export const GZIP_LEVEL = 1;

const PIECE_BYTES = 256 * 1024;
/** A piece of this size inflates to at most a thousand times as much. */
const GZIP_PIECE_BYTES = 32 * 1024;
const GZIP_MAGIC = Buffer.of(0x1f, 0x8b);

/** snappy-java's own framing: this, version 1, oldest compatible version 1, then blocks that each have a length. */
const SNAPPY_MAGIC = Buffer.from("\x82SNAPPY\0", "latin1");
const SNAPPY_HEADER = new Writer().raw(SNAPPY_MAGIC).int(1).int(1).written();
const SNAPPY_BLOCK_BYTES = 32 * 1024;
const MAX_SNAPPY_BLOCK_BYTES = 16 * 1024 * 1024;

/** The bytes to store for one piece of a snapshot. */
export function compress(compression: Compression, piece: Buffer, isFirst: boolean): Buffer {
  if (compression === "") return piece;
  // A gzip file may be a series of members.
  if (compression === "gz") return gzipSync(piece, { level: GZIP_LEVEL });
  const snappy: Snappy = load("snappyjs");
  const out = new Writer();
  if (isFirst) out.raw(SNAPPY_HEADER);
  for (let at = 0; at < piece.length; at += SNAPPY_BLOCK_BYTES) {
    out.buffer(snappy.compress(piece.subarray(at, at + SNAPPY_BLOCK_BYTES)));
  }
  return out.written();
}

export function compressionOf(file: DiskFile): Compression {
  const start = Buffer.alloc(SNAPPY_MAGIC.length);
  file.read(start, 0);
  if (start.equals(SNAPPY_MAGIC)) return "snappy";
  return start.subarray(0, GZIP_MAGIC.length).equals(GZIP_MAGIC) ? "gz" : "";
}

/** The plain bytes of a snapshot file, each piece lent until the next. Throws DecodeError. */
export function* plainPieces(file: DiskFile): Generator<Uint8Array, void> {
  const compression = compressionOf(file);
  try {
    if (compression === "gz") yield* gzipPieces(file);
    else if (compression === "snappy") yield* snappyPieces(file);
    else yield* storedPieces(file, PIECE_BYTES);
  } catch (error) {
    if (error instanceof FatalError) throw error;
    throw new DecodeError(`its ${compression} compression is broken: ${messageOf(error)}`);
  }
}

function* storedPieces(file: DiskFile, pieceBytes: number): Generator<Buffer, void> {
  const size = file.size();
  const piece = Buffer.allocUnsafe(Math.min(pieceBytes, size));
  for (let position = 0; position < size; position += piece.length) yield piece.subarray(0, file.read(piece, position));
}

/** node:zlib cannot inflate piece by piece without the event loop. */
function* gzipPieces(file: DiskFile): Generator<Uint8Array, void> {
  const { Gunzip }: typeof import("fflate") = load("fflate");
  const plain: Uint8Array[] = [];
  const gunzip = new Gunzip((piece) => plain.push(piece));
  for (const piece of storedPieces(file, GZIP_PIECE_BYTES)) {
    gunzip.push(new Uint8Array(piece));
    yield* plain.splice(0);
  }
}

function* snappyPieces(file: DiskFile): Generator<Buffer, void> {
  const snappy: Snappy = load("snappyjs");
  const size = file.size();
  const prefix = Buffer.alloc(4);
  for (let position = SNAPPY_HEADER.length; position < size; ) {
    position += file.read(prefix, position);
    const length = prefix.readInt32BE();
    if (length <= 0 || length > Math.min(size - position, MAX_SNAPPY_BLOCK_BYTES)) {
      throw new Error(`the block at byte ${position} has a false length`);
    }
    const block = Buffer.allocUnsafe(length);
    position += file.read(block, position);
    yield snappy.uncompress(block, MAX_SNAPPY_BLOCK_BYTES);
  }
}
