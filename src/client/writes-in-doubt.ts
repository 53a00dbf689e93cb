import type { Zxid } from "../base/zxid.ts";
import { Op } from "../protocol/codes.ts";
import { Reader } from "../protocol/jute.ts";
import { operationOf } from "../protocol/operations.ts";
import { parentOf } from "../protocol/paths.ts";
import { type Request, readRequest } from "../protocol/requests.ts";
import { encodeRecall, type Recalled, recallableCxid } from "../protocol/resumption.ts";
import type { Call, SentCall } from "./link.ts";

/** A write, or a question about it, that is lost with this many connections in a row may be what breaks them. */
const MAX_RESENDS = 5;

/** A close is not among them: it is safe to repeat. */
export function isWrite(op: number): boolean {
  return operationOf(op)?.kind === "write" && op !== Op.closeSession;
}

function opOf(call: Call): number {
  return call.bytes.readInt32BE();
}

/** For calls whose writes may or may not have happened: fails those, and returns the calls to send again. */
export function failWrites(sent: readonly SentCall[], reason: string): Call[] {
  const calls = sent.map(({ call }) => call);
  const overtaken = overtakenReads(calls);
  const lastWrite = calls.findLastIndex((call) => isWrite(opOf(call)));
  return calls.filter((call, index) => {
    const mayRepeat = !isWrite(opOf(call)) && !overtaken.has(call) && call.retries-- > 0;
    if (!mayRepeat) call.onFailure("ConnectionLoss", reason);
    else if (index < lastWrite) call.onOvertaken?.(undefined);
    return mayRepeat;
  });
}

/** The calls that a lost connection to a Zabra server left unanswered, kept until another tells which writes happened. */
export class WritesInDoubt {
  private questions = 0;

  private constructor(
    /** Oldest first, with the reads among them. */
    private readonly calls: readonly SentCall[],
    readonly serverId: number,
    /** No unanswered write has a txn up to here, or its reply would have come. */
    readonly afterZxid: Zxid,
    private readonly reason: string,
  ) {}

  /** Undefined if there is no write among the calls. */
  static among(calls: SentCall[], serverId: number, afterZxid: Zxid, reason: string): WritesInDoubt | undefined {
    const hasWrite = calls.some(({ call }) => isWrite(opOf(call)));
    return hasWrite ? new WritesInDoubt(calls, serverId, afterZxid, reason) : undefined;
  }

  /** Undefined once it has been asked too often. */
  nextQuestion(): Buffer | undefined {
    return this.questions++ <= MAX_RESENDS ? encodeRecall(this) : undefined;
  }

  /** Fails the writes, and returns the calls to send again. */
  giveUp(why: string): Call[] {
    return failWrites(this.calls, `${this.reason}, and ${why}`);
  }

  /** Answers the writes that happened, and returns the calls to send again, in their order. */
  settle({ isComplete, results }: Recalled): Call[] {
    if (!isComplete) return this.giveUp("the servers no longer remember that far back");
    const byCxid = new Map(results.map((result) => [result.cxid, result]));
    const resultOf = ({ xid, call }: SentCall) =>
      isWrite(opOf(call)) ? byCxid.get(recallableCxid(this.serverId, xid)) : undefined;
    const lastDone = this.calls.findLastIndex(resultOf);
    const overtaken = overtakenReads(this.calls.slice(0, lastDone + 1).map(({ call }) => call));
    let nextZxid: Zxid | undefined;
    for (const sent of this.calls.toReversed()) {
      nextZxid = resultOf(sent)?.zxid ?? nextZxid;
      if (nextZxid !== undefined) sent.call.onOvertaken?.(nextZxid - 1n);
    }
    return this.calls.flatMap((sent, index) => {
      const { call } = sent;
      const result = resultOf(sent);
      if (result) {
        call.onReply(result.code, new Reader(result.body));
        return [];
      }
      if (overtaken.has(call)) return this.fail(call, "a later write of this client has changed what it would read");
      if (!isWrite(opOf(call))) return call.retries-- > 0 ? call : this.fail(call, "it is not sent again");
      // Its server refused it without a txn, for a cause that was lost. It must not land after those that followed it.
      if (index < lastDone) return this.fail(call, "it was refused");
      // A leader saves a new membership before it logs the txn, so a reconfig can take effect with no txn.
      if (opOf(call) === Op.reconfig) return this.fail(call, "a reconfig is never sent again");
      call.resends = (call.resends ?? 0) + 1;
      return call.resends <= MAX_RESENDS ? call : this.fail(call, `it was not applied in ${call.resends} attempts`);
    });
  }

  private fail(call: Call, why: string): [] {
    call.onFailure("ConnectionLoss", `${this.reason}, and ${why}`);
    return [];
  }
}

/** A read must not see the writes that were made after it. If one of those has touched its node, it is too late to ask. */
function overtakenReads(calls: readonly Call[]): Set<Call> {
  const overtaken = new Set<Call>();
  const later = new Footprint();
  for (const call of calls.toReversed()) {
    const body = new Reader(call.bytes);
    const request = readRequest(body.int(), body);
    if (request && isWrite(request.op)) later.add(request);
    else if (request && later.showsIn(request)) overtaken.add(call);
  }
  return overtaken;
}

/** The nodes that some writes may have changed. */
class Footprint {
  private readonly nodes = new Set<string>();
  /** Of the nodes that were made or deleted. */
  private readonly ancestors = new Set<string>();

  add(write: Request): void {
    if (write.op === Op.reconfig) this.nodes.add("/zookeeper/config");
    if ("parts" in write) for (const part of write.parts) this.add(part);
    if (!("path" in write) || write.op === Op.check) return;
    this.nodes.add(write.path);
    if (write.op === Op.setData || write.op === Op.setACL) return;
    this.nodes.add(parentOf(write.path));
    for (let above = write.path; above !== "/"; this.ancestors.add(above)) above = parentOf(above);
  }

  showsIn(read: Request): boolean {
    switch (read.op) {
      case Op.multiRead:
        return read.parts.some((part) => this.showsIn(part));
      case Op.getEphemerals:
        return this.ancestors.size > 0;
      case Op.getAllChildrenNumber:
        return this.has(read.path) || this.ancestors.has(read.path);
      case Op.exists:
      case Op.getData:
      case Op.getChildren:
      case Op.getChildren2:
      case Op.getACL:
        return this.has(read.path);
      default:
        return false;
    }
  }

  /** A sequential node was asked for without its number. */
  private has(path: string): boolean {
    return this.nodes.has(path) || this.nodes.has(path.replace(/\d{10}$/, ""));
  }
}
