/** A barrier stands while its node exists, as Curator's DistributedBarrier does. */

import type { Client } from "../client.ts";
import { ignoring } from "../errors.ts";
import { retrying } from "../retrying.ts";
import type { Abortable } from "../types.ts";
import { changeAfter } from "./views.ts";

/** It stands until it is removed, whatever becomes of this session. */
export async function setBarrier(zk: Client, path: string, { signal }: Abortable = {}): Promise<void> {
  await zk.create(path, "", { recursive: true, signal }).catch(ignoring("NodeExists"));
}

export async function removeBarrier(zk: Client, path: string, { signal }: Abortable = {}): Promise<void> {
  await zk.delete(path, { signal }).catch(ignoring("NoNode"));
}

/** Resolves once the barrier is removed, or at once if none stands. */
export async function waitOnBarrier(zk: Client, path: string, { signal }: Abortable = {}): Promise<void> {
  // A server that lags may not have heard that the barrier was set.
  await retrying(() => zk.sync("/", { signal }), signal);
  for (;;) {
    const change = await changeAfter((options) => zk.get(path, options).catch(ignoring("NoNode")), signal);
    if (!change || change.type === "deleted") return;
  }
}
