import { poll } from "../../src/testing/wait.ts";

/** Polls until the condition gives a truthy value, and returns it. A condition that throws is tried again. */
export function waitFor<T>(condition: () => T | Promise<T>, what = String(condition), timeoutMs = 30_000) {
  let cause: unknown;
  const probe = async () => {
    try {
      return await condition();
    } catch (error) {
      cause = error;
      return undefined;
    }
  };
  return poll(probe, timeoutMs, () => new Error(`Timed out waiting for ${what}`, { cause }));
}
