import { Queue } from "../../../base/queue.ts";
import type { Zxid } from "../../../base/zxid.ts";
import type { Context } from "../context.ts";
import type { ReadBarrier } from "./learner-sender.ts";
import type { Learners } from "./learners.ts";

/**
 * Decides when a client's `sync` may be answered. A leader may have been deposed without knowing it, so it must not
 * answer alone (ZOOKEEPER-1675). Its pings are counted in rounds, and a quorum's answers to a round that was sent after
 * the request prove that it still led then. So does the commit of a later txn.
 */
export class ReadBarriers {
  /** Those of the leader's own clients. A learner's wait in its sender. */
  private readonly own = new Queue<ReadBarrier & { readonly done: () => void }>();
  private readonly confirmations = new Queue<{ readonly round: number; readonly done: () => void }>();
  private sentRound = 0;
  private wantedRound = 0;
  private confirmedRound = 0;

  constructor(
    private readonly context: Context,
    private readonly learners: Learners,
    private readonly flushSoon: () => void,
  ) {}

  create(): ReadBarrier {
    this.wantedRound = this.sentRound + 1;
    this.flushSoon();
    return { zxid: this.context.history.loggedZxid, round: this.wantedRound };
  }

  addOwn(done: () => void): void {
    this.own.push({ ...this.create(), done });
  }

  /** As a barrier, but it waits only for the pings, and for no txn. */
  addConfirmation(done: () => void): void {
    this.confirmations.push({ round: this.create().round, done });
  }

  isDue({ zxid, round }: ReadBarrier, committedZxid: Zxid): boolean {
    return committedZxid > zxid || (committedZxid === zxid && this.confirmedRound >= round);
  }

  takeDue(committedZxid: Zxid): (() => void) | undefined {
    if ((this.confirmations.peek()?.round ?? Infinity) <= this.confirmedRound) return this.confirmations.shift()?.done;
    const first = this.own.peek();
    return first && this.isDue(first, committedZxid) ? this.own.shift()?.done : undefined;
  }

  beginRound(): number {
    return ++this.sentRound;
  }

  /** One round serves all the barriers of a turn. */
  pingIfWanted(): void {
    if (this.wantedRound > this.sentRound) {
      const round = this.beginRound();
      for (const learner of this.learners.values()) if (learner.isInStep) learner.ping(round);
    }
    this.countAnswers();
  }

  countAnswers(): void {
    if (this.confirmedRound >= this.wantedRound) return;
    const confirm = (round: number): void => {
      if (round <= this.confirmedRound) return;
      if (!this.context.roster.isQuorum(this.learners.followers((each) => each.answeredRound >= round))) return;
      this.confirmedRound = round;
      this.flushSoon();
    };
    confirm(this.sentRound);
    for (const { answeredRound } of this.learners.values()) confirm(answeredRound);
  }
}
