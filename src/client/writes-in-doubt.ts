import type { Zxid } from "../base/zxid.ts";
import { Op } from "../protocol/codes.ts";
import { Reader } from "../protocol/jute.ts";
import { operationOf } from "../protocol/operations.ts";
import { encodeOutcomesRequest, type Outcomes, trackedCxid } from "../protocol/resumption.ts";
import type { Call, SentCall } from "./link.ts";
import { asOf, followedBy } from "./overtaken.ts";

/** A write, or a question about it, that is lost with this many connections in a row may be what breaks them. */
const MAX_RESENDS = 5;

/** A close is not among them: it is safe to repeat. */
export function isWrite(op: number): boolean {
  return operationOf(op)?.kind === "write" && op !== Op.closeSession;
}

function opOf(call: Call): number {
  return call.bytes.readInt32BE();
}

/**
 * For calls whose writes may or may not have happened: fails those, and returns the calls to send again. None of the
 * writes has a txn up to `afterZxid`.
 */
export function failWrites(sent: readonly SentCall[], afterZxid: Zxid, reason: string): Call[] {
  const lastWrite = sent.findLastIndex(({ call }) => isWrite(opOf(call)));
  return sent.flatMap(({ call }, index) => {
    const mayRepeat = !isWrite(opOf(call)) && call.retries-- > 0;
    const again = mayRepeat && (index < lastWrite ? asOf(call, afterZxid, reason) : call);
    if (!again) call.onFailure("ConnectionLoss", reason);
    else if (index < lastWrite) call.onOvertaken?.(undefined);
    return again || [];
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
    return this.questions++ <= MAX_RESENDS ? encodeOutcomesRequest(this) : undefined;
  }

  /** Fails the writes, and returns the calls to send again. */
  giveUp(why: string): Call[] {
    return failWrites(this.calls, this.afterZxid, `${this.reason}, and ${why}`);
  }

  /** Returns the calls to send again, in their order. Each of the others gets its outcome once those before it have. */
  settle({ isComplete, results }: Outcomes): Call[] {
    if (!isComplete) return this.giveUp("the servers no longer remember that far back");
    const byCxid = new Map(results.map((result) => [result.cxid, result]));
    const left: Call[] = [];
    let outcomes: (() => void)[] = [];
    /** The last zxid before the next write that happened. */
    let turnZxid: Zxid | undefined;
    for (const { xid, call } of this.calls.toReversed()) {
      const result = isWrite(opOf(call)) ? byCxid.get(trackedCxid(this.serverId, xid)) : undefined;
      if (result) {
        const body = new Reader(Buffer.from(result.body));
        outcomes.push(() => call.onReply(result.code, body));
        turnZxid = result.zxid - 1n;
        continue;
      }
      const again = this.repeat(call, turnZxid);
      if (typeof again === "string") {
        outcomes.push(() => call.onFailure("ConnectionLoss", `${this.reason}, and ${again}`));
      } else if (turnZxid === undefined || outcomes.length === 0) {
        left.push(again);
      } else {
        left.push(followedBy(again, outcomes.reverse()));
        outcomes = [];
      }
    }
    for (const give of outcomes.reverse()) give();
    return left.reverse();
  }

  /** The call to send again, or why there is none. There is a `turnZxid` if a later write has happened. */
  private repeat(call: Call, turnZxid: Zxid | undefined): Call | string {
    if (!isWrite(opOf(call))) {
      if (call.retries-- <= 0) return "it is not sent again";
      if (turnZxid === undefined) return call;
      call.onOvertaken?.(turnZxid);
      return asOf(call, turnZxid, this.reason) ?? "a later write of this client has happened";
    }
    // Its server refused it without a txn, for a cause that was lost. It must not land after those that followed it.
    if (turnZxid !== undefined) return "it was refused";
    // A leader saves a new membership before it logs the txn, so a reconfig can take effect with no txn.
    if (opOf(call) === Op.reconfig) return "a reconfig is never sent again";
    call.resends = (call.resends ?? 0) + 1;
    return call.resends <= MAX_RESENDS ? call : `it was not applied in ${call.resends} attempts`;
  }
}
