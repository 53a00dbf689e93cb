import { Queue } from "../../../base/queue.ts";
import { makeZxid, type Zxid } from "../../../base/zxid.ts";
import { Op } from "../../../protocol/codes.ts";
import { type Reader, Writer } from "../../../protocol/jute.ts";
import { txnOp, txnZxid } from "../../../protocol/txn-header.ts";
import { type Channel, Packet, SNAP_SIGNATURE } from "../channel.ts";
import type { CatchUpKind, History, StateImage } from "../context.ts";
import type { Cursor } from "../window.ts";
import { planCatchUp } from "./catch-up-plan.ts";

/** What one learner gets in one turn, so that a sync never holds up the others. */
const SLICE_BYTES = 256 * 1024;

/** A `sync` request. It is due once `zxid` is committed and the leader is known to have led since it came. */
export interface ReadBarrier {
  readonly zxid: Zxid;
  /** The first round of pings sent after it came. */
  readonly round: number;
}

export interface Progress {
  readonly committedZxid: Zxid;
  isDue(barrier: ReadBarrier): boolean;
  /** Who leads after this reconfig txn. */
  leaderAfter(zxid: Zxid): number;
}

/** The history on its way to one learner: first what it lacks, then proposals and commits as they come. */
export class LearnerSender {
  readonly kind: CatchUpKind;
  readonly barriers = new Queue<ReadBarrier>();
  readonly syncedZxid: Zxid;
  private readonly newLeaderZxid: Zxid;
  private readonly commits: Cursor;
  private readonly proposals: Cursor;
  private image: StateImage | undefined;

  constructor(
    private readonly channel: Channel,
    private readonly history: History,
    private readonly progress: Progress,
    learnerZxid: Zxid,
    /** For NEWLEADER, as it stands at the txn where the sync ends. */
    private readonly membershipText: string,
    maxTxnBytes: number,
  ) {
    const { kind, afterZxid } = planCatchUp(history.window, progress.committedZxid, learnerZxid, maxTxnBytes);
    this.kind = kind;
    this.syncedZxid = progress.committedZxid;
    this.newLeaderZxid = makeZxid(history.currentEpoch, 0);
    this.commits = history.window.cursorAfter(afterZxid);
    this.proposals = history.window.cursorAfter(this.syncedZxid);
    if (kind === "SNAP") this.image = history.freeze();
    if (kind === "TRUNC") channel.send(Packet.trunc, afterZxid);
    else channel.send(kind === "SNAP" ? Packet.snap : Packet.diff, this.syncedZxid);
  }

  /** The txns that are kept in memory for this learner. */
  get lagBytes(): number {
    return this.history.window.endPosition - this.commits.position;
  }

  get isFull(): boolean {
    return this.channel.out.length >= SLICE_BYTES;
  }

  /** Sends a slice of the sync, and returns true after NEWLEADER. Only committed txns precede it (ZOOKEEPER-4394). */
  sendSync(): boolean {
    const { channel } = this;
    if (this.image) {
      if (!this.image.write(channel.out, SLICE_BYTES)) return false;
      channel.out.string(SNAP_SIGNATURE);
      this.close();
    }
    this.commits.through(this.syncedZxid);
    for (let txn = this.commits.next(); txn; txn = this.commits.next()) {
      channel.sendTxn(Packet.proposal, txn);
      channel.sendAbout(Packet.commit, txn);
      if (this.isFull) return false;
    }
    channel.send(Packet.newLeader, this.newLeaderZxid, Buffer.from(this.membershipText));
    return true;
  }

  sendToFollower(throughZxid: Zxid): void {
    const { channel, proposals, commits } = this;
    proposals.through(throughZxid);
    for (let txn = proposals.next(); txn; txn = proposals.next()) {
      channel.sendTxn(Packet.proposal, txn);
      if (this.isFull) break;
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
        if (this.isFull) return;
      }
    } while (this.sendBarrier());
  }

  close(): void {
    this.image?.close();
    this.image = undefined;
  }

  /** Java matches SYNC replies and commits to one queue of requests, so no later commit may pass a reply. */
  private commitLimit(): Zxid {
    const { committedZxid } = this.progress;
    const barrier = this.barriers.peek();
    return barrier && barrier.zxid < committedZxid ? barrier.zxid : committedZxid;
  }

  private sendBarrier(): boolean {
    const barrier = this.barriers.peek();
    if (!barrier || !this.progress.isDue(barrier) || this.commits.peek()) return false;
    this.barriers.shift();
    this.channel.send(Packet.sync, 0n);
    return true;
  }

  private sendActivation(type: number, txn: Reader): void {
    const zxid = txnZxid(txn);
    const data = new Writer().longNumber(this.progress.leaderAfter(zxid));
    this.channel.send(type, zxid, (type === Packet.informAndActivate ? data.rest(txn) : data).written());
  }
}
