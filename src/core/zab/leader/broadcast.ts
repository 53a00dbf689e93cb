/**
 * Phase 3, at the leader. It proposes txns in order, and commits each once a quorum has it on disk.
 *
 * A txn is appended to the history's window once. What each learner has been sent is only a pair of cursors on that
 * window, so proposals and commits leave at the end of the turn, in one write, and a slow learner needs no queue.
 * A learner that comes late (steps l.3.3 and l.3.4) goes through the files of the first two phases.
 */

import { assert } from "../../../base/assert.ts";
import { counterOf, earlier, epochOf, later, makeZxid, type SessionId, type Zxid } from "../../../base/zxid.ts";
import { Op } from "../../../protocol/codes.ts";
import { DecodeError, type Reader, Writer } from "../../../protocol/jute.ts";
import type { ReconfigRequest } from "../../../protocol/requests.ts";
import { txnCounter, txnEpoch, txnOp, txnZxid } from "../../../protocol/txn-header.ts";
import type { Membership } from "../../config/membership.ts";
import type { Context, Proposer, RequestProcessor } from "../context.ts";
import type { FollowerCommits } from "../extras/follower-commits.ts";
import type { LeaderTransfer } from "../extras/leader-transfer.ts";
import type { ListEdits } from "../extras/list-edits.ts";
import type { ReadBarriers } from "../extras/read-barriers.ts";
import type { SessionSharing } from "../extras/session-sharing.ts";
import { keepsOffice, membershipIn, planReconfig } from "../reconfig.ts";
import { tickLimit } from "../time-limits.ts";
import type { Cursor } from "../window.ts";
import { FULL_FRAME_BYTES } from "../wire/frames.ts";
import { NO_ZXID, Packet } from "../wire/packets.ts";
import type { Leadership, LearnerHandler } from "./learner-handler.ts";

const MAX_WAITING_SYNCS = 1_000_000;

interface Extras {
  readonly barriers: ReadBarriers;
  readonly followerCommits: FollowerCommits;
  readonly transfer: LeaderTransfer;
  readonly lists: ListEdits;
  readonly sessions: SessionSharing;
}

export class Broadcast implements Proposer {
  committedZxid: Zxid;
  /** Turns writes into txns, and hands them to `propose`. */
  readonly processor: RequestProcessor;
  private readonly context: Context;
  private readonly epoch: number;
  /** That of the last proposal. */
  private counter = 0;
  private next: Zxid;
  /** Set if a reconfig txn has taken the lead from this server. */
  private successor: { readonly afterZxid: Zxid; readonly id: number } | undefined;

  /** Step f.3.1, `ready`. The replica serves from here on, and may already ask for a `sync` before this returns. */
  constructor(
    private readonly leader: Leadership,
    private readonly extras: Extras,
    readonly resumesLoggedAfter: number,
  ) {
    const { history, application } = leader.context;
    assert(history.appliedZxid === history.loggedZxid, "a leader has applied its whole history before it proposes");
    this.context = leader.context;
    this.epoch = history.currentEpoch;
    this.next = makeZxid(this.epoch, 1);
    this.committedZxid = history.loggedZxid;
    history.onDurable = () => this.onDurable();
    this.processor = application.lead(this);
  }

  /** REQUEST: a write or a `sync` from one of a learner's clients. Each write becomes exactly one txn, in this order. */
  receiveRequest(learner: LearnerHandler): void {
    // Writes are dropped by now, and Java would answer a later sync ahead of its session's dropped write.
    if (this.extras.transfer.hasBegun) return;
    const { id, channel } = learner;
    const { data } = channel;
    const sessionId = data.long();
    const cxid = data.int();
    const op = data.int();
    if (op === Op.sync) this.queueSync(learner, sessionId);
    else this.processor.request(id, { sessionId, cxid, op, body: data, identities: channel.identities() });
  }

  nextZxid(): Zxid | undefined {
    const { transfer } = this.extras;
    if (this.counter + 1 === this.context.tuning.rolloverCounter) transfer.retire("the epoch's counter is used up");
    return transfer.hasBegun || this.leader.hasEnded ? undefined : this.next;
  }

