import { assert } from "../../base/assert.ts";
import type { Clock } from "../../base/ports.ts";
import type { SessionId, Zxid } from "../../base/zxid.ts";
import { Code, Op } from "../../protocol/codes.ts";
import type { Reader, Writer } from "../../protocol/jute.ts";
import type { Identity } from "../../protocol/records.ts";
import type { Tree } from "../state/tree/tree.ts";
import type { Watcher, Watches } from "../state/watches/watches.ts";
import type { Events } from "../zab/events.ts";
import type { Connection } from "./connection.ts";
import type { Listings } from "./listings.ts";
import type { Reads } from "./reads.ts";
import { TOO_MANY_WATCHES } from "./reads-watches.ts";
import type { ClientStats } from "./stats.ts";

const HEADER_BYTES = 20;

export interface ReplyParts {
  readonly state: { readonly tree: Tree };
  readonly reads: Reads;
  readonly listings: Listings;
  readonly watches: Watches;
  readonly stats: ClientStats;
  readonly clock: Clock;
  readonly events: Events;
}

/** Encodes and counts what one connection is told: replies and watch events. The order is its caller's concern. */
export class Replies implements Watcher {
  isZabraClient = false;
  /** Those that `recordLatency` has yet to count. */
  private pings = 0;
  private readonly missed: [type: number, path: string][] = [];

  constructor(
    readonly sessionId: SessionId,
    private readonly connection: Connection,
    private readonly auth: { readonly identities: readonly Identity[] },
    private readonly parts: ReplyParts,
    readonly mayAddWatch: (weight: number, isRestored: boolean) => boolean,
  ) {}

  get identities(): readonly Identity[] {
    return this.auth.identities;
  }

  /** Starts a reply in place, so that its body needs no copy. Pass the result to `end`. */
  begin(xid: number, zxid: Zxid = this.parts.state.tree.lastZxid): number {
    const { out } = this.connection;
    const start = out.reserve(HEADER_BYTES);
    out.view.setInt32(start + 4, xid);
    out.view.setBigInt64(start + 8, zxid);
    return start;
  }

  /** With `op`, it is the request that `cons` shows as the latest. */
  end(start: number, code: number, op?: number): void {
    const { out, traffic } = this.connection;
    out.view.setInt32(start + 16, code);
    out.endSized(start);
    this.connection.countSent();
    if (op === undefined) return;
    const xid = out.view.getInt32(start + 4);
    traffic.lastOp = op;
    if (xid >= 0) traffic.lastXid = xid;
  }

  write(xid: number, op: number, code: number, body: Writer): void {
    const start = this.begin(xid);
    this.connection.out.copy(body, 0, body.length);
    this.end(start, code, op);
  }

  sync(xid: number, body: Reader): void {
    this.parts.events.answered?.(this.sessionId, Op.sync, body, HEADER_BYTES + body.remaining);
    const start = this.begin(xid);
    this.connection.out.string(body.nullableString());
    this.end(start, Code.Ok, Op.sync);
  }

  /** False if the read takes several turns to get ready. The connection is resumed after them. */
  mayRead(op: number, body: Reader): boolean {
    const { state, reads, listings } = this.parts;
    const path = reads.listsMoreThan(listings.namesPerTurn, state.tree, op, body, this);
    return path === undefined || listings.mayAnswer(this.connection, path);
  }

  /** Throws DecodeError, with nothing written. */
  read(xid: number, op: number, body: Reader): void {
    const { state, reads, watches, events } = this.parts;
    const { out } = this.connection;
    const { offset } = body;
    let start = this.begin(xid);
    let code: number | undefined;
    try {
      code = op === Op.ping ? this.ping() : reads.answer(state.tree, op, body, this, out, this.noteMissed);
    } catch (error) {
      out.length = start;
      throw error;
    }
    assert(code !== undefined, "a read has no answer");
    if (this.missed.length > 0) {
      // What was missed goes before the reply to setWatches, which has no body.
      out.length = start;
      for (const [type, path] of this.missed.splice(0)) watches.notifyOne(this, type, path);
      start = this.begin(xid);
    }
    this.end(start, code, op);
    events.answered?.(this.sessionId, op, body.point(body, offset, body.end), out.length - start);
    if (code !== TOO_MANY_WATCHES || this.isZabraClient || (op !== Op.setWatches && op !== Op.setWatches2)) return;
    // Other clients take no notice of this answer, and would wait for events that never come.
    this.connection.warn("Closed a connection whose watches are too many to restore", {});
    this.connection.close();
  }

  /** Sends a last reply, and closes the connection. */
  dismiss(xid: number, code: number, zxid?: Zxid): void {
    this.end(this.begin(xid, zxid), code);
    this.connection.close();
  }

  notify(frame: Reader): void {
    const { connection } = this;
    connection.out.rest(frame);
    connection.countSent();
    connection.account();
  }

  recordLatency(sinceMs: number, count: number, isUpdate: boolean): void {
    const { stats, state, clock } = this.parts;
    const { traffic } = this.connection;
    traffic.lastReplyMs = clock.monotonicMs();
    traffic.lastZxid = state.tree.lastZxid;
    const latencyMs = traffic.lastReplyMs - sinceMs;
    traffic.latencyMs.record(latencyMs, count);
    stats.traffic.latencyMs.record(latencyMs, count);
    (isUpdate ? stats.counters.updateLatencyMs : stats.counters.readLatencyMs).record(latencyMs, count);
    if (this.pings === 0) return;
    stats.counters.pingLatencyMs.record(latencyMs, this.pings);
    this.pings = 0;
  }

  private ping(): number {
    this.pings++;
    return Code.Ok;
  }

  private readonly noteMissed = (type: number, path: string): void => {
    this.missed.push([type, path]);
  };
}
