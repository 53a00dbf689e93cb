import type { Clock } from "../../../base/ports.ts";
import type { Config } from "../../config/config.ts";
import { ownSilenceLimitMs, tickLimit } from "../time-limits.ts";

/** Java ignores a vote for nobody and may not answer it, so a member cannot wait for ever to hear a quorum. */
const LISTEN_MS = 2500;

/**
 * Whether this member puts itself forward. The member with the latest history wins every election that it stands in,
 * also when nobody can reach its quorum port or it hears nobody. So a member with cause to think that holds back, and
 * the others elect the best among themselves. That is safe: they are a quorum, and so hold all that was committed.
 */
export class BackOff {
  private failures = 0;
  private withdrawnUntilMs = 0;
  private listensUntilMs = 0;

  constructor(
    private readonly config: Config,
    private readonly clock: Clock,
  ) {}

  /** How long this member, once elected, waits for a quorum to connect. It doubles in case they are merely slow. */
  get patienceMs(): number {
    const { config } = this;
    return Math.min(2 * ownSilenceLimitMs(config) * 2 ** this.failures, tickLimit(config, "initLimit").ms);
  }

  /** It was chosen, and no quorum came. It stays out for long enough that the next in line can fail likewise. */
  withdraw(): void {
    this.withdrawnUntilMs = this.clock.monotonicMs() + 2 * this.patienceMs;
    this.failures++;
  }

  /** It has a leader, or is one. */
  succeeded(): void {
    this.failures = 0;
  }

  /** A member that may be deaf waits until it has heard a quorum in this round. */
  beginRound(mayBeDeaf: boolean): void {
    this.listensUntilMs = mayBeDeaf ? this.clock.monotonicMs() + LISTEN_MS : 0;
  }

  stands(hearsQuorum: boolean): boolean {
    const nowMs = this.clock.monotonicMs();
    return nowMs >= this.withdrawnUntilMs && (hearsQuorum || nowMs >= this.listensUntilMs);
  }
}
