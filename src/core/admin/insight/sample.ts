/** Counts requests by session and path. It listens only for half a second after someone has asked. */

import type { SessionId } from "../../../base/zxid.ts";
import { Op } from "../../../protocol/codes.ts";
import { DecodeError, Reader } from "../../../protocol/jute.ts";
import { readMultiHeader } from "../../../protocol/requests.ts";
import type { Replica } from "../../server/replica.ts";

const SAMPLE_MS = 500;
/** Pairs of a session and a path. Past it, a new pair counts only for its session. */
const MAX_PAIRS = 50_000;
const MAX_PATH_BYTES = 512;
/** A request's length, xid and opcode. */
const REQUEST_HEADER_BYTES = 12;

const NO_PATH = "";
const WITHOUT_PATH: ReadonlySet<number> = new Set([
  Op.closeSession,
  Op.whoAmI,
  Op.recallWrites,
  Op.replayEvents,
  Op.setWatches,
  Op.setWatches2,
  Op.reconfig,
]);

export interface Count {
  requests: number;
  bytes: number;
}

export interface Sample {
  readonly seconds: number;
  /** Requests without a path are under the empty one. */
  readonly counts: ReadonlyMap<SessionId, ReadonlyMap<string, Count>>;
}

const waiting = new WeakMap<Replica, ((sample: Sample) => void)[]>();

/** Callers that come while a sample is being taken share it, so their number adds nothing to a request's cost. */
export function takeSample(replica: Replica, done: (sample: Sample) => void): void {
  if (waiting.get(replica)?.push(done)) return;
  const callers = [done];
  waiting.set(replica, callers);
  const { clock } = replica.ports;
  const startMs = clock.monotonicMs();
  const counts = new Map<SessionId, Map<string, Count>>();
  let pairs = 0;
  const count = (sessionId: SessionId, op: number, request: Reader, replyBytes = 0): void => {
    if (op === Op.ping) return;
    const byPath = counts.get(sessionId) ?? new Map<string, Count>();
    if (byPath.size === 0) counts.set(sessionId, byPath);
    const asked = pathOf(op, request);
    const path = pairs < MAX_PAIRS || byPath.has(asked) ? asked : NO_PATH;
    const sum = byPath.get(path) ?? { requests: 0, bytes: 0 };
    if (sum.requests++ === 0) {
      byPath.set(path, sum);
      pairs++;
    }
    sum.bytes += REQUEST_HEADER_BYTES + request.remaining + replyBytes;
  };
  const stop = replica.hub.listen({ received: count, answered: count });
  clock.after(SAMPLE_MS, () => {
    stop();
    waiting.delete(replica);
    const sample = { seconds: (clock.monotonicMs() - startMs) / 1000, counts };
    for (const caller of callers) caller(sample);
  });
}

/** The nodes of a queue or a lock count as one. A multi counts for its first part. */
function pathOf(op: number, request: Reader): string {
  if (WITHOUT_PATH.has(op)) return NO_PATH;
  const body = new Reader().point(request, request.offset, request.end);
  try {
    if ((op === Op.multi || op === Op.multiRead) && readMultiHeader(body) === undefined) return NO_PATH;
    return (
      body
        .buffer()
        ?.toString("utf8", 0, MAX_PATH_BYTES)
        .replace(/\d{10}$/, "*") ?? NO_PATH
    );
  } catch (error) {
    if (error instanceof DecodeError) return NO_PATH;
    throw error;
  }
}