  /** Step l.3.1. The leader logs the txn like any follower. */
  propose(txn: Reader): void {
    const { roster, history } = this.context;
    this.counter++;
    this.next++;
    assert(txnEpoch(txn) === this.epoch && txnCounter(txn) === this.counter, "a proposal has the next zxid");
    if (txnOp(txn) === Op.reconfig) {
      assert(!roster.proposed, "one change of members is open at a time");
      roster.propose(membershipIn(txn), "before the next txn");
    }
    // Asked for first, so that the followers' copies leave before our own is written.
    this.leader.flushSoon();
    history.append(txn);
  }

  /** `Leader` calls it at the end of a turn that has asked for `flushSoon`. It sends a slice of what is due. */
  sendSlice(learner: LearnerHandler): void {
    const { catchUp, channel } = learner;
    assert(catchUp && learner.step === "upToDate", "a learner gets the broadcast only after UPTODATE");
    if (learner.isObserver) {
      this.sendInforms(learner, catchUp.commits);
    } else {
      this.sendProposals(learner, catchUp.proposals);
      this.sendCommits(learner, catchUp.commits, catchUp.proposals);
    }
    if (channel.isFull) {
      this.leader.flushSoon();
      return;
    }
    this.extras.followerCommits.tellDurable(learner, this.committedZxid);
    if (learner.hasCaughtUp) return;
    this.extras.sessions.welcome(learner);
    learner.hasCaughtUp = true;
    if (learner.features.heartbeats) channel.send(Packet.caughtUp, NO_ZXID);
  }

  /**
   * PROPOSAL. A follower that cannot lead, as one with no weight or one that waits to be added, is sent only what a
   * possible leader has on disk. Otherwise it could be ahead of every candidate, and block an election that needs it.
   */
  private sendProposals({ id, channel, features }: LearnerHandler, proposals: Cursor): void {
    const { history, roster } = this.context;
    const canLead = roster.committed.canLead(id);
    proposals.through(canLead ? history.loggedZxid : later(history.durableZxid, this.committedZxid));
    do {
      const next = features.batches ? proposals.nextBatch(FULL_FRAME_BYTES) : proposals.next();
      if (!next) return;
      if (features.batches) channel.sendBytes(Packet.proposals, next);
      else channel.sendTxn(Packet.proposal, next);
    } while (!channel.isFull);
  }

  /** ACK. Of those in one piece of input only the last matters, so they are counted at its end. */
  receiveAck(learner: LearnerHandler): void {
    const { epoch, counter } = learner.channel;
    if (epoch === this.epoch && counter > learner.newlyAckedCounter) learner.newlyAckedCounter = counter;
  }

  /** `Leader` calls it at the end of each piece of a learner's input. */
  countAcks(learner: LearnerHandler): void {
    const counter = learner.newlyAckedCounter;
    if (counter === 0) return;
    learner.newlyAckedCounter = 0;
    if (counter > this.counter) throw new DecodeError("it acknowledged what was never proposed");
    learner.ackedZxid = later(learner.ackedZxid, makeZxid(this.epoch, counter));
    this.context.events.ackReceived?.(learner.id, learner.ackedZxid);
    this.commitWhatIsAcknowledged();
  }

  /** The end of the leader's own fsync is its ack. */
  private onDurable(): void {
    this.context.events.acknowledged?.(this.context.history.durableZxid);
    this.leader.flushSoon();
    this.commitWhatIsAcknowledged();
  }

  /**
   * Step l.3.2. A reconfig txn needs a quorum of the new membership too. The txns after it wait until it is committed,
   * and then need only the new quorum.
   */
  private commitWhatIsAcknowledged(): void {
    if (this.leader.hasEnded) return;
    const { roster, history } = this.context;
    const { committed, proposed } = roster;
    const zxid = this.highestAcknowledged(committed);
    if (!proposed || zxid < proposed.version) {
      this.commit(zxid);
    } else if (this.highestAcknowledged(proposed) < proposed.version) {
      this.commit(history.window.floor(proposed.version - 1n));
    } else {
      this.commit(proposed.version);
      roster.activate(proposed, "before the next txn");
      if (keepsOffice(roster.selfId, committed, proposed)) this.commitWhatIsAcknowledged();
      else this.passOffice(proposed);
    }
  }

