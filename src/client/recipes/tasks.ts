import { onAbort } from "../abort.ts";
import type { Client } from "../client.ts";
import { isInterruption } from "../errors.ts";
import { type Held, keepHolding } from "./holding.ts";

/** Tasks that end together. The first to fail tells the others to stop. */
export class Tasks {
  private readonly stop = new AbortController();
  readonly signal: AbortSignal = this.stop.signal;
  private readonly running = new Set<Promise<unknown>>();
  private failure: { error: unknown } | undefined;

  /** Settles once `first`, and every task that was started meanwhile, has ended. */
  static async run(signals: (AbortSignal | undefined)[], first: (tasks: Tasks) => Promise<void>): Promise<void> {
    for (const signal of signals) signal?.throwIfAborted();
    const tasks = new Tasks();
    const listeners = signals.map((signal) => onAbort(signal, () => tasks.stop.abort(signal?.reason)));
    tasks.start(() => first(tasks));
    while (tasks.running.size > 0) await Promise.all(tasks.running);
    for (const stopListening of listeners) stopListening();
    if (tasks.failure) throw tasks.failure.error;
  }

  /** Resolves when the task has ended, in whatever way. */
  start(task: () => Promise<void>): Promise<unknown> {
    const running: Promise<unknown> = task()
      .catch((error) => {
        if (!isInterruption(error, this.signal)) this.failure ??= { error };
        this.stop.abort();
      })
      .finally(() => this.running.delete(running));
    this.running.add(running);
    return running;
  }
}

/** `keepHolding`, which also resolves once the signal has aborted and the work has ended. */
export async function keepHoldingUntil<T extends Held>(
  zk: Client,
  signal: AbortSignal | undefined,
  acquire: () => Promise<T>,
  work: (held: T) => Promise<void>,
): Promise<void> {
  try {
    await keepHolding(zk, async () => signal?.throwIfAborted() ?? acquire(), work);
  } catch (error) {
    if (!signal?.aborted || error !== signal.reason) throw error;
  }
}
