import { childOf } from "../../protocol/paths.ts";
import { abortable } from "../abort.ts";
import type { Client } from "../client.ts";
import { errorOf } from "../errors.ts";
import type { Abortable, Data, NodeData } from "../types.ts";
import { createOwned, deleteIfStillOwned, findOwned } from "./owned-node.ts";
import { watchView } from "./views.ts";

export interface Membership extends AsyncDisposable {
  /** The member's node. Set its data to tell the group something new. */
  readonly path: string;
  leave(): Promise<void>;
}

/** A member until `leave` or the end of the session. Fails with NodeExists while another has the id. */
export async function joinGroup(
  zk: Client,
  group: string,
  id: string,
  { data, signal }: Abortable & { readonly data?: Data } = {},
): Promise<Membership> {
  signal?.throwIfAborted();
  if (id.includes("/")) throw errorOf("BadArguments", { path: group, reason: `the id "${id}" has a slash` });
  const path = childOf(group, id);
  const joining = createOwned(zk, path, data, {}, () => findOwned(zk, path));
  const leave = async () => deleteIfStillOwned(zk, await joining);
  try {
    await abortable(joining, signal);
  } catch (error) {
    leave().catch(() => {});
    throw error;
  }
  return { path, leave, [Symbol.asyncDispose]: leave };
}

/** Yields the members' data by id, now and at each change. */
export function watchGroup(
  zk: Client,
  group: string,
  { signal }: Abortable = {},
): AsyncGenerator<ReadonlyMap<string, Buffer>, void> {
  return watchView(zk, group, signal, (cache) => {
    return new Map(cache.children(group).map((id) => [id, (cache.get(childOf(group, id)) as NodeData).data]));
  });
}
