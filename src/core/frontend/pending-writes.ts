import { Queue } from "../../base/queue.ts";
import type { SessionId } from "../../base/zxid.ts";
import { Op } from "../../protocol/codes.ts";
import { Reader, Writer } from "../../protocol/jute.ts";
import { operationOf } from "../../protocol/operations.ts";
import type { Identity } from "../../protocol/records.ts";
import { txnCxid } from "../../protocol/txn-header.ts";
import type { LeaderRoute } from "../zab/context.ts";
import type { RequestQueue } from "./request-queue.ts";

/**
 * A connection's writes on their way to the leader. Each comes back as one txn, in order. A leader may fail with some
 * of them: once its successor's history is applied, those that are still here were not committed, and never will be.
 */
export class PendingWrites {
  /** The session's createSession is on its way, ahead of them. */
  isCreating = false;
  /** The last of them is a closeSession. */
  isClosing = false;
  private readonly cxids = new Queue<number>();

  constructor(
    private readonly sessionId: SessionId,
    private readonly timeoutMs: number,
    /** They do not change while a write is pending. */
    private readonly auth: { readonly identities: readonly Identity[] },
  ) {}

  get count(): number {
    return this.cxids.length;
  }

  createSession(leader: LeaderRoute): void {
    this.isCreating = true;
    const body = new Reader(new Writer().int(this.timeoutMs).written());
    leader.submit({ sessionId: this.sessionId, cxid: 0, op: Op.createSession, body, identities: [] });
  }

  forward(leader: LeaderRoute, cxid: number, op: number, body: Reader): void {
    this.cxids.push(cxid);
    this.isClosing = op === Op.closeSession;
    leader.submit({ sessionId: this.sessionId, cxid, op, body, identities: this.auth.identities });
  }

  /** Whether this txn of the session is the result of the oldest write. If so, that write is no longer pending. */
  claim(txn: Reader): boolean {
    return this.cxids.peek() === txnCxid(txn) && this.cxids.shift() !== undefined;
  }

  /** Sends them to a new leader, with the syncs among them. False if that is not safe. */
  resend(leader: LeaderRoute, queue: RequestQueue): boolean {
    // A leader saves a new membership before it logs the txn, so a reconfig can take effect with no txn.
    for (const { op } of queue.backlog) if (op === Op.reconfig) return false;
    if (this.isCreating) this.createSession(leader);
    queue.forgetConfirmations();
    for (const { op, body } of queue.backlog) {
      if (op === Op.sync) leader.sync(this.sessionId, queue.confirmSync);
      else if (operationOf(op)?.kind === "write") this.forward(leader, this.cxids.shift() as number, op, body);
    }
    return true;
  }
}
