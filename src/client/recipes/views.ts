import { isDeepStrictEqual } from "node:util";
import type { Client } from "../client.ts";
import { Cache, type SubtreeCache } from "./cache.ts";

/** Yields a view of the subtree now and whenever it differs. A slow reader gets the newest and skips the rest. */
export async function* watchView<T>(
  zk: Client,
  path: string,
  signal: AbortSignal | undefined,
  viewOf: (cache: SubtreeCache) => T,
): AsyncGenerator<T, void, undefined> {
  const cache = await Cache.open(zk, path, signal);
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
