/**
 * A restore must begin an epoch above every one that the ensemble has used, and the data that would tell which is gone.
 * The clock can stand in for it: an epoch that counts seconds is above all earlier ones, as long as there has been less
 * than one election a second since the last restore.
 */

const ORIGIN_MS = Date.UTC(2020, 0, 1);

/** A clock that is far ahead must not use up the epochs. The true one gets here in 2083. */
const LAST_CLOCK_EPOCH = 2_000_000_000;

/** Any epoch from here on has come from the clock, which passed it in 2023. */
export const FIRST_CLOCK_EPOCH = 100_000_000;

/** 0 if the clock is plainly wrong. */
export function clockEpoch(wallMs: number): number {
  const seconds = Math.floor((wallMs - ORIGIN_MS) / 1000);
  return seconds >= FIRST_CLOCK_EPOCH && seconds <= LAST_CLOCK_EPOCH ? seconds : 0;
}
