import type { Clock } from "./ports.ts";

/** Returns a function that, however often it is called in a turn, has `action` run once at that turn's end. */
export function oncePerTurn(clock: Clock, action: () => void): () => void {
  let isDue = false;
  const run = (): void => {
    isDue = false;
    action();
  };
  return () => {
    if (isDue) return;
    isDue = true;
    clock.defer(run);
  };
}

/** Runs `action` every `intervalMs` until it is cancelled, which the action itself may do. */
export function repeat(clock: Clock, intervalMs: number, action: () => void): { cancel(): void } {
  const run = (): void => {
    timer = clock.after(intervalMs, run);
    action();
  };
  let timer = clock.after(intervalMs, run);
  return { cancel: () => timer.cancel() };
}

/**
 * Runs long work one step a turn, so that clients are served meanwhile. The first step runs at once. Work that must
 * wait for more than the next turn yields a function, which is handed the way to resume it.
 */
export function background<T>(clock: Pick<Clock, "defer">, work: Iterator<Pause, T>, done?: (result: T) => void): void {
  const resume = (): void => clock.defer(step);
  const step = (): void => {
    const result = work.next();
    if (result.done) done?.(result.value);
    else if (result.value) result.value(resume);
    else resume();
  };
  step();
}

/** Work that also yields text pauses with an empty piece. */
export type Pause = undefined | "" | ((resume: () => void) => void);

/** Runs work that yields between its steps to its end, for when nothing else waits for a turn. */
export function allAtOnce<T>(work: Iterator<unknown, T>): T {
  for (;;) {
    const step = work.next();
    if (step.done) return step.value;
  }
}
