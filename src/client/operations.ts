/** From the caller's arguments to requests, and from reply bodies to results. */

import { types } from "node:util";
import { Code, CreateMode, Op } from "../protocol/codes.ts";
import { DecodeError, type Reader } from "../protocol/jute.ts";
import { type Acl, readStat } from "../protocol/records.ts";
import { type CreateRequest, type MultiPart, readMultiHeader } from "../protocol/requests.ts";
import { readNames } from "./child-names.ts";
import type { Chroot } from "./chroot.ts";
import { errorCodeOf, errorOf, type ZooKeeperError } from "./errors.ts";
import type { Data, NodeData, NodeOptions, ReadOperation, WriteOperation } from "./types.ts";

/** The data of a node that holds Java's null. Only its identity tells it from other empty data. */
const NULL_DATA: Buffer = Buffer.alloc(0);

const MAX_TTL_MS = 2 ** 40 - 1;
const ANY_VERSION = -1;

/** Whether the `data` of a read is Java's null. It must be the very Buffer that the read gave, not a copy. */
export function isNullData(data: Uint8Array): boolean {
  return data === NULL_DATA;
}

export function bytesOf(data: Data): Buffer | null {
  if (data === null) return null;
  if (typeof data === "string") return Buffer.from(data);
  if (types.isUint8Array(data)) return Buffer.from(data.buffer, data.byteOffset, data.byteLength);
  throw errorOf("BadArguments", { reason: `data must be a string, a Uint8Array or null, not ${typeof data}` });
}

export function versionOf(path: string, version = ANY_VERSION): number {
  // Anything else would be cut to 32 bits on the wire, and could match by accident.
  if (version !== (version | 0)) throw errorOf("BadArguments", { path, reason: "version must be a 32-bit integer" });
  return version;
}

export function createRequest(
  chroot: Chroot,
  path: string,
  data: Data,
  { ephemeral, sequential, container, ttlMs, acl }: NodeOptions,
  defaultAcl: readonly Acl[],
): CreateRequest {
  const refuse = (reason: string) => errorOf("BadArguments", { path, reason });
  const node = { path: chroot.toServer(path, sequential), data: bytesOf(data), acl: acl ?? defaultAcl };
  if (container) {
    if (ephemeral || sequential || ttlMs !== undefined)
      throw refuse("a container cannot be ephemeral, sequential or have a TTL");
    return { op: Op.createContainer, ...node, flags: CreateMode.container };
  }
  if (ttlMs !== undefined) {
    if (ephemeral) throw refuse("an ephemeral node cannot have a TTL");
    if (!Number.isInteger(ttlMs) || ttlMs < 1 || ttlMs > MAX_TTL_MS)
      throw refuse(`the TTL must be 1 to ${MAX_TTL_MS} ms`);
    const flags = sequential ? CreateMode.persistentSequentialWithTtl : CreateMode.persistentWithTtl;
    return { op: Op.createTTL, ...node, flags, ttlMs: BigInt(ttlMs) };
  }
  const flags = (ephemeral ? CreateMode.ephemeral : 0) | (sequential ? CreateMode.persistentSequential : 0);
  return { op: Op.create2, ...node, flags };
}

export function multiPart(
  chroot: Chroot,
  operation: WriteOperation | ReadOperation,
  defaultAcl: readonly Acl[],
): MultiPart {
  const { path } = operation;
  switch (operation.op) {
    case "create": {
      const { data = "" } = operation;
      const request = createRequest(chroot, path, data, operation, defaultAcl);
      return request.op === Op.create2 ? { ...request, op: Op.create } : request;
    }
    case "set": {
      const version = versionOf(path, operation.version);
      return { op: Op.setData, path: chroot.toServer(path), data: bytesOf(operation.data), version };
    }
    case "delete":
    case "check":
      return { op: Op[operation.op], path: chroot.toServer(path), version: versionOf(path, operation.version) };
    case "get":
    case "children":
      return { op: operation.op === "get" ? Op.getData : Op.getChildren, path: chroot.toServer(path), watch: false };
    default:
      throw errorOf("BadArguments", { path, reason: "the operation has no known `op`" });
  }
}

/** A copy of the bytes, as a read gives them. */
export function asRead(bytes: Buffer | null): Buffer {
  return bytes ? Buffer.from(bytes) : NULL_DATA;
}

export function readNodeData(body: Reader): NodeData {
  return { data: asRead(body.buffer()), stat: readStat(body) };
}

/** A part that failed gives its error. In a failed multi, the parts before that one give undefined. */
export function readMultiResults(body: Reader, chroot: Chroot, operations: readonly { path: string }[]): unknown[] {
  const results: unknown[] = [];
  for (let op = readMultiHeader(body); op !== undefined; op = readMultiHeader(body)) {
    const index = results.length;
    results.push(
      op === Op.error ? partError(body.int(), index, operations[index]?.path, chroot) : readPart(op, body, chroot),
    );
  }
  return results;
}

function partError(code: number, index: number, path: string | undefined, chroot: Chroot): ZooKeeperError | undefined {
  if (code === Code.Ok) return undefined;
  const name = errorCodeOf(code);
  return errorOf(name, { path, index, reason: chroot.explain(name) });
}

function readPart(op: number, body: Reader, chroot: Chroot): unknown {
  switch (op) {
    case Op.create:
    case Op.create2: {
      const path = chroot.toClient(body.string());
      if (op === Op.create2) readStat(body);
      return { path };
    }
    case Op.setData:
      return readStat(body);
    case Op.delete:
    case Op.check:
      return undefined;
    case Op.getData:
      return readNodeData(body);
    case Op.getChildren:
      return readNames(body);
    default:
      throw new DecodeError(`a multi has a result of the unknown type ${op}`);
  }
}
