import type { Log } from "../../base/ports.ts";

const REPEAT_AFTER_MS = 5 * 60_000;
const MAX_REMEMBERED = 1000;

/** A refused peer redials for as long as it runs, so the same line is logged only once in a while. */
export class PeerRefusals {
  private readonly loggedAtMs = new Map<string, number>();

  constructor(private readonly log: Log) {}

  report(message: string, peer: string, cause: string, nowMs: number): void {
    const key = JSON.stringify([message, peer, cause]);
    if (nowMs < (this.loggedAtMs.get(key) ?? Number.NEGATIVE_INFINITY) + REPEAT_AFTER_MS) return;
    if (this.loggedAtMs.size >= MAX_REMEMBERED) this.loggedAtMs.clear();
    this.loggedAtMs.set(key, nowMs);
    this.log.warn(message, { peer, cause });
  }
}