  private highestAcknowledged(membership: Membership): Zxid {
    const { history, tuning } = this.context;
    let highest = this.committedZxid;
    const consider = (zxid: Zxid): void => {
      if (zxid > highest && membership.isQuorum(this.holdersOf(zxid))) highest = zxid;
    };
    consider(history.durableZxid);
    for (const learner of this.leader.learners.values()) consider(learner.ackedZxid);
    // Followers can commit without our disk, but not so far that what waits for it fills the memory.
    return history.unsyncedBytes > tuning.maxUnsyncedBytes ? earlier(highest, history.durableZxid) : highest;
  }

  private holdersOf(zxid: Zxid): number[] {
    const holders = this.leader.followers((learner) => learner.ackedZxid >= zxid);
    const { history, roster } = this.context;
    return history.durableZxid >= zxid ? holders : holders.filter((id) => id !== roster.selfId);
  }

  private commit(zxid: Zxid): void {
    if (zxid <= this.committedZxid) return;
    const { history, events } = this.context;
    assert(epochOf(zxid) === this.epoch && counterOf(zxid) > 0, "a leader counts acks only for txns of its own epoch");
    assert(counterOf(zxid) <= this.counter, "a txn is proposed before it is committed");
    events.committed?.(zxid, this.holdersOf(zxid));
    this.committedZxid = zxid;
    this.leader.flushSoon();
    history.applyThrough(zxid);
  }

  /**
   * COMMIT, for the proposals that the follower has been sent. Java exits unless it gets one for each, in their order.
   * Zabra needs only the last, and none if it commits that txn by itself.
   */
  private sendCommits(learner: LearnerHandler, commits: Cursor, proposals: Cursor): void {
    const { channel, features, ackedZxid, toldZxid } = learner;
    do {
      let lastCounter = 0;
      commits.through(this.commitLimit(learner));
      while (commits.position < proposals.position) {
        const txn = commits.next();
        if (!txn) break;
        lastCounter = 0;
        if (txnOp(txn) === Op.reconfig) this.sendActivation(learner, Packet.commitAndActivate, txn);
        else if (features.batches) lastCounter = txnCounter(txn);
        else channel.sendAbout(Packet.commit, txn);
      }
      const zxid = makeZxid(this.epoch, lastCounter);
      if (lastCounter > 0 && zxid > earlier(ackedZxid, toldZxid)) channel.send(Packet.commit, zxid);
    } while (this.sendSync(learner, commits));
  }

  /** INFORM brings an observer a txn that is committed. */
  private sendInforms(learner: LearnerHandler, commits: Cursor): void {
    do {
      commits.through(this.commitLimit(learner));
      for (let txn = commits.next(); txn; txn = commits.next()) {
        if (txnOp(txn) === Op.reconfig) this.sendActivation(learner, Packet.informAndActivate, txn);
        else learner.channel.sendTxn(Packet.inform, txn);
        if (learner.channel.isFull) return;
      }
    } while (this.sendSync(learner, commits));
  }

  // Changes of members

  planReconfig(request: ReconfigRequest, zxid: Zxid): string | number {
    return planReconfig(this.leader, request, zxid, this.extras.lists.readyOutsiders);
  }

  /** The commit of a reconfig txn also names who leads after it. */
  private sendActivation({ channel }: LearnerHandler, type: number, txn: Reader): void {
    const zxid = txnZxid(txn);
    const { successor } = this;
    const data = new Writer().longNumber(successor?.afterZxid === zxid ? successor.id : this.context.roster.selfId);
    channel.send(type, zxid, (type === Packet.informAndActivate ? data.rest(txn) : data).written());
  }

  /** A reconfig has taken the lead from this server. The follower with the most txns leads next, with no election. */
  private passOffice(membership: Membership): void {
    const [heir] = [...this.leader.learners.values()]
      .filter((learner) => learner.isInStep && membership.canLead(learner.id))
      .sort((a, b) => Number(b.ackedZxid - a.ackedZxid));
    const id = heir?.id ?? this.context.roster.selfId;
    this.successor = { afterZxid: membership.version, id };
    this.leader.end(`a reconfig passed the lead to server ${id}`, id);
  }

