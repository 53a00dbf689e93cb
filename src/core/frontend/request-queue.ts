import { Op } from "../../protocol/codes.ts";
import { Reader, Writer } from "../../protocol/jute.ts";
import { operationOf } from "../../protocol/operations.ts";
import { Backlog } from "./backlog.ts";
import type { Connection } from "./connection.ts";
import type { ClientLimits } from "./limits.ts";
import type { Replies } from "./replies.ts";
import type { Throttle } from "./throttle.ts";

/** In the backlog, in place of the opcode of a request that is already refused. Its body is the code. */
const REFUSED = Op.error;

/**
 * Has a connection's requests answered in the order sent. Writes and syncs go to the leader at once and overlap on
 * their way. A read behind one of them waits here, so that it sees the writes before it and none of those after it.
 */
export class RequestQueue {
  readonly backlog = new Backlog();
  /** The oldest request waits for the client to read earlier answers, or for a listing, and not for the leader. */
  isHeldUp = false;
  waitingReadBytes = 0;
  private waitingReads = 0;
  /**
   * How many syncs the leader has confirmed that are not answered yet. It is negative when a later write's commit has
   * answered a sync before its confirmation came.
   */
  private confirmedSyncs = 0;

  constructor(
    private readonly connection: Connection,
    private readonly replies: Replies,
    private readonly throttle: Throttle,
    private readonly limits: ClientLimits,
  ) {}

  hasRoomFor(kind: "write" | "sync"): boolean {
    return (
      (kind === "sync" || this.waitingReads <= this.limits.maxReadsBeforeWrite) &&
      this.throttle.hasRoom(this.connection)
    );
  }

  /** This method and the next return false if the queue has no room. */
  addRead(arrivedMs: number, xid: number, op: number, body: Reader): boolean {
    if (this.waitingReads >= this.limits.maxWaitingReads || this.waitingReadBytes >= this.limits.maxWaitingReadBytes)
      return false;
    this.waitingReads++;
    this.waitingReadBytes += body.remaining;
    this.backlog.push(arrivedMs, xid, op, 0, body);
    return true;
  }

  addRefusal(arrivedMs: number, xid: number, code: number): boolean {
    const isAdded = this.addRead(arrivedMs, xid, REFUSED, new Reader(new Writer().int(code).written()));
    this.answerWaiting(false);
    return isAdded;
  }

  /** A write or a sync, which waits for the leader. */
  addForwarded(arrivedMs: number, xid: number, op: number, body: Reader, keepsBody: boolean): void {
    this.throttle.acquire(body.remaining + 8);
    this.backlog.push(arrivedMs, xid, op, body.remaining + 8, keepsBody ? body : undefined);
  }

  readonly confirmSync = (): void => {
    this.confirmedSyncs++;
    this.answerWaiting(false);
  };

  /** The leader has changed, and the syncs that wait are sent again. */
  forgetConfirmations(): void {
    this.confirmedSyncs = 0;
  }

  /** The oldest request, a write, has been answered. */
  wasAnswered(op: number): void {
    this.retire(true);
    if (op === Op.closeSession) this.connection.close();
    else this.answerWaiting(false);
  }

  /** Answers from the head of the backlog, up to its first write. */
  answerWaiting(mustFinish: boolean): void {
    const { backlog, connection } = this;
    this.isHeldUp = false;
    while (backlog.count > 0 && !connection.isClosed) {
      const { op, xid } = backlog;
      const kind = operationOf(op)?.kind;
      if (kind === "write" || (kind === "sync" && this.confirmedSyncs <= 0 && !mustFinish)) return;
      const body = backlog.peekBody();
      if (!mustFinish && (connection.isCongested || !this.replies.mayRead(op, body))) {
        this.isHeldUp = true;
        return;
      }
      if (kind === "sync") {
        this.confirmedSyncs--;
      } else {
        this.waitingReads--;
        this.waitingReadBytes -= body.remaining;
      }
      this.answer(xid, op, body);
      connection.account();
      if (!connection.isClosed) this.retire(kind === "sync");
    }
  }

  clear(): void {
    const { backlog } = this;
    for (; backlog.count > 0; backlog.shift()) if (backlog.weightBytes > 0) this.throttle.release(backlog.weightBytes);
  }

  /** It may run in the middle of applying txns, so a malformed request must not throw from here. */
  private answer(xid: number, op: number, body: Reader): void {
    const { replies } = this;
    try {
      if (op === Op.sync) replies.sync(xid, body);
      else if (op === REFUSED) replies.end(replies.begin(xid), body.int(), op);
      else replies.read(xid, op, body);
    } catch (error) {
      this.connection.refuse(error);
    }
  }

  private retire(isUpdate: boolean): void {
    const { backlog } = this;
    this.replies.recordLatency(backlog.arrivedMs, 1, isUpdate);
    if (isUpdate) this.throttle.release(backlog.weightBytes);
    backlog.shift();
  }
}
