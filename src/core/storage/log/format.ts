/** A txn log is a header and then records: Adler-32 as an i64, length i32, the txn, and the byte "B". Zeros follow. */

import { adler32 } from "../../../base/adler32.ts";
import type { DiskFile } from "../../../base/ports.ts";
import { copyBytes, type Reader, Writer } from "../../../protocol/jute.ts";

/** "ZKLG", format 2, database 0. */
export const LOG_HEADER: Buffer = new Writer().int(0x5a4b4c47).int(2).long(0n).written();

/**
 * The header ends with a database id, which ZooKeeper leaves at 0 and never uses. There Zabra notes how much of the file
 * is synced: a length in six bytes, and their check in two. That tells damage to txns that may have been acknowledged
 * from a last batch that a power cut has torn. The note is written after each fsync and reaches the disk with the next,
 * or with the kernel's own writeback, so it can be too low but never too high.
 */
const NOTE_POSITION = 8;
const NOTE = Buffer.alloc(8);

export function writeSyncedLength(file: DiskFile, length: number): void {
  NOTE.writeUIntBE(length, 0, 6);
  NOTE.writeUint16BE(checkOf(NOTE), 6);
  file.write(NOTE, NOTE_POSITION);
}

/** Undefined if the header has no note. */
export function syncedLengthIn(header: Buffer): number | undefined {
  const note = header.subarray(NOTE_POSITION);
  return note.readUint16BE(6) === checkOf(note) ? note.readUIntBE(0, 6) : undefined;
}

function checkOf(note: Buffer): number {
  return 0x5a42 ^ note.readUint16BE(0) ^ note.readUint16BE(2) ^ note.readUint16BE(4);
}

export const RECORD_PREFIX_BYTES = 12;
export const END_MARK = 0x42;

export function writeRecord(out: Writer, txn: Reader): void {
  const length = txn.end - txn.offset;
  const at = out.reserve(RECORD_PREFIX_BYTES + length + 1);
  const { view } = out;
  view.setInt32(at, 0);
  view.setInt32(at + 4, adler32(txn.view, txn.offset, txn.end));
  view.setInt32(at + 8, length);
  copyBytes(txn, txn.offset, out, at + RECORD_PREFIX_BYTES, length);
  view.setUint8(at + RECORD_PREFIX_BYTES + length, END_MARK);
}
