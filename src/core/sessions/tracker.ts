import type { Clock, Timer } from "../../base/ports.ts";
import { repeat } from "../../base/turn.ts";
import type { SessionId } from "../../base/zxid.ts";

/** A pause of the process is measured to within this. */
const MAX_LOOK_MS = 200;

export interface TrackedSession {
  /** The longest timeout that the session has been granted. */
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

/** Ends sessions that fall silent. The leader tracks all global sessions, and each server its local ones. */
export class SessionTracker {
  readonly sessions = new Map<SessionId, TrackedSession>();
  /** At the leader, those whose end is not committed yet. A next leader may find them alive, and must not renew them. */
  readonly expired = new Map<SessionId, TrackedSession>();
  expiredCount = 0;
  private readonly timer: Timer;
  private readonly lookMs: number;
  private lastLookMs: number;
  private looks = 0;
  private readonly looksPerCheck: number;

  constructor(
    private readonly clock: Clock,
    private readonly tickMs: number,
    private readonly expire: (sessionId: SessionId, session: TrackedSession) => void,
  ) {
    this.lastLookMs = clock.monotonicMs();
    this.looksPerCheck = Math.ceil(tickMs / 2 / MAX_LOOK_MS);
    this.lookMs = tickMs / 2 / this.looksPerCheck;
    this.timer = repeat(clock, this.lookMs, () => this.look());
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

  /** Returns the time that the session had left. */
  remove(sessionId: SessionId): number {
    const deadlineMs = this.sessions.get(sessionId)?.deadlineMs ?? 0;
    this.sessions.delete(sessionId);
    return Math.ceil(deadlineMs - this.clock.monotonicMs());
  }

  stop(): void {
    this.timer.cancel();
  }

  /** Each half tick, it also ends the sessions that are due. */
  private look(): void {
    const nowMs = this.clock.monotonicMs();
    const gapMs = nowMs - this.lastLookMs;
    this.lastLookMs = nowMs;
    // While this process stood still it could hear from nobody, so that time does not count against a session.
    // One that has been heard from since the pause has its whole timeout already.
    if (gapMs > this.lookMs + this.tickMs / 4) {
      for (const session of this.sessions.values()) {
        session.deadlineMs += Math.max(0, Math.min(gapMs, nowMs + session.timeoutMs - session.deadlineMs));
      }
    }
    if (++this.looks % this.looksPerCheck !== 0) return;
    for (const [sessionId, session] of this.sessions) {
      if (session.deadlineMs > nowMs) continue;
      this.sessions.delete(sessionId);
      this.expiredCount++;
      this.expire(sessionId, session);
    }
  }
}
