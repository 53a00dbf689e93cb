import { childOf, nameOf, parentOf, pathProblem } from "../../protocol/paths.ts";
import { abortable, onAbort } from "../abort.ts";
import { Client } from "../client.ts";
import { errorOf, ignoring } from "../errors.ts";
import type { Abortable, ChangeEvent, Data } from "../types.ts";
import { Lease } from "./lease.ts";
import { blockerOf, type LockMode, lineOf, newNamePrefix } from "./line.ts";
import { createOwned, deleteOwned, findOwned, type OwnedNode, retrying } from "./owned-node.ts";

export interface LockOptions extends Abortable {
  /** "read" and "write" are the two sides of a read-write lock. Default "exclusive". */
  readonly mode?: LockMode;
  /** Stored in the lock's node, to show who holds it or waits for it. */
  readonly data?: Data;
}

export interface Lock extends AsyncDisposable {
  /** A fencing token: the czxid of the lock's node, which is above that of every holder it had to wait for. */
  readonly token: bigint;
  /** Aborts as soon as the lock may be lost, and at its release. */
  readonly signal: AbortSignal;
  /** The lock's own node. */
  readonly path: string;
  release(): Promise<void>;
}

/** Waits for the lock, in order of arrival. It is not reentrant. */
export async function acquireLock(zk: Client, path: string, options: LockOptions = {}): Promise<Lock> {
  return (await contend(zk, path, options, true)) as Lock;
}

/** Undefined if the lock is taken. */
export function tryLock(zk: Client, path: string, options: LockOptions = {}): Promise<Lock | undefined> {
  return contend(zk, path, options, false);
}

/** Holds the lock until `work` settles. */
export async function withLock<T>(
  zk: Client,
  path: string,
  work: (lock: Lock) => T | Promise<T>,
  options: LockOptions = {},
): Promise<T> {
  const lock = await acquireLock(zk, path, options);
  try {
    return await work(lock);
  } finally {
    await lock.release();
  }
}

async function contend(zk: Client, path: string, options: LockOptions, wait: boolean): Promise<Lock | undefined> {
  const { signal } = options;
  signal?.throwIfAborted();
  const reason = pathProblem(path);
  if (reason) throw errorOf("BadArguments", { path, reason });
  const entering = enterLine(zk, path, options);
  const leave = async () => deleteOwned(zk, await entering);
  try {
    const node = await abortable(entering, signal);
    const lock = await retrying(() => takeTurn(zk, node, wait, signal));
    if (!lock) await leave();
    return lock;
  } catch (error) {
    // The caller need not wait for a connection to learn that it has given up.
    leave().catch(() => {});
    throw error;
  }
}

function enterLine(zk: Client, path: string, { mode = "exclusive", data }: LockOptions): Promise<OwnedNode> {
  const prefix = newNamePrefix(mode, Client.portsOf(zk).random);
  return createOwned(zk, childOf(path, prefix), data, { sequential: true }, async () => {
    const children = await zk.children(path).catch(ignoring("NoNode"));
    const name = children?.find((child) => child.startsWith(prefix));
    return name === undefined ? undefined : await findOwned(zk, childOf(path, name));
  });
}

async function takeTurn(zk: Client, node: OwnedNode, wait: boolean, signal?: AbortSignal): Promise<Lock | undefined> {
  const parent = parentOf(node.path);
  const name = nameOf(node.path);
  for (;;) {
    const askedAtMs = Client.portsOf(zk).clock.monotonicMs();
    const [, children] = await Promise.all([zk.sync("/", { signal }), zk.children(parent, { signal })]);
    if (!children.includes(name)) throw nodeDeleted(node);
    const blocker = blockerOf(lineOf(children), name);
    if (blocker === undefined) {
      // An answer that took this long, or whose connection is gone, proves nothing now.
      if (zk.state === "connected" && Lease.leftMs(zk, askedAtMs) > 0) return hold(zk, node, askedAtMs);
    } else if (wait) await changeOf(zk, childOf(parent, blocker), signal);
    else return undefined;
  }
}

async function changeOf(zk: Client, path: string, signal: AbortSignal | undefined): Promise<void> {
  let stopListening = () => {};
  await new Promise((resolve, reject) => {
    stopListening = onAbort(signal, () => reject(signal?.reason));
    // `exists` would leave a watch behind on a node that is already gone.
    zk.get(path, { signal, onChange: resolve }).catch(reject);
  })
    .catch(ignoring("NoNode"))
    .finally(() => stopListening());
}

function hold(zk: Client, node: OwnedNode, confirmedAtMs: number): Lock {
  const lease = new Lease(zk, node.path, confirmedAtMs);
  const watchNode = (event?: ChangeEvent): void => {
    if (lease.signal.aborted) return;
    if (event?.type === "deleted") lease.end(nodeDeleted(node));
    else zk.get(node.path, { onChange: watchNode }).catch((error) => lease.end(error));
  };
  watchNode();
  let released: Promise<void> | undefined;
  const release = (): Promise<void> => {
    lease.end();
    released ??= deleteOwned(zk, node);
    return released;
  };
  return { token: node.stat.czxid, signal: lease.signal, path: node.path, release, [Symbol.asyncDispose]: release };
}

function nodeDeleted({ path }: OwnedNode): Error {
  return errorOf("NoNode", { path, reason: "the lock's node was deleted" });
}
