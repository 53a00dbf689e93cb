/** Making and removing a session's ephemeral nodes so that a lost reply leaves no orphan. */

import { parentOf } from "../../protocol/paths.ts";
import type { Stat } from "../../protocol/records.ts";
import { Client } from "../client.ts";
import { hasCode, ignoring } from "../errors.ts";
import { retrying } from "../retrying.ts";
import type { CreateOptions, Data } from "../types.ts";

export interface OwnedNode {
  readonly path: string;
  readonly stat: Stat;
}

/** After a lost reply, `find` tells whether the node was made. A missing parent is made as a container. */
export async function createOwned(
  zk: Client,
  path: string,
  data: Data | undefined,
  options: CreateOptions,
  find: () => Promise<OwnedNode | undefined>,
): Promise<OwnedNode> {
  for (;;) {
    try {
      return await zk.create(path, data, { ...options, ephemeral: true });
    } catch (error) {
      if (hasCode(error, "NoNode")) {
        await zk
          .create(parentOf(path), "", { container: true, recursive: true })
          .catch(ignoring("NodeExists", "NoNode", "ConnectionLoss"));
      } else if (hasCode(error, "ConnectionLoss")) {
        const made = await retrying(() => zk.sync().then(find));
        if (made) return made;
      } else throw error;
    }
  }
}

export async function findOwned(zk: Client, path: string): Promise<OwnedNode | undefined> {
  const stat = await zk.exists(path);
  return stat?.ephemeralOwner === zk.sessionId ? { path, stat } : undefined;
}

/** Resolves once the node is gone, or will go with its session. */
export async function deleteOwned(zk: Client, node: OwnedNode): Promise<void> {
  try {
    await Client.deleteNode(zk, node.path, node.stat.czxid);
  } catch (error) {
    if (zk.signal.aborted || hasCode(error, "NoNode", "BadVersion")) return;
    if (hasCode(error, "ConnectionLoss")) return await deleteIfStillOwned(zk, node);
    if (!hasCode(error, "NotReadOnly")) throw error;
    deleteWhenWritable(zk, node);
  }
}

/** For a node that may be gone, and whose name another may have taken since. */
export async function deleteIfStillOwned(zk: Client, node: OwnedNode): Promise<void> {
  try {
    const stat = await retrying(() => zk.sync().then(() => zk.exists(node.path)));
    if (stat?.czxid === node.stat.czxid) await deleteOwned(zk, node);
  } catch (error) {
    if (hasCode(error, "NotReadOnly")) deleteWhenWritable(zk, node);
    else if (!zk.signal.aborted) throw error;
  }
}

/** A client may stay on a read-only server for ever, so nobody waits for this. */
function deleteWhenWritable(zk: Client, node: OwnedNode): void {
  const stop = zk.onState((state) => {
    if (state !== "connected") return;
    stop();
    deleteIfStillOwned(zk, node).catch(() => {});
  });
}
