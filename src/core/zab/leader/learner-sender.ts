import { Queue } from "../../../base/queue.ts";
import type { Zxid } from "../../../base/zxid.ts";
import { Op } from "../../../protocol/codes.ts";
import { type Reader, Writer } from "../../../protocol/jute.ts";
import { txnOp, txnZxid } from "../../../protocol/txn-header.ts";
import { type Channel, Packet } from "../channel.ts";
import type { Cursor } from "../window.ts";

/** A `sync` request. It is due once `zxid` is committed and the leader is known to have led since it came. */
export interface ReadBarrier {
  readonly zxid: Zxid;
  /** The first round of pings sent after it came. */
  readonly round: number;
}

export interface Progress {
  readonly committedZxid: Zxid;
  readonly barriers: { isDue(barrier: ReadBarrier, committedZxid: Zxid): boolean };
  readonly handover: { leaderAfter(zxid: Zxid): number };
}

/** Sends one learner that has caught up the proposals and commits as they come, and the answers to its `sync`s. */
export class LearnerSender {
  readonly barriers = new Queue<ReadBarrier>();

  constructor(
    private readonly channel: Channel,
    private readonly progress: Progress,
    private readonly commits: Cursor,
    private readonly proposals: Cursor,
  ) {}

  sendToFollower(throughZxid: Zxid): void {
    const { channel, proposals, commits } = this;
    proposals.through(throughZxid);
    for (let txn = proposals.next(); txn; txn = proposals.next()) {
      channel.sendTxn(Packet.proposal, txn);
      if (channel.isFull) break;
    }
    do {
      commits.through(this.commitLimit());
      while (commits.position < proposals.position) {
        const txn = commits.next();
        if (!txn) break;
        if (txnOp(txn) === Op.reconfig) this.sendActivation(Packet.commitAndActivate, txn);
        else channel.sendAbout(Packet.commit, txn);
      }
    } while (this.sendBarrier());
  }

  sendToObserver(): void {
    const { channel, commits } = this;
    do {
      commits.through(this.commitLimit());
      for (let txn = commits.next(); txn; txn = commits.next()) {
        if (txnOp(txn) === Op.reconfig) this.sendActivation(Packet.informAndActivate, txn);
        else channel.sendTxn(Packet.inform, txn);
        if (channel.isFull) return;
      }
    } while (this.sendBarrier());
  }

  /** Java matches SYNC replies and commits to one queue of requests, so no later commit may pass a reply. */
  private commitLimit(): Zxid {
    const { committedZxid } = this.progress;
    const barrier = this.barriers.peek();
    return barrier && barrier.zxid < committedZxid ? barrier.zxid : committedZxid;
  }

  private sendBarrier(): boolean {
    const barrier = this.barriers.peek();
    if (!barrier || !this.progress.barriers.isDue(barrier, this.progress.committedZxid) || this.commits.peek())
      return false;
    this.barriers.shift();
    this.channel.send(Packet.sync, 0n);
    return true;
  }

  private sendActivation(type: number, txn: Reader): void {
    const zxid = txnZxid(txn);
    const data = new Writer().longNumber(this.progress.handover.leaderAfter(zxid));
    this.channel.send(type, zxid, (type === Packet.informAndActivate ? data.rest(txn) : data).written());
  }
}
