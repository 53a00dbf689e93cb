import { Queue } from "../../base/queue.ts";
import { Op } from "../../protocol/codes.ts";
import type { Reader } from "../../protocol/jute.ts";
import { txnCxid, txnOp } from "../../protocol/txn-header.ts";
import type { Write } from "../../protocol/write.ts";
import type { LeaderRoute } from "../zab/context.ts";

/** A connection's writes on their way to the leader. Each comes back as one txn, in order. */
export class PendingWrites {
  /** The last of them is a closeSession. */
  isClosing = false;
  private readonly cxids = new Queue<number>();

  forward(leader: LeaderRoute, write: Write): void {
    this.cxids.push(write.cxid);
    this.isClosing = write.op === Op.closeSession;
    leader.submit(write);
  }

  /** Whether this txn of the session is the result of the oldest write. If so, that write is no longer pending. */
  claim(txn: Reader): boolean {
    if (this.cxids.peek() !== txnCxid(txn)) return false;
    const op = txnOp(txn);
    if (op === Op.createSession || (op === Op.closeSession && !this.isClosing)) return false;
    this.cxids.shift();
    return true;
  }
}
