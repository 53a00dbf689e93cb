import type { Clock } from "../base/ports.ts";

const listenersBySignal = new WeakMap<AbortSignal, Set<() => void>>();

/**
 * Runs `action` when the signal aborts, and returns what undoes that. All actions share one listener: Node warns past
 * ten on a signal and takes linear time to add each, and one signal often covers thousands of pipelined calls.
 */
export function onAbort(signal: AbortSignal | undefined, action: () => void): () => void {
  if (!signal) return () => {};
  const actions = listenersBySignal.get(signal) ?? listen(signal);
  actions.add(action);
  return () => void actions.delete(action);
}

function listen(signal: AbortSignal): Set<() => void> {
  const actions = new Set<() => void>();
  listenersBySignal.set(signal, actions);
  signal.addEventListener("abort", () => {
    for (const action of actions) action();
  });
  return actions;
}

/** Settles like `work`, or rejects as soon as the signal aborts. The work itself goes on. */
export function abortable<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  return new Promise((resolve, reject) => {
    if (signal?.aborted) reject(signal.reason);
    const stopListening = onAbort(signal, () => reject(signal?.reason));
    work.then(resolve, reject).finally(stopListening);
  });
}

/** Resolves once the signal has aborted. */
export function aborted(signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => (signal.aborted ? resolve() : onAbort(signal, resolve)));
}

/** Rejects as soon as a signal aborts, and then leaves no timer. */
export async function sleep(clock: Clock, delayMs: number, ...signals: (AbortSignal | undefined)[]): Promise<void> {
  let wake = (): void => {};
  const due = new Promise<void>((resolve) => (wake = resolve));
  const timer = clock.after(delayMs, wake);
  await signals.reduce(abortable, due).finally(() => timer.cancel());
}
