import { adler32 } from "../../../base/adler32.ts";
import type { DiskFile } from "../../../base/ports.ts";
import { type Memory, Reader, viewOf } from "../../../protocol/jute.ts";
import { TXN_HEADER_BYTES } from "../../../protocol/txn-header.ts";
import { DamageError } from "../errors.ts";
import { END_MARK, LOG_HEADER, RECORD_PREFIX_BYTES, syncedLengthIn } from "./format.ts";

const WINDOW_BYTES = 256 * 1024;
const SECTOR_BYTES = 512;
const ZEROS = Buffer.alloc(WINDOW_BYTES);

/** Far above `jute.maxbuffer`, because ZooKeeper logs a closeSession with every ephemeral's path, however many. */
const MAX_TXN_BYTES = 1024 ** 3;

type Verdict = "good" | "incomplete" | "bad checksum";

/** Reads the records of one txn log in order, and tells a torn end from damage. It changes nothing. */
export class LogReader {
  /** Where the good records read so far end. */
  position = 0;
  /** Once `next` has found no more: the last write was cut short, and left bytes after `position`. */
  isTorn = false;
  /** Once `next` has been called: how much of the file its header knows to be synced, if it says. */
  syncedLength: number | undefined;
  private readonly txn = new Reader();
  private window: Memory;
  private windowStart = 0;
  private windowEnd = 0;

  constructor(
    private readonly file: DiskFile,
    private readonly path: string,
  ) {
    this.window = allocate(Math.min(WINDOW_BYTES, file.size()));
  }

  /** The next txn, lent until the next call; undefined at the end. Throws DamageError. */
  next(): Reader | undefined {
    if (this.position === 0 && !this.readHeader()) return undefined;
    if (this.examine(this.position) !== "good") return void this.judgeEnd();
    this.position += RECORD_PREFIX_BYTES + this.txn.remaining + 1;
    return this.txn;
  }

  private readHeader(): boolean {
    if (this.load(0, LOG_HEADER.length) && LOG_HEADER.compare(this.window.bytes, 0, 8, 0, 8) === 0) {
      this.syncedLength = syncedLengthIn(this.window.bytes);
      this.position = LOG_HEADER.length;
      return true;
    }
    const end = this.endOfData(0);
    const isUnfinished =
      end < LOG_HEADER.length && this.load(0, end) && LOG_HEADER.compare(this.window.bytes, 0, end, 0, end) === 0;
    if (isUnfinished) return false;
    throw new DamageError(`${this.path}: it does not start with the header of a txn log`);
  }

  /** Points `txn` at the record at `position`, if a whole one is there. */
  private examine(position: number): Verdict {
    if (!this.load(position, RECORD_PREFIX_BYTES)) return "incomplete";
    const length = this.window.view.getInt32(position - this.windowStart + 8);
    if (length < TXN_HEADER_BYTES || length > MAX_TXN_BYTES) return "incomplete";
    const markPosition = position + RECORD_PREFIX_BYTES + length;
    // The mark is looked at first, so that a false length allocates nothing.
    if (this.byteAt(markPosition) !== END_MARK) return "incomplete";
    if (!this.load(position, RECORD_PREFIX_BYTES + length + 1)) return "incomplete";
    const { view } = this.window;
    const at = position - this.windowStart;
    const { offset, end } = this.txn.point(this.window, at + RECORD_PREFIX_BYTES, markPosition - this.windowStart);
    return view.getInt32(at) === 0 && view.getInt32(at + 4) === adler32(view, offset, end) ? "good" : "bad checksum";
  }

  /** No good record is at `position`. That is the end of the log unless the bytes say that txns were lost. */
  private judgeEnd(): void {
    const { position, path, syncedLength } = this;
    // A file that ends with a whole record may have been cut on purpose, as a TRUNC does.
    if (position === this.file.size()) return;
    const isSynced = syncedLength !== undefined && position < syncedLength;
    const end = this.endOfData(position);
    if (end === position && !isSynced) return;
    this.windowEnd = this.windowStart;
    const verdict = this.examine(position);
    // A running server has written here since the first look.
    if (verdict === "good") return;
    const recordEnd = position + RECORD_PREFIX_BYTES + this.txn.remaining + 1;
    if (verdict === "bad checksum" && (isSynced || !this.hasLostSector(position, recordEnd))) {
      throw new DamageError(`${path}: the record at byte ${position} has a bad checksum`);
    }
    const later = this.findGoodRecord(position + 1, end);
    if (later !== undefined && (syncedLength === undefined || isSynced || !this.hasLostSector(position, later))) {
      throw new DamageError(`${path}: bytes ${position} to ${later} are unreadable, and good records follow them`);
    }
    if (isSynced) {
      throw new DamageError(`${path}: bytes ${position} to ${syncedLength} are unreadable, though they were synced`);
    }
    this.isTorn = true;
  }

  /** A power cut can keep any of a write's sectors. One that it lost reads as zeros from where the write began. */
  private hasLostSector(start: number, end: number): boolean {
    for (let from = start; from < end; ) {
      const count = SECTOR_BYTES - (from % SECTOR_BYTES);
      if (!this.load(from, count)) return false;
      const at = from - this.windowStart;
      if (ZEROS.compare(this.window.bytes, at, at + count, 0, count) === 0) return true;
      from += count;
    }
    return false;
  }

  private findGoodRecord(start: number, end: number): number | undefined {
    for (let position = start; position < end && this.load(position, RECORD_PREFIX_BYTES); position++) {
      const couldStartHere = this.window.view.getInt32(position - this.windowStart) === 0;
      if (couldStartHere && this.examine(position) === "good") return position;
    }
    return undefined;
  }

  /** Just past the last byte from `start` on that is not zero. */
  private endOfData(start: number): number {
    const size = this.file.size();
    const chunk = Buffer.allocUnsafe(Math.max(0, Math.min(WINDOW_BYTES, size - start)));
    let end = start;
    for (let position = start; position < size; position += chunk.length) {
      let count = this.file.read(chunk, position);
      if (ZEROS.compare(chunk, 0, count, 0, count) === 0) continue;
      while (chunk[count - 1] === 0) count--;
      end = position + count;
    }
    return end;
  }

  private byteAt(position: number): number | undefined {
    if (position >= this.windowStart && position < this.windowEnd)
      return this.window.bytes[position - this.windowStart];
    const byte = Buffer.alloc(1);
    this.file.read(byte, position);
    return byte[0];
  }

  /** Brings a range of the file into the window. False if the file ends first. */
  private load(position: number, count: number): boolean {
    if (position >= this.windowStart && position + count <= this.windowEnd) return true;
    if (count > this.window.bytes.length) this.window = allocate(count);
    this.windowStart = position;
    this.windowEnd = position + this.file.read(this.window.bytes, position);
    return position + count <= this.windowEnd;
  }
}

function allocate(size: number): Memory {
  const bytes = Buffer.allocUnsafe(size);
  return { bytes, view: viewOf(bytes) };
}
