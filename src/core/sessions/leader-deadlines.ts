import type { Clock } from "../../base/ports.ts";
import type { SessionId } from "../../base/zxid.ts";
import type { Reader } from "../../protocol/jute.ts";
import type { Config } from "../config/config.ts";
import {
  type DeadlineReport,
  type DeadlineTable,
  encodeTable,
  MAX_TABLE_SESSIONS,
  readReport,
  readTable,
  type TableEntry,
} from "./deadline-table.ts";
import type { MemberDeadlines } from "./member-deadlines.ts";
import type { SessionTracker } from "./tracker.ts";

/** A deadline from the last leader, which holds once each of the servers has said when it last heard the client. */
interface Carried {
  deadlineMs: number;
  readonly awaited: Set<number>;
}

/**
 * Carries the sessions' deadlines from one leader to the next, through an election or a handover alike.
 *
 * The leader sends every learner a table: for each session, the time that it has left and the servers at which it may
 * be connected. Since that table, a client can have been heard only at one of those servers, or by a resume, which is
 * in the log. So a new leader starts each session with its whole timeout, and goes back to the table's deadline once
 * all of that session's servers have reported. If one has restarted or does not come, the whole timeout stands. That
 * happens once, because the next table no longer lists that server.
 */
export class LeaderDeadlines {
  /** The epoch before this one, until the leader has its table. */
  wantedEpoch: number | undefined;
  private readonly carried = new Map<SessionId, Carried>();
  private readonly reporters = new Set<number>();
  private readonly lastSeenMs = new Map<number, number>();

  /** Without a table, any member may be holding any client. */
  constructor(
    private readonly config: Config,
    private readonly clock: Clock,
    private readonly tracker: SessionTracker,
    private readonly own: MemberDeadlines,
    members: readonly number[],
    previousEpoch: number,
  ) {
    const previous = own.tableOf(previousEpoch);
    this.wantedEpoch = previousEpoch;
    const nowMs = clock.monotonicMs();
    for (const id of members) this.lastSeenMs.set(id, nowMs);
    for (const [id, ms] of previous?.absentMs ?? []) this.lastSeenMs.set(id, nowMs - ms);
    for (const [sessionId, session] of tracker.sessions) {
      session.servers = previous?.sessions.get(sessionId)?.servers ?? members;
      for (const id of session.servers) if (!this.lastSeenMs.has(id)) this.lastSeenMs.set(id, nowMs);
    }
    if (previous) this.takeUp(previous);
    this.reported(config.serverId, own.report(true));
  }

  /** A leader that has no table of its own, as after a restart, gets one from a learner. */
  receiveTable(data: Reader): void {
    if (this.wantedEpoch !== undefined) this.takeUp(readTable(data));
  }

  /** Returns whether this is the server's first report, after which a new table is due. */
  receiveReport(server: number, data: Reader): boolean {
    const report = readReport(data);
    this.reported(server, report);
    return report.isComplete;
  }

  /** The leader keeps each table too, since it may be elected again. */
  makeTable(epoch: number, learners: readonly number[], isMember: (id: number) => boolean): Buffer {
    const { serverId } = this.config;
    this.reported(serverId, this.own.report(false));
    const bytes = encodeTable(this.table([serverId, ...learners], isMember));
    this.own.keep(bytes, epoch);
    return bytes;
  }

  private takeUp(previous: DeadlineTable): void {
    this.wantedEpoch = undefined;
    const nowMs = this.clock.monotonicMs();
    for (const [sessionId, { remainingMs, servers }] of previous.sessions) {
      if (servers.some((id) => this.reporters.has(id))) continue;
      this.carry(sessionId, { deadlineMs: nowMs + remainingMs, awaited: new Set(servers) });
    }
  }

  private reported(server: number, report: DeadlineReport): void {
    const nowMs = this.clock.monotonicMs();
    this.reporters.add(server);
    for (const sessionId of (report.isComplete ? this.tracker.sessions : report.sessions).keys()) {
      const session = this.tracker.sessions.get(sessionId);
      const entry = report.sessions.get(sessionId);
      if (session?.servers.includes(server) && !entry?.isConnected) {
        session.servers = session.servers.filter((id) => id !== server);
        // The client's last touch may still be on its way, and no next leader will ask this server about it.
        if (entry && !report.isComplete) this.tracker.touch(sessionId, entry.remainingMs);
      }
      const carried = this.carried.get(sessionId);
      if (!carried || !entry || !carried.awaited.delete(server)) continue;
      carried.deadlineMs = Math.max(carried.deadlineMs, nowMs + entry.remainingMs);
      this.carry(sessionId, carried);
    }
    // A server that knew nothing of a session has restarted, and what it hears from now on says nothing of the past.
    for (const [sessionId, { awaited }] of this.carried) if (awaited.has(server)) this.carried.delete(sessionId);
  }

  private table(present: readonly number[], isMember: (id: number) => boolean): DeadlineTable {
    const nowMs = this.clock.monotonicMs();
    for (const id of present) this.lastSeenMs.set(id, nowMs);
    const absentMs = new Map<number, number>();
    for (const [id, seenMs] of this.lastSeenMs) if (seenMs < nowMs) absentMs.set(id, nowMs - seenMs);
    for (const [id, ms] of absentMs) {
      // A member that is away may be holding its clients until it returns. An absence is noticed only at each table.
      if (ms <= (isMember(id) ? this.config.holdMs : 0) + 2 * this.config.tickMs) continue;
      this.reported(id, { isComplete: true, sessions: new Map() });
      this.lastSeenMs.delete(id);
    }
    const sessions = new Map<SessionId, TableEntry>();
    for (const tracked of [this.tracker.sessions, this.tracker.expired]) {
      for (const [sessionId, { deadlineMs, servers }] of tracked) {
        if (sessions.size === MAX_TABLE_SESSIONS) break;
        sessions.set(sessionId, { remainingMs: deadlineMs - nowMs, servers });
      }
    }
    return { absentMs, sessions };
  }

  private carry(sessionId: SessionId, carried: Carried): void {
    if (carried.awaited.size > 0) {
      this.carried.set(sessionId, carried);
      return;
    }
    this.carried.delete(sessionId);
    const session = this.tracker.sessions.get(sessionId);
    if (session && !session.wasHeard) session.deadlineMs = Math.min(session.deadlineMs, carried.deadlineMs);
  }
}
