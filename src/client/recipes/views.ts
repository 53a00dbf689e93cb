import { isDeepStrictEqual } from "node:util";
import { abortable } from "../abort.ts";
import type { Client } from "../client.ts";
import { retrying } from "../retrying.ts";
import type { ChangeEvent, ReadOptions } from "../types.ts";
import { Cache, type SubtreeCache } from "./cache.ts";

/** For an abort that no caller sees. Without a reason, each would make an error with a stack. */
export const NO_LONGER_WANTED = new Error("it is no longer wanted");

/** Yields a view of the subtree now and whenever it differs. A slow reader gets the newest and skips the rest. */
export async function* watchView<T>(
  zk: Client,
  path: string,
  signal: AbortSignal | undefined,
  viewOf: (cache: SubtreeCache) => T,
): AsyncGenerator<T, void, undefined> {
  yield* viewsOf(await Cache.open(zk, path, signal), viewOf);
}

/** The same for a cache that is open. It closes the cache at its end. */
export async function* viewsOf<T>(
  cache: Cache,
  viewOf: (cache: SubtreeCache) => T,
): AsyncGenerator<T, void, undefined> {
  try {
    const changes = cache.changes();
    let { revision } = cache;
    let shown = viewOf(cache);
    yield shown;
    for await (const _change of changes) {
      if (revision === cache.revision) continue;
      revision = cache.revision;
      const view = viewOf(cache);
      if (isDeepStrictEqual(view, shown)) continue;
      shown = view;
      yield view;
    }
  } finally {
    cache.close();
  }
}

/**
 * Runs a read that sets a one-time watch and, if its result is truthy, waits for that watch to fire. No watch is
 * left behind.
 */
export async function changeAfter(
  read: (options: ReadOptions) => Promise<unknown>,
  signal: AbortSignal | undefined,
): Promise<ChangeEvent | undefined> {
  const watching = new AbortController();
  const change = new Promise<ChangeEvent | undefined>((resolve, reject) => {
    const reading = retrying(() => read({ signal: watching.signal, onChange: resolve }));
    reading.then((mustWait) => mustWait || resolve(undefined), reject);
  });
  return await abortable(change, signal).finally(() => watching.abort(NO_LONGER_WANTED));
}
