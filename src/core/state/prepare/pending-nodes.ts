import { Queue } from "../../../base/queue.ts";
import type { SessionId, Zxid } from "../../../base/zxid.ts";
import { copyBytes } from "../../../protocol/jute.ts";
import { SLASH, Span } from "../../../protocol/span.ts";
import { type AccessList, OPEN_ACL } from "../tree/acl-table.ts";
import { Digest } from "../tree/digest.ts";
import { hashBytes } from "../tree/hash.ts";
import { NameIndex } from "../tree/name-index.ts";
import * as Stored from "../tree/records.ts";
import { Rows } from "../tree/rows.ts";
import { Slabs } from "../tree/slabs.ts";
import { Kind, STAT_BYTES, StoredStat } from "../tree/stat.ts";
import type { Store } from "../tree/store.ts";

/** The number of the row that says what a path will hold once every prepared txn is applied. */
export type PendingNode = number & { readonly isPending: true };

const NONE = 0 as PendingNode;

/** A row starts with the Stat. */
const EXISTS = STAT_BYTES / 4;
const CHILD_COUNT = EXISTS + 1;
const DATA_LENGTH = EXISTS + 2;
const CONTENT_CRC = EXISTS + 3;
const CRC = EXISTS + 4;
/** The words before this one are those that a write changes. */
const HASH = EXISTS + 5;
const PATH_SLOT = EXISTS + 6;
const PATH_LENGTH = EXISTS + 7;
/** The number of the last txn that looked at it, and how many unapplied txns did. */
const LAST_TXN = EXISTS + 8;
const TXN_COUNT = EXISTS + 9;
const ROW_WORDS = EXISTS + 10;

/** Memory for more rows than this is let go once every txn is applied. */
const MAX_KEPT_ROWS = 8192;

/**
 * The tree as it will be: a layer over the store that holds every path which an unapplied txn has looked at. It lies
 * outside the heap, since an object for each path would be most of the cost of a large multi.
 */
export class PendingNodes {
  readonly digest: Digest;
  private rows = new Rows(ROW_WORDS);
  private paths = new Slabs();
  private index = new NameIndex();
  /** Of the nodes that do not have the open one. */
  private readonly acls = new Map<PendingNode, AccessList>();
  /** For each txn that looked at a node: NONE, and then the nodes. */
  private looked = new Queue<PendingNode>();
  /** The zxids of those txns. */
  private lookedAt = new Queue<Zxid>();
  private lastParent = NONE;
  /** Sessions whose closeSession is unapplied, in order, with its zxid. Their stored ephemerals count as gone. */
  private readonly closing = new Map<SessionId, Zxid>();
  private txnNumber = 0;
  private zxid: Zxid = 0n;
  private hasLooked = false;
  private undo: (() => void)[] | undefined;
  /** Those that this txn was the first to look at. The store has their state before it, so they need no checkpoint. */
  private loaded: PendingNode[] = [];
  private readonly key = new Span();
  private readonly lentPath = new Span();
  private readonly lentStat: StoredStat;

  constructor(
    private readonly store: Store,
    extendedTypesEnabled: boolean,
  ) {
    this.digest = new Digest(store.digest.isEnabled);
    this.lentStat = new StoredStat(extendedTypesEnabled);
  }

  begin(zxid: Zxid): void {
    if (this.looked.length === 0) this.digest.copyFrom(this.store.digest);
    this.txnNumber = (this.txnNumber + 1) | 0;
    this.zxid = zxid;
    this.hasLooked = false;
    this.undo = undefined;
  }

  /** Lets `rollBack` undo this txn. Only a multi needs that: other writes change nothing until every check has passed. */
  allowRollBack(): void {
    const digest = new Digest(this.digest.isEnabled);
    digest.copyFrom(this.digest);
    const loaded: PendingNode[] = [];
    this.loaded = loaded;
    this.undo = [
      () => {
        this.digest.copyFrom(digest);
        for (const node of loaded) this.readStored(node, this.path(node));
      },
    ];
  }

  rollBack(): void {
    for (const restore of this.undo ?? []) restore();
    this.undo = undefined;
  }

