/** Reads a live subtree in order, many nodes at a time, without holding it all. */

import { childOf } from "../protocol/paths.ts";

/** Enough to hide the round trips, and little enough to leave the server to its other clients. */
const READS_AT_ONCE = 250;

interface Listed {
  readonly path: string;
  readonly names: readonly string[];
}

/** A node that has been read, and whose subtree has not all been handed out. */
interface Branch<T> {
  readonly node: T;
  isHandedOut: boolean;
  /** How many of its children have been asked for. */
  asked: number;
  readonly children: Branch<T>[];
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
  const branchOf = (node: T): Branch<T> => ({ node, isHandedOut: false, asked: 0, children: [] });
  const first = await read(root);
  if (!first) return;
  const top = branchOf(first);
  for (;;) {
    const batch: T[] = [];
    const isDone = handOut(top, batch);
    yield batch;
    if (isDone) return;
    const wanted: [Branch<T>, string][] = [];
    nextUnread(top, wanted);
    const nodes = await Promise.all(wanted.map(([, path]) => read(path)));
    for (const [index, node] of nodes.entries()) if (node) wanted[index]?.[0].children.push(branchOf(node));
  }
}

/** Returns whether it has reached the end of the branch. */
function handOut<T extends Listed>(branch: Branch<T>, batch: T[]): boolean {
  if (!branch.isHandedOut) batch.push(branch.node);
  branch.isHandedOut = true;
  const unfinished = branch.children.findIndex((child) => !handOut(child, batch));
  branch.children.splice(0, unfinished < 0 ? branch.children.length : unfinished);
  return unfinished < 0 && branch.asked === branch.node.names.length;
}

function nextUnread<T extends Listed>(branch: Branch<T>, wanted: [Branch<T>, string][]): void {
  for (const child of branch.children) if (wanted.length < READS_AT_ONCE) nextUnread(child, wanted);
  const { path, names } = branch.node;
  const taken = names.slice(branch.asked, branch.asked + READS_AT_ONCE - wanted.length);
  branch.asked += taken.length;
  for (const name of taken) wanted.push([branch, childOf(path, name)]);
}
