import type { Clock } from "../../base/ports.ts";
import type { SessionId } from "../../base/zxid.ts";
import { Reader } from "../../protocol/jute.ts";
import {
  type DeadlineReport,
  type DeadlineTable,
  encodeReport,
  encodeTable,
  MAX_TABLE_SESSIONS,
  type ReportEntry,
  readTable,
  type TableEntry,
} from "./deadline-table.ts";

/** For how many ticks past its deadline a session that has left is still reported. */
const REPORTED_TICKS = 5;

/** A session that has, or lately had, a connection to this server. */
export interface OwnClient {
  /** This is in served time, which `MemberDeadlines` explains. */
  deadlineMs: number;
  connections: number;
}

/**
 * What a member knows of the sessions' deadlines, for the next leader: the last leader's table, and when it heard from
 * its own clients. It outlives roles. Both count down in served time, which stands still while the member has no
 * leader, because its clients cannot be heard then. See `LeaderDeadlines` for how a new leader uses them.
 */
export class MemberDeadlines {
  /** The member has been away for so long that the leader takes these sessions' connections here for closed. */
  onUnlisted: (sessionId: SessionId) => void = () => {};
  private servedMs = 0;
  private lastBeatMs: number;
  private readonly own = new Map<SessionId, OwnClient>();
  private table: { readonly bytes: Buffer; readonly epoch: number; readonly atMs: number } | undefined;
  /** The table is out of date for the sessions that have been resumed since. */
  private readonly resumed = new Set<SessionId>();

  constructor(
    private readonly selfId: number,
    private readonly clock: Clock,
    private readonly tickMs: number,
    private readonly beatMs: number,
  ) {
    this.lastBeatMs = clock.monotonicMs();
  }

  /** The leader is at work. A gap of more than one beat was a pause or an election, and does not count. */
  beat(): void {
    const nowMs = this.clock.monotonicMs();
    this.servedMs += Math.min(nowMs - this.lastBeatMs, this.beatMs);
    this.lastBeatMs = nowMs;
  }

  connected(sessionId: SessionId, timeoutMs: number): OwnClient {
    const client = this.own.get(sessionId) ?? { deadlineMs: 0, connections: 0 };
    this.own.set(sessionId, client);
    client.connections++;
    this.heard(client, timeoutMs);
    return client;
  }

  heard(client: OwnClient, timeoutMs: number): void {
    client.deadlineMs = Math.max(client.deadlineMs, this.latestServedMs + timeoutMs);
  }

  /** The leader needs to hear of it only if the session is in the tree. */
  disconnected(sessionId: SessionId, isInTree: boolean): void {
    const client = this.own.get(sessionId);
    if (client && --client.connections === 0 && !isInTree) this.own.delete(sessionId);
  }

  /** The server is stopping, and will answer its clients no more. */
  disconnectAll(): void {
    for (const client of this.own.values()) client.connections = 0;
  }

  /** The record of a resume has been applied. */
  sessionResumed(sessionId: SessionId): void {
    if (this.table && this.resumed.add(sessionId).size > MAX_TABLE_SESSIONS) this.forgetTable();
  }

  sessionEnded(sessionId: SessionId): void {
    if (this.own.get(sessionId)?.connections === 0) this.own.delete(sessionId);
    this.resumed.delete(sessionId);
  }

  report(isComplete: boolean): DeadlineReport {
    const sessions = new Map<SessionId, ReportEntry>();
    for (const [sessionId, { deadlineMs, connections }] of this.own) {
      const remainingMs = deadlineMs - this.servedMs;
      const isConnected = connections > 0;
      if (!isConnected && remainingMs < -REPORTED_TICKS * this.tickMs) this.own.delete(sessionId);
      else if (isComplete || !isConnected) sessions.set(sessionId, { remainingMs, isConnected });
    }
    return { isComplete, sessions };
  }

  /** The table is decoded only if it is needed. */
  keep(bytes: Buffer, epoch: number): void {
    this.table = { bytes, epoch, atMs: this.latestServedMs };
    this.resumed.clear();
  }

  /** The tree has been replaced, so the member may have missed the record of a resume. */
  forgetTable(): void {
    this.table = undefined;
    this.resumed.clear();
  }

  /** Takes a table at a learner, and returns the report on it, if there is anything to say. */
  answer(bytes: Buffer, epoch: number, isFirst: boolean): Buffer | undefined {
    this.keep(bytes, epoch);
    if (isFirst) this.dismissUnlisted(readTable(new Reader(bytes)));
    const report = this.report(isFirst);
    return isFirst || report.sessions.size > 0 ? encodeReport(report) : undefined;
  }

  /** Returns the table to send to a new leader that has none. */
  encodedTableOf(epoch: number): Buffer | undefined {
    const table = this.tableOf(epoch);
    return table && encodeTable(table);
  }

  /** The table as it stands now, if it came from the leader of this epoch. */
  tableOf(epoch: number): DeadlineTable | undefined {
    if (this.table?.epoch !== epoch) return undefined;
    const ageMs = Math.max(0, this.servedMs - this.table.atMs);
    const kept = readTable(new Reader(this.table.bytes));
    const sessions = new Map<SessionId, TableEntry>();
    for (const [sessionId, { remainingMs, servers }] of kept.sessions) {
      if (!this.resumed.has(sessionId)) sessions.set(sessionId, { remainingMs: remainingMs - ageMs, servers });
    }
    return { absentMs: new Map([...kept.absentMs].map(([id, ms]) => [id, ms + ageMs])), sessions };
  }

  /** Before a member serves under a new leader, it gives up the held clients that this leader does not expect there. */
  private dismissUnlisted({ sessions }: DeadlineTable): void {
    for (const sessionId of [...this.own.keys()]) {
      if (sessions.get(sessionId)?.servers.includes(this.selfId) === false) this.onUnlisted(sessionId);
    }
  }

  /** The served time moves at each beat, so in between it may be up to one beat behind. */
  private get latestServedMs(): number {
    return this.servedMs + this.beatMs;
  }
}
