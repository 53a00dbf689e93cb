/** A command exits with 0 if it has done all that was asked, and with 1 if it failed. These are the other cases. */

import { constants } from "node:os";

/** It ran to its end, but part of what was asked does not hold: a member is down, or a node was left as it was. */
export const INCOMPLETE = 2;

/** What a shell reports for a program that this signal has ended. */
export function statusAfter(signal: NodeJS.Signals): number {
  return 128 + constants.signals[signal];
}
