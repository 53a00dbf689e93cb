import { childOf } from "../../protocol/paths.ts";
import { abortable } from "../abort.ts";
import type { Client } from "../client.ts";
import { errorOf, hasCode, ignoring } from "../errors.ts";
import type { Abortable, Data, NodeData } from "../types.ts";
import { confirmed, hold, type Release } from "./holding.ts";
import { createOwned, deleteIfStillOwned, findOwned, type OwnedNode } from "./owned-node.ts";
import { changeAfter, watchView } from "./views.ts";

export interface Membership extends AsyncDisposable {
  /** The member's node. Set its data to tell the group something new. */
  readonly path: string;
  /** Aborts when the node is deleted, before its session can expire, and at `leave`. */
  readonly signal: AbortSignal;
  leave: Release;
}

/** Departures that go on in the background, by client and path. A client that joins again waits for its own. */
const departures = new WeakMap<Client, Map<string, Promise<unknown>>>();

/** A member until `leave` or the end of the session. It waits while another session has the id. */
export async function joinGroup(
  zk: Client,
  group: string,
  id: string,
  { data, signal }: Abortable & { readonly data?: Data } = {},
): Promise<Membership> {
  signal?.throwIfAborted();
  const path = memberPath(group, id);
  const leaving = departures.get(zk) ?? new Map<string, Promise<unknown>>();
  departures.set(zk, leaving);
  const create = () => takePath(zk, path, data, signal);
  const joining = leaving.get(path)?.then(create) ?? create();
  const depart = (): Promise<void> => {
    const departure = joining.then((node) => deleteIfStillOwned(zk, node));
    const settled: Promise<unknown> = Promise.allSettled([departure]).then(
      () => leaving.get(path) === settled && leaving.delete(path),
    );
    leaving.set(path, settled);
    return departure;
  };
  try {
    const { value: node, atMs } = await confirmed(zk, () => abortable(joining, signal), signal);
    const held = hold(zk, node, atMs, depart);
    return { path, signal: held.signal, leave: held.release, [Symbol.asyncDispose]: held.release };
  } catch (error) {
    depart().catch(() => {});
    throw error;
  }
}

export function memberPath(group: string, id: string): string {
  if (id.includes("/")) throw errorOf("BadArguments", { path: group, reason: `the id "${id}" has a slash` });
  return childOf(group, id);
}

/** The session of a process that has crashed keeps its node until it times out. */
export async function takePath(zk: Client, path: string, data?: Data, signal?: AbortSignal): Promise<OwnedNode> {
  for (;;) {
    try {
      return await createOwned(zk, path, data, {}, () => findOwned(zk, path));
    } catch (error) {
      if (!hasCode(error, "NodeExists")) throw error;
      await changeAfter(async (options) => {
        const node = await zk.get(path, options).catch(ignoring("NoNode"));
        // A persistent node, or one of this very session, would never go.
        if (node && [0n, zk.sessionId].includes(node.stat.ephemeralOwner)) throw error;
        return node;
      }, signal);
    }
  }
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
