/** What members tell each other about the sessions' deadlines. Times are relative, so no two clocks need to agree. */

import type { SessionId } from "../../base/zxid.ts";
import { type Reader, Writer } from "../../protocol/jute.ts";

/** Sessions beyond this many are left out, and get their whole timeout again at a change of leader. */
export const MAX_TABLE_SESSIONS = 100_000;

export interface TableEntry {
  readonly remainingMs: number;
  /** The servers at which the client may have a connection. To be heard at any other, it must resume the session. */
  readonly servers: readonly number[];
}

/** From the leader to every learner. */
export interface DeadlineTable {
  /** For how long each member that is not with the leader has been away. */
  readonly absentMs: ReadonlyMap<number, number>;
  readonly sessions: ReadonlyMap<SessionId, TableEntry>;
}

export interface ReportEntry {
  readonly remainingMs: number;
  readonly isConnected: boolean;
}

/** A server's answer to a table, about its own clients. */
export interface DeadlineReport {
  /** The first report to each leader is complete. Later ones list only the sessions whose connection has closed. */
  readonly isComplete: boolean;
  readonly sessions: ReadonlyMap<SessionId, ReportEntry>;
}

export function encodeTable({ absentMs, sessions }: DeadlineTable): Buffer {
  const out = new Writer().vector([...absentMs], (to, [id, ms]) => to.longNumber(id).int(toInt(ms)));
  for (const [sessionId, { remainingMs, servers }] of sessions) {
    out.long(sessionId).int(toInt(remainingMs));
    out.vector(servers, (to, id) => to.longNumber(id));
  }
  return out.written();
}

export function readTable(data: Reader): DeadlineTable {
  const absentMs = new Map(data.vector(() => [data.longNumber(), data.int()] as const));
  const sessions = new Map<SessionId, TableEntry>();
  while (data.remaining > 0) {
    sessions.set(data.long(), { remainingMs: data.int(), servers: data.vector(() => data.longNumber()) });
  }
  return { absentMs, sessions };
}

export function encodeReport({ isComplete, sessions }: DeadlineReport): Buffer {
  const out = new Writer().boolean(isComplete);
  for (const [sessionId, { remainingMs, isConnected }] of sessions) {
    out.long(sessionId).int(toInt(remainingMs)).boolean(isConnected);
  }
  return out.written();
}

export function readReport(data: Reader): DeadlineReport {
  const isComplete = data.boolean();
  const sessions = new Map<SessionId, ReportEntry>();
  while (data.remaining > 0) sessions.set(data.long(), { remainingMs: data.int(), isConnected: data.boolean() });
  return { isComplete, sessions };
}

function toInt(ms: number): number {
  return Math.min(Math.max(0, Math.ceil(ms)), 2 ** 31 - 1);
}
