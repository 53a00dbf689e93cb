import { setTimeout as delay } from "node:timers/promises";

export const PATIENCE_MS = 120_000;

/** As `waitFor`, but it looks seldom enough to cost little over an hour, and an error ends the wait. */
export async function until<T>(condition: () => T | Promise<T>, what: string, everyMs = 50): Promise<T> {
  const deadline = performance.now() + PATIENCE_MS;
  for (;;) {
    const value = await condition();
    if (value) return value;
    if (performance.now() > deadline) throw new Error(`Timed out waiting for ${what}`);
    await delay(everyMs);
  }
}

export const anyOf = <T>(items: readonly T[]) => items[Math.floor(Math.random() * items.length)];

export function shuffled<T>(items: readonly T[]) {
  const left = [...items];
  return items.map(() => left.splice(Math.floor(Math.random() * left.length), 1)[0]);
}
