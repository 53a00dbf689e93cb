import { counterOf, epochOf, hex, isNextZxid, makeZxid, type Zxid } from "../../../base/zxid.ts";
import { checkTxn } from "../../../protocol/check-txn.ts";
import { Op } from "../../../protocol/codes.ts";
import { DecodeError, type Reader } from "../../../protocol/jute.ts";
import { TXN_HEADER_BYTES, txnCounter, txnEpoch, txnOp } from "../../../protocol/txn-header.ts";
import type { Membership } from "../../config/membership.ts";
import { NO_ZXID, Packet } from "../channel.ts";
import type { Context } from "../context.ts";
import { membershipIn } from "../reconfig.ts";
import type { LeaderLink } from "./leader-link.ts";

/** The leader has sent a txn that is not the next in this server's history. */
export class GapError extends DecodeError {}

/** Logs the leader's txns and applies those that it commits. They come alike in synchronization and in broadcast. */
export class Proposals {
  committedZxid = NO_ZXID;
  /** The leader sends again, up to here, txns of its epoch that we have logged already. */
  keptZxid: Zxid | undefined;
  /** The halves of the last zxid that the leader has sent or is known to share with us. */
  private receivedEpoch: number;
  private receivedCounter: number;
  /** A Java leader names its snapshot after it has begun to queue txns, so the first ones may be in it already. */
  private installedZxid: Zxid | undefined;
  /** The memberships of reconfig txns that are received and not yet activated. */
  private readonly changes = new Map<Zxid, Membership>();

  /** Our history up to `sharedZxid` is the leader's, and stands or falls with it. */
  constructor(
    private readonly context: Context,
    private readonly link: LeaderLink,
    sharedZxid: Zxid,
    isFromSnapshot: boolean,
  ) {
    const { loggedZxid } = context.history;
    this.receivedEpoch = epochOf(sharedZxid);
    this.receivedCounter = counterOf(sharedZxid);
    this.keptZxid = loggedZxid > sharedZxid ? loggedZxid : undefined;
    this.installedZxid = isFromSnapshot ? sharedZxid : undefined;
    this.commit(sharedZxid);
  }

  get receivedZxid(): Zxid {
    return makeZxid(this.receivedEpoch, this.receivedCounter);
  }

  /** True when the channel stands at a packet of another kind, and false when the input has run out. */
  receiveUntilOther(): boolean {
    const { channel } = this.link;
    // Of a run of commits only the last matters.
    let commitEpoch = -1;
    let commitCounter = 0;
    while (channel.next()) {
      const { type } = channel;
      if (type === Packet.proposal || type === Packet.inform) this.log(channel.data);
      if (type === Packet.commit || type === Packet.inform) {
        commitEpoch = channel.epoch;
        commitCounter = channel.counter;
      } else if (type !== Packet.proposal) {
        if (commitEpoch >= 0) this.commit(makeZxid(commitEpoch, commitCounter));
        commitEpoch = -1;
        if (type !== Packet.commitAndActivate && type !== Packet.informAndActivate) return true;
        this.activate();
      }
    }
    if (commitEpoch >= 0 && channel.isOpen) this.commit(makeZxid(commitEpoch, commitCounter));
    return false;
  }

  private log(txn: Reader): void {
    const { channel } = this.link;
    const { epoch, counter } = channel;
    if (txn.remaining < TXN_HEADER_BYTES || txnEpoch(txn) !== epoch || txnCounter(txn) !== counter) {
      throw new DecodeError("a txn does not have its packet's zxid");
    }
    this.refuseUnreadable(txn);
    if (this.installedZxid !== undefined && channel.zxid <= this.installedZxid) {
      this.noteChange(txn);
      return;
    }
    this.installedZxid = undefined;
    if (epoch > this.link.epoch || !isNextZxid(this.receivedEpoch, this.receivedCounter, epoch, counter)) {
      throw new GapError(`${hex(channel.zxid)} does not follow ${hex(this.receivedZxid)}`);
    }
    this.receivedEpoch = epoch;
    this.receivedCounter = counter;
    this.noteChange(txn);
    if (this.keptZxid !== undefined && channel.zxid > this.keptZxid) this.keptZxid = undefined;
    if (this.keptZxid === undefined) this.context.history.append(txn);
  }

  /** What is logged will be acknowledged and passed on, so the link ends here and the txn is fetched again. */
  private refuseUnreadable(txn: Reader): void {
    try {
      checkTxn(txn);
    } catch (error) {
      if (!(error instanceof DecodeError)) throw error;
      const cause = `the leader's txn ${hex(this.link.channel.zxid)} cannot be decoded: ${error.message}`;
      this.context.lineage.hindered(cause, false);
      throw new DecodeError(cause);
    }
  }

  private noteChange(txn: Reader): void {
    if (txnOp(txn) !== Op.reconfig) return;
    const { roster } = this.context;
    const membership = membershipIn(txn);
    this.changes.set(this.link.channel.zxid, membership);
    if (membership.version > roster.committed.version) roster.propose(membership, "before the next txn");
  }

  private commit(zxid: Zxid): void {
    if (zxid > this.receivedZxid) throw new DecodeError(`${hex(zxid)} is committed but was not proposed`);
    if (zxid > this.committedZxid) this.committedZxid = zxid;
    this.context.history.applyThrough(zxid);
  }

  private activate(): void {
    const { link } = this;
    const { roster } = this.context;
    const { type, data, zxid } = link.channel;
    const leaderId = data.longNumber();
    if (type === Packet.informAndActivate) this.log(data);
    this.commit(zxid);
    // A later change may have been proposed, and sent, before the news of this one's commit.
    const membership = this.changes.get(zxid);
    this.changes.delete(zxid);
    if (membership) roster.activate(membership, "before the next txn");
    if (leaderId !== link.leaderId || roster.isObserver !== link.isObserver) {
      link.end("a reconfig changed the leader or this server's role", leaderId);
    }
  }
}
