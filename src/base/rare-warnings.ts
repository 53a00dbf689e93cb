import type { Log, LogFields } from "./ports.ts";

const MAX_REMEMBERED = 1000;

/** A fault that lasts, such as a refused peer that redials, is logged only once in each interval. */
export class RareWarnings {
  private readonly loggedAtMs = new Map<string, number>();

  constructor(
    private readonly log: Log,
    private readonly nowMs: () => number,
    private readonly intervalMs = 5 * 60_000,
  ) {}

  /** Warnings with one key are of one fault. */
  warn(message: string, fields: LogFields, key = JSON.stringify([message, fields])): void {
    if (Math.abs(this.nowMs() - (this.loggedAtMs.get(key) ?? -Infinity)) < this.intervalMs) return;
    if (this.loggedAtMs.size >= MAX_REMEMBERED) this.loggedAtMs.clear();
    this.loggedAtMs.set(key, this.nowMs());
    this.log.warn(message, fields);
  }
}
