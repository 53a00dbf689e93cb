import type { SessionId } from "../../../base/zxid.ts";
import { Column } from "./column.ts";
import { NO_NODE, type NodeId } from "./records.ts";

/** The ephemeral nodes of each session, as linked lists beside the records, so that other nodes pay nothing. */
export class Ephemerals {
  count = 0;
  private readonly newest = new Map<SessionId, NodeId>();
  private readonly older = new Column();
  private readonly newer = new Column();

  owners(): Iterable<SessionId> {
    return this.newest.keys();
  }

  /** Oldest first. */
  of(owner: SessionId): NodeId[] {
    return this.newestOf(owner, Infinity).reverse();
  }

  /** Newest first. */
  newestOf(owner: SessionId, maxCount: number): NodeId[] {
    const nodes: NodeId[] = [];
    let node = this.newest.get(owner) ?? NO_NODE;
    for (; node !== NO_NODE && nodes.length < maxCount; node = this.older.get(node)) nodes.push(node);
    return nodes;
  }

  add(owner: SessionId, node: NodeId): void {
    const older = this.newest.get(owner) ?? NO_NODE;
    this.older.set(node, older);
    this.newer.set(node, NO_NODE);
    if (older !== NO_NODE) this.newer.set(older, node);
    this.newest.set(owner, node);
    this.count++;
  }

  /** The owner is read only for the newest node, because that makes a bigint. */
  remove(stat: { readonly owner: SessionId }, node: NodeId): void {
    const older = this.older.get(node);
    const newer = this.newer.get(node);
    if (older !== NO_NODE) this.newer.set(older, newer);
    if (newer !== NO_NODE) this.older.set(newer, older);
    else if (older !== NO_NODE) this.newest.set(stat.owner, older);
    else this.newest.delete(stat.owner);
    this.count--;
  }
}