  // What ZooKeeper adds for its clients

  get maxRequestBytes(): number {
    return this.context.roster.limits.least;
  }

  runsZooKeeper(learnerId: number): boolean {
    return this.leader.learners.get(learnerId)?.features.version === 0;
  }

  allEnforceGrants(): boolean {
    const { roster, ports } = this.context;
    const { learners } = this.leader;
    const ids = new Set([...roster.committed.members.keys(), ...learners.keys()]);
    ids.delete(roster.selfId);
    const servers = [...ids]
      .filter((id) => !learners.get(id)?.hasCaughtUp || !learners.get(id)?.features.grants)
      .join();
    if (servers) ports.log.warn("Refused the first grants: some members are away, or would ignore them", { servers });
    return !servers;
  }

  sync(done: () => void): void {
    this.extras.barriers.sync(done);
  }

  confirm(done: () => void): void {
    this.extras.barriers.confirm(done);
  }

  /** The client takes the answer for a renewal of its session, and the learner may fail before it reports the touch. */
  private queueSync(learner: LearnerHandler, sessionId: SessionId): void {
    this.processor.touchFor(learner.id, sessionId);
    if (learner.syncs.length >= MAX_WAITING_SYNCS) throw new DecodeError("too many syncs are waiting");
    learner.syncs.push(this.extras.barriers.create(learner));
  }

  /** Java matches SYNC replies and commits to one queue of requests, so no later commit may pass a reply. */
  private commitLimit({ syncs }: LearnerHandler): Zxid {
    return earlier(this.committedZxid, syncs.peek()?.zxid ?? this.committedZxid);
  }

  /**
   * SYNC answers the learner's oldest `sync`, behind the commits that it must see. False if that is not yet due.
   * A learner that can wait for the rest of them by itself is told at once which txn is the last.
   */
  private sendSync({ syncs, channel, features }: LearnerHandler, commits: Cursor): boolean {
    const { barriers } = this.extras;
    const barrier = syncs.peek();
    if (!barrier || commits.peek()) return false;
    const isDue = barriers.isDue(barrier, this.committedZxid);
    if (!isDue && !(features.followerCommits && barriers.isConfirmed(barrier))) return false;
    syncs.shift();
    channel.send(Packet.sync, isDue ? 0n : barrier.zxid);
    return true;
  }

  /** The answer to a PING lists the sessions whose clients the learner has heard from. */
  receiveTouches({ id, channel: { data } }: LearnerHandler): void {
    while (data.remaining > 0) this.processor.touchFor(id, data.long(), data.int());
  }

  /** REVALIDATE: a client wants to resume its session at the learner. */
  receiveRevalidate({ id, channel, features }: LearnerHandler): void {
    const sessionId = channel.data.long();
    const isLive = this.processor.revalidateFor(id, sessionId, channel.data.int());
    const answer = (): void => {
      channel.send(Packet.revalidate, NO_ZXID, new Writer().long(sessionId).boolean(isLive).written());
      this.leader.flushSoon();
    };
    // The client must not go on before the resume and its timeout are committed. ZooKeeper does not wait for that.
    // A leader that is stepping down has logged neither, and leaves the answer to the next.
    if (features.loggedResumes) answer();
    else if (!this.extras.transfer.hasBegun) this.sync(answer);
  }

  /** At each beat. A follower may answer pings while its disk hangs. One with a backlog only has to make progress. */
  isOverdue(learner: LearnerHandler): boolean {
    const { history, config } = this.context;
    if (learner.step !== "upToDate" || learner.isObserver) return false;
    learner.awaited.beat();
    if (learner.ackedZxid >= learner.awaitedZxid) {
      const { loggedZxid } = history;
      learner.awaitedZxid = learner.hasCaughtUp ? loggedZxid : earlier(loggedZxid, learner.ackedZxid + 1n);
      learner.awaited.reset();
    }
    return learner.awaited.exceeds(tickLimit(config, "syncLimit"));
  }
}
