import { childOf, nameOf, parentOf, pathProblem } from "../../protocol/paths.ts";
import { abortable } from "../abort.ts";
import { Client } from "../client.ts";
import { lockWaits, timed } from "../diagnostics.ts";
import { errorOf, ignoring } from "../errors.ts";
import { asTask } from "../keep-session.ts";
import { retrying } from "../retrying.ts";
import type { Abortable, Data } from "../types.ts";
import { confirmed, hold, nodeDeleted, type Release, waitBriefly } from "./holding.ts";
import { blockerOf, type ContenderKind, type LockMode, lineOf, newNamePrefix } from "./line.ts";
import { createOwned, deleteOwned, findOwned, type OwnedNode } from "./owned-node.ts";
import { changeAfter } from "./views.ts";

export interface LockOptions extends Abortable {
  /** "read" and "write" are the two sides of a read-write lock. Default "exclusive". */
  readonly mode?: LockMode;
  /** Stored in the lock's node, to show who holds it or waits for it. */
  readonly data?: Data;
}

/** An operation for a `multi`, which then fails with NoNode unless the lock is still held. */
export interface Fence {
  readonly op: "check";
  readonly path: string;
}

export interface Lock extends AsyncDisposable {
  /** A fencing token: the czxid of the lock's node, which is above that of every holder it had to wait for. */
  readonly token: bigint;
  /** Aborts before another can have the lock, and at its release. */
  readonly signal: AbortSignal;
  /** The lock's own node. */
  readonly path: string;
  readonly fence: Fence;
  release: Release;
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
    return await asTask(zk, async () => work(lock));
  } finally {
    await lock.release();
  }
}

/** A contender whose node is deleted, alone or with the lock's path, goes to the end of the line. */
function contend(zk: Client, path: string, options: LockOptions, wait: boolean): Promise<Lock | undefined> {
  return waitInLine(zk, path, options.signal, () => contendOnce(zk, path, options, wait));
}

/** Repeats the attempt while its node is deleted under it, and publishes the whole wait. */
export function waitInLine<T>(
  zk: Client,
  path: string,
  signal: AbortSignal | undefined,
  attempt: () => Promise<T>,
): Promise<T> {
  const wait = () => retrying(attempt, signal, "NoNode");
  if (!lockWaits.hasSubscribers) return wait();
  return timed(Client.portsOf(zk).clock, wait, (outcome) =>
    lockWaits.publish({ sessionId: zk.sessionId, path, ...outcome }),
  );
}

async function contendOnce(zk: Client, path: string, options: LockOptions, wait: boolean): Promise<Lock | undefined> {
  const { mode = "exclusive", data, signal } = options;
  signal?.throwIfAborted();
  checkPath(path);
  const entering = enterLine(zk, path, mode, data);
  const leave = async () => deleteOwned(zk, await entering);
  try {
    const lock = await takeTurn(zk, await abortable(entering, signal), wait, signal);
    if (!lock) await waitBriefly(zk, leave(), signal);
    return lock;
  } catch (error) {
    // The caller need not wait for a connection to learn that it has given up.
    leave().catch(() => {});
    throw error;
  }
}

export function checkPath(path: string): void {
  const reason = pathProblem(path);
  if (reason) throw errorOf("BadArguments", { path, reason });
}

export function checkCount(path: string, name: string, value: number, most: number, least = 1): void {
  if (Number.isInteger(value) && value >= least && value <= most) return;
  throw errorOf("BadArguments", { path, reason: `${name} must be a whole number from ${least} to ${most}` });
}

export function enterLine(zk: Client, path: string, kind: ContenderKind, data: Data | undefined): Promise<OwnedNode> {
  const prefix = newNamePrefix(kind, Client.portsOf(zk).random);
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
    const { value: children, atMs } = await confirmed(zk, () => zk.children(parent, { signal }), signal);
    if (!children.includes(name)) throw nodeDeleted(node);
    const blocker = blockerOf(lineOf(children), name);
    if (blocker === undefined) return holdLock(zk, node, atMs);
    if (!wait) return undefined;
    // `exists` would leave a watch behind on a node that is already gone.
    await changeAfter((options) => zk.get(childOf(parent, blocker), options).catch(ignoring("NoNode")), signal);
  }
}

export function holdLock(zk: Client, node: OwnedNode, confirmedAtMs: number): Lock {
  zk.signal.throwIfAborted();
  const noteReleased = Client.noteHolding(zk);
  const { signal, release } = hold(zk, node, confirmedAtMs, () => {
    const removal = deleteOwned(zk, node);
    noteReleased();
    return removal;
  });
  // No other node ever has this name, and a holder stays one for as long as its node exists.
  const fence = { op: "check", path: node.path } as const;
  return { token: node.stat.czxid, signal, path: node.path, fence, release, [Symbol.asyncDispose]: release };
}
