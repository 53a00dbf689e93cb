import type { Clock } from "../../base/ports.ts";
import { hex, type SessionId, type Zxid } from "../../base/zxid.ts";
import { Op } from "../../protocol/codes.ts";
import { txnOp, txnSession, txnZxid } from "../../protocol/txn-header.ts";
import type { Tree } from "../state/tree/tree.ts";
import type { EventHub } from "../zab/events.ts";

export const MAX_TRACES = 16;

/** `atMs` is by the server's own monotonic clock. */
export type TraceEvent = { readonly atMs: number } & (
  | { readonly step: "received" | "acknowledged" }
  | { readonly step: "logged"; readonly zxid: string }
  | { readonly step: "ackReceived"; readonly from: number }
  | { readonly step: "committed"; readonly quorum: readonly number[] }
  | { readonly step: "applied"; readonly digest: string; readonly digestAgreed: boolean | undefined }
);

type WithoutTime<Event> = Event extends unknown ? Omit<Event, "atMs"> : never;

interface Trace {
  readonly sessionId: SessionId;
  readonly emit: (event: TraceEvent) => void;
  /** Of the session's first write since the trace began. */
  zxid: Zxid | undefined;
  readonly reported: Set<string>;
}

/** Reports what this server does with one session's next write. It listens only while someone traces. */
export class Tracer {
  private readonly traces = new Set<Trace>();
  private stopListening: (() => void) | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly hub: EventHub,
    private readonly state: { readonly tree: Tree },
  ) {}

  /** Returns the way to stop, or undefined if too many traces are running. */
  start(sessionId: SessionId, emit: Trace["emit"]): (() => void) | undefined {
    if (this.traces.size >= MAX_TRACES) return undefined;
    const trace: Trace = { sessionId, emit, zxid: undefined, reported: new Set() };
    if (this.traces.size === 0) this.stopListening = this.listen();
    this.traces.add(trace);
    return () => this.traces.delete(trace) && this.traces.size === 0 && this.stopListening?.();
  }

  private listen(): () => void {
    return this.hub.listen({
      received: (sessionId, op) => {
        if (op === Op.closeSession) return;
        for (const trace of this.traces) if (trace.sessionId === sessionId) this.report(trace, { step: "received" });
      },
      logging: (txn) => {
        if (txnOp(txn) === Op.createSession || txnOp(txn) === Op.closeSession) return;
        for (const trace of this.traces) {
          if (trace.zxid !== undefined || trace.sessionId !== txnSession(txn)) continue;
          trace.zxid = txnZxid(txn);
          this.report(trace, { step: "logged", zxid: hex(trace.zxid) });
        }
      },
      acknowledged: (zxid) => this.reportThrough(zxid, { step: "acknowledged" }),
      ackReceived: (from, zxid) => this.reportThrough(zxid, { step: "ackReceived", from }),
      committed: (zxid, quorum) => this.reportThrough(zxid, { step: "committed", quorum }),
      applied: () => {
        const { lastZxid, digest, lastDigestAgreed } = this.state.tree;
        this.reportThrough(lastZxid, { step: "applied", digest: hex(digest), digestAgreed: lastDigestAgreed });
      },
    });
  }

  private reportThrough(zxid: Zxid, event: WithoutTime<TraceEvent>): void {
    for (const trace of this.traces) if (trace.zxid !== undefined && trace.zxid <= zxid) this.report(trace, event);
  }

  private report(trace: Trace, event: WithoutTime<TraceEvent>): void {
    const key = event.step === "ackReceived" ? `ack of ${event.from}` : event.step;
    if (trace.reported.has(key)) return;
    trace.reported.add(key);
    trace.emit({ ...event, atMs: this.clock.monotonicMs() });
  }
}
