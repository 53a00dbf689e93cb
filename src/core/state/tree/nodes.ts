import { copyBytes, type Memory, Writer } from "../../../protocol/jute.ts";
import { isSameBytes, SLASH, Span } from "../../../protocol/span.ts";
import { hashBytes } from "./hash.ts";
import type { IndexBatch } from "./index-batch.ts";
import { NameIndex } from "./name-index.ts";
import {
  CHILD_COUNT,
  DATA_LENGTH,
  EXTRA,
  FIRST_CHILD,
  NAME_LENGTH,
  NEXT_SIBLING,
  NO_NODE,
  type NodeId,
  PARENT,
  PREVIOUS_SIBLING,
  Records,
  ROOT,
  SLOT,
} from "./records.ts";
import { Slabs } from "./slabs.ts";
import { StoredStat } from "./stat.ts";

/**
 * The shape of the tree, with each node's name, data and Stat. A node holds its own name only, and is found by its
 * parent and that name. The spans and Stats that methods return are lent until the next call.
 */
export class Nodes {
  readonly records = new Records();
  count = 0;
  private readonly slabs = new Slabs();
  readonly index = new NameIndex();
  private readonly content = new Span();
  private readonly movedContent = new Span();
  private readonly lentStat: StoredStat;
  private readonly lastParentPath = new Writer();
  private lastParent = ROOT;
  /** While a snapshot is loaded, new nodes wait here, and cannot be found yet. */
  batch: IndexBatch | undefined;

  constructor(extendedTypesEnabled: boolean) {
    this.lentStat = new StoredStat(extendedTypesEnabled);
  }

  get reservedBytes(): number {
    return this.records.reservedBytes + this.records.extras.reservedBytes + this.slabs.reservedBytes;
  }

  /** The root answers to the empty path too, as in ZooKeeper. */
  find(path: Span): NodeId {
    const { bytes, start, end } = path;
    if (start === end) return ROOT;
    if (bytes[start] !== SLASH) return NO_NODE;
    if (end - start === 1) return ROOT;
    const slash = path.lastSlash();
    const parent = this.findParent(path, slash);
    return parent === NO_NODE ? NO_NODE : this.child(parent, path, slash + 1, end);
  }

  /** The node whose path ends at this slash. A path often follows that of a sibling, so the last answer is kept. */
  findParent(path: Span, slash: number): NodeId {
    const { bytes, start } = path;
    const last = this.lastParentPath;
    if (slash - start === last.length && isSameBytes(path, start, last, 0, last.length)) return this.lastParent;
    if (bytes[start] !== SLASH) return NO_NODE;
    let node = ROOT;
    for (let at = start; at < slash; ) {
      const nameStart = ++at;
      while (at < slash && bytes[at] !== SLASH) at++;
      node = this.child(node, path, nameStart, at);
      if (node === NO_NODE) return NO_NODE;
    }
    last.length = 0;
    last.copy(path, start, slash);
    this.lastParent = node;
    return node;
  }

  child(parent: NodeId, name: Memory, start: number, end: number): NodeId {
    const hash = hashBytes(parent, name.bytes, start, end);
    let node = this.index.first(hash);
    while (node !== NO_NODE && !this.isChild(node, parent, name, start, end)) node = this.index.next(hash);
    return node;
  }

  haveOnePath(node: NodeId, other: NodeId): boolean {
    const name = this.locate(node, this.movedContent);
    return this.isChild(other, this.parent(node), name, name.start, name.start + this.records.get(node, NAME_LENGTH));
  }

  parent(node: NodeId): NodeId {
    return this.records.get(node, PARENT);
  }

  firstChild(node: NodeId): NodeId {
    return this.records.extras.get(this.records.get(node, EXTRA), FIRST_CHILD);
  }

  nextSibling(node: NodeId): NodeId {
    return this.records.get(node, NEXT_SIBLING);
  }

  previousSibling(node: NodeId): NodeId {
    return node === this.firstChild(this.parent(node)) ? NO_NODE : this.records.get(node, PREVIOUS_SIBLING);
  }

  childCount(node: NodeId): number {
    return this.records.extras.get(this.records.get(node, EXTRA), CHILD_COUNT);
  }

  /** The node after this one in a walk of `top` and all below it, parents first. */
  nextBelow(top: NodeId, node: NodeId): NodeId {
    let next = this.firstChild(node);
    for (let above = node; next === NO_NODE && above !== top; above = this.parent(above)) {
      next = this.nextSibling(above);
    }
    return next;
  }

  dataLength(node: NodeId): number {
    return Math.max(0, this.records.get(node, DATA_LENGTH));
  }

  name(node: NodeId): Span {
    const name = this.locate(node, this.content);
    name.end = name.start + this.records.get(node, NAME_LENGTH);
    return name;
  }

  data(node: NodeId): Span {
    const data = this.locate(node, this.content);
    data.start += this.records.get(node, NAME_LENGTH);
    data.isNull = this.records.get(node, DATA_LENGTH) < 0;
    return data;
  }

  /** A copy. */
  stat(node: NodeId): StoredStat {
    return this.records.readStat(node, this.lentStat);
  }

  /** Appends the Stat that clients see. */
  showStat(node: NodeId, out: Writer): void {
    this.stat(node).show(out, this.dataLength(node), this.childCount(node));
  }

  /** Appends the children's names as a vector. Gives up, and returns false, once that is longer than `maxBytes`. */
  showChildren(parent: NodeId, out: Writer, maxBytes: number): boolean {
    const limit = out.length + maxBytes;
    out.int(this.childCount(parent));
    for (let node = this.firstChild(parent); node !== NO_NODE; node = this.nextSibling(node)) {
      this.showName(node, out);
      if (out.length > limit) return false;
    }
    return true;
  }

