/** The one table of operations: how a server treats each, and the fields of its request and of its txn, in order. */

import { Op } from "./codes.ts";
import type { Layout } from "./fields.ts";
import { DecodeError } from "./jute.ts";

export interface Operation {
  /** Undefined if a client may not send it on its own. */
  readonly kind?: "read" | "write" | "sync" | "auth" | "resumption";
  readonly request?: Layout;
  readonly txn?: Layout;
  /** The operation of which it may be a part. */
  readonly partOf?: number;
}

const CREATE: Layout = ["path", "data", "acl", "flags"];
const CREATED: Layout = ["path", "data", "acl", "ephemeral"];
const SET_DATA: Layout = ["path", "data", "version"];
const SET_ACL: Layout = ["path", "acl", "version"];
const WATCHES: Layout = ["relativeZxid", "dataWatches", "existWatches", "childWatches"];

const read = (...request: Layout): Operation => ({ kind: "read", request });
const write = (request: Layout, txn: Layout): Operation => ({ kind: "write", request, txn });
const part = (operation: Operation, partOf: number = Op.multi): Operation => ({ ...operation, partOf });

/** The parts of a multi, and the paths in the txn of a closeSession, follow the fields that are listed here. */
const OPERATIONS: Readonly<Record<keyof typeof Op, Operation>> = {
  create: part(write(CREATE, [...CREATED, "parentCversionIfAny"])),
  create2: part(write(CREATE, [...CREATED, "parentCversion"])),
  createContainer: part(write(CREATE, ["path", "data", "acl", "parentCversion"])),
  createTTL: part(write([...CREATE, "ttlMs"], ["path", "data", "acl", "parentCversion", "ttlMs"])),
  delete: part(write(["path", "version"], ["path"])),
  setData: part(write(SET_DATA, SET_DATA)),
  // It has a meaning only inside a multi (ZOOKEEPER-2623).
  check: part({ request: ["path", "version"], txn: ["path", "version"] }),
  setACL: write(SET_ACL, SET_ACL),
  multi: write([], []),
  reconfig: write(["joining", "leaving", "members", "fromVersion"], SET_DATA),
  closeSession: write([], []),
  // Servers make these three.
  createSession: { txn: ["timeoutMs"] },
  deleteContainer: part({ txn: ["path"] }),
  error: part({ txn: ["code"] }),
  getData: part(read("path", "watch"), Op.multiRead),
  getChildren: part(read("path", "watch"), Op.multiRead),
  getChildren2: read("path", "watch"),
  exists: read("path", "watch"),
  getACL: read("path"),
  getEphemerals: read("path"),
  getAllChildrenNumber: read("path"),
  multiRead: read(),
  whoAmI: read(),
  ping: read(),
  addWatch: read("path", "mode"),
  checkWatches: read("path", "mode"),
  removeWatches: read("path", "mode"),
  setWatches: read(...WATCHES),
  setWatches2: read(...WATCHES, "persistentWatches", "recursiveWatches"),
  // Their bodies are in resumption.ts.
  recallWrites: { kind: "resumption" },
  replayEvents: { kind: "resumption" },
  sync: { kind: "sync", request: ["path"] },
  auth: { kind: "auth", request: ["authType", "scheme", "credential"] },
  sasl: { kind: "auth", request: ["token"] },
};

/** The same rows, all of one shape, in an array: every request looks here. */
const BY_OP: Operation[] = [];
const LOWEST_OP = Math.min(...Object.values(Op));
for (const [name, { kind, request, txn, partOf }] of Object.entries(OPERATIONS)) {
  BY_OP[Op[name as keyof typeof Op] - LOWEST_OP] = { kind, request, txn, partOf };
}

export function operationOf(op: number): Operation | undefined {
  return BY_OP[op - LOWEST_OP];
}

export function txnLayoutOf(op: number): Layout {
  const layout = operationOf(op)?.txn;
  if (!layout) throw new DecodeError(`a txn has the unknown type ${op}`);
  return layout;
}

export function isCreate(op: number): boolean {
  return op === Op.create || op === Op.create2 || op === Op.createContainer || op === Op.createTTL;
}
