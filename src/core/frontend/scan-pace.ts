import type { Clock } from "../../base/ports.ts";

const BUDGET_MS = 10;

/**
 * Spreads searches of the journal over turns of the event loop. All of a dead server's clients come at once, and each
 * may need the whole journal searched. Done in one turn, that could keep this server silent until its peers give it up.
 */
export class ScanPace {
  /** When this turn's first search began. */
  private sinceMs: number | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly onNextTurn: () => void,
  ) {}

  mayScan(): boolean {
    const nowMs = this.clock.monotonicMs();
    if (this.sinceMs !== undefined) return nowMs - this.sinceMs < BUDGET_MS;
    this.sinceMs = nowMs;
    this.clock.defer(() => {
      this.sinceMs = undefined;
      this.onNextTurn();
    });
    return true;
  }
}
