/** A list of names, sorted as bytes and decoded in one call. A string for each, and a sort of those, takes twice as long. */

import { isAscii } from "node:buffer";
import type { Reader } from "../protocol/jute.ts";
import { readString } from "../protocol/records.ts";

/** Fewer names than this are not worth a round of buckets. */
const FEW = 12;
/** Where each bucket ends. The first is for names that have ended, and the others are for the values of a byte. */
const bounds = new Int32Array(129);

/** Sorted, because ZooKeeper's order is that of a hash table. */
export function readNames(body: Reader): string[] {
  const { bytes, view, offset } = body;
  const starts = body.vector(skipName);
  if (!isAscii(bytes.subarray(offset + 4, body.offset)))
    return body.point(body, offset, body.end).vector(readString).sort();
  // Long names share the memory of this text, as the parts of a `split` do.
  const text = bytes.toString("latin1", offset, body.offset);
  // Zabra lists children as they were made, which for sequential ones is in order.
  if (starts.some((start, at) => at > 0 && precedes(view, start, starts[at - 1] as number, 0))) sortNames(view, starts);
  return starts.map((start) => text.substring(start - offset, start - offset + view.getInt32(start - 4)));
}

function skipName(body: Reader): number {
  return body.skip(Math.max(0, body.length()));
}

/** A radix sort from the first byte on. Each name is known by where it starts, just after its length. */
function sortNames(view: DataView, starts: number[]): void {
  const spare = starts.slice();
  const ranges = [0, starts.length, 0];
  while (ranges.length > 0) {
    let depth = ranges.pop() as number;
    const to = ranges.pop() as number;
    const from = ranges.pop() as number;
    const first = starts[from] as number;
    if (to - from < FEW) {
      for (let next = from + 1; next < to; next++) insert(view, starts, from, next, depth);
      continue;
    }
    let shared = view.getInt32(first - 4);
    for (let at = from + 1; at < to && shared > depth; at++) {
      shared = firstDifference(view, first, starts[at] as number, depth, shared);
    }
    depth = Math.max(depth, shared);
    bounds.fill(0);
    for (let at = from; at < to; at++) (bounds[bucketOf(view, starts[at] as number, depth)] as number)++;
    for (let bucket = 0, end = from; end < to; bucket++) {
      const size = bounds[bucket] as number;
      if (size > 1 && bucket > 0) ranges.push(end, end + size, depth + 1);
      bounds[bucket] = end;
      end += size;
    }
    for (let at = from; at < to; at++) spare[at] = starts[at] as number;
    for (let at = from; at < to; at++) {
      const start = spare[at] as number;
      starts[(bounds[bucketOf(view, start, depth)] as number)++] = start;
    }
  }
}

function insert(view: DataView, starts: number[], from: number, at: number, depth: number): void {
  const start = starts[at] as number;
  for (; at > from && precedes(view, start, starts[at - 1] as number, depth); at--)
    starts[at] = starts[at - 1] as number;
  starts[at] = start;
}

/** The names are known to agree up to `depth`. */
function precedes(view: DataView, one: number, other: number, depth: number): boolean {
  const index = firstDifference(view, one, other, depth, view.getInt32(one - 4));
  return bucketOf(view, one, index) < bucketOf(view, other, index);
}

function firstDifference(view: DataView, one: number, other: number, index: number, limit: number): number {
  const end = Math.min(limit, view.getInt32(other - 4));
  while (index + 4 <= end && view.getInt32(one + index, true) === view.getInt32(other + index, true)) index += 4;
  while (index < end && view.getUint8(one + index) === view.getUint8(other + index)) index++;
  return index;
}

function bucketOf(view: DataView, start: number, index: number): number {
  return index < view.getInt32(start - 4) ? view.getUint8(start + index) + 1 : 0;
}
