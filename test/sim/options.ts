import { InvalidArgumentError } from "commander";

const MAX_SEED = 2 ** 32 - 1;

/** Reads the value of a command-line option. */
export function wholeNumber(least: number, most = MAX_SEED): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`It must be a whole number from ${least} to ${most}.`);
  };
}
