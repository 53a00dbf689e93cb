import { adler32 } from "../../../base/adler32.ts";
import type { DiskFile } from "../../../base/ports.ts";
import type { Zxid } from "../../../base/zxid.ts";
import { DecodeError, Reader, Writer } from "../../../protocol/jute.ts";
import { DIGEST_VERSION } from "../../../protocol/txns.ts";
import { DamageError } from "../errors.ts";
import { plainPieces } from "./compression.ts";
import { SEAL_BYTES, SNAPSHOT_HEADER, type SnapshotDigest } from "./format.ts";

const SEALED_DIGEST_BYTES = 20 + SEAL_BYTES;
const SEALED_ZXID_BYTES = 8 + SEAL_BYTES;
const MAX_TRAILER_BYTES = SEAL_BYTES + SEALED_DIGEST_BYTES + SEALED_ZXID_BYTES;

/** Takes whole records from its input and leaves a partial one, until it has a result. TreeLoader is one. */
export interface BodyParser<T> {
  feed(input: Reader): T | undefined;
}

export interface Snapshot<T> {
  readonly body: T;
  readonly digest: SnapshotDigest | undefined;
  /** The last txn applied when the writing ended. In a fuzzy snapshot it is above the zxid in the name. */
  readonly endZxid: Zxid | undefined;
}

/** Streams a snapshot through `parser` and checks every seal. Throws DamageError. */
export function readSnapshot<T>(file: DiskFile, path: string, parser: BodyParser<T>): Snapshot<T> {
  return decoding(file, path, (source) => {
    let body = parser.feed(source.input);
    for (; body === undefined; body = parser.feed(source.input)) {
      if (!source.refill()) throw new DecodeError("it ends in the middle of the tree");
    }
    return { body, ...readTrailer(source) };
  });
}

/** Checks the last seal, which covers the whole file, without building a tree. Throws DamageError. */
export function verifySnapshot(file: DiskFile, path: string): void {
  decoding(file, path, (source) => {
    source.skipToLastSeal();
    source.checkSeal();
  });
}

function decoding<T>(file: DiskFile, path: string, decode: (source: Source) => T): T {
  try {
    const source = new Source(file);
    source.fill(SNAPSHOT_HEADER.length);
    const { input } = source;
    if (input.remaining < SNAPSHOT_HEADER.length || SNAPSHOT_HEADER.compare(input.bytes, 0, 8, 0, 8) !== 0) {
      throw new DecodeError("it does not start with the header of a snapshot");
    }
    input.skip(SNAPSHOT_HEADER.length);
    return decode(source);
  } catch (error) {
    throw error instanceof DecodeError ? new DamageError(`${path}: ${error.message}`) : error;
  }
}

/** Nothing marks which parts a trailer has, so its length tells. */
function readTrailer(source: Source): Omit<Snapshot<unknown>, "body"> {
  const { input } = source;
  source.fill(MAX_TRAILER_BYTES + 1);
  source.checkSeal();
  let digest: SnapshotDigest | undefined;
  let endZxid: Zxid | undefined;
  if (input.remaining >= SEALED_DIGEST_BYTES) {
    const [zxid, version, value] = [input.long(), input.int(), input.long()];
    source.checkSeal();
    if (zxid > 0n && version === DIGEST_VERSION) digest = { zxid, value };
  }
  if (input.remaining >= SEALED_ZXID_BYTES) {
    endZxid = input.long();
    source.checkSeal();
  }
  if (input.remaining > 0) throw new DecodeError("it has stray bytes at its end");
  return { digest, endZxid };
}

/** A sliding view of a snapshot's plain bytes, with the checksum of all that was taken from it. */
class Source {
  readonly input = new Reader();
  private readonly pieces: Iterator<Uint8Array, void>;
  private readonly held = new Writer();
  private checksum = 1;
  private summed = 0;

  constructor(file: DiskFile) {
    this.pieces = plainPieces(file);
  }

  /** Adds the next piece to what is unread. False at the end of the file. */
  refill(): boolean {
    const piece = this.pieces.next();
    if (piece.done) return false;
    const { held, input } = this;
    this.sum();
    if (input.offset > 0) held.bytes.copyWithin(0, input.offset, input.end);
    held.length = input.remaining;
    held.raw(piece.value);
    input.point(held, 0, held.length);
    this.summed = 0;
    return true;
  }

  /** Refills until `count` bytes are unread or the file ends. */
  fill(count: number): void {
    while (this.input.remaining < count && this.refill());
  }

  skipToLastSeal(): void {
    do this.input.skip(Math.max(0, this.input.remaining - SEAL_BYTES));
    while (this.refill());
  }

  checkSeal(): void {
    const { input } = this;
    if (input.remaining < SEAL_BYTES) throw new DecodeError("it ends before its checksum");
    this.sum();
    const isRight = input.int() === 0 && input.int() === this.checksum && input.string() === "/";
    if (!isRight) throw new DecodeError("it has a bad checksum");
  }

  private sum(): void {
    this.checksum = adler32(this.input.view, this.summed, this.input.offset, this.checksum);
    this.summed = this.input.offset;
  }
}
