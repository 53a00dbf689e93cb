import type { MemberParts } from "./ensemble-identity.ts";

/** Between two resyncs. What goes wrong again sooner than this will not be mended by another. */
const RESYNC_GAP_TICKS = 300;

/** What this member knows of its tree's being wrong. A difference alone does not say whose is: see `DigestVote`. */
export class Divergence {
  /** Its tree is not its leader's, so it serves no clients. */
  isDisputed = false;
  /** A quorum agrees on another tree, so it does not vote either. */
  isProven = false;
  private lastResyncMs = -Infinity;

  constructor(private readonly context: MemberParts) {
    context.health.watch("differs", () => {
      if (this.isProven) {
        return "Its tree has gone wrong again soon after a resync, so it neither serves nor votes. Check this machine's memory and disk.";
      }
      if (!this.isDisputed) return undefined;
      return "Its tree differs from the leader's. It serves no clients until a quorum of Zabra members shows which is right, or it is repaired.";
    });
  }

  get mayResync(): boolean {
    const { ports, config } = this.context;
    return ports.clock.monotonicMs() - this.lastResyncMs > RESYNC_GAP_TICKS * config.tickMs;
  }

  /** Between roles. From here on the member is under repair. */
  setAsideIfDue(): void {
    const { ports, history } = this.context;
    if (!this.isProven || !this.mayResync) return;
    this.lastResyncMs = ports.clock.monotonicMs();
    this.isProven = this.isDisputed = false;
    const movedTo = history.setAside().join(" and ");
    ports.log.error("A quorum agrees on another tree, so this server has set its data aside to resync", { movedTo });
  }
}
