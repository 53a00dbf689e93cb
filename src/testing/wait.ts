import { setTimeout as sleep } from "node:timers/promises";

const POLL_MS = 20;

/** Polls until the probe gives a truthy value, and returns it. An error from the probe ends the wait. */
export async function poll<T>(
  probe: () => T | Promise<T>,
  timeoutMs: number,
  failure: () => Error,
): Promise<Exclude<T, false | null | undefined>> {
  const deadline = performance.now() + timeoutMs;
  for (;;) {
    const value = await probe();
    if (value) return value as Exclude<T, false | null | undefined>;
    if (performance.now() > deadline) throw failure();
    await sleep(POLL_MS);
  }
}
