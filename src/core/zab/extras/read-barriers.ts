import { assert } from "../../../base/assert.ts";
import { Queue } from "../../../base/queue.ts";
import type { Zxid } from "../../../base/zxid.ts";
import type { Leadership, LearnerHandler, ReadBarrier } from "../leader/learner-handler.ts";
import { NO_ZXID, Packet } from "../wire/packets.ts";
import { makesQuorum } from "./follower-commits.ts";

/**
 * Decides when a client's `sync` may be answered. A leader may have been deposed without knowing it, so it must not
 * answer alone (ZOOKEEPER-1675). Its pings are counted in rounds, and a quorum's answers to a round that was sent after
 * the request prove that it still led then. So does the commit of a later txn. A follower that makes a quorum with the
 * leader needs no round, since it reads the answer only while it has promised no later epoch either.
 */
export class ReadBarriers {
  /** Those of the leader's own clients. A learner's wait in its handler. */
  private readonly own = new Queue<ReadBarrier & { readonly done: () => void }>();
  private readonly confirmations = new Queue<{ readonly round: number; readonly done: () => void }>();
  private readonly confirming = new WeakSet<LearnerHandler>();
  private sentRound = 0;
  private wantedRound = 0;
  private confirmedRound = 0;

  constructor(private readonly leader: Leadership) {}

  /** It covers all that is logged, and not only what is committed here, since a follower may have answered more. */
  create(asker?: LearnerHandler): ReadBarrier {
    const round = asker && makesQuorum(this.leader, asker) ? 0 : this.sentRound + 1;
    this.wantedRound = Math.max(this.wantedRound, round);
    this.leader.flushSoon();
    return { zxid: this.leader.context.history.loggedZxid, round };
  }

  sync(done: () => void): void {
    this.own.push({ ...this.create(), done });
  }

  /** As `sync`, but it waits only for the pings, and for no txn. */
  confirm(done: () => void, asker?: LearnerHandler): void {
    this.confirmations.push({ round: this.create(asker).round, done });
  }

  /** A learner asks that, one question at a time, before it tells a client that its session lives. */
  receiveConfirm(learner: LearnerHandler): void {
    const { channel } = learner;
    if (this.confirming.has(learner)) channel.unexpected("before the last one was answered");
    this.confirming.add(learner);
    this.confirm(() => {
      this.confirming.delete(learner);
      channel.send(Packet.confirm, NO_ZXID);
      channel.flush();
    }, learner);
  }

  beginRound(): void {
    this.sentRound++;
  }

  /** Before UPTODATE a ping only keeps the learner waiting, and gets no answer. */
  ping({ step, pingRounds, channel }: LearnerHandler): void {
    if (step !== "upToDate" && step !== "synced") return;
    if (step === "upToDate") pingRounds.push(this.sentRound);
    channel.send(Packet.ping, this.leader.context.history.loggedZxid);
  }

  /** One round serves all the barriers of a turn. */
  pingIfWanted(): void {
    if (this.wantedRound > this.sentRound) {
      this.beginRound();
      for (const learner of this.leader.learners.values()) if (learner.isInStep) this.ping(learner);
    }
    this.countAnswers();
  }

  receivePing(learner: LearnerHandler): void {
    learner.answeredRound = learner.pingRounds.shift() ?? learner.answeredRound;
    assert(learner.answeredRound <= this.sentRound, "a ping is sent before it is answered");
    this.countAnswers();
  }

  isConfirmed({ round }: ReadBarrier): boolean {
    return this.confirmedRound >= round;
  }

  isDue(barrier: ReadBarrier, committedZxid: Zxid): boolean {
    return committedZxid > barrier.zxid || (committedZxid === barrier.zxid && this.isConfirmed(barrier));
  }

  answerDue(committedZxid: Zxid): void {
    const { confirmations, own } = this;
    while (!this.leader.hasEnded) {
      const first = own.peek();
      if ((confirmations.peek()?.round ?? Infinity) <= this.confirmedRound) confirmations.shift()?.done();
      else if (first && this.isDue(first, committedZxid)) own.shift()?.done();
      else return;
    }
  }

  private countAnswers(): void {
    if (this.confirmedRound >= this.wantedRound) return;
    const { leader } = this;
    const confirm = (round: number): void => {
      if (round <= this.confirmedRound) return;
      if (!leader.context.roster.isQuorum(leader.followers((each) => each.answeredRound >= round))) return;
      this.confirmedRound = round;
      leader.flushSoon();
    };
    confirm(this.sentRound);
    for (const { answeredRound } of leader.learners.values()) confirm(answeredRound);
  }
}
