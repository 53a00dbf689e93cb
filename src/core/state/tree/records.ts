/** One fixed-size record per node, in pages outside the heap: a Stat, then the fields below. */

import { type Memory, viewOf } from "../../../protocol/jute.ts";
import { STAT_BYTES, type StoredStat } from "./stat.ts";

/** The number of a node's record. It is used again once the node is deleted. */
export type NodeId = number;

export const NO_NODE: NodeId = 0;
export const ROOT: NodeId = 1;

const FIRST = STAT_BYTES / 4;
export const PARENT = FIRST;
export const FIRST_CHILD = FIRST + 1;
export const NEXT_SIBLING = FIRST + 2;
/** The first child's is the last child. */
export const PREVIOUS_SIBLING = FIRST + 3;
export const CHILD_COUNT = FIRST + 4;
export const ACL = FIRST + 5;
export const CONTENT_CRC = FIRST + 6;
/** The node's share of the digest. */
export const CRC = FIRST + 7;
/** Where the name lies, followed by the data. */
export const SLOT = FIRST + 8;
export const NAME_LENGTH = FIRST + 9;
/** -1 for null. */
export const DATA_LENGTH = FIRST + 10;
const RECORD_WORDS = FIRST + 11;

const PAGE_BITS = 11;
const PAGE_MASK = (1 << PAGE_BITS) - 1;

export class Records {
  /** Every id so far is below this. */
  limit = ROOT;
  private readonly words: Int32Array[] = [];
  private readonly memories: Memory[] = [];
  private freed = NO_NODE;

  get reservedBytes(): number {
    return this.words.length * (RECORD_WORDS << PAGE_BITS) * 4;
  }

  get(node: NodeId, field: number): number {
    return (this.words[node >>> PAGE_BITS] as Int32Array)[(node & PAGE_MASK) * RECORD_WORDS + field] as number;
  }

  set(node: NodeId, field: number, value: number): void {
    (this.words[node >>> PAGE_BITS] as Int32Array)[(node & PAGE_MASK) * RECORD_WORDS + field] = value;
  }

  locateStat(node: NodeId, into: StoredStat): StoredStat {
    return into.point(this.memories[node >>> PAGE_BITS] as Memory, (node & PAGE_MASK) * RECORD_WORDS * 4);
  }

  isInUse(node: NodeId): boolean {
    return node === ROOT || this.get(node, PARENT) !== NO_NODE;
  }

  /** The record is all zeros. */
  allocate(): NodeId {
    const node = this.freed;
    if (node !== NO_NODE) {
      this.freed = this.get(node, NEXT_SIBLING);
      for (let word = 0; word < RECORD_WORDS; word++) this.set(node, word, 0);
      return node;
    }
    if (this.limit >>> PAGE_BITS === this.words.length) {
      const words = new Int32Array(RECORD_WORDS << PAGE_BITS);
      const bytes = Buffer.from(words.buffer);
      this.words.push(words);
      this.memories.push({ bytes, view: viewOf(bytes) });
    }
    return this.limit++;
  }

  free(node: NodeId): void {
    this.set(node, PARENT, NO_NODE);
    this.set(node, NEXT_SIBLING, this.freed);
    this.freed = node;
  }
}
