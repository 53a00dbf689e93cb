import type { Clock, Timer } from "../../base/ports.ts";
import { repeat } from "../../base/turn.ts";
import type { SessionId } from "../../base/zxid.ts";

export interface TrackedSession {
  /** The longest that it has been granted. */
  timeoutMs: number;
  /** By the monotonic clock. */
  deadlineMs: number;
  /** The id of the server that may write for it. After an election the first to write claims it. */
  owner: number | undefined;
  /** False while this tracker knows the session only from the tree. */
  wasHeard: boolean;
  /** The servers at which its client may have a connection. See `LeaderDeadlines`. */
  servers: readonly number[];
}

/** Ends sessions that fall silent: the leader's has all global ones, and each server's its local ones. */
export class SessionTracker {
  readonly sessions = new Map<SessionId, TrackedSession>();
  expiredCount = 0;
  private readonly timer: Timer;
  private lastCheckMs: number;

  constructor(
    private readonly clock: Clock,
    private readonly tickMs: number,
    private readonly expire: (sessionId: SessionId) => void,
  ) {
    this.lastCheckMs = clock.monotonicMs();
    this.timer = repeat(clock, tickMs / 2, () => this.check());
  }

  add(sessionId: SessionId, timeoutMs: number, owner?: number): void {
    this.sessions.set(sessionId, {
      timeoutMs,
      deadlineMs: this.clock.monotonicMs() + timeoutMs,
      owner,
      wasHeard: owner !== undefined,
      servers: owner === undefined ? [] : [owner],
    });
  }

  /**
   * Word of a connection may come after word of a later one that was granted a longer timeout, so no touch brings a
   * deadline forward.
   */
  touch(sessionId: SessionId, timeoutMs?: number): TrackedSession | undefined {
    const session = this.sessions.get(sessionId);
    if (session) {
      session.wasHeard = true;
      session.deadlineMs = Math.max(session.deadlineMs, this.clock.monotonicMs() + (timeoutMs ?? session.timeoutMs));
    }
    return session;
  }

  stop(): void {
    this.timer.cancel();
  }

  private check(): void {
    const nowMs = this.clock.monotonicMs();
    const gapMs = nowMs - this.lastCheckMs;
    this.lastCheckMs = nowMs;
    // While this process stood still it could hear from nobody, so that time does not count against a session.
    if (gapMs > 0.75 * this.tickMs) for (const session of this.sessions.values()) session.deadlineMs += gapMs;
    for (const [sessionId, { deadlineMs }] of this.sessions) {
      if (deadlineMs > nowMs) continue;
      this.sessions.delete(sessionId);
      this.expiredCount++;
      this.expire(sessionId);
    }
  }
}
