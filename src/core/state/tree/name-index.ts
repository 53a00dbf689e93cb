import { NO_NODE, type NodeId } from "./records.ts";

const SLOTS = 2048;
const MAX_ENTRIES = 0.8 * SLOTS;
/** A slot is two words, a hash and a node, and a position is that of the first. */
const POSITION_MASK = 2 * SLOTS - 2;

/** An open-addressed table for the hashes whose top `depth` bits agree. */
class Segment {
  readonly words = new Int32Array(2 * SLOTS);
  depth: number;
  count = 0;

  constructor(depth: number) {
    this.depth = depth;
  }

  add(hash: number, node: NodeId): void {
    const { words } = this;
    let at = homeOf(hash);
    while (words[at + 1] !== NO_NODE) at = (at + 2) & POSITION_MASK;
    words[at] = hash;
    words[at + 1] = node;
    this.count++;
  }

  /** Later entries move up into the gap, so that no tombstones build up under churn. */
  remove(hash: number, node: NodeId): void {
    const { words } = this;
    let gap = homeOf(hash);
    while (words[gap + 1] !== node) gap = (gap + 2) & POSITION_MASK;
    for (let at = (gap + 2) & POSITION_MASK; words[at + 1] !== NO_NODE; at = (at + 2) & POSITION_MASK) {
      const fromHome = (at - homeOf(words[at] as number)) & POSITION_MASK;
      if (fromHome < ((at - gap) & POSITION_MASK)) continue;
      words[gap] = words[at] as number;
      words[gap + 1] = words[at + 1] as number;
      gap = at;
    }
    words[gap + 1] = NO_NODE;
    this.count--;
  }
}

/**
 * Nodes by hash. Extendible hashing: a full segment splits alone, so the index never pauses to rehash. It holds the
 * hashes itself, because a visit to a node's record is a cache miss, and those are most of the cost in a large tree.
 */
export class NameIndex {
  /** By the top `depth` bits of a hash. */
  private directory: Segment[] = new Array(2).fill(new Segment(0));
  private depth = 1;
  /** No segment has a lower depth. */
  private leastDepth = 0;
  private count = 0;
  private searched = this.segmentOf(0);
  private position = 0;

  /** A node with this hash, or NO_NODE. `next` gives the others. */
  first(hash: number): NodeId {
    this.searched = this.segmentOf(hash);
    this.position = homeOf(hash);
    return this.next(hash);
  }

  next(hash: number): NodeId {
    const { words } = this.searched;
    for (let at = this.position; words[at + 1] !== NO_NODE; at = (at + 2) & POSITION_MASK) {
      if (words[at] !== hash) continue;
      this.position = (at + 2) & POSITION_MASK;
      return words[at + 1] as number;
    }
    return NO_NODE;
  }

  /** Splits ahead for so many more nodes, while the segments have few to move. */
  reserve(count: number): void {
    for (; this.count + count > MAX_ENTRIES * 2 ** this.leastDepth; this.leastDepth++) {
      for (let prefix = 0; prefix < 2 ** this.leastDepth; prefix++) {
        const hash = prefix << (32 - this.leastDepth);
        if (this.segmentOf(hash).depth === this.leastDepth) this.split(hash);
      }
    }
  }

  add(hash: number, node: NodeId): void {
    while (this.segmentOf(hash).count >= MAX_ENTRIES) this.split(hash);
    this.segmentOf(hash).add(hash, node);
    this.count++;
  }

  remove(hash: number, node: NodeId): void {
    this.segmentOf(hash).remove(hash, node);
    this.count--;
  }

  private segmentOf(hash: number): Segment {
    return this.directory[hash >>> (32 - this.depth)] as Segment;
  }

  private split(hash: number): void {
    const full = this.segmentOf(hash);
    if (full.depth === this.depth) {
      this.directory = this.directory.flatMap((segment) => [segment, segment]);
      this.depth++;
    }
    const half = 1 << (this.depth - ++full.depth);
    const upperStart = ((hash >>> (32 - this.depth)) & ~(half - 1)) | half;
    this.directory.fill(new Segment(full.depth), upperStart, upperStart + half);
    if (full.count === 0) return;
    ENTRIES_IN_MOVE.set(full.words);
    full.words.fill(0);
    full.count = 0;
    for (let at = 0; at < ENTRIES_IN_MOVE.length; at += 2) {
      const moved = ENTRIES_IN_MOVE[at] as number;
      const node = ENTRIES_IN_MOVE[at + 1] as number;
      if (node !== NO_NODE) this.segmentOf(moved).add(moved, node);
    }
  }
}

const ENTRIES_IN_MOVE = new Int32Array(2 * SLOTS);

function homeOf(hash: number): number {
  return (hash << 1) & POSITION_MASK;
}
