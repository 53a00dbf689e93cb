import { messageOf } from "../base/assert.ts";
import type { Timer } from "../base/ports.ts";
import { aborted, onAbort, sleep } from "./abort.ts";
import { Client } from "./client.ts";
import { errorOf, hasCode, ignoring, isInterruption, type ZooKeeperError } from "./errors.ts";
import type { SessionOptions } from "./types.ts";

export interface RetryOptions {
  /** Hears why each attempt at a new session has failed. Default: a process warning. */
  readonly onRetry?: (error: ZooKeeperError) => void;
  /** How long work that was told to stop keeps its locks. Default: the session's timeout. */
  readonly stopTimeoutMs?: number;
}

const RETRY_PAUSE_MS = 1000;

const tasksByClient = new WeakMap<Client, Set<Promise<void>>>();

/**
 * Runs work that `keepSession` waits for before it closes the session. Its own function may end sooner, as a
 * `Promise.all` does at the first interruption.
 */
export async function asTask<T>(zk: Client, work: () => Promise<T>): Promise<T> {
  let end = (): void => {};
  const ended = new Promise<void>((resolve) => (end = resolve));
  tasksByClient.get(zk)?.add(ended);
  try {
    return await work();
  } finally {
    tasksByClient.get(zk)?.delete(ended);
    end();
  }
}

/** `keepSession`, with `open` in the place of `connect`. */
export async function runSessions<Options extends SessionOptions & RetryOptions>(
  open: (options: Options) => Promise<Client>,
  work: (zk: Client) => unknown,
  options: Options,
): Promise<void> {
  const { signal, stopTimeoutMs = 0 } = options;
  if (!(stopTimeoutMs >= 0)) throw errorOf("BadArguments", { reason: "stopTimeoutMs must be 0 or more" });
  try {
    let zk = await open(options);
    while (await runUntilExpiry(zk, work, options)) zk = await replace(zk, open, options);
  } catch (error) {
    if (!signal?.aborted || error !== signal.reason) throw error;
  }
}

/** Returns whether the session expired under the work. */
async function runUntilExpiry(
  zk: Client,
  work: (zk: Client) => unknown,
  { signal, stopTimeoutMs }: SessionOptions & RetryOptions,
): Promise<boolean> {
  const tasks = new Set<Promise<void>>();
  tasksByClient.set(zk, tasks);
  const overdue = new AbortController();
  let deadline: Timer | undefined;
  // Others must not get the work's locks while it is still ending. By default they wait as long as after a crash.
  const stop = (): void => {
    Client.stop(zk);
    deadline ??= Client.portsOf(zk).clock.after(stopTimeoutMs ?? zk.sessionTimeoutMs, () => {
      overdue.abort();
      void zk.close();
    });
  };
  const stopListening = onAbort(signal, stop);
  try {
    signal?.throwIfAborted();
    await work(zk);
  } catch (error) {
    if (!isInterruption(error, zk.signal)) throw error;
  } finally {
    stopListening();
    stop();
    await Promise.race([Promise.all(tasks), aborted(overdue.signal)]);
    deadline?.cancel();
    await zk.close();
  }
  if (zk.state === "auth-failed") throw zk.signal.reason;
  return zk.state === "expired";
}

/**
 * A client that finds no server declares its session expired by itself, but servers that were down or had no quorum
 * give that session a new timeout. Its ephemeral nodes would then stand in the way of its successor's, so the old
 * session is closed first. This keeps trying for as long as no server answers.
 */
async function replace<Options extends SessionOptions & RetryOptions>(
  old: Client,
  open: (options: Options) => Promise<Client>,
  options: Options,
): Promise<Client> {
  const session = { id: old.sessionId, password: old.sessionPassword };
  for (;;) {
    try {
      const survivor = await open({ ...options, session, readOnly: false }).catch(ignoring("SessionExpired"));
      if (!survivor) return await open({ ...options, session: undefined });
      await survivor.close();
    } catch (error) {
      options.signal?.throwIfAborted();
      if (hasCode(error, "AuthFailed", "SessionClosedRequireAuth")) throw error;
      const report = options.onRetry ?? process.emitWarning;
      if (hasCode(error, "ConnectionLoss", "SessionExpired")) report(error);
      else {
        // These options have worked before, so a profile or a `credentials` function fails only for now.
        report(errorOf("ConnectionLoss", { reason: messageOf(error) }));
        await sleep(Client.portsOf(old).clock, RETRY_PAUSE_MS, options.signal);
      }
    }
  }
}
