import { childOf } from "../../protocol/paths.ts";
import type { Client } from "../client.ts";
import type { Abortable } from "../types.ts";
import type { Release } from "./holding.ts";
import { lineOf } from "./line.ts";
import { acquireLock, type Fence } from "./lock.ts";
import { watchView } from "./views.ts";

export interface Leader {
  readonly id: string;
  /** Rises with each new leader. */
  readonly token: bigint;
}

export interface Leadership extends Leader, AsyncDisposable {
  /** Aborts before another can lead. Stop the work and call `resign`. */
  readonly signal: AbortSignal;
  readonly fence: Fence;
  resign: Release;
}

/** Resolves once this candidate leads. Candidates take turns in order of arrival, as in Curator's LeaderSelector. */
export async function campaign(zk: Client, path: string, id: string, options: Abortable = {}): Promise<Leadership> {
  const { token, signal, fence, release } = await acquireLock(zk, path, { data: id, signal: options.signal });
  return { id, token, signal, fence, resign: release, [Symbol.asyncDispose]: release };
}

/** Yields the leader now and at each change: undefined while there is no candidate. */
export function watchLeader(
  zk: Client,
  path: string,
  { signal }: Abortable = {},
): AsyncGenerator<Leader | undefined, void> {
  return watchView(zk, path, signal, (cache) => {
    const [first] = lineOf(cache.children(path));
    const node = first === undefined ? undefined : cache.get(childOf(path, first));
    return node && { id: node.data.toString(), token: node.stat.czxid };
  });
}
