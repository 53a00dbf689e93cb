/**
 * One fixed-size record per node. Most nodes have no owner and never had a child or a change of ACL, so the fields for
 * those lie in an extra row, which a node gets once one of them is not zero.
 */

import { Rows } from "./rows.ts";
import type { StoredStat } from "./stat.ts";

/** The number of a node's record. It is used again once the node is deleted. */
export type NodeId = number;

export const NO_NODE: NodeId = 0;
export const ROOT: NodeId = 1;

/** Before these come nine words of the Stat: czxid, mzxid, ctime, mtime and version. */
export const PARENT = 9;
export const NEXT_SIBLING = 10;
/** The first child's is the last child. */
export const PREVIOUS_SIBLING = 11;
export const ACL = 12;
export const CONTENT_CRC = 13;
/** The node's share of the digest. */
export const CRC = 14;
/** Where the name lies, followed by the data. */
export const SLOT = 15;
export const NAME_LENGTH = 16;
/** -1 for null. */
export const DATA_LENGTH = 17;
/** The number of the extra row, or NO_EXTRA. */
export const EXTRA = 18;
const RECORD_WORDS = 19;

/** The row of this number stays all zeros. */
export const NO_EXTRA = 0;
/** Before these come the other six words of the Stat: pzxid XOR czxid, cversion, aversion and owner. */
export const FIRST_CHILD = 6;
export const CHILD_COUNT = 7;
const EXTRA_WORDS = 8;

export class Records extends Rows {
  readonly extras = new Rows(EXTRA_WORDS);

  constructor() {
    super(RECORD_WORDS);
    // This makes the first page, where NO_EXTRA is read.
    this.extras.free(this.extras.allocate());
  }

  isInUse(node: NodeId): boolean {
    return node === ROOT || this.get(node, PARENT) !== NO_NODE;
  }

  /** Makes the row if the node has none. */
  extraOf(node: NodeId): number {
    let extra = this.get(node, EXTRA);
    if (extra === NO_EXTRA) {
      extra = this.extras.allocate();
      for (let word = 0; word < EXTRA_WORDS; word++) this.extras.set(extra, word, 0);
      this.set(node, EXTRA, extra);
    }
    return extra;
  }

  remove(node: NodeId): void {
    const words = this.pageOf(node);
    const at = this.startOf(node);
    if (words[at + EXTRA] !== NO_EXTRA) this.extras.free(words[at + EXTRA] as number);
    words[at + PARENT] = words[at + NEXT_SIBLING] = words[at + CRC] = words[at + EXTRA] = 0;
    this.free(node);
  }

  /** This and the next are on the path of every request, where loops would double their cost. */
  readStat(node: NodeId, into: StoredStat): StoredStat {
    const words = this.pageOf(node);
    const at = this.startOf(node);
    const extra = words[at + EXTRA] as number;
    const rest = this.extras.pageOf(extra);
    const restAt = this.extras.startOf(extra);
    const stat = into.words;
    const to = into.at >> 2;
    stat[to] = words[at] as number;
    stat[to + 1] = words[at + 1] as number;
    stat[to + 2] = words[at + 2] as number;
    stat[to + 3] = words[at + 3] as number;
    stat[to + 6] = words[at + 4] as number;
    stat[to + 7] = words[at + 5] as number;
    stat[to + 8] = words[at + 6] as number;
    stat[to + 9] = words[at + 7] as number;
    stat[to + 10] = words[at + 8] as number;
    stat[to + 4] = (words[at] as number) ^ (rest[restAt] as number);
    stat[to + 5] = (words[at + 1] as number) ^ (rest[restAt + 1] as number);
    stat[to + 11] = rest[restAt + 2] as number;
    stat[to + 12] = rest[restAt + 3] as number;
    stat[to + 13] = rest[restAt + 4] as number;
    stat[to + 14] = rest[restAt + 5] as number;
    return into;
  }

  writeStat(node: NodeId, { words: stat, at: start }: StoredStat): void {
    const words = this.pageOf(node);
    const at = this.startOf(node);
    const from = start >> 2;
    words[at] = stat[from] as number;
    words[at + 1] = stat[from + 1] as number;
    words[at + 2] = stat[from + 2] as number;
    words[at + 3] = stat[from + 3] as number;
    words[at + 4] = stat[from + 6] as number;
    words[at + 5] = stat[from + 7] as number;
    words[at + 6] = stat[from + 8] as number;
    words[at + 7] = stat[from + 9] as number;
    words[at + 8] = stat[from + 10] as number;
    const pzxidHigh = (stat[from] as number) ^ (stat[from + 4] as number);
    const pzxidLow = (stat[from + 1] as number) ^ (stat[from + 5] as number);
    const versions = (stat[from + 11] as number) | (stat[from + 12] as number);
    const owner = (stat[from + 13] as number) | (stat[from + 14] as number);
    if (((words[at + EXTRA] as number) | pzxidHigh | pzxidLow | versions | owner) === 0) return;
    const extra = this.extraOf(node);
    const rest = this.extras.pageOf(extra);
    const restAt = this.extras.startOf(extra);
    rest[restAt] = pzxidHigh;
    rest[restAt + 1] = pzxidLow;
    rest[restAt + 2] = stat[from + 11] as number;
    rest[restAt + 3] = stat[from + 12] as number;
    rest[restAt + 4] = stat[from + 13] as number;
    rest[restAt + 5] = stat[from + 14] as number;
  }
}
