/**
 * A node's stored Stat: 60 big-endian bytes, in the order in which the digest reads them. The tree and the leader's
 * pending changes both go through these functions, so they cannot disagree on what a txn does to a Stat.
 */

import { crc32 } from "../../../base/crc32.ts";
import type { SessionId } from "../../../base/zxid.ts";
import { Op } from "../../../protocol/codes.ts";
import type { Memory, Writer } from "../../../protocol/jute.ts";
import type { NodeKind } from "../../../protocol/node-kind.ts";

export const STAT_BYTES = 60;
export const MAX_TTL_MS = 2 ** 40 - 1;

const CZXID = 0;
const MZXID = 8;
const PZXID = 16;
const CTIME = 24;
const MTIME = 32;
const VERSION = 40;
/** Counts creates only. Clients are shown creates plus deletes. */
const CVERSION = 44;
const AVERSION = 48;
const OWNER = 52;

/** Within a txn's header. */
const TXN_SESSION = 0;
const TXN_ZXID = 12;
const TXN_TIME = 20;

/** High halves of an owner that is no session. The low 40 bits of a TTL node's owner hold its TTL. */
const CONTAINER_MARK = 0x8000_0000 | 0;
const TTL_MARK = 0xff00_0000 | 0;

export const Kind = { persistent: 0, ephemeral: 1, container: 2, ttl: 3 } as const;

/** Where a txn's header lies. */
export interface Header {
  readonly view: DataView;
  readonly offset: number;
}

/** A cursor on one Stat, which at first is one of its own. */
export class StoredStat {
  /** The same memory as `view`. */
  words: Int32Array = new Int32Array(new ArrayBuffer(STAT_BYTES));
  view: DataView = new DataView(this.words.buffer);
  at = 0;
  private readonly hasTtls: boolean;

  /** Without extended types, a TTL node's owner is taken for a session of server 255, as in ZooKeeper. */
  constructor(extendedTypesEnabled: boolean) {
    this.hasTtls = extendedTypesEnabled;
  }

  point(words: Int32Array, view: DataView, at: number): this {
    if (this.words !== words) {
      this.words = words;
      this.view = view;
    }
    this.at = at;
    return this;
  }

  get version(): number {
    return this.view.getInt32(this.at + VERSION);
  }

  get cversion(): number {
    return this.view.getInt32(this.at + CVERSION);
  }

  get aversion(): number {
    return this.view.getInt32(this.at + AVERSION);
  }

  set aversion(aversion: number) {
    this.view.setInt32(this.at + AVERSION, aversion);
  }

  get czxid(): bigint {
    return this.view.getBigInt64(this.at + CZXID);
  }

  get mzxid(): bigint {
    return this.view.getBigInt64(this.at + MZXID);
  }

  get pzxid(): bigint {
    return this.view.getBigInt64(this.at + PZXID);
  }

  get mtime(): number {
    return this.view.getInt32(this.at + MTIME) * 2 ** 32 + this.view.getUint32(this.at + MTIME + 4);
  }

  get owner(): SessionId {
    return this.view.getBigInt64(this.at + OWNER);
  }

  get ttlMs(): number {
    return this.view.getUint8(this.at + OWNER + 3) * 2 ** 32 + this.view.getUint32(this.at + OWNER + 4);
  }

  get kind(): number {
    const high = this.view.getInt32(this.at + OWNER);
    if (this.view.getInt32(this.at + OWNER + 4) === 0) {
      if (high === 0) return Kind.persistent;
      if (high === CONTAINER_MARK) return Kind.container;
    }
    return this.hasTtls && (high & ~0xff) === TTL_MARK ? Kind.ttl : Kind.ephemeral;
  }

  /** Continues the CRC of the node's path and data. */
  crc(contentCrc: number): number {
    return crc32(this.view, this.at, this.at + STAT_BYTES, contentCrc);
  }