  /** The caller may change the result, and then calls `seal` or `remove`. */
  look(path: Span): PendingNode {
    const isRoot = path.end - path.start === 1 && path.bytes[path.start] === SLASH;
    const key = isRoot ? this.key.point(path, path.start, path.start) : path;
    const hash = hashBytes(0, key.bytes, key.start, key.end);
    return this.note(this.find(key, hash) || this.load(key, hash));
  }

  /** As `look`. A write often follows that of a sibling, so the last answer is tried first. */
  lookAtParent(path: Span): PendingNode {
    const last = this.lastParent;
    this.lastParent = last !== NONE && this.path(last).equals(path) ? this.note(last) : this.look(path);
    return this.lastParent;
  }

  /** Whether an unapplied txn has looked at this path, which is not the root's. */
  has(path: Span): boolean {
    return this.find(path, hashBytes(0, path.bytes, path.start, path.end)) !== NONE;
  }

  exists(node: PendingNode): boolean {
    return this.rows.get(node, EXISTS) !== 0;
  }

  childCount(node: PendingNode): number {
    return this.rows.get(node, CHILD_COUNT);
  }

  dataLength(node: PendingNode): number {
    return this.rows.get(node, DATA_LENGTH);
  }

  acl(node: PendingNode): AccessList {
    return (this.acls.size > 0 ? this.acls.get(node) : undefined) ?? OPEN_ACL;
  }

  /** Lent until the next call of any method. It is the node's own, not a copy. */
  stat(node: PendingNode): StoredStat {
    const { rows } = this;
    return this.lentStat.point(rows.pageOf(node), rows.viewOf(node), 4 * rows.startOf(node));
  }

  /** The caller fills in the Stat and the data. */
  create(node: PendingNode, acl: AccessList): void {
    this.rows.set(node, EXISTS, 1);
    this.rows.set(node, CHILD_COUNT, 0);
    this.setAcl(node, acl);
  }

  setAcl(node: PendingNode, acl: AccessList): void {
    if (acl !== OPEN_ACL) this.acls.set(node, acl);
    else if (this.acls.size > 0) this.acls.delete(node);
  }

  addChildren(node: PendingNode, count: number): void {
    this.rows.set(node, CHILD_COUNT, this.childCount(node) + count);
  }

  /** This and the next take the node's path, which their callers have at hand. */
  setData(node: PendingNode, path: Span, data: Span): void {
    this.rows.set(node, DATA_LENGTH, data.length);
    this.rows.set(node, CONTENT_CRC, this.digest.contentCrc(path, data));
  }

  seal(node: PendingNode, path: Span): void {
    this.setCrc(node, this.digest.covers(path) ? this.stat(node).crc(this.rows.get(node, CONTENT_CRC)) : 0);
  }

  remove(node: PendingNode): void {
    this.rows.set(node, EXISTS, 0);
    this.setCrc(node, 0);
  }

  /**
   * Removes a stored ephemeral that no unapplied txn has looked at, for a session that this txn closes. It gets no
   * row, which is most of the cost of a large session: `close` hides it. The caller sees to its parent.
   */
  removeUnseen(node: Stored.NodeId): void {
    this.digest.replace(this.store.nodes.records.get(node, Stored.CRC), 0);
  }

  /** Call it once this txn has removed all of the session's ephemerals, if there were any in the store. */
  close(session: SessionId): void {
    this.closing.set(session, this.zxid);
  }

  isClosing(session: SessionId): boolean {
    return this.closing.has(session);
  }

  forgetUpTo(applied: Zxid): void {
    if (this.rows.limit > MAX_KEPT_ROWS && this.zxid <= applied) this.forgetAll();
    const { looked, lookedAt } = this;
    while (lookedAt.length > 0 && (lookedAt.peek() as Zxid) <= applied) {
      lookedAt.shift();
      looked.shift();
      while (looked.peek()) this.release(looked.shift() as PendingNode);
    }
    if (this.closing.size === 0) return;
    for (const [session, zxid] of this.closing) {
      if (zxid > applied) break;
      this.closing.delete(session);
    }
  }

