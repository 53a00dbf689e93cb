import { randomBytes } from "node:crypto";
// The global of this name is a getter, and each reply reads the clock.
import { performance } from "node:perf_hooks";
import type { Clock, Random, Timer } from "../../base/ports.ts";

/** Node fires a longer timeout at once. */
const MAX_TIMEOUT_MS = 2 ** 31 - 1;

export class NodeClock implements Clock {
  private deferred: (() => void)[] = [];

  monotonicMs(): number {
    return performance.now();
  }

  wallMs(): number {
    return Date.now();
  }

  after(delayMs: number, action: () => void): Timer {
    const dueMs = performance.now() + delayMs;
    const wait = (leftMs: number) => setTimeout(wake, Math.min(Math.ceil(leftMs), MAX_TIMEOUT_MS));
    // Node counts from the start of the loop's turn, so a timeout may fire early.
    const wake = () => {
      const leftMs = dueMs - performance.now();
      if (leftMs > 0) timeout = wait(leftMs);
      else action();
    };
    let timeout: NodeJS.Timeout = wait(Math.max(delayMs, 0));
    return { cancel: () => clearTimeout(timeout) };
  }

  defer(action: () => void): void {
    if (this.deferred.push(action) === 1) setImmediate(this.runDeferred);
  }

  private readonly runDeferred = (): void => {
    const actions = this.deferred;
    this.deferred = [];
    for (const action of actions) action();
  };
}

export const nodeRandom: Random = { bytes: randomBytes, fraction: Math.random };
