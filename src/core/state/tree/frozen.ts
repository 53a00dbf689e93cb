import { assert } from "../../../base/assert.ts";
import { Queue } from "../../../base/queue.ts";
import type { Zxid } from "../../../base/zxid.ts";
import { Writer } from "../../../protocol/jute.ts";
import { SLASH } from "../../../protocol/span.ts";
import { OPEN_ACL_ID } from "./acl-table.ts";
import { ACL, NO_NODE, type NodeId, ROOT } from "./records.ts";
import type { ChangeObserver, Store } from "./store.ts";

/** How snapshots refer to the open ACL, which their table need not hold. */
export const SAVED_OPEN_ACL_ID = -1;
const CHUNK_BYTES = 64 * 1024;

/**
 * An exact snapshot of a tree that goes on changing. Records are written in the order of their ids, and a node that is
 * about to change is written early, to a backlog that goes out first. Each node is written once, so the backlog holds
 * only what changed since the last `write`, and never more than the snapshot itself.
 */
export class FrozenTree implements ChangeObserver {
  readonly digest: bigint;
  /** Ids from here on are newer than the snapshot. */
  private readonly limit: NodeId;
  /** One bit per id: written already, or not part of the snapshot. */
  private readonly settled: Uint8Array;
  private next = ROOT;
  private state: "open" | "written" | "closed" = "open";
  private backlog = new Queue<Writer>();
  private newestChunk: Writer | undefined;
  private sentOfOldestChunk = 0;
  /** Neighbours by id are mostly siblings, so the last parent's path is kept. */
  private pathOwner = NO_NODE;
  private readonly parentPath = new Writer();

  constructor(
    private readonly store: Store,
    readonly zxid: Zxid,
  ) {
    this.digest = store.digest.value;
    this.limit = store.nodes.records.limit;
    this.settled = new Uint8Array((this.limit >>> 3) + 1);
    this.settle(NO_NODE);
    this.chunk().int(store.sessions.size);
    for (const [session, timeoutMs] of store.sessions) this.chunk().long(session).int(timeoutMs);
    this.chunk().int(store.acls.size);
    for (const id of store.acls.allIds()) store.acls.get(id).write(this.chunk().longNumber(id));
    store.observers = [...store.observers, this];
  }

  /** Appends about `budgetBytes` of the body (sessions, ACL table, nodes parents first, path "/"). True when all is written. */
  write(out: Writer, budgetBytes: number): boolean {
    if (this.state === "written") return true;
    assert(this.state === "open", "a closed snapshot was written");
    let stop = out.length + Math.max(1, budgetBytes);
    this.drainBacklog(out, stop);
    const { records } = this.store.nodes;
    while (out.length < stop && this.next < this.limit) {
      const node = this.next;
      if (this.isSettled(node) || !records.isInUse(node)) {
        this.next++;
        // Passing over ids takes time too.
        if (node % 8 === 0) stop--;
      } else if (this.isSettled(this.store.nodes.parent(node))) {
        this.writeNode(node, out);
        this.next++;
      } else {
        for (const above of this.unsettledLine(node)) if (out.length < stop) this.writeNode(above, out);
      }
    }
    if (this.next < this.limit || this.backlog.length > 0) return false;
    out.string("/");
    this.close();
    this.state = "written";
    return true;
  }

  /** Must be called if the writing is abandoned. */
  close(): void {
    this.store.observers = this.store.observers.filter((observer) => observer !== this);
    this.backlog = new Queue();
    this.state = "closed";
  }

  beforeChange(node: NodeId): void {
    if (node >= this.limit || this.isSettled(node)) return;
    if (this.isSettled(this.store.nodes.parent(node))) this.writeNode(node, this.chunk());
    else for (const above of this.unsettledLine(node)) this.writeNode(above, this.chunk());
  }

  added(node: NodeId): void {
    if (node < this.limit) this.settle(node);
  }

  /** The node and its unwritten ancestors, parents first. None of them has changed since the freeze. */
  private unsettledLine(node: NodeId): NodeId[] {
    const line: NodeId[] = [];
    for (let above = node; !this.isSettled(above); above = this.store.nodes.parent(above)) line.push(above);
    return line.reverse();
  }

  private writeNode(node: NodeId, out: Writer): void {
    const { nodes } = this.store;
    const start = out.beginSized();
    if (node !== ROOT) {
      const path = this.pathOf(nodes.parent(node));
      const slash = out.copy(path, 0, path.length).reserve(1);
      out.bytes[slash] = SLASH;
      const name = nodes.name(node);
      out.copy(name, name.start, name.end);
    }
    nodes.data(node).write(out.endSized(start));
    const aclId = nodes.records.get(node, ACL);
    nodes.stat(node).save(out.longNumber(aclId === OPEN_ACL_ID ? SAVED_OPEN_ACL_ID : aclId));
    this.settle(node);
  }

  private pathOf(parent: NodeId): Writer {
    if (parent !== this.pathOwner) {
      this.parentPath.length = 0;
      this.store.nodes.appendPath(parent, this.parentPath);
      this.pathOwner = parent;
    }
    return this.parentPath;
  }

  private chunk(): Writer {
    if (this.newestChunk === undefined || this.newestChunk.length >= CHUNK_BYTES) {
      this.newestChunk = new Writer();
      this.backlog.push(this.newestChunk);
    }
    return this.newestChunk;
  }

  private drainBacklog(out: Writer, stop: number): void {
    for (let chunk = this.backlog.peek(); chunk && out.length < stop; chunk = this.backlog.peek()) {
      const end = Math.min(chunk.length, this.sentOfOldestChunk + Math.ceil(stop - out.length));
      out.copy(chunk, this.sentOfOldestChunk, end);
      this.sentOfOldestChunk = end;
      if (end < chunk.length) return;
      this.backlog.shift();
      this.sentOfOldestChunk = 0;
      if (chunk === this.newestChunk) this.newestChunk = undefined;
    }
  }

  private isSettled(node: NodeId): boolean {
    return ((this.settled[node >>> 3] as number) & (1 << (node & 7))) !== 0;
  }

  private settle(node: NodeId): void {
    this.settled[node >>> 3] = (this.settled[node >>> 3] as number) | (1 << (node & 7));
  }
}
