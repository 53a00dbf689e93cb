/** The contents of a txn log or a snapshot as plain values. Zxids and session ids are text, as JSON has no i64. */

import { isUtf8 } from "node:buffer";
import type { DiskFile } from "../../base/ports.ts";
import { hex } from "../../base/zxid.ts";
import { GRANTS_PATH } from "../../core/auth/users.ts";
import { defaultConfig } from "../../core/config/config.ts";
import { TreeLoader } from "../../core/state/tree/loader.ts";
import { NO_NODE, type NodeId, ROOT } from "../../core/state/tree/records.ts";
import { Kind } from "../../core/state/tree/stat.ts";
import type { Tree } from "../../core/state/tree/tree.ts";
import { DamageError } from "../../core/storage/errors.ts";
import { LogReader } from "../../core/storage/log/reader.ts";
import { readSnapshot } from "../../core/storage/snapshot/reader.ts";
import { timeText } from "../../node/history/moment.ts";
import { codeName, opName } from "../../protocol/codes.ts";
import { DecodeError, Reader, Writer } from "../../protocol/jute.ts";
import { readStat } from "../../protocol/records.ts";
import { txnResumedAt } from "../../protocol/txn-header.ts";
import { decodeTxn, type TxnBody } from "../../protocol/txns.ts";
import { aclText } from "../shell/format.ts";
import { logAsNotes } from "./notes.ts";

export type Value = string | number | boolean | null | undefined | readonly Value[] | Fields;

export interface Fields {
  readonly [name: string]: Value;
}

export interface Entry extends Fields {
  readonly type: "txn" | "session" | "node" | "summary";
}

/** With no zoo.cfg to go by, whatever a server may have been allowed to write is read. */
export const ANY_SERVER = defaultConfig({ extendedTypesEnabled: true, maxPacketBytes: 256 * 1024 * 1024 });

export function* logEntries(file: DiskFile, path: string): Generator<Entry> {
  const reader = new LogReader(file, path);
  let txns = 0;
  try {
    for (let bytes = reader.next(); bytes; bytes = reader.next()) {
      const txn = decodeTxn(bytes);
      const { zxid, timeMs, sessionId, cxid, digest } = txn;
      const entry: Entry = { type: "txn", zxid: hex(zxid), time: timeText(timeMs), session: hex(sessionId), cxid };
      const server = txnResumedAt(bytes);
      const fields = server === undefined ? bodyFields(txn) : { op: "resume", server };
      yield Object.assign(entry, fields, { digest: digest?.toString() });
      txns++;
    }
  } catch (error) {
    if (!(error instanceof DecodeError)) throw error;
    throw new DamageError(`${path}: the txn that ends at byte ${reader.position} cannot be decoded: ${error.message}`);
  }
  yield { type: "summary", txns, bytes: reader.position, tornEnd: reader.isTorn };
}

export function* snapshotEntries(file: DiskFile, path: string): Generator<Entry> {
  const loader = new TreeLoader(ANY_SERVER, logAsNotes(console.error));
  const { body: tree, digest, endZxid } = readSnapshot(file, path, loader);
  for (const [session, timeoutMs] of tree.sessions) yield { type: "session", session: hex(session), timeoutMs };
  for (let node = ROOT; node !== NO_NODE; node = tree.store.nodes.nextBelow(ROOT, node)) yield nodeEntry(tree, node);
  yield {
    type: "summary",
    nodes: tree.nodeCount,
    ephemerals: tree.ephemeralCount,
    sessions: tree.sessions.size,
    lastZxid: endZxid === undefined ? undefined : hex(endZxid),
    digest: tree.digest.toString(),
    recordedDigest: digest?.value.toString(),
    recordedDigestZxid: digest && hex(digest.zxid),
  };
}

const shownStat = new Writer();

function nodeEntry({ store }: Tree, node: NodeId): Entry {
  const path = store.pathText(node);
  shownStat.length = 0;
  store.nodes.showStat(node, shownStat);
  const stat = readStat(new Reader().point(shownStat, 0, shownStat.length));
  const { kind, ttlMs } = store.nodes.stat(node);
  const value = store.nodes.data(node);
  const { data, dataBase64, dataLength } = dataFields(
    path,
    value.isNull ? null : value.bytes.subarray(value.start, value.end),
  );
  return {
    type: "node",
    path,
    data,
    dataBase64,
    dataLength,
    acl: store.acl(node).entries.map(aclText),
    czxid: hex(stat.czxid),
    mzxid: hex(stat.mzxid),
    pzxid: hex(stat.pzxid),
    ctime: timeText(stat.ctime),
    mtime: timeText(stat.mtime),
    version: stat.version,
    cversion: stat.cversion,
    aversion: stat.aversion,
    numChildren: stat.numChildren,
    ephemeralOwner: kind === Kind.ephemeral ? hex(stat.ephemeralOwner) : undefined,
    container: kind === Kind.container || undefined,
    ttlMs: kind === Kind.ttl ? ttlMs : undefined,
  };
}

function bodyFields(body: TxnBody): Fields {
  const fields: Record<string, Value> = { op: opName(body.op) };
  if ("path" in body) fields.path = body.path;
  if ("data" in body) Object.assign(fields, dataFields(body.path, body.data));
  if ("acl" in body) fields.acl = body.acl.map(aclText);
  if ("ephemeral" in body) Object.assign(fields, { ephemeral: body.ephemeral, parentCversion: body.parentCversion });
  if ("ttlMs" in body) fields.ttlMs = Number(body.ttlMs);
  if ("version" in body) fields.version = body.version;
  if ("timeoutMs" in body) fields.timeoutMs = body.timeoutMs;
  if ("paths" in body) fields.paths = body.paths;
  if ("code" in body) fields.code = codeName(body.code);
  if ("parts" in body) fields.parts = body.parts.map(bodyFields);
  return fields;
}

function dataFields(path: string, data: Buffer | null): Fields {
  const dataLength = data?.length ?? 0;
  // It holds the hashes of passwords.
  if (path === GRANTS_PATH) return { dataLength };
  if (data === null || isUtf8(data)) return { data: data?.toString() ?? null, dataLength };
  return { dataBase64: data.toString("base64"), dataLength };
}
