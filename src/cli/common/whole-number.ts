import { InvalidArgumentError } from "commander";

/** Reads an option's value, for commander. */
export function wholeNumberFrom(least: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text.trim()) && Number.isSafeInteger(Number(text)) && Number(text) >= least) return Number(text);
    throw new InvalidArgumentError(`It must be a whole number${least > 0 ? `, ${least} or more` : ""}.`);
  };
}
