import type { Clock, Timer } from "./ports.ts";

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
export function repeat(clock: Clock, intervalMs: number, action: () => void): Timer {
  const run = (): void => {
    timer = clock.after(intervalMs, run);
    action();
  };
  let timer = clock.after(intervalMs, run);
  return { cancel: () => timer.cancel() };
}

/** Runs long work one step a turn, so that clients are served meanwhile. The first step runs at once. */
export function background<T>(clock: Clock, work: Iterator<Pause, T>, done?: (result: T) => void): Timer {
  let timer: Timer | undefined;
  let isCancelled = false;
  const step = (): void => {
    if (isCancelled) return;
    const result = work.next();
    if (result.done) done?.(result.value);
    else if (typeof result.value === "number") timer = clock.after(result.value, step);
    else if (result.value) result.value(step);
    else clock.defer(step);
  };
  step();
  return {
    cancel() {
      isCancelled = true;
      timer?.cancel();
    },
  };
}

/**
 * What work waits for: the next turn, so many milliseconds, or whatever a function arranges, which is handed the way to
 * resume it. Work that also yields text asks for the next turn with an empty piece.
 */
export type Pause = undefined | "" | number | ((resume: () => void) => void);

/** Runs work that yields between its steps to its end, for when nothing else waits for a turn. */
export function allAtOnce<T>(work: Iterator<unknown, T>): T {
  for (;;) {
    const step = work.next();
    if (step.done) return step.value;
  }
}
