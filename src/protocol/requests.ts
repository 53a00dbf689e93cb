/** The body of every client request, which follows a header of xid and opcode. */

import type { Zxid } from "../base/zxid.ts";
import { Op } from "./codes.ts";
import { DecodeError, type Reader, type Writer } from "./jute.ts";
import { type Acl, readAcl, readString, writeAcl, writeString } from "./records.ts";

type Ops<Name extends keyof typeof Op> = (typeof Op)[Name];

export interface CreateRequest {
  readonly op: Ops<"create" | "create2" | "createContainer" | "createTTL">;
  readonly path: string;
  readonly data: Buffer | null;
  readonly acl: readonly Acl[];
  readonly flags: number;
  /** Sent with createTTL only. */
  readonly ttlMs?: bigint;
}

export interface SetDataRequest {
  readonly op: Ops<"setData">;
  readonly path: string;
  readonly data: Buffer | null;
  readonly version: number;
}

export interface VersionedRequest {
  readonly op: Ops<"delete" | "check">;
  readonly path: string;
  readonly version: number;
}

export interface SetAclRequest {
  readonly op: Ops<"setACL">;
  readonly path: string;
  readonly acl: readonly Acl[];
  readonly version: number;
}

export interface WatchableRequest {
  readonly op: Ops<"exists" | "getData" | "getChildren" | "getChildren2">;
  readonly path: string;
  readonly watch: boolean;
}

export interface PathRequest {
  readonly op: Ops<"getACL" | "sync" | "getEphemerals" | "getAllChildrenNumber">;
  readonly path: string;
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

export type MultiPart = CreateRequest | SetDataRequest | VersionedRequest | WatchableRequest;

export interface MultiRequest {
  readonly op: Ops<"multi" | "multiRead">;
  readonly parts: readonly MultiPart[];
}

export type Request =
  | MultiPart
  | MultiRequest
  | SetAclRequest
  | PathRequest
  | WatchRequest
  | SetWatchesRequest
  | ReconfigRequest
  | { readonly op: Ops<"auth">; readonly scheme: string; readonly credential: Buffer | null }
  | { readonly op: Ops<"sasl">; readonly token: Buffer | null }
  | { readonly op: Ops<"ping" | "closeSession" | "whoAmI"> };

const WRITE_PARTS: ReadonlySet<number> = new Set([
  Op.create,
  Op.create2,
  Op.createContainer,
  Op.createTTL,
  Op.delete,
  Op.setData,
  Op.check,
]);
const READ_PARTS: ReadonlySet<number> = new Set([Op.getData, Op.getChildren]);

/** Returns undefined for an opcode that clients may not send. Buffers in the result are views of the reader's bytes. */
export function readRequest(op: number, body: Reader): Request | undefined {
  switch (op) {
    case Op.exists:
    case Op.getData:
    case Op.getChildren:
    case Op.getChildren2:
      return { op, path: body.string(), watch: body.boolean() };
    case Op.setData:
      return { op, path: body.string(), data: body.buffer(), version: body.int() };
    case Op.create:
    case Op.create2:
    case Op.createContainer:
    case Op.createTTL:
      return {
        op,
        path: body.string(),
        data: body.buffer(),
        acl: body.vector(readAcl),
        flags: body.int(),
        ttlMs: op === Op.createTTL ? body.long() : undefined,
      };
    case Op.delete:
    case Op.check:
      return { op, path: body.string(), version: body.int() };
    case Op.setACL:
      return { op, path: body.string(), acl: body.vector(readAcl), version: body.int() };
    case Op.getACL:
    case Op.sync:
    case Op.getEphemerals:
    case Op.getAllChildrenNumber:
      return { op, path: body.string() };
    case Op.addWatch:
    case Op.checkWatches:
    case Op.removeWatches:
      return { op, path: body.string(), mode: body.int() };
    case Op.multi:
    case Op.multiRead:
      return { op, parts: readParts(body, op === Op.multi ? WRITE_PARTS : READ_PARTS) };
    case Op.setWatches:
    case Op.setWatches2:
      return {
        op,
        relativeZxid: body.long(),
        data: body.vector(readString),
        exist: body.vector(readString),
        child: body.vector(readString),
        persistent: op === Op.setWatches2 ? body.vector(readString) : [],
        recursive: op === Op.setWatches2 ? body.vector(readString) : [],
      };
    case Op.reconfig:
      return {
        op,
        joining: body.nullableString(),
        leaving: body.nullableString(),
        members: body.nullableString(),
        fromVersion: body.long(),
      };
    case Op.auth:
      body.int();
      return { op, scheme: body.string(), credential: body.buffer() };
    case Op.sasl:
      return { op, token: body.buffer() };
    case Op.ping:
    case Op.closeSession:
    case Op.whoAmI:
      return { op };
    default:
      return undefined;
  }
}

export function writeRequest(out: Writer, request: Request): Writer {
  switch (request.op) {
    case Op.exists:
    case Op.getData:
    case Op.getChildren:
    case Op.getChildren2:
      return out.string(request.path).boolean(request.watch);
    case Op.setData:
      return out.string(request.path).buffer(request.data).int(request.version);
    case Op.create:
    case Op.create2:
    case Op.createContainer:
    case Op.createTTL:
      out.string(request.path).buffer(request.data).vector(request.acl, writeAcl).int(request.flags);
      return request.op === Op.createTTL ? out.long(request.ttlMs ?? -1n) : out;
    case Op.delete:
    case Op.check:
      return out.string(request.path).int(request.version);
    case Op.setACL:
      return out.string(request.path).vector(request.acl, writeAcl).int(request.version);
    case Op.getACL:
    case Op.sync:
    case Op.getEphemerals:
    case Op.getAllChildrenNumber:
      return out.string(request.path);
    case Op.addWatch:
    case Op.checkWatches:
    case Op.removeWatches:
      return out.string(request.path).int(request.mode);
    case Op.multi:
    case Op.multiRead:
      for (const part of request.parts) writeRequest(writeMultiHeader(out, part.op, -1), part);
      return writeMultiEnd(out);
    case Op.setWatches:
    case Op.setWatches2:
      out.long(request.relativeZxid);
      for (const paths of [request.data, request.exist, request.child]) out.vector(paths, writeString);
      if (request.op === Op.setWatches) return out;
      return out.vector(request.persistent, writeString).vector(request.recursive, writeString);
    case Op.reconfig:
      return out.string(request.joining).string(request.leaving).string(request.members).long(request.fromVersion);
    case Op.auth:
      return out.int(0).string(request.scheme).buffer(request.credential);
    case Op.sasl:
      return out.buffer(request.token);
    case Op.ping:
    case Op.closeSession:
    case Op.whoAmI:
      return out;
  }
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

function readParts(body: Reader, allowed: ReadonlySet<number>): MultiPart[] {
  const parts: MultiPart[] = [];
  for (let op = readMultiHeader(body); op !== undefined; op = readMultiHeader(body)) {
    if (!allowed.has(op)) throw new MisplacedPartError(`opcode ${op} cannot be part of this multi`);
    parts.push(readRequest(op, body) as MultiPart);
  }
  return parts;
}
