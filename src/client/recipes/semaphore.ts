import { childOf, nameOf, parentOf } from "../../protocol/paths.ts";
import { abortable } from "../abort.ts";
import type { Client } from "../client.ts";
import type { Abortable, Data } from "../types.ts";
import { confirmed, nodeDeleted } from "./holding.ts";
import { acquireLock, checkCount, checkPath, enterLine, holdLock, type Lock, waitInLine } from "./lock.ts";
import { deleteOwned, type OwnedNode } from "./owned-node.ts";
import { changeAfter } from "./views.ts";

/**
 * Waits for one of `limit` permits, in order of arrival. The layout is that of Curator's InterProcessSemaphoreV2: a
 * contender takes the lock at `locks`, adds a node to `leases`, and keeps the lock until there are few enough nodes.
 */
export async function acquirePermit(
  zk: Client,
  path: string,
  limit: number,
  { data, signal }: Abortable & { readonly data?: Data } = {},
): Promise<Lock> {
  checkPath(path);
  checkCount(path, "the limit", limit, Number.MAX_SAFE_INTEGER);
  return await waitInLine(zk, path, signal, () => contend(zk, path, limit, data, signal));
}

async function contend(zk: Client, path: string, limit: number, data?: Data, signal?: AbortSignal): Promise<Lock> {
  const turn = await acquireLock(zk, childOf(path, "locks"), { signal });
  const entering = enterLine(zk, childOf(path, "leases"), "permit", data);
  try {
    const node = await abortable(entering, signal);
    return holdLock(zk, node, await waitForRoom(zk, node, limit, signal));
  } catch (error) {
    entering.then((node) => deleteOwned(zk, node)).catch(() => {});
    throw error;
  } finally {
    // The lock only makes the order fair: the count of nodes is what keeps the limit.
    turn.release().catch(() => {});
  }
}

/** Returns when the count was confirmed. */
async function waitForRoom(zk: Client, node: OwnedNode, limit: number, signal?: AbortSignal): Promise<number> {
  const parent = parentOf(node.path);
  const mustWait = (names: string[]) => names.length > limit && names.includes(nameOf(node.path));
  for (;;) {
    const { value: names, atMs } = await confirmed(zk, () => zk.children(parent, { signal }), signal);
    if (!names.includes(nameOf(node.path))) throw nodeDeleted(node);
    if (!mustWait(names)) return atMs;
    await changeAfter(async (options) => mustWait(await zk.children(parent, options)), signal);
  }
}
