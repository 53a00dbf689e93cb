import type { Clock } from "../../base/ports.ts";
import { hex, type SessionId, type Zxid } from "../../base/zxid.ts";
import { Op } from "../../protocol/codes.ts";
import type { Reader } from "../../protocol/jute.ts";
import { txnOp, txnSession, txnZxid } from "../../protocol/txn-header.ts";
import type { Tree } from "../state/tree/tree.ts";
import type { Probe } from "../zab/context.ts";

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

/** Reports what this server does with one session's next write. Unused, it costs each step one comparison. */
export class Tracer implements Probe {
  probe: Probe | undefined;
  private readonly traces = new Set<Trace>();

  constructor(private readonly clock: Clock) {}

  /** Returns the way to stop, or undefined if too many traces are running. */
  start(sessionId: SessionId, emit: Trace["emit"]): (() => void) | undefined {
    if (this.traces.size >= MAX_TRACES) return undefined;
    const trace: Trace = { sessionId, emit, zxid: undefined, reported: new Set() };
    this.traces.add(trace);
    this.probe = this;
    return () => {
      this.traces.delete(trace);
      if (this.traces.size === 0) this.probe = undefined;
    };
  }

  received(sessionId: SessionId, op: number): void {
    if (!this.probe || op === Op.closeSession) return;
    for (const trace of this.traces) if (trace.sessionId === sessionId) this.report(trace, { step: "received" });
  }

  logged(txn: Reader): void {
    if (!this.probe || txnOp(txn) === Op.createSession || txnOp(txn) === Op.closeSession) return;
    for (const trace of this.traces) {
      if (trace.zxid !== undefined || trace.sessionId !== txnSession(txn)) continue;
      trace.zxid = txnZxid(txn);
      this.report(trace, { step: "logged", zxid: hex(trace.zxid) });
    }
  }

  acknowledged(zxid: Zxid): void {
    this.reportThrough(zxid, { step: "acknowledged" });
  }

  ackReceived(from: number, zxid: Zxid): void {
    this.reportThrough(zxid, { step: "ackReceived", from });
  }

  committed(zxid: Zxid, quorum: readonly number[]): void {
    this.reportThrough(zxid, { step: "committed", quorum });
  }

  applied(tree: Tree): void {
    if (!this.probe) return;
    this.reportThrough(tree.lastZxid, {
      step: "applied",
      digest: hex(tree.digest),
      digestAgreed: tree.lastDigestAgreed,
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
