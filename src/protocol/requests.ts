/** The body of every client request, which follows a header of xid and opcode. */

import type { Zxid } from "../base/zxid.ts";
import { Op, type Ops } from "./codes.ts";
import { type Layout, readFields, writeFields } from "./fields.ts";
import { DecodeError, type Reader, type Writer } from "./jute.ts";
import { operationOf } from "./operations.ts";
import type { Acl } from "./records.ts";

export interface CreateRequest {
  readonly op: Ops<"create" | "create2" | "createContainer" | "createTTL">;
  readonly path: string;
  readonly data: Buffer | null;
  readonly acl: readonly Acl[];
  readonly flags: number;
  /** Sent with createTTL only. */
  readonly ttlMs?: bigint;
}

export interface WatchableRequest {
  readonly op: Ops<"exists" | "getData" | "getChildren" | "getChildren2">;
  readonly path: string;
  readonly watch: boolean;
}

export interface WatchRequest {
  readonly op: Ops<"addWatch" | "checkWatches" | "removeWatches">;
  readonly path: string;
  /** The mode to add, or the kind of watch to check or remove. */
  readonly mode: number;
}

export interface SetWatchesRequest {
  readonly op: Ops<"setWatches" | "setWatches2">;
  readonly relativeZxid: Zxid;
  readonly data: readonly string[];
  readonly exist: readonly string[];
  readonly child: readonly string[];
  /** This list and the next are sent with setWatches2 only. */
  readonly persistent: readonly string[];
  readonly recursive: readonly string[];
}

export interface ReconfigRequest {
  readonly op: Ops<"reconfig">;
  readonly joining: string | null;
  readonly leaving: string | null;
  readonly members: string | null;
  /** -1 for any. */
  readonly fromVersion: bigint;
}

export type MultiPart =
  | CreateRequest
  | { readonly op: Ops<"setData">; readonly path: string; readonly data: Buffer | null; readonly version: number }
  | { readonly op: Ops<"delete" | "check">; readonly path: string; readonly version: number }
  | WatchableRequest;

export interface MultiRequest {
  readonly op: Ops<"multi" | "multiRead">;
  readonly parts: readonly MultiPart[];
}

export type Request =
  | MultiPart
  | MultiRequest
  | { readonly op: Ops<"setACL">; readonly path: string; readonly acl: readonly Acl[]; readonly version: number }
  | { readonly op: Ops<"getACL" | "sync" | "getEphemerals" | "getAllChildrenNumber">; readonly path: string }
  | WatchRequest
  | SetWatchesRequest
  | ReconfigRequest
  | { readonly op: Ops<"auth">; readonly scheme: string; readonly credential: Buffer | null }
  | { readonly op: Ops<"sasl">; readonly token: Buffer | null }
  | { readonly op: Ops<"ping" | "closeSession" | "whoAmI"> };

/** Returns undefined for an opcode that clients may not send. Buffers in the result are views of the reader's bytes. */
export function readRequest(op: number, body: Reader): Request | undefined {
  if (op === Op.multi || op === Op.multiRead) return { op, parts: readParts(op, body) };
  const layout = operationOf(op)?.request;
  const request = op === Op.setWatches ? { op, persistent: [], recursive: [] } : { op };
  return layout && (readFields(layout, body, request) as Request);
}

export function writeRequest(out: Writer, request: Request): Writer {
  if (!("parts" in request)) return writeFields(operationOf(request.op)?.request ?? [], out, request);
  for (const part of request.parts) writeRequest(writeMultiHeader(out, part.op, -1), part);
  return writeMultiEnd(out);
}

/** Precedes each part of a multi, in requests and in replies. */
export function writeMultiHeader(out: Writer, op: number, code: number): Writer {
  return out.int(op).boolean(false).int(code);
}

export function writeMultiEnd(out: Writer): Writer {
  return out.int(-1).boolean(true).int(-1);
}

/** The opcode of a multi's next part, or undefined at its end. */
export function readMultiHeader(reader: Reader): number | undefined {
  const op = reader.int();
  const done = reader.boolean();
  reader.int();
  return done ? undefined : op;
}

/** Such as a read inside a multi, or a write inside a multiRead. */
export class MisplacedPartError extends DecodeError {}

/** The layout of a part of a multi or a multiRead. */
export function partLayoutOf(op: number, wholeOp: number): Layout {
  const { partOf, request } = operationOf(op) ?? {};
  if (partOf !== wholeOp || !request) throw new MisplacedPartError(`opcode ${op} cannot be part of this multi`);
  return request;
}

function readParts(wholeOp: number, body: Reader): MultiPart[] {
  const parts: MultiPart[] = [];
  for (let op = readMultiHeader(body); op !== undefined; op = readMultiHeader(body)) {
    parts.push(readFields(partLayoutOf(op, wholeOp), body, { op }) as MultiPart);
  }
  return parts;
}
