/** Answers the two requests by which a client catches up after a lost connection. See protocol/resumption.ts. */

import { later, type SessionId, type Zxid } from "../../base/zxid.ts";
import { Code, EventType } from "../../protocol/codes.ts";
import type { Reader } from "../../protocol/jute.ts";
import { parentOf } from "../../protocol/paths.ts";
import { type Acl, readAcl } from "../../protocol/records.ts";
import {
  type Outcomes,
  type OutcomesRequest,
  type PastEvent,
  type Replayed,
  type ReplayRequest,
  readWriteResult,
  type WriteResult,
} from "../../protocol/resumption.ts";
import type { Journal } from "../state/tree/journal.ts";

const ZXID_BYTES = 8;
const SLASH = 0x2f;

/**
 * The results of the writes that one lost connection had in flight.
 *
 * They are the session's txns after the last reply on that connection, with its server's id in their cxid. Another
 * connection to the same server, even one of another process, uses the same xids again. But that server closed the
 * first and logged a resume before it took a write from the second, so the search ends at such a record.
 *
 * What is not found will not come later: the asking connection's own resume is committed, and has fenced off all before.
 */
export function outcomesOfWrites(
  journal: Journal,
  sessionId: SessionId,
  { serverId, afterZxid }: OutcomesRequest,
): Outcomes {
  const results: WriteResult[] = [];
  if (afterZxid < journal.results.afterZxid) return { isComplete: false, results };
  journal.results.scan(afterZxid, (record) => {
    const zxidAt = record.skip(ZXID_BYTES);
    if (record.long() !== sessionId) return true;
    const result = readWriteResult(record.view.getBigInt64(zxidAt), record);
    if (result.cxid === ~serverId) return false;
    // A write that was refused because the session had moved on did not happen, and is as good as lost.
    if (result.cxid >>> 24 === serverId && result.code !== Code.SessionMoved) results.push(result);
    return true;
  });
  return { isComplete: true, results };
}

/** Judges a path by today's grants, and by the ACL that its node had at the time of an event, if that is given. */
export type MayRead = (path: string, acl?: readonly Acl[]) => boolean;

/** The answer to a replay. Nothing is known of what followed a zxid of another history. */
export function replayEvents(journal: Journal, lastZxid: Zxid, request: ReplayRequest, mayRead: MayRead): Replayed {
  if (journal.leapsOver(request.afterZxid)) return { afterZxid: lastZxid, events: [] };
  return pastEvents(journal, request, mayRead);
}

/** The events that lasting watches would have had. */
export function pastEvents(journal: Journal, request: ReplayRequest, mayRead: MayRead): Replayed {
  const afterZxid = later(request.afterZxid, journal.events.afterZxid);
  const persistent = new Set(request.persistent);
  const recursive = new Set(request.recursive);
  const filter = new PathFilter([...persistent, ...recursive]);
  const isWatched = (type: number, path: string): boolean => {
    if (persistent.has(path)) return true;
    if (type === EventType.childrenChanged) return false;
    for (let above = path; above !== "/"; above = parentOf(above)) if (recursive.has(above)) return true;
    return recursive.has("/");
  };
  const events: PastEvent[] = [];
  journal.events.scan(afterZxid, (record) => {
    const zxidAt = record.skip(ZXID_BYTES);
    const type = record.int();
    if (!filter.mayMatch(record)) return true;
    const path = record.string() || "/";
    const isHeard = isWatched(type, path) && mayRead(path, record.remaining > 0 ? record.vector(readAcl) : undefined);
    if (isHeard) events.push({ zxid: record.view.getBigInt64(zxidAt), type, path });
    return true;
  });
  return { afterZxid, events };
}

/** Passes over most paths that lie under none of the watched ones, without making a string of each. */
class PathFilter {
  private readonly hashes: ReadonlySet<number>;
  private readonly hasRoot: boolean;

  constructor(paths: readonly string[]) {
    this.hasRoot = paths.includes("/");
    this.hashes = new Set(paths.map((path) => Buffer.from(path).reduce(mix, 0)));
  }

  /** Looks at the reader's next string, and leaves it unread. */
  mayMatch({ view, offset }: Reader): boolean {
    if (this.hasRoot) return true;
    const end = offset + 4 + view.getInt32(offset);
    let hash = 0;
    for (let at = offset + 4; at < end; at++) {
      const byte = view.getUint8(at);
      if (byte === SLASH && this.hashes.has(hash)) return true;
      hash = mix(hash, byte);
    }
    return this.hashes.has(hash);
  }
}

function mix(hash: number, byte: number): number {
  return (Math.imul(hash, 31) + byte) & 0x3fff_ffff;
}
