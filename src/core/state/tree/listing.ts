import { Writer } from "../../../protocol/jute.ts";
import { Column } from "./column.ts";
import { NO_NODE, type NodeId } from "./records.ts";
import type { ChangeObserver, Store } from "./store.ts";

/**
 * The names of a node's children, gathered a slice at a time while the tree goes on changing. A new child comes last,
 * so it is still ahead, and one that is removed is struck out. So `show` gives the list as it is at that moment.
 */
export class Listing implements ChangeObserver {
  private readonly names = new Writer();
  /** By node: where its name starts, plus one. */
  private readonly places = new Column();
  /** Where the names of removed children start. */
  private readonly struckOut: number[] = [];
  /** The last child that is listed and still there. */
  private last = NO_NODE;
  /** Children that come meanwhile are left to `show`, so that they cannot keep the listing from ending. */
  private left: number;

  constructor(
    private readonly store: Store,
    private parent: NodeId,
    private readonly maxBytes: number,
  ) {
    this.left = store.nodes.childCount(parent);
    store.observers = [...store.observers, this];
  }

  get staleNames(): number {
    return this.struckOut.length;
  }

  /** False for every node once the parent is deleted, the names are too many bytes, or the listing is closed. */
  isOf(store: Store, node: NodeId): boolean {
    return store === this.store && node === this.parent && node !== NO_NODE;
  }

  /** Lists this many more. True if there is no use in calling it again. */
  advance(count: number): boolean {
    const { names, places } = this;
    const { nodes } = this.store;
    if (this.parent === NO_NODE) return true;
    let node = this.last === NO_NODE ? nodes.firstChild(this.parent) : nodes.nextSibling(this.last);
    for (let done = 0; node !== NO_NODE && done < count; done++, node = nodes.nextSibling(node)) {
      if (names.length > this.maxBytes) {
        this.close();
        return true;
      }
      places.set(node, names.length + 1);
      nodes.showName(node, names);
      this.last = node;
    }
    this.left -= count;
    return this.left <= 0;
  }

  /** As `Nodes.showChildren`, for the node that this is of. */
  show(out: Writer): boolean {
    const { names, parent, maxBytes } = this;
    const { nodes } = this.store;
    this.advance(Infinity);
    if (this.parent === NO_NODE) return nodes.showChildren(parent, out, maxBytes);
    const limit = out.length + maxBytes;
    out.int(nodes.childCount(parent));
    let from = 0;
    for (const start of Int32Array.from(this.struckOut).sort()) {
      out.copy(names, from, start);
      from = start + 4 + names.view.getInt32(start);
    }
    return out.copy(names, from, names.length).length <= limit;
  }

  close(): void {
    this.store.observers = this.store.observers.filter((observer) => observer !== this);
    this.parent = NO_NODE;
  }

  beforeRemove(node: NodeId): void {
    if (node === this.parent) this.close();
    const place = this.places.get(node);
    if (place === 0) return;
    this.struckOut.push(place - 1);
    this.places.set(node, 0);
    if (node === this.last) this.last = this.store.nodes.previousSibling(node);
  }
}
