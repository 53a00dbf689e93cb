import { Queue } from "../../../base/queue.ts";
import type { SessionId, Zxid } from "../../../base/zxid.ts";
import { copyBytes, Writer } from "../../../protocol/jute.ts";
import { SLASH, Span } from "../../../protocol/span.ts";
import { type AccessList, OPEN_ACL } from "../tree/acl-table.ts";
import { Digest } from "../tree/digest.ts";
import { hashBytes } from "../tree/hash.ts";
import { CONTENT_CRC, CRC, NO_NODE, type NodeId } from "../tree/records.ts";
import { Kind, STAT_BYTES, StoredStat } from "../tree/stat.ts";
import type { Store } from "../tree/store.ts";

/** Making a PendingNode costs as much as the rest of a write, so this many are kept for reuse, unless they have grown. */
const MAX_SPARES = 8192;
const MAX_SPARE_BYTES = 512;

/** What a path will hold once every prepared txn is applied. */
export class PendingNode {
  exists = false;
  childCount = 0;
  dataLength = 0;
  acl: AccessList = OPEN_ACL;
  contentCrc = 0;
  crc = 0;
  readonly stat: StoredStat;
  /** Empty for the root. */
  readonly path = new Span();
  /** The Stat, then the path. */
  readonly memory = new Writer();

  hash = 0;
  sameHash: PendingNode | undefined;
  /** The number of the last txn that looked at it, and how many unapplied txns did. */
  lastTxn = 0;
  txnCount = 0;

  constructor(extendedTypesEnabled: boolean) {
    this.stat = new StoredStat(extendedTypesEnabled);
  }

  /** Returns a function that brings back the present state. */
  checkpoint(): () => void {
    const { exists, childCount, dataLength, acl, contentCrc, crc } = this;
    const stat = Buffer.from(this.memory.bytes.subarray(0, STAT_BYTES));
    return () => {
      Object.assign(this, { exists, childCount, dataLength, acl, contentCrc, crc });
      this.memory.bytes.set(stat);
    };
  }
}

/** The tree as it will be: a layer over the store that holds every path which an unapplied txn has looked at. */
export class PendingNodes {
  readonly digest: Digest;
  private readonly byHash = new Map<number, PendingNode>();
  /** In step: one item for each node that each txn looked at. */
  private readonly looked = new Queue<PendingNode>();
  private readonly lookedAt = new Queue<Zxid>();
  private readonly spares: PendingNode[] = [];
  /** Sessions whose closeSession is unapplied, in order, with its zxid. Their stored ephemerals count as gone. */
  private readonly closing = new Map<SessionId, Zxid>();
  private txnNumber = 0;
  private zxid: Zxid = 0n;
  private undo: (() => void)[] | undefined;
  /** Those that this txn was the first to look at. The store has their state before it, so they need no checkpoint. */
  private loaded: PendingNode[] = [];
  private readonly key = new Span();

  constructor(
    private readonly store: Store,
    private readonly extendedTypesEnabled: boolean,
  ) {
    this.digest = new Digest(store.digest.isEnabled);
  }

