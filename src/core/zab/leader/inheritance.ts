import type { Reader } from "../../../protocol/jute.ts";
import type { RequestProcessor } from "../context.ts";
import type { Succession } from "../succession.ts";

/** Renews the sessions that a learner lists as heard from. */
export function touchAll(processor: RequestProcessor, touches: Reader): void {
  while (touches.remaining > 0) processor.touch(touches.long(), touches.int());
}

/**
 * The sessions' deadlines, on their way from the leader that handed over. The heir begins as any new leader does, with
 * a whole timeout for each session. It takes up the old deadlines only when every learner of the old leader has said
 * whom it last heard from, and counts them from that moment. So a handover can make no session expire early, and if a
 * report does not come in time, the whole timeouts stand.
 */
export class Inheritance {
  private readonly awaited: Set<number>;

  constructor(
    private readonly succession: Succession,
    private readonly untilMs: number,
  ) {
    this.awaited = new Set(succession.reporters);
  }

  /** It has an entry for each of the old sessions, so it is not kept for longer. */
  isOver(nowMs: number): boolean {
    return this.awaited.size === 0 || nowMs > this.untilMs;
  }

  /** The touches of this member's report have been applied. */
  reported(id: number, epoch: number, processor: RequestProcessor): void {
    if (epoch !== this.succession.epoch || !this.awaited.delete(id) || this.awaited.size > 0) return;
    processor.inheritDeadlines(this.succession.remainingMs);
  }
}
