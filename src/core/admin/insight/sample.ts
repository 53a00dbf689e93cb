/**
 * Counts requests by session and path, without a gap for as long as someone keeps asking. While nobody does, it does
 * not listen, and costs a request nothing.
 */

import type { SessionId } from "../../../base/zxid.ts";
import { Op } from "../../../protocol/codes.ts";
import { DecodeError, Reader } from "../../../protocol/jute.ts";
import { readMultiHeader } from "../../../protocol/requests.ts";
import type { Replica } from "../../server/replica.ts";
import { clientOf, sessionUserOf } from "../views/sessions.ts";

const FIRST_SAMPLE_MS = 500;
const SLOT_MS = 2000;
const KEPT_SLOTS = 10;
/** The counting ends after so many slots in which nobody asked. */
const IDLE_SLOTS = 5;
/** After each so many requests that a slot has looked at, it looks at half as many of those that follow. */
const LOOKS_PER_HALVING = 1000;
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

/** Who it was is noted at once, since it may be gone by the time of the report. */
export interface Sender {
  readonly client: string;
  readonly user: string | undefined;
  /** Requests without a path are under the empty one. */
  readonly counts: Map<string, Count>;
}

interface Slot {
  readonly startMs: number;
  readonly senders: Map<SessionId, Sender>;
  looks: number;
}

export interface Sample {
  readonly seconds: number;
  readonly slots: readonly Slot[];
}

const samplers = new WeakMap<Replica, Sampler>();

/** Callers share one count, so their number adds nothing to a request's cost. */
export function takeSample(replica: Replica, done: (sample: Sample) => void): void {
  const sampler = samplers.get(replica) ?? new Sampler(replica);
  samplers.set(replica, sampler);
  sampler.idleSlots = 0;
  replica.ports.clock.after(FIRST_SAMPLE_MS, () => done(sampler.sample()));
}

export function senderOf(replica: Replica, sessionId: SessionId): Sender {
  return { client: clientOf(replica, sessionId) ?? "", user: sessionUserOf(replica, sessionId), counts: new Map() };
}

class Sampler {
  idleSlots = 0;
  private slots: Slot[] = [];
  private slot: Slot;
  /** The next request that is looked at stands for this many, of which `left` are still to come. */
  private weight = 1;
  private left = 1;
  private readonly stopListening: () => void;

  constructor(private readonly replica: Replica) {
    const count = (sessionId: SessionId, op: number, request: Reader, replyBytes = 0): void => {
      if (op !== Op.ping && --this.left === 0) this.look(sessionId, op, request, replyBytes);
    };
    this.stopListening = replica.hub.listen({ received: count, answered: count });
    this.slot = this.newSlot();
  }

  sample(): Sample {
    const { startMs } = this.slots[0] ?? this.slot;
    return { seconds: (this.replica.ports.clock.monotonicMs() - startMs) / 1000, slots: this.slots };
  }

  private newSlot(): Slot {
    const { clock } = this.replica.ports;
    const slot = { startMs: clock.monotonicMs(), senders: new Map(), looks: 0 };
    this.slots = [...this.slots.slice(-KEPT_SLOTS), slot];
    this.weight = this.left = 1;
    clock.after(SLOT_MS, () => {
      if (this.idleSlots++ < IDLE_SLOTS) {
        this.slot = this.newSlot();
      } else {
        this.stopListening();
        samplers.delete(this.replica);
      }
    });
    return slot;
  }

  private look(sessionId: SessionId, op: number, request: Reader, replyBytes: number): void {
    const { replica, slot, weight } = this;
    const sender = slot.senders.get(sessionId) ?? senderOf(replica, sessionId);
    slot.senders.set(sessionId, sender);
    const path = pathOf(op, request);
    const sum = sender.counts.get(path) ?? { requests: 0, bytes: 0 };
    sender.counts.set(path, sum);
    sum.requests += weight;
    sum.bytes += weight * (REQUEST_HEADER_BYTES + request.remaining + replyBytes);
    // A fixed step could fall in with the order in which clients take turns.
    const meanStep = 2 ** Math.floor(++slot.looks / LOOKS_PER_HALVING);
    this.weight = this.left = 1 + Math.floor(replica.ports.random.fraction() * (2 * meanStep - 1));
  }
}

/** A multi counts for its first part. */
function pathOf(op: number, request: Reader): string {
  if (WITHOUT_PATH.has(op)) return NO_PATH;
  const body = new Reader().point(request, request.offset, request.end);
  try {
    if ((op === Op.multi || op === Op.multiRead) && readMultiHeader(body) === undefined) return NO_PATH;
    return body.buffer()?.toString("utf8", 0, MAX_PATH_BYTES) ?? NO_PATH;
  } catch (error) {
    if (error instanceof DecodeError) return NO_PATH;
    throw error;
  }
}
