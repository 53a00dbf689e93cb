/** Services in the format of Curator's ServiceDiscovery: a node of JSON for each instance, at `base/name/id`. */

import { childOf, nameOf } from "../../protocol/paths.ts";
import { abortable, onAbort } from "../abort.ts";
import { Client } from "../client.ts";
import { errorOf, ignoring } from "../errors.ts";
import type { Abortable, NodeData } from "../types.ts";
import { Cache } from "./cache.ts";
import { memberPath, takePath } from "./group.ts";
import { type Release, waitBriefly } from "./holding.ts";
import { newUuid } from "./line.ts";
import { type Live, type LiveOptions, LiveValue, warn } from "./live.ts";
import { checkCount, checkPath } from "./lock.ts";
import { deleteOwned } from "./owned-node.ts";
import { parseJson } from "./value.ts";
import { changeAfter, NO_LONGER_WANTED, viewsOf } from "./views.ts";

export interface ServiceInstance {
  readonly id: string;
  readonly address: string;
  readonly port?: number;
  readonly sslPort?: number;
  /** Any JSON. */
  readonly payload?: unknown;
}

export interface Registration extends AsyncDisposable {
  readonly id: string;
  /** The instance's node. */
  readonly path: string;
  leave: Release;
}

/**
 * Lists the instance until `leave`, or until the client stops, and again whenever its node is deleted. The id is random
 * by default. It waits while another session has the id.
 */
export async function registerService(
  zk: Client,
  service: string,
  instance: Omit<ServiceInstance, "id"> & { readonly id?: string },
  { signal }: Abortable = {},
): Promise<Registration> {
  signal?.throwIfAborted();
  zk.signal.throwIfAborted();
  const { clock, random } = Client.portsOf(zk);
  const { id = newUuid(random), address, port = null, sslPort = null, payload = null } = instance;
  const path = memberPath(service, id);
  checkPath(path);
  if (typeof address !== "string") throw errorOf("BadArguments", { path, reason: "the address must be a string" });
  for (const each of [port, sslPort]) if (each !== null) checkCount(path, "a port", each, 65_535);
  const usual = { registrationTimeUTC: clock.wallMs(), serviceType: "DYNAMIC", uriSpec: null };
  const data = JSON.stringify({ name: nameOf(service), id, address, port, sslPort, payload, ...usual });

  const left = new AbortController();
  let listing = takePath(zk, path, data, left.signal);
  let removal: Promise<void> | undefined;
  // A process that is stopping leaves the list at once, so that it gets no new requests while it ends its work.
  const noteLeft = Client.noteHolding(zk);
  const remove = (): Promise<void> => {
    left.abort(NO_LONGER_WANTED);
    stopListening();
    removal ??= listing
      .then(
        (node) => deleteOwned(zk, node),
        () => {},
      )
      .finally(noteLeft);
    return removal;
  };
  const stopListening = onAbort(zk.signal, () => remove().catch(() => {}));
  const keepListed = async (): Promise<void> => {
    for (;;) {
      const { czxid } = (await listing).stat;
      const change = await changeAfter(async (options) => {
        return (await zk.get(path, options).catch(ignoring("NoNode")))?.stat.czxid === czxid;
      }, left.signal);
      left.signal.throwIfAborted();
      if (!change) listing = takePath(zk, path, data, left.signal);
    }
  };
  try {
    await abortable(listing, signal);
  } catch (error) {
    remove().catch(() => {});
    throw error;
  }
  keepListed().catch((error) => left.signal.aborted || warn(error));
  const leave: Release = (options) => waitBriefly(zk, remove(), options?.signal);
  return { id, path, leave, [Symbol.asyncDispose]: leave };
}

/** The service's instances by order of id, without those that Curator has disabled. */
export async function watchService(
  zk: Client,
  service: string,
  { signal, onError = warn }: LiveOptions = {},
): Promise<Live<readonly ServiceInstance[]>> {
  const cache = await Cache.open(zk, service, signal);
  const parsed = new WeakMap<NodeData, ServiceInstance | undefined>();
  const listInstances = (): ServiceInstance[] => {
    const instances: ServiceInstance[] = [];
    for (const [id, node] of cache.below(service)) {
      try {
        if (!parsed.has(node)) parsed.set(node, parseInstance(childOf(service, id), node.data));
      } catch (error) {
        parsed.set(node, undefined);
        queueMicrotask(() => onError(error as Error));
      }
      const instance = parsed.get(node);
      if (instance) instances.push(instance);
    }
    return instances.sort((a, b) => (a.id < b.id ? -1 : 1));
  };
  const lists = viewsOf(cache, listInstances);
  return new LiveValue((await lists.next()).value as ServiceInstance[], lists, () => cache.close());
}

function parseInstance(path: string, data: Buffer): ServiceInstance | undefined {
  const { address, port, sslPort, payload, enabled } = Object(parseJson(path, data));
  if (typeof address !== "string" || ![port, sslPort].every((each) => Number.isInteger(each ?? 0))) {
    throw errorOf("MarshallingError", { path, reason: "an instance needs an address, and whole numbers as ports" });
  }
  if (enabled === false) return undefined;
  return {
    id: nameOf(path),
    address,
    port: port ?? undefined,
    sslPort: sslPort ?? undefined,
    payload: payload ?? undefined,
  };
}
