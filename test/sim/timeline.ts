import { createHash } from "node:crypto";
import type { Scheduler } from "./clock.ts";

/** A promise of Zabra's was broken. */
export class Violation extends Error {
  override readonly name = "Violation";
}

/** `problem` is only worked out when the rule is broken. */
export function check(holds: unknown, rule: string, problem: () => string): asserts holds {
  if (!holds) throw new Violation(`${rule}: ${problem()}`);
}

/** How often each thing happened, by group and name. */
export type Counts = Record<"faults" | "work" | "paths", Record<string, number>>;

/** All that happened in one run, to be read, counted and digested. */
export class Timeline {
  readonly lines: string[] = [];
  readonly counts: Counts = { faults: {}, work: {}, paths: {} };
  private readonly hash = createHash("sha256");

  constructor(private readonly scheduler: Scheduler) {}

  note(who: string, text: string): void {
    this.lines.push(`${this.scheduler.nowMs.toFixed(2).padStart(9)} ${who.padEnd(6)} ${text}`);
  }

  count(group: keyof Counts, name: string, times = 1): void {
    const counts = this.counts[group];
    counts[name] = (counts[name] ?? 0) + times;
  }

  /** For what belongs in the digest and is too much to read. */
  absorb(bytes: Buffer): void {
    this.hash.update(bytes);
  }

  digest(): string {
    return this.hash.copy().update(this.lines.join("\n")).digest("hex").slice(0, 32);
  }
}
