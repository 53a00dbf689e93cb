/** A txn is a header, a body and perhaps a digest. These read the header in place, leaving the reader where it was. */

import type { SessionId, Zxid } from "../base/zxid.ts";
import { Code, Op } from "./codes.ts";
import type { Reader } from "./jute.ts";

/** Session i64, cxid i32, zxid i64, time i64, opcode i32. */
export const TXN_HEADER_BYTES = 32;

export function txnSession(txn: Reader): SessionId {
  return txn.view.getBigInt64(txn.offset);
}

export function txnCxid(txn: Reader): number {
  return txn.view.getInt32(txn.offset + 8);
}

export function txnZxid(txn: Reader): Zxid {
  return txn.view.getBigInt64(txn.offset + 12);
}

/** By the wall clock of the leader that made it. */
export function txnTimeMs(txn: Reader): number {
  return txn.view.getInt32(txn.offset + 20) * 2 ** 32 + txn.view.getUint32(txn.offset + 24);
}

export function txnOp(txn: Reader): number {
  return txn.view.getInt32(txn.offset + 28);
}

/**
 * The server at which a client resumed its session, if that is what the txn records. It is an error txn with the code
 * Ok, which changes nothing and which ZooKeeper can read. Its cxid is the complement of the server's id.
 */
export function txnResumedAt(txn: Reader): number | undefined {
  const isResume = txnOp(txn) === Op.error && txn.view.getInt32(txn.offset + TXN_HEADER_BYTES) === Code.Ok;
  return isResume ? ~txnCxid(txn) : undefined;
}

/** The timeout in a createSession that marks its session as ending. ZooKeeper lets such a session expire at once. */
export const ENDING_TIMEOUT_MS = 0;

/** This and the next read the zxid's halves, which costs no BigInt. */
export function txnEpoch(txn: Reader): number {
  return txn.view.getInt32(txn.offset + 12);
}

export function txnCounter(txn: Reader): number {
  return txn.view.getUint32(txn.offset + 16);
}
