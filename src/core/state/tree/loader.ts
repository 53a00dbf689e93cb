import type { Log } from "../../../base/ports.ts";
import { DecodeError, Reader, TruncatedError } from "../../../protocol/jute.ts";
import { SLASH, Span } from "../../../protocol/span.ts";
import { javaBufferLimit } from "../../../protocol/txns.ts";
import type { Config } from "../../config/config.ts";
import { OPEN_ACL_ID, worldAcl } from "./acl-table.ts";
import { SAVED_OPEN_ACL_ID } from "./frozen.ts";
import { IndexBatch } from "./index-batch.ts";
import { NO_NODE, type NodeId } from "./records.ts";
import { STAT_BYTES, StoredStat } from "./stat.ts";
import { Store } from "./store.ts";
import { Tree } from "./tree.ts";

/** For a node whose ACL a fuzzy snapshot has missed. It lets nobody in until the txn that set the ACL is replayed. */
const UNKNOWN_ACL = worldAcl(0);

/** Builds a tree from a snapshot's body, in whatever pieces that arrives. */
export class TreeLoader {
  private readonly store: Store;
  private readonly maxFieldBytes: number;
  private section: "sessionCount" | "sessions" | "aclCount" | "acls" | "nodes" = "sessionCount";
  private left = 0;
  /** From the snapshot's ids to ours. Each holds one use until the end. */
  private readonly aclIds = new Map<number, number>([[SAVED_OPEN_ACL_ID, OPEN_ACL_ID]]);
  private readonly record = new Reader();
  private readonly path = new Span();
  private readonly data = new Span();
  private readonly stat: StoredStat;
  private readonly batch: IndexBatch;

  constructor(
    private readonly config: Config,
    private readonly log: Log,
  ) {
    this.store = new Store(config);
    const { nodes } = this.store;
    this.batch = nodes.batch = new IndexBatch(nodes.index, (node, other) => {
      if (!nodes.haveOnePath(node, other)) return;
      throw new DecodeError(`the snapshot holds ${quoted(this.store.pathText(node))} twice`);
    });
    this.stat = new StoredStat(config.extendedTypesEnabled);
    this.maxFieldBytes = javaBufferLimit(config.maxPacketBytes);
  }

  /**
   * Consumes whole records and leaves a partial one unread. Returns the tree, marked fuzzy, once the body has ended;
   * the caller sets its `lastZxid`. Throws DecodeError.
   */
  feed(input: Reader): Tree | undefined {
    const record = this.record.point(input, input.offset, input.end);
    try {
      while (this.readRecord(record)) input.offset = record.offset;
    } catch (error) {
      if (!(error instanceof TruncatedError)) throw error;
      if (this.section === "acls") this.checkSize(input.remaining - 8);
      return undefined;
    }
    input.offset = record.offset;
    this.batch.enterAll();
    this.store.nodes.batch = undefined;
    for (const id of this.aclIds.values()) this.store.acls.release(id);
    return new Tree(this.config, this.log, this.store);
  }

  /** False at the end of the body. Changes nothing unless the whole record is there. */
  private readRecord(record: Reader): boolean {
    switch (this.section) {
      case "nodes":
        return this.readNode(record);
      case "sessionCount":
        this.left = readCount(record);
        this.section = this.left > 0 ? "sessions" : "aclCount";
        return true;
      case "sessions":
        this.store.sessions.set(record.long(), record.int());
        if (--this.left === 0) this.section = "aclCount";
        return true;
      case "aclCount":
        this.left = readCount(record);
        this.section = this.left > 0 ? "acls" : "nodes";
        return true;
      case "acls":
        this.readAcl(record);
        if (--this.left === 0) this.section = "nodes";
        return true;
    }
  }

  private readAcl(record: Reader): void {
    const savedId = record.longNumber();
    const acl = this.data.readAcl(record);
    this.checkSize(acl.length);
    if (this.aclIds.has(savedId)) throw new DecodeError(`the snapshot holds ACL ${savedId} twice`);
    this.aclIds.set(savedId, this.store.acls.acquire(acl));
  }

  private readNode(record: Reader): boolean {
    const { store } = this;
    const path = this.readField(record, this.path);
    if (path.length === 1 && path.bytes[path.start] === SLASH) {
      if (store.nodes.count === 0) throw new DecodeError("the snapshot has no root");
      return false;
    }
    const data = this.readField(record, this.data);
    const savedAclId = record.longNumber();
    const stat = this.stat.load(record, record.skip(STAT_BYTES));

    const slash = path.lastSlash();
    const parent = store.nodes.count === 0 && path.length === 0 ? NO_NODE : this.parentOfNew(path, slash);
    store.add(parent, path, Math.max(slash + 1, path.start), data, this.acquireAcl(savedAclId), stat);
    return true;
  }

  private acquireAcl(savedId: number): number {
    if (savedId === SAVED_OPEN_ACL_ID) return OPEN_ACL_ID;
    const id = this.aclIds.get(savedId);
    return id === undefined ? this.store.acls.acquire(UNKNOWN_ACL.encoded) : this.store.acls.retain(id);
  }

  private parentOfNew(path: Span, slash: number): NodeId {
    const { nodes } = this.store;
    const isWellFormed = slash >= 0 && slash !== path.start + 1 && slash < path.end - 1 && nodes.count > 0;
    const parent = isWellFormed ? nodes.findParent(path, slash) || this.findParentInBatch(path, slash) : NO_NODE;
    if (parent === NO_NODE) throw new DecodeError(`the snapshot holds ${quoted(path.toString())} without its parent`);
    return parent;
  }

  /** A first child mostly comes straight after its parent, and in ZooKeeper's snapshots always. */
  private findParentInBatch(path: Span, slash: number): NodeId {
    const { nodes } = this.store;
    this.batch.enterNewest();
    if (nodes.findParent(path, slash) === NO_NODE) this.batch.enterAll();
    return nodes.findParent(path, slash);
  }

  /** A false length is refused at once, so that the caller never gathers bytes for it. */
  private readField(record: Reader, into: Span): Span {
    this.checkSize(record.int());
    record.offset -= 4;
    return into.read(record);
  }

  private checkSize(bytes: number): void {
    if (bytes <= this.maxFieldBytes) return;
    throw new DecodeError(`the snapshot holds a field of ${bytes} bytes, which is more than jute.maxbuffer allows`);
  }
}

function readCount(record: Reader): number {
  const count = record.int();
  if (count < 0) throw new DecodeError(`the snapshot holds the count ${count}`);
  return count;
}

function quoted(path: string): string {
  return JSON.stringify(path.slice(0, 200));
}