  /** The txn's type decides what kind of node it makes. */
  created(txn: Header, op: number, isEphemeral: boolean, ttlMs: number): void {
    const { view, at } = this;
    this.dataSet(txn, 0);
    copyLong(view, at + MZXID, view, at + CZXID);
    copyLong(view, at + MZXID, view, at + PZXID);
    copyLong(view, at + MTIME, view, at + CTIME);
    view.setInt32(at + CVERSION, 0);
    view.setInt32(at + AVERSION, 0);
    if (op === Op.createContainer) this.setOwner(CONTAINER_MARK, 0);
    else if (op === Op.createTTL) this.setOwner(TTL_MARK | Math.floor(ttlMs / 2 ** 32), ttlMs | 0);
    else if (isEphemeral) copyLong(txn.view, txn.offset + TXN_SESSION, view, at + OWNER);
    else this.setOwner(0, 0);
  }

  dataSet(txn: Header, version: number): void {
    copyLong(txn.view, txn.offset + TXN_ZXID, this.view, this.at + MZXID);
    copyLong(txn.view, txn.offset + TXN_TIME, this.view, this.at + MTIME);
    this.view.setInt32(this.at + VERSION, version);
  }

  /** Never moves backwards: a fuzzy snapshot may hold a later parent (ZOOKEEPER-3249). */
  childCreated(txn: Header, cversion: number): void {
    const next = cversion === -1 ? (this.cversion + 1) | 0 : cversion;
    if (next <= this.cversion) return;
    this.view.setInt32(this.at + CVERSION, next);
    copyLong(txn.view, txn.offset + TXN_ZXID, this.view, this.at + PZXID);
  }

  /** Returns whether it changed anything. Of one txn's many deletes under a node, only the first does. */
  childDeleted(txn: Header): boolean {
    const from = txn.offset + TXN_ZXID;
    const to = this.at + PZXID;
    const laterBy =
      txn.view.getInt32(from) - this.view.getInt32(to) || txn.view.getUint32(from + 4) - this.view.getUint32(to + 4);
    if (laterBy > 0) copyLong(txn.view, from, this.view, to);
    return laterBy > 0;
  }

  /** Reads the form that snapshots hold, where pzxid comes last. */
  load({ view: from }: Memory, start: number): this {
    const { view, at } = this;
    for (let field = CZXID; field < PZXID; field += 8) copyLong(from, start + field, view, at + field);
    for (let field = CTIME; field < STAT_BYTES; field += 4) {
      view.setInt32(at + field, from.getInt32(start + field - 8, true), true);
    }
    copyLong(from, start + STAT_BYTES - 8, view, at + PZXID);
    return this;
  }

  save(out: Writer): void {
    const start = out.reserve(STAT_BYTES);
    this.copyAllButPzxid(out.view, start);
    copyLong(this.view, this.at + PZXID, out.view, start + 52);
  }

  /** Appends the Stat that clients see. */
  show(out: Writer, dataLength: number, childCount: number): void {
    const start = out.reserve(STAT_BYTES + 8);
    const { view } = out;
    this.copyAllButPzxid(view, start);
    view.setInt32(start + 36, this.cversion * 2 - childCount);
    if (this.kind > Kind.ephemeral) view.setFloat64(start + 44, 0);
    view.setInt32(start + 52, dataLength);
    view.setInt32(start + 56, childCount);
    copyLong(this.view, this.at + PZXID, view, start + 60);
  }

  private copyAllButPzxid(to: DataView, start: number): void {
    const { view, at } = this;
    for (let field = CZXID; field < PZXID; field += 4)
      to.setInt32(start + field, view.getInt32(at + field, true), true);
    for (let field = CTIME; field < STAT_BYTES; field += 4) {
      to.setInt32(start + field - 8, view.getInt32(at + field, true), true);
    }
  }

  private setOwner(high: number, low: number): void {
    this.view.setInt32(this.at + OWNER, high);
    this.view.setInt32(this.at + OWNER + 4, low);
  }
}

function copyLong(from: DataView, start: number, to: DataView, at: number): void {
  to.setInt32(at, from.getInt32(start, true), true);
  to.setInt32(at + 4, from.getInt32(start + 4, true), true);
}

export function nodeKindOf({ kind, ttlMs }: StoredStat): NodeKind {
  if (kind === Kind.ttl) return { kind: "ttl", ttlMs };
  if (kind === Kind.container) return { kind: "container" };
  return { kind: kind === Kind.ephemeral ? "ephemeral" : "persistent" };
}
