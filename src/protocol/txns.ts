/** The layout of txns. The server walks their bytes, and tools and tests decode them to plain objects. */

import type { SessionId, Zxid } from "../base/zxid.ts";
import { Op, type Ops } from "./codes.ts";
import { Fields, readFields } from "./fields.ts";
import { DecodeError, Reader } from "./jute.ts";
import { isCreate, operationOf, txnLayoutOf } from "./operations.ts";
import type { Acl } from "./records.ts";
import { TXN_HEADER_BYTES, txnOp } from "./txn-header.ts";

export const DIGEST_VERSION = 2;
/** Version i32, digest i64. */
export const TXN_DIGEST_BYTES = 12;

export type TxnBody =
  | {
      readonly op: Ops<"create" | "create2" | "createContainer" | "createTTL">;
      readonly path: string;
      readonly data: Buffer | null;
      readonly acl: readonly Acl[];
      readonly ephemeral: boolean;
      /** -1 in the oldest logs, which leave it out. */
      readonly parentCversion: number;
      readonly ttlMs?: bigint;
    }
  | { readonly op: Ops<"delete" | "deleteContainer">; readonly path: string }
  | {
      readonly op: Ops<"setData" | "reconfig">;
      readonly path: string;
      readonly data: Buffer | null;
      readonly version: number;
    }
  | { readonly op: Ops<"setACL">; readonly path: string; readonly acl: readonly Acl[]; readonly version: number }
  | { readonly op: Ops<"check">; readonly path: string; readonly version: number }
  | { readonly op: Ops<"multi">; readonly parts: readonly TxnBody[] }
  | { readonly op: Ops<"createSession">; readonly timeoutMs: number }
  | { readonly op: Ops<"closeSession">; readonly paths: readonly string[] }
  | { readonly op: Ops<"error">; readonly code: number };

export type Txn = TxnBody & {
  readonly sessionId: SessionId;
  readonly cxid: number;
  readonly zxid: Zxid;
  readonly timeMs: number;
  readonly digest: bigint | undefined;
};

/** Leaves `txn` unread. Buffers in the result are views of its bytes. Throws DecodeError. */
export function decodeTxn(txn: Reader): Txn {
  const reader = new Reader().point(txn, txn.offset, txn.end);
  const header = { sessionId: reader.long(), cxid: reader.int(), zxid: reader.long(), timeMs: reader.longNumber() };
  const body = readBody(reader.int(), reader);
  // V8 takes ten times as long to spread two objects into one.
  return Object.assign(header, body, { digest: enterDigest(reader) ? reader.long() : undefined });
}

/** After a txn's body: true, with the reader at the digest's value, if there is one that we can compare. */
export function enterDigest(reader: Reader): boolean {
  return reader.remaining >= TXN_DIGEST_BYTES && reader.int() === DIGEST_VERSION;
}

/**
 * How many paths the txn of a closeSession lists, with the reader at the first.
 * It has no body before ZooKeeper 3.6, nor with closeSessionTxn.enabled=false, where a digest follows the
 * header at once. Read as a list, that would be two empty paths, so the two cannot be confused.
 */
export function enterEphemerals(body: Reader): number {
  const isDigest = body.remaining === TXN_DIGEST_BYTES && body.view.getInt32(body.offset) === DIGEST_VERSION;
  return body.remaining === 0 || isDigest ? 0 : Math.max(0, body.length());
}

/** Aims `part` at the body of a multi txn's next part, and returns its type. */
export function enterPart(multi: Reader, part: Reader): number {
  const op = multi.int();
  if (operationOf(op)?.partOf !== Op.multi) throw new DecodeError(`a multi txn has a part of type ${op}`);
  part.point(multi, multi.skip(Math.max(0, multi.length())), multi.offset);
  return op;
}

/** The largest txn that a Java peer with the same `jute.maxbuffer` reads (BinaryInputArchive.checkLength). */
export function javaBufferLimit(maxPacketBytes: number): number {
  return maxPacketBytes + Math.max(maxPacketBytes, 1024);
}

function readBody(op: number, body: Reader): TxnBody {
  if (op === Op.multi) return { op, parts: body.vector(() => readBody(enterPart(body, part), part)) };
  if (op !== Op.closeSession)
    return readFields(txnLayoutOf(op), body, isCreate(op) ? { op, ephemeral: false } : { op }) as TxnBody;
  const paths: string[] = [];
  for (let left = enterEphemerals(body); left > 0; left--) paths.push(body.string());
  return { op, paths };
}

const whole = new Reader();
const part = new Reader();
const fields = new Fields();

/** Throws DecodeError unless the txn can be applied, so that a server can refuse it unlogged. It allocates nothing. */
export function checkTxn(txn: Reader): void {
  whole.point(txn, txn.offset, txn.end).skip(TXN_HEADER_BYTES);
  checkBody(txnOp(txn), whole);
}

function checkBody(op: number, body: Reader): void {
  const { path } = fields.read(txnLayoutOf(op), body);
  if (isCreate(op) || op === Op.delete || op === Op.deleteContainer) path.endOfParent();
  if (op === Op.multi) for (let left = body.length(); left > 0; left--) checkBody(enterPart(body, part), part);
  if (op === Op.closeSession) for (let left = enterEphemerals(body); left > 0; left--) path.read(body).endOfParent();
}
