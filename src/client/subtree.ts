/** Operations on whole subtrees, made of single ones. */

import { childOf } from "../protocol/paths.ts";
import { ignoring } from "./errors.ts";
import type { Abortable, VersionOptions, WriteOperation } from "./types.ts";

/** The server's default `globalOutstandingLimit`: more at once would only queue. */
const PIPELINE_DEPTH = 1000;

/** The part of a client that is needed here. */
interface Tree {
  children(path: string, options: Abortable): Promise<string[]>;
  delete(path: string, options: Abortable): Promise<void>;
  multi(operations: readonly WriteOperation[], options: Abortable): Promise<unknown>;
}

/** Like `Promise.all` over a map, with a bounded number of calls in flight. */
export async function pipelined<T, R>(items: readonly T[], call: (item: T) => Promise<R>): Promise<R[]> {
  const results: R[] = [];
  for (let start = 0; start < items.length; start += PIPELINE_DEPTH) {
    results.push(...(await Promise.all(items.slice(start, start + PIPELINE_DEPTH).map(call))));
  }
  return results;
}

/** The path and all below it, parents before children. */
export async function listSubtree(
  root: string,
  namesIn: (path: string) => Promise<string[] | undefined>,
): Promise<string[]> {
  const levels: string[][] = [];
  for (let level = [root]; level.length > 0; ) {
    levels.push(level);
    const below = await pipelined(
      level,
      async (path) => (await namesIn(path))?.map((name) => childOf(path, name)) ?? [],
    );
    level = below.flat();
  }
  return levels.flat();
}

export async function deleteDescendants(
  client: Tree,
  root: string,
  { version, signal }: VersionOptions,
): Promise<void> {
  // With a version, nothing may go once the root has another.
  const remove = (path: string): Promise<unknown> =>
    version === undefined || version === -1
      ? client.delete(path, { signal })
      : client.multi(
          [
            { op: "check", path: root, version },
            { op: "delete", path },
          ],
          { signal },
        );
  const paths = await listSubtree(root, (path) => client.children(path, { signal }).catch(ignoring("NoNode")));
  await pipelined(paths.slice(1).reverse(), (path) => remove(path).catch(ignoring("NoNode")));
}
