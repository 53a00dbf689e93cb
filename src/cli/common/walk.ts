/** Reads a live subtree in order, many nodes at a time, without holding it all. */

import { childOf } from "../../protocol/paths.ts";

/** Enough to hide the round trips, and little enough to leave the server to its other clients. */
const READS_AT_ONCE = 250;

interface Listed {
  readonly path: string;
  readonly names: readonly string[];
}

/** What is yet to be handed out: a node that has been read, or the subtrees of its names from this index on. */
interface Pending<T> {
  readonly node: T;
  readonly from?: number;
}

/**
 * Yields batches in depth-first order: a node, and then the subtree of each of its names in turn. `read` gives
 * undefined for a node that has gone. Each round reads the unread nodes that come first in that order, so at most
 * one round's nodes wait for each level of the tree.
 */
export async function* walk<T extends Listed>(
  root: string,
  read: (path: string) => Promise<T | undefined>,
): AsyncGenerator<T[]> {
  const visit = async (path: string): Promise<Pending<T>[]> => {
    const node = await read(path);
    if (!node) return [];
    return node.names.length > 0 ? [{ node }, { node, from: 0 }] : [{ node }];
  };
  // The next in order is on top. Recursion would not do, for a tree may be deeper than the call stack.
  const stack = (await visit(root)).reverse();
  while (stack.length > 0) {
    const ready = stack.splice(stack.findLastIndex(({ from }) => from !== undefined) + 1);
    yield ready.reverse().map(({ node }) => node);

    const round: (Pending<T> | Promise<Pending<T>[]>)[] = [];
    for (let room = READS_AT_ONCE; room > 0; ) {
      const pending = stack.pop();
      if (!pending) break;
      const { node, from } = pending;
      if (from === undefined) {
        round.push(pending);
        continue;
      }
      const names = node.names.slice(from, from + room);
      round.push(...names.map((name) => visit(childOf(node.path, name))));
      if (from + room < node.names.length) stack.push({ node, from: from + room });
      room -= names.length;
    }
    for (const pending of (await Promise.all(round)).flat().reverse()) stack.push(pending);
  }
}
