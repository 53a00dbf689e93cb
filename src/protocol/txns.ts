/** Txns as plain objects, for tools and tests. The server itself works on their bytes. */

import type { SessionId, Zxid } from "../base/zxid.ts";
import { Op } from "./codes.ts";
import { DecodeError, Reader } from "./jute.ts";
import { type Acl, readAcl, readString } from "./records.ts";

export const DIGEST_VERSION = 2;
/** Version i32, digest i64. */
export const TXN_DIGEST_BYTES = 12;

type Ops<Name extends keyof typeof Op> = (typeof Op)[Name];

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
  return { ...header, ...body, digest: enterDigest(reader) ? reader.long() : undefined };
}

/** After a txn's body: true, with the reader at the digest's value, if there is one that we can compare. */
export function enterDigest(reader: Reader): boolean {
  return reader.remaining >= TXN_DIGEST_BYTES && reader.int() === DIGEST_VERSION;
}

/**
 * closeSession has no body before ZooKeeper 3.6, nor with closeSessionTxn.enabled=false, where a digest follows the
 * header at once. Read as a list, that would be two empty paths, so the two cannot be confused.
 */
export function listsEphemerals(body: Reader): boolean {
  if (body.remaining === TXN_DIGEST_BYTES) return body.view.getInt32(body.offset) !== DIGEST_VERSION;
  return body.remaining > 0;
}

/** The first form of the create txn ends before the parent's cversion. */
export function readParentCversion(op: number, body: Reader): number {
  return op === Op.create && body.remaining === 0 ? -1 : body.int();
}

/** The largest txn that a Java peer with the same `jute.maxbuffer` reads (BinaryInputArchive.checkLength). */
export function javaBufferLimit(maxPacketBytes: number): number {
  return maxPacketBytes + Math.max(maxPacketBytes, 1024);
}

export function isMultiPart(op: number): boolean {
  switch (op) {
    case Op.create:
    case Op.create2:
    case Op.createContainer:
    case Op.createTTL:
    case Op.delete:
    case Op.deleteContainer:
    case Op.setData:
    case Op.check:
    case Op.error:
      return true;
    default:
      return false;
  }
}

function readBody(op: number, body: Reader): TxnBody {
  switch (op) {
    case Op.create:
    case Op.create2:
    case Op.createContainer:
    case Op.createTTL:
      return {
        op,
        path: body.string(),
        data: body.buffer(),
        acl: body.vector(readAcl),
        ephemeral: (op === Op.create || op === Op.create2) && body.boolean(),
        parentCversion: readParentCversion(op, body),
        ...(op === Op.createTTL && { ttlMs: body.long() }),
      };
    case Op.delete:
    case Op.deleteContainer:
      return { op, path: body.string() };
    case Op.setData:
    case Op.reconfig:
      return { op, path: body.string(), data: body.buffer(), version: body.int() };
    case Op.setACL:
      return { op, path: body.string(), acl: body.vector(readAcl), version: body.int() };
    case Op.check:
      return { op, path: body.string(), version: body.int() };
    case Op.multi:
      return { op, parts: body.vector(readPart) };
    case Op.createSession:
      return { op, timeoutMs: body.int() };
    case Op.closeSession:
      return { op, paths: listsEphemerals(body) ? body.vector(readString) : [] };
    case Op.error:
      return { op, code: body.int() };
    default:
      throw new DecodeError(`a txn has the unknown type ${op}`);
  }
}

function readPart(multi: Reader): TxnBody {
  const op = multi.int();
  if (!isMultiPart(op)) throw new DecodeError(`a multi txn has a part of type ${op}`);
  return readBody(op, new Reader(multi.buffer() ?? undefined));
}
