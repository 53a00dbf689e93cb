/** A txn log is a header and then records: Adler-32 as an i64, length i32, the txn, and the byte "B". Zeros follow. */

import { adler32 } from "../../../base/adler32.ts";
import { copyBytes, type Reader, Writer } from "../../../protocol/jute.ts";

/** "ZKLG", format 2, database 0. */
export const LOG_HEADER: Buffer = new Writer().int(0x5a4b4c47).int(2).long(0n).written();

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
