import type { NameIndex } from "./name-index.ts";
import { NO_NODE, type NodeId } from "./records.ts";

/** Entering this many takes about a tenth of a second. */
const MAX_NODES = 2 ** 21;
/** Entries are grouped by this many of their hash's top bits. */
const GROUP_BITS = 9;
const GROUPS = 1 << GROUP_BITS;

/**
 * Nodes of a snapshot that have yet to enter the index. Each would land on a page that the processor has not seen for
 * long, which costs more than reading the node. Together, and grouped by hash, they fill one segment after another.
 */
export class IndexBatch {
  /** A hash and a node, in turn. */
  private entries = new Int32Array(2 * GROUPS);
  private length = 0;

  constructor(
    private readonly index: NameIndex,
    /** Throws if these two nodes, which have one hash, have one path too. */
    private readonly checkDistinct: (node: NodeId, other: NodeId) => void,
  ) {}

  add(hash: number, node: NodeId): void {
    if (this.length === 2 * MAX_NODES) this.enterAll();
    if (this.length === this.entries.length) this.grow();
    this.entries[this.length++] = hash;
    this.entries[this.length++] = node;
  }

  enterNewest(): void {
    if (this.length === 0) return;
    this.length -= 2;
    this.enter(this.entries, this.length);
  }

  enterAll(): void {
    const { length } = this;
    const entries = length > 8 * GROUPS ? this.grouped() : this.entries;
    this.length = 0;
    this.index.reserve(length / 2);
    for (let at = 0; at < length; at += 2) this.enter(entries, at);
  }

  private enter(entries: Int32Array, at: number): void {
    const { index } = this;
    const hash = entries[at] as number;
    const node = entries[at + 1] as number;
    for (let other = index.first(hash); other !== NO_NODE; other = index.next(hash)) this.checkDistinct(node, other);
    index.add(hash, node);
  }

  private grow(): void {
    const grown = new Int32Array(8 * this.length);
    grown.set(this.entries);
    this.entries = grown;
  }

  /** A counting sort. */
  private grouped(): Int32Array {
    const { entries, length } = this;
    const places = new Int32Array(GROUPS + 1);
    for (let at = 0; at < length; at += 2) (places[groupOf(entries[at] as number) + 1] as number) += 2;
    for (let group = 1; group < GROUPS; group++) (places[group] as number) += places[group - 1] as number;
    const grouped = new Int32Array(length);
    for (let at = 0; at < length; at += 2) {
      const hash = entries[at] as number;
      const place = places[groupOf(hash)] as number;
      places[groupOf(hash)] = place + 2;
      grouped[place] = hash;
      grouped[place + 1] = entries[at + 1] as number;
    }
    return grouped;
  }
}

function groupOf(hash: number): number {
  return hash >>> (32 - GROUP_BITS);
}