  begin(zxid: Zxid): void {
    if (this.looked.length === 0) this.digest.copyFrom(this.store.digest);
    this.txnNumber++;
    this.zxid = zxid;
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
        for (const node of loaded) this.readStored(node);
      },
    ];
  }

  rollBack(): void {
    for (const restore of this.undo ?? []) restore();
    this.undo = undefined;
  }

  /** The caller may change the result, and then calls `seal` or `remove`. */
  look(path: Span): PendingNode {
    const isRoot = path.length === 1 && path.bytes[path.start] === SLASH;
    const key = isRoot ? this.key.point(path, path.start, path.start) : path;
    const hash = hashBytes(0, key.bytes, key.start, key.end);
    const first = this.byHash.get(hash);
    let node = withPath(first, key);
    if (node === undefined) {
      node = this.load(key);
      node.hash = hash;
      node.sameHash = first;
      this.byHash.set(hash, node);
    }
    if (node.lastTxn !== this.txnNumber) {
      node.lastTxn = this.txnNumber;
      node.txnCount++;
      this.looked.push(node);
      this.lookedAt.push(this.zxid);
      if (this.undo && node.txnCount === 1) this.loaded.push(node);
      else this.undo?.push(node.checkpoint());
    }
    return node;
  }

  /** Whether an unapplied txn has looked at this path, which is not the root's. */
  has(path: Span): boolean {
    return withPath(this.byHash.get(hashBytes(0, path.bytes, path.start, path.end)), path) !== undefined;
  }

  /**
   * Removes a stored ephemeral that no unapplied txn has looked at, for a session that this txn closes. It gets no
   * PendingNode, which is most of the cost of a large session: `close` hides it. The caller sees to its parent.
   */
  removeUnseen(node: NodeId): void {
    this.digest.replace(this.store.nodes.records.get(node, CRC), 0);
  }

  /** Call it once this txn has removed all of the session's ephemerals, if there were any in the store. */
  close(session: SessionId): void {
    this.closing.set(session, this.zxid);
  }

  isClosing(session: SessionId): boolean {
    return this.closing.has(session);
  }

  setData(node: PendingNode, data: Span): void {
    node.dataLength = data.length;
    node.contentCrc = this.digest.contentCrc(node.path, data);
  }

  seal(node: PendingNode): void {
    this.setCrc(node, this.digest.covers(node.path) ? node.stat.crc(node.contentCrc) : 0);
  }

  remove(node: PendingNode): void {
    node.exists = false;
    this.setCrc(node, 0);
  }

  forgetUpTo(applied: Zxid): void {
    while (this.looked.length > 0 && (this.lookedAt.peek() as Zxid) <= applied) {
      this.lookedAt.shift();
      const node = this.looked.shift() as PendingNode;
      if (--node.txnCount === 0) this.drop(node);
    }
    if (this.closing.size === 0) return;
    for (const [session, zxid] of this.closing) {
      if (zxid > applied) break;
      this.closing.delete(session);
    }
  }

  private setCrc(node: PendingNode, crc: number): void {
    this.digest.replace(node.crc, crc);
    node.crc = crc;
  }

  private load(path: Span): PendingNode {
    const node = this.spares.pop() ?? new PendingNode(this.extendedTypesEnabled);
    const { memory } = node;
    memory.length = 0;
    memory.reserve(STAT_BYTES + path.length);
    copyBytes(path, path.start, memory, STAT_BYTES, path.length);
    node.path.point(memory, STAT_BYTES, memory.length);
    node.stat.point(memory, 0);
    this.readStored(node);
    return node;
  }

  private readStored(node: PendingNode): void {
    const { nodes } = this.store;
    const stored = nodes.find(node.path);
    node.exists = stored !== NO_NODE && !this.isOfClosingSession(stored);
    node.crc = 0;
    if (!node.exists) return;
    const stat = nodes.stat(stored);
    copyBytes(stat, stat.at, node.memory, 0, STAT_BYTES);
    node.childCount = nodes.childCount(stored);
    node.dataLength = nodes.dataLength(stored);
    node.acl = this.store.acl(stored);
    node.contentCrc = nodes.records.get(stored, CONTENT_CRC);
    node.crc = nodes.records.get(stored, CRC);
  }

  private isOfClosingSession(stored: NodeId): boolean {
    if (this.closing.size === 0) return false;
    const stat = this.store.nodes.stat(stored);
    return stat.kind === Kind.ephemeral && this.closing.has(stat.owner);
  }

  private drop(node: PendingNode): void {
    let before = this.byHash.get(node.hash) as PendingNode;
    if (before !== node) {
      while (before.sameHash !== node) before = before.sameHash as PendingNode;
      before.sameHash = node.sameHash;
    } else if (node.sameHash) {
      this.byHash.set(node.hash, node.sameHash);
    } else {
      this.byHash.delete(node.hash);
    }
    node.acl = OPEN_ACL;
    node.sameHash = undefined;
    if (this.spares.length < MAX_SPARES && node.memory.bytes.length <= MAX_SPARE_BYTES) this.spares.push(node);
  }
}

function withPath(first: PendingNode | undefined, path: Span): PendingNode | undefined {
  let node = first;
  while (node !== undefined && !node.path.equals(path)) node = node.sameHash;
  return node;
}
