/** What locks, permits, leaderships and memberships share: an ephemeral node that is held under a lease. */

import type { Timer } from "../../base/ports.ts";
import { abortable, aborted } from "../abort.ts";
import { Client } from "../client.ts";
import { errorOf, isInterruption } from "../errors.ts";
import { asTask } from "../keep-session.ts";
import { retrying } from "../retrying.ts";
import type { Abortable } from "../types.ts";
import { Lease } from "./lease.ts";
import type { OwnedNode } from "./owned-node.ts";

/** How long a caller waits for its node to be deleted. After that the deletion goes on without it. */
const RELEASE_GRACE_MS = 2000;

export interface Held extends AsyncDisposable {
  /** Aborts before another can have what is held, and when it is given up. */
  readonly signal: AbortSignal;
}

/** Gives up what is held. The signal ends only the wait, and the call then resolves. */
export type Release = (options?: Abortable) => Promise<void>;

/**
 * Runs `work` while it holds what `acquire` gives. Each time that is lost, it waits for `work` to end, acquires again
 * and starts `work` anew. It resolves when `work` returns uninterrupted or the client is closed, and rejects when the
 * session is lost.
 */
export async function keepHolding<T extends Held>(
  zk: Client,
  acquire: () => Promise<T>,
  work: (held: T) => unknown = ({ signal }) => aborted(signal),
): Promise<void> {
  while (!zk.signal.aborted) {
    let held: T | undefined;
    try {
      const acquired = await acquire();
      held = acquired;
      await asTask(zk, async () => work(acquired));
      if (!held.signal.aborted) return;
    } catch (error) {
      if (!isInterruption(error, held?.signal ?? zk.signal)) throw error;
    } finally {
      await held?.[Symbol.asyncDispose]();
    }
  }
  if (zk.state !== "closed") throw zk.signal.reason;
}

/** Sends `read` behind a `sync`. The time that it returns still has some of a lease left. */
export async function confirmed<T>(
  zk: Client,
  read: () => Promise<T>,
  signal: AbortSignal | undefined,
): Promise<{ value: T; atMs: number }> {
  for (;;) {
    const atMs = Client.portsOf(zk).clock.monotonicMs();
    const [, value] = await retrying(() => Promise.all([zk.sync("/", { signal }), read()]), signal);
    if (Lease.leftMs(zk, atMs) > 0) return { value, atMs };
  }
}

/** Starts the node's lease, and ends it when the node is deleted. `remove` is called once, at the first release. */
export function hold(
  zk: Client,
  node: OwnedNode,
  confirmedAtMs: number,
  remove: () => Promise<void>,
): { signal: AbortSignal; release: Release } {
  const lease = new Lease(zk, node.path, confirmedAtMs);
  const watchNode = (): void => {
    if (lease.signal.aborted) return;
    const onChange = ({ type }: { type: string }) => (type === "deleted" ? lease.end(nodeDeleted(node)) : watchNode());
    retrying(() => zk.get(node.path, { onChange })).then(
      // While the client was away, another may have made a node of the same name.
      ({ stat }) => stat.czxid === node.stat.czxid || lease.end(nodeDeleted(node)),
      (error) => lease.end(error),
    );
  };
  watchNode();
  let removal: Promise<void> | undefined;
  const release = (options?: Abortable): Promise<void> => {
    lease.end();
    removal ??= remove();
    return waitBriefly(zk, removal, options?.signal);
  };
  return { signal: lease.signal, release };
}

/** Waits for a removal until the grace has passed or the signal aborts. */
export async function waitBriefly(zk: Client, removal: Promise<void>, signal: AbortSignal | undefined): Promise<void> {
  let timer: Timer | undefined;
  const grace = new Promise<void>((resolve) => (timer = Client.portsOf(zk).clock.after(RELEASE_GRACE_MS, resolve)));
  try {
    await abortable(Promise.race([removal, grace]), signal);
  } catch (error) {
    if (!signal?.aborted) throw error;
  } finally {
    timer?.cancel();
  }
}

export function nodeDeleted({ path }: OwnedNode): Error {
  return errorOf("NoNode", { path, reason: "the holder's node was deleted" });
}
