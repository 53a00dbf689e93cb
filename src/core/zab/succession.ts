/** The last packet of a leader that hands over. Only Zabra members get it. */

import type { SessionId } from "../../base/zxid.ts";
import { type Reader, Writer } from "../../protocol/jute.ts";

export interface Succession {
  /** The epoch that ends. */
  readonly epoch: number;
  readonly heir: number;
  /** The voters that are told to follow the heir. */
  readonly supporters: readonly number[];
  /** The learners whose clients may have been heard from since `remainingMs` was measured. */
  readonly reporters: readonly number[];
  /** How long each session has left. Only the heir gets it, and only if every learner can report. */
  readonly remainingMs: ReadonlyMap<SessionId, number>;
  /** How many of the receiver's latest answers to pings the leader may not have read. */
  readonly unreadAnswers: number;
}

/** A learner keeps this many answers to pings, so as to report their sessions again after a handover. */
export const KEPT_ANSWERS = 16;

export function encodeSuccession(succession: Succession): Buffer {
  const out = new Writer().int(succession.epoch).longNumber(succession.heir).int(succession.unreadAnswers);
  for (const ids of [succession.supporters, succession.reporters]) out.vector(ids, (_, id) => out.longNumber(id));
  for (const [sessionId, ms] of succession.remainingMs) out.long(sessionId).int(ms);
  return out.written();
}

export function readSuccession(data: Reader): Succession {
  const epoch = data.int();
  const heir = data.longNumber();
  const unreadAnswers = data.int();
  const supporters = data.vector(() => data.longNumber());
  const reporters = data.vector(() => data.longNumber());
  const remainingMs = new Map<SessionId, number>();
  while (data.remaining > 0) remainingMs.set(data.long(), data.int());
  return { epoch, heir, supporters, reporters, remainingMs, unreadAnswers };
}

/** What a learner takes with it from a leader that has handed over. */
export interface Bequest {
  readonly succession: Succession;
  /** The sessions that it has heard from and that the old leader may not know of, listed as in an answer to a ping. */
  readonly touches: Buffer;
}