  showName(node: NodeId, out: Writer): void {
    const length = this.records.get(node, NAME_LENGTH);
    const content = this.locate(node, this.content);
    const at = out.reserve(4 + length);
    out.view.setInt32(at, length);
    copyBytes(content, content.start, out, at + 4, length);
  }

  /** Appends the path's bytes, which are none for the root. */
  appendPath(node: NodeId, out: Writer): Writer {
    let length = 0;
    for (let above = node; above !== ROOT; above = this.parent(above)) {
      length += 1 + this.records.get(above, NAME_LENGTH);
    }
    let at = out.reserve(length) + length;
    for (let above = node; above !== ROOT; above = this.parent(above)) {
      const name = this.name(above);
      at -= name.length;
      copyBytes(name, name.start, out, at, name.length);
      out.bytes[--at] = SLASH;
    }
    return out;
  }

  /** Adds a node with no Stat yet. Its name is the end of `path`. The first node is the root, with NO_NODE for parent. */
  add(parent: NodeId, path: Span, nameStart: number, data: Span): NodeId {
    const { records, slabs } = this;
    const node = records.allocate();
    const words = records.pageOf(node);
    const at = records.startOf(node);
    const nameLength = path.end - nameStart;
    const size = nameLength + data.length;
    const slot = slabs.allocate(size);
    words[at + PARENT] = parent;
    words[at + SLOT] = slot;
    words[at + NAME_LENGTH] = nameLength;
    words[at + DATA_LENGTH] = data.encodedLength;
    const content = slabs.locate(slot, size, this.content);
    copyBytes(path, nameStart, content, content.start, nameLength);
    copyBytes(data, data.start, content, content.start + nameLength, size - nameLength);
    this.count++;
    if (parent === NO_NODE) return node;
    (this.batch ?? this.index).add(hashBytes(parent, path.bytes, nameStart, path.end), node);
    this.link(parent, node);
    return node;
  }

  /** The node must have no children. */
  remove(node: NodeId): void {
    if (node === this.lastParent) {
      this.lastParentPath.length = 0;
      this.lastParent = ROOT;
    }
    const { records } = this;
    const { bytes, start, end } = this.locate(node, this.content);
    this.index.remove(hashBytes(this.parent(node), bytes, start, start + records.get(node, NAME_LENGTH)), node);
    this.unlink(node);
    this.slabs.free(records.get(node, SLOT), end - start);
    records.remove(node);
    this.count--;
  }

  setData(node: NodeId, data: Span): void {
    const { records, slabs } = this;
    const words = records.pageOf(node);
    const at = records.startOf(node);
    const nameLength = words[at + NAME_LENGTH] as number;
    const oldSize = nameLength + Math.max(0, words[at + DATA_LENGTH] as number);
    const size = nameLength + data.length;
    let content = slabs.locate(words[at + SLOT] as number, oldSize, this.content);
    if (!slabs.fits(oldSize, size)) {
      const slot = slabs.allocate(size);
      const moved = slabs.locate(slot, size, this.movedContent);
      copyBytes(content, content.start, moved, moved.start, nameLength);
      slabs.free(words[at + SLOT] as number, oldSize);
      words[at + SLOT] = slot;
      content = moved;
    }
    copyBytes(data, data.start, content, content.start + nameLength, data.length);
    words[at + DATA_LENGTH] = data.encodedLength;
  }

  private isChild(node: NodeId, parent: NodeId, name: Memory, start: number, end: number): boolean {
    const words = this.records.pageOf(node);
    const at = this.records.startOf(node);
    if (words[at + PARENT] !== parent || words[at + NAME_LENGTH] !== end - start) return false;
    const own = this.locate(node, this.content);
    return isSameBytes(own, own.start, name, start, end - start);
  }

  private locate(node: NodeId, into: Span): Span {
    const words = this.records.pageOf(node);
    const at = this.records.startOf(node);
    const size = (words[at + NAME_LENGTH] as number) + Math.max(0, words[at + DATA_LENGTH] as number);
    return this.slabs.locate(words[at + SLOT] as number, size, into);
  }

  private link(parent: NodeId, node: NodeId): void {
    const { records } = this;
    const extra = records.extraOf(parent);
    const family = records.extras.pageOf(extra);
    const at = records.extras.startOf(extra);
    if ((family[at + CHILD_COUNT] as number)++ === 0) family[at + FIRST_CHILD] = node;
    const first = family[at + FIRST_CHILD] as number;
    if (first !== node) {
      const last = records.get(first, PREVIOUS_SIBLING);
      records.set(last, NEXT_SIBLING, node);
      records.set(node, PREVIOUS_SIBLING, last);
    }
    records.set(first, PREVIOUS_SIBLING, node);
  }

  private unlink(node: NodeId): void {
    const { records } = this;
    const extra = records.get(this.parent(node), EXTRA);
    const family = records.extras.pageOf(extra);
    const at = records.extras.startOf(extra);
    const first = family[at + FIRST_CHILD] as number;
    const previous = records.get(node, PREVIOUS_SIBLING);
    const next = records.get(node, NEXT_SIBLING);
    if (node === first) family[at + FIRST_CHILD] = next;
    else records.set(previous, NEXT_SIBLING, next);
    records.set(next === NO_NODE ? first : next, PREVIOUS_SIBLING, previous);
    (family[at + CHILD_COUNT] as number)--;
  }
}
