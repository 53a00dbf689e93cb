/** A command exits with 0 if it has done all that was asked, and with 1 if it failed. These are the other cases. */

import { constants } from "node:os";

/** It ran to its end, but part of what was asked does not hold: a member is down, or a node was left as it was. */
export const INCOMPLETE = 2;

/** What a shell reports for a program that this signal has ended. */
export function statusAfter(signal: NodeJS.Signals): number {
  return 128 + constants.signals[signal];
}

/**
 * Stands for a top-level `await`, which CommonJS lacks. If Node runs out of things to wait for before the work has
 * ended, the exit status is the one that Node would give, and not 0.
 */
export function runToEnd(work: Promise<unknown>): void {
  const cutShort = (): void => {
    process.exitCode ??= 13;
  };
  process.once("beforeExit", cutShort);
  void work.finally(() => process.off("beforeExit", cutShort));
}