  /** Keeps the row until this txn is applied. */
  private note(node: PendingNode): PendingNode {
    const words = this.rows.pageOf(node);
    const at = this.rows.startOf(node);
    if (words[at + LAST_TXN] === this.txnNumber) return node;
    words[at + LAST_TXN] = this.txnNumber;
    const isFirst = (words[at + TXN_COUNT] as number)++ === 0;
    if (!this.hasLooked) {
      this.hasLooked = true;
      this.lookedAt.push(this.zxid);
      this.looked.push(NONE);
    }
    this.looked.push(node);
    if (this.undo && isFirst) this.loaded.push(node);
    else this.undo?.push(this.checkpoint(node));
    return node;
  }

  private forgetAll(): void {
    this.lastParent = NONE;
    this.rows = new Rows(ROW_WORDS);
    this.paths = new Slabs();
    this.index = new NameIndex();
    this.acls.clear();
    this.looked = new Queue();
    this.lookedAt = new Queue();
  }

  /** Empty for the root. Lent until the next call. */
  private path(node: PendingNode): Span {
    return this.paths.locate(this.rows.get(node, PATH_SLOT), this.rows.get(node, PATH_LENGTH), this.lentPath);
  }

  private find(path: Span, hash: number): PendingNode {
    let node = this.index.first(hash) as PendingNode;
    while (node !== NONE && !this.path(node).equals(path)) node = this.index.next(hash) as PendingNode;
    return node;
  }

  private setCrc(node: PendingNode, crc: number): void {
    const words = this.rows.pageOf(node);
    const at = this.rows.startOf(node) + CRC;
    this.digest.replace(words[at] as number, crc);
    words[at] = crc;
  }

  /** Returns a function that brings back the present state. */
  private checkpoint(node: PendingNode): () => void {
    const words = this.rows.pageOf(node);
    const at = this.rows.startOf(node);
    const saved: number[] = [];
    for (let word = 0; word < HASH; word++) saved.push(words[at + word] as number);
    const acl = this.acl(node);
    return () => {
      words.set(saved, at);
      this.setAcl(node, acl);
    };
  }

  private load(path: Span, hash: number): PendingNode {
    const { rows, paths } = this;
    const node = rows.allocate() as PendingNode;
    const words = rows.pageOf(node);
    const at = rows.startOf(node);
    const { length } = path;
    const slot = paths.allocate(length);
    const copy = paths.locate(slot, length, this.lentPath);
    copyBytes(path, path.start, copy, copy.start, length);
    words[at + HASH] = hash;
    words[at + PATH_SLOT] = slot;
    words[at + PATH_LENGTH] = length;
    words[at + LAST_TXN] = ~this.txnNumber;
    this.index.add(hash, node);
    this.readStored(node, path);
    return node;
  }

  private readStored(node: PendingNode, path: Span): void {
    const { store } = this;
    const { nodes } = store;
    const words = this.rows.pageOf(node);
    const at = this.rows.startOf(node);
    const stored = nodes.find(path);
    if (stored === Stored.NO_NODE || this.isOfClosingSession(nodes.records.readStat(stored, this.stat(node)))) {
      words[at + EXISTS] = words[at + CRC] = 0;
      return;
    }
    const record = nodes.records.pageOf(stored);
    const from = nodes.records.startOf(stored);
    words[at + EXISTS] = 1;
    words[at + CHILD_COUNT] = nodes.records.extras.get(record[from + Stored.EXTRA] as number, Stored.CHILD_COUNT);
    words[at + DATA_LENGTH] = Math.max(0, record[from + Stored.DATA_LENGTH] as number);
    words[at + CONTENT_CRC] = record[from + Stored.CONTENT_CRC] as number;
    words[at + CRC] = record[from + Stored.CRC] as number;
    this.setAcl(node, store.acls.get(record[from + Stored.ACL] as number));
  }

  private isOfClosingSession(stat: StoredStat): boolean {
    return this.closing.size > 0 && stat.kind === Kind.ephemeral && this.closing.has(stat.owner);
  }

  private release(node: PendingNode): void {
    const words = this.rows.pageOf(node);
    const at = this.rows.startOf(node);
    if (--(words[at + TXN_COUNT] as number) > 0) return;
    if (node === this.lastParent) this.lastParent = NONE;
    this.index.remove(words[at + HASH] as number, node);
    this.paths.free(words[at + PATH_SLOT] as number, words[at + PATH_LENGTH] as number);
    this.setAcl(node, OPEN_ACL);
    this.rows.free(node);
  }
}
