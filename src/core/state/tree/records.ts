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
      this.set(node, EXTRA, extra);
    }
    return extra;
  }

  remove(node: NodeId): void {
    const words = this.pageOf(node);
    const at = this.startOf(node);
    if (words[at + EXTRA] !== NO_EXTRA) this.extras.free(words[at + EXTRA] as number);
    words[at + PARENT] = words[at + EXTRA] = 0;
    this.free(node);
  }

  readStat(node: NodeId, into: StoredStat): StoredStat {
    const words = this.pageOf(node);
    const at = this.startOf(node);
    const extra = words[at + EXTRA] as number;
    const rest = this.extras.pageOf(extra);
    const restAt = this.extras.startOf(extra);
    const stat = into.words;
    const to = into.at >> 2;
    for (let word = 0; word < 2; word++) {
      const czxid = words[at + word] as number;
      stat[to + word] = czxid;
      stat[to + 2 + word] = words[at + 2 + word] as number;
      stat[to + 4 + word] = czxid ^ (rest[restAt + word] as number);
    }
    for (let word = 4; word < 9; word++) stat[to + 2 + word] = words[at + word] as number;
    for (let word = 2; word < 6; word++) stat[to + 9 + word] = rest[restAt + word] as number;
    return into;
  }

  writeStat(node: NodeId, { words: stat, at: start }: StoredStat): void {
    const words = this.pageOf(node);
    const at = this.startOf(node);
    const from = start >> 2;
    for (let word = 0; word < 4; word++) words[at + word] = stat[from + word] as number;
    for (let word = 4; word < 9; word++) words[at + word] = stat[from + 2 + word] as number;
    const pzxidHigh = (stat[from] as number) ^ (stat[from + 4] as number);
    const pzxidLow = (stat[from + 1] as number) ^ (stat[from + 5] as number);
    let anyBits = (words[at + EXTRA] as number) | pzxidHigh | pzxidLow;
    for (let word = 2; word < 6; word++) anyBits |= stat[from + 9 + word] as number;
    if (anyBits === 0) return;
    const extra = this.extraOf(node);
    const rest = this.extras.pageOf(extra);
    const restAt = this.extras.startOf(extra);
    rest[restAt] = pzxidHigh;
    rest[restAt + 1] = pzxidLow;
    for (let word = 2; word < 6; word++) rest[restAt + word] = stat[from + 9 + word] as number;
  }
}
