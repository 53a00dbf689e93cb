import type { Timer } from "../base/ports.ts";
import { onAbort } from "./abort.ts";
import { Client } from "./client.ts";
import { hasCode, ignoring, isInterruption, type ZooKeeperError } from "./errors.ts";
import type { SessionOptions } from "./types.ts";

export interface RetryOptions {
  /** Hears why no new session could be had, once every `connectTimeoutMs`. Default: a process warning. */
  readonly onRetry?: (error: ZooKeeperError) => void;
}

/** `keepSession`, with `open` in the place of `connect`. */
export async function runSessions<Options extends SessionOptions & RetryOptions>(
  open: (options: Options) => Promise<Client>,
  work: (zk: Client) => unknown,
  options: Options,
): Promise<void> {
  const { signal } = options;
  try {
    let zk = await open(options);
    while (await runUntilExpiry(zk, work, signal)) zk = await replace(zk, open, options);
  } catch (error) {
    if (!signal?.aborted || error !== signal.reason) throw error;
  }
}

/** Returns whether the session expired under the work. */
async function runUntilExpiry(zk: Client, work: (zk: Client) => unknown, signal?: AbortSignal): Promise<boolean> {
  let deadline: Timer | undefined;
  // Others must not get the work's locks while it is still ending. They wait no longer than they would after a crash.
  const stopListening = onAbort(signal, () => {
    Client.stopCalls(zk);
    deadline = Client.portsOf(zk).clock.after(zk.sessionTimeoutMs, () => void zk.close());
  });
  try {
    signal?.throwIfAborted();
    await work(zk);
  } catch (error) {
    if (!isInterruption(error, zk.signal)) throw error;
  } finally {
    stopListening();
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
      if (!hasCode(error, "ConnectionLoss", "SessionExpired")) throw error;
      options.signal?.throwIfAborted();
      if (options.onRetry) options.onRetry(error);
      else process.emitWarning(error);
    }
  }
}
