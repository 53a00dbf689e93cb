import { hex, type SessionId } from "../../../src/base/zxid.ts";
import type { Replica } from "../../../src/core/server/replica.ts";
import type { Machine } from "../machine.ts";
import { SYNC_LIMIT } from "../setup.ts";
import type { SimStream } from "../stream.ts";
import { check } from "../timeline.ts";
import type { World } from "../world.ts";
import type { SessionRecord } from "./proposals.ts";
import { Renewals } from "./renewals.ts";

/** Shorter than any pause of a process. */
const LOOK_EVERY_MS = 45;

/** A learner's report can be late by syncLimit, and the leader looks for silent sessions once a tick. */
const GRACE_TICKS = SYNC_LIMIT + 3;

/** A request of the session was answered, so it must live until then, if the leader hears of it. */
interface SignOfLife {
  readonly session: SessionRecord;
  readonly untilMs: number;
}

/** A learner's link to a leader, on which its next ping reports the sessions that it has heard from. */
export class ReportingLink {
  readonly unreported: SignOfLife[] = [];
  private readonly reports: { readonly endsAtByte: number; readonly signs: SignOfLife[] }[] = [];
  private writtenBytes = 0;
  private readBytes = 0;

  constructor(private readonly heard: (sign: SignOfLife) => void) {}

  wrote(bytes: Buffer): void {
    this.writtenBytes += bytes.length;
  }

  pinged(): void {
    if (this.unreported.length > 0)
      this.reports.push({ endsAtByte: this.writtenBytes, signs: this.unreported.splice(0) });
  }

  wasRead(bytes: Buffer): void {
    this.readBytes += bytes.length;
    while (this.reports[0] && this.reports[0].endsAtByte <= this.readBytes)
      this.reports.shift()?.signs.forEach(this.heard);
  }
}

/**
 * Holds sessions to their timeouts, from what passes on the wire. A session must not end within its timeout of a
 * request that was answered and that the leader has had word of: this class raises `safeUntilMs`, and `Proposals` holds
 * each expiry to it. And a leader that is at work must end a session that has had no connection for its timeout.
 */
export class SessionChecks {
  private readonly links = new Map<Machine, ReportingLink>();
  /** The servers' ends of the connections on which clients have named or been given a session. */
  private readonly connections = new Map<SimStream, SessionRecord>();
  private readonly connectedAtMs = new Map<SessionRecord, number>();
  /** The leader, since when it has run without a pause, and whether it has run since the last look. */
  private steady: { readonly leadership: unknown; readonly sinceMs: number; hasRun: boolean } | undefined;

  /** What learners have answered within the last tick, and under which leader. A next leader must allow for it all. */
  private recent: { sign: SignOfLife; server: Machine; sentMs: number; leadership: unknown }[] = [];
  private readonly lastLedMs = new Map<unknown, number>();
  private readonly renewals: Renewals;

  constructor(private readonly world: World) {
    this.renewals = new Renewals(world, GRACE_TICKS * world.setup.tickMs);
    this.look();
  }

  link(learner: Machine, leader: Machine): ReportingLink {
    const link = new ReportingLink((sign) => this.heard(leader, sign));
    this.links.set(learner, link);
    // What it had yet to report to this leader is lost with its last link.
    const leadership = leader.replica?.writeProcessor;
    this.recent = this.recent.filter((each) => each.server !== learner || each.leadership !== leadership);
    return link;
  }

  connected(session: SessionRecord, serversEnd: SimStream): void {
    this.connections.set(serversEnd, session);
    this.renewals.connected(session);
    this.connectedAtMs.set(session, this.world.scheduler.nowMs);
  }

  /** A client sends a request. The result is to be called if it is answered. */
  sent(session: SessionRecord, server: Machine): () => void {
    const sign = { session, untilMs: this.world.scheduler.nowMs + session.timeoutMs };
    const leadership = server.replica?.writeProcessor;
    const link = server.isInQuorum ? this.links.get(server) : undefined;
    const recent = {
      sign,
      server,
      sentMs: this.world.scheduler.nowMs,
      leadership: this.world.leader?.replica?.writeProcessor,
    };
    return () => {
      if (link && recent.leadership) this.recent.push(recent);
      if (!leadership) link?.unreported.push(sign);
      else if (server.replica?.writeProcessor === leadership) this.heard(server, sign);
    };
  }

  /** What a deposed leader hears is lost. */
  private heard(leader: Machine, { session, untilMs }: SignOfLife): void {
    if (leader === this.world.leader) session.safeUntilMs = Math.max(session.safeUntilMs, untilMs);
  }

  private look(): void {
    const { scheduler, leader } = this.world;
    scheduler.after(LOOK_EVERY_MS, () => this.look());
    for (const [stream, session] of this.connections) {
      this.connectedAtMs.set(session, scheduler.nowMs);
      this.renewals.connected(session);
      if (!stream.host.streams.has(stream)) this.connections.delete(stream);
    }
    const leadership = leader?.replica?.writeProcessor;
    const isSteady = this.steady?.hasRun && this.steady.leadership === leadership;
    const steady = { leadership, sinceMs: (isSteady && this.steady?.sinceMs) || scheduler.nowMs, hasRun: false };
    this.steady = steady;
    this.renewals.look(LOOK_EVERY_MS, isSteady === true);
    if (leader) this.lastLedMs.set(leadership, scheduler.nowMs);
    this.recent = this.recent.filter(({ sign, sentMs, leadership: then }) => {
      // A partition can hold an answer back, so it may be old when it comes.
      if (sentMs <= (this.lastLedMs.get(then) ?? 0) - this.world.setup.tickMs) return false;
      if (leader && leadership !== then) this.heard(leader, sign);
      return !leader || leadership === then;
    });
    if (!leader?.replica || !leader.isChecked) return;
    leader.clock.after(0, () => (steady.hasRun = true));
    this.checkOverdue(leader.name, leader.replica, steady.sinceMs);
  }

  /** A leader that is stepping down proposes nothing, so each is judged as of its latest proposal. */
  private checkOverdue(who: string, { database }: Replica, steadySinceMs: number): void {
    const { proposals, setup } = this.world;
    const { step, proposedAtMs } = proposals.entryOf(database.loggedZxid, who);
    const silentMs = (session: SessionRecord): number =>
      proposedAtMs - Math.max(steadySinceMs, this.connectedAtMs.get(session) ?? Infinity);
    const isOverdue = (id: SessionId): boolean => {
      const session = proposals.sessions.get(id);
      return session !== undefined && silentMs(session) > session.longestTimeoutMs + GRACE_TICKS * setup.tickMs;
    };
    for (const id of step.sessions) {
      check(!isOverdue(id), "sessions end", () => `${who} keeps ${hex(id)} long after its timeout`);
    }
  }
}
