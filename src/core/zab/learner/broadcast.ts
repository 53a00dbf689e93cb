/**
 * Phase 3, at a learner. It forwards its clients' writes, logs the leader's proposals, acknowledges them once they are
 * durable, and applies what is committed.
 */

import { assert } from "../../../base/assert.ts";
import { Queue } from "../../../base/queue.ts";
import {
  counterOf,
  earlier,
  epochOf,
  hex,
  isNextZxid,
  later,
  makeZxid,
  type SessionId,
  type Zxid,
} from "../../../base/zxid.ts";
import { Op } from "../../../protocol/codes.ts";
import { DecodeError, Reader, Writer } from "../../../protocol/jute.ts";
import { writeIdentity } from "../../../protocol/records.ts";
import { TXN_HEADER_BYTES, txnCounter, txnEpoch, txnOp, txnZxid } from "../../../protocol/txn-header.ts";
import { checkTxn } from "../../../protocol/txns.ts";
import type { Write } from "../../../protocol/write.ts";
import type { Membership } from "../../config/membership.ts";
import type { Context, LeaderRoute } from "../context.ts";
import { membershipIn } from "../reconfig.ts";
import type { Cursor } from "../window.ts";
import { NO_ZXID, Packet } from "../wire/packets.ts";
import type { LeaderLink } from "./leader-link.ts";

const SYNC_BODY = new Reader(new Writer().string("/").written());
/** Goes in place of a write that the leader could not read. Its empty path earns it BadArguments, in its turn. */
const DOOMED_WRITE = { op: Op.setData, body: new Reader(new Writer().string("").int(-1).int(-1).written()) };

/** The leader has sent a txn that is not the next in this server's history. */
export class GapError extends DecodeError {}

export class Broadcast implements LeaderRoute {
  readonly resumesLoggedAfter: number | undefined;
  pingedMs: number | undefined;
  committedZxid = NO_ZXID;
  /** Proposals up to here are in our log already. They are acknowledged, but not appended again. */
  alreadyLoggedZxid: Zxid | undefined;
  /** Stands before the first txn that a follower has yet to acknowledge, if the leader wants an ack for each. */
  acks: Cursor | undefined;
  private ackedZxid = NO_ZXID;
  /** See `FollowerCommits`. */
  private leadersDurableZxid = NO_ZXID;
  /** The halves of the last zxid that the leader has sent or is known to share with us. Halves spare a BigInt for each txn. */
  private receivedEpoch: number;
  private receivedCounter: number;
  /** Likewise for the last COMMIT of a run, until it is applied. The epoch is -1 while there is none. */
  private commitEpoch = -1;
  private commitCounter = 0;
  /** A Java leader names its snapshot after it has begun to queue txns, so the first ones may be in it already. */
  private installedZxid: Zxid | undefined;
  /** The memberships of reconfig txns that are received and not yet activated. */
  private readonly changes = new Map<Zxid, Membership>();
  private readonly maxRequestBytes: number;
  private readonly txnOfBatch = new Reader();

  /** The leader's answers have no id, and come in the order asked. */
  private readonly syncs = new Queue<() => void>();
  /** Those that the leader has answered, each with the last txn that it must see. */
  private readonly answeredSyncs = new Queue<{ readonly zxid: Zxid; readonly done: () => void }>();
  private readonly revalidations = new Queue<{ readonly sessionId: SessionId; done(isLive: boolean): void }>();
  private confirmed: (() => void) | undefined;
  private readonly touched = new Map<SessionId, number>();

  /** Our history up to `sharedZxid` is the leader's, and stands or falls with it. */
  constructor(
    private readonly context: Context,
    private readonly link: LeaderLink,
    sharedZxid: Zxid,
    isFromSnapshot: boolean,
  ) {
    const { loggedZxid } = context.history;
    this.resumesLoggedAfter = link.extension?.resumesLoggedAfter;
    this.maxRequestBytes = context.roster.limits.of(link.leaderId);
    this.receivedEpoch = epochOf(sharedZxid);
    this.receivedCounter = counterOf(sharedZxid);
    this.alreadyLoggedZxid = loggedZxid > sharedZxid ? loggedZxid : undefined;
    this.installedZxid = isFromSnapshot ? sharedZxid : undefined;
    this.commit(sharedZxid);
  }

  /** At UPTODATE. */
  start(): void {
    if (this.resumesLoggedAfter === undefined) this.pingedMs = this.context.ports.clock.monotonicMs();
    this.link.flushSoon();
  }

  /** REQUEST carries a client's write to the leader. It comes back as a txn. */
  submit(write: Write): void {
    const { sessionId, cxid, identities } = write;
    const { op, body } = write.body.remaining > this.maxRequestBytes ? DOOMED_WRITE : write;
    const { out } = this.link.channel;
    out.int(Packet.request).int(-1).int(-1);
    const start = out.beginSized();
    out.long(sessionId).int(cxid).int(op).rest(body).endSized(start).vector(identities, writeIdentity);
    this.link.flushSoon();
  }

  /** Step f.3.2. A PROPOSAL is appended to the history, if it is the next txn. */
  receiveProposal(): void {
    const { epoch, counter, data: txn } = this.link.channel;
    if (txn.remaining < TXN_HEADER_BYTES || txnEpoch(txn) !== epoch || txnCounter(txn) !== counter) {
      throw new DecodeError("a txn does not have its packet's zxid");
    }
    this.log(txn);
  }

  receiveProposals(): void {
    const { data } = this.link.channel;
    while (data.remaining > 0) {
      const length = data.int();
      if (length < TXN_HEADER_BYTES) throw new DecodeError(`a txn has the length ${length}`);
      this.log(this.txnOfBatch.point(data, data.skip(length), data.offset));
    }
  }

  private log(txn: Reader): void {
    const epoch = txnEpoch(txn);
    const counter = txnCounter(txn);
    this.refuseUnreadable(txn);
    if (this.installedZxid !== undefined && txnZxid(txn) <= this.installedZxid) {
      this.noteChange(txn);
      return;
    }
    this.installedZxid = undefined;
    if (epoch > this.link.epoch || !isNextZxid(this.receivedEpoch, this.receivedCounter, epoch, counter)) {
      throw new GapError(`${hex(txnZxid(txn))} does not follow ${hex(this.receivedZxid)}`);
    }
    this.receivedEpoch = epoch;
    this.receivedCounter = counter;
    this.noteChange(txn);
    if (this.alreadyLoggedZxid !== undefined && txnZxid(txn) > this.alreadyLoggedZxid)
      this.alreadyLoggedZxid = undefined;
    if (this.alreadyLoggedZxid === undefined) this.context.history.append(txn);
  }

  /** What is logged will be acknowledged and passed on, so the link ends here and the txn is fetched again. */
  private refuseUnreadable(txn: Reader): void {
    try {
      checkTxn(txn);
    } catch (error) {
      if (!(error instanceof DecodeError)) throw error;
      const cause = `the leader's txn ${hex(txnZxid(txn))} cannot be decoded: ${error.message}`;
      this.context.identity.hindered(cause, false);
      throw new DecodeError(cause);
    }
  }

  private get receivedZxid(): Zxid {
    return makeZxid(this.receivedEpoch, this.receivedCounter);
  }

  /** At NEWLEADER. Acks start after the last commit. If the window starts later, the first ack covers the txns before it. */
  startAcks(): void {
    const { window } = this.context.history;
    this.ackedZxid = this.committedZxid;
    if (this.link.isObserver || this.link.features.batches) return;
    this.acks = window.cursorAfter(later(this.committedZxid, window.baseZxid));
  }

  /**
   * ACK. `Learner` calls it at the end of each fsync. Java wants one for each proposal, in order, even for one that is
   * already committed. Zabra needs only the last.
   */
  sendAcks(): void {
    const { acks } = this;
    const { channel, epoch, isObserver } = this.link;
    const { history, events } = this.context;
    if (isObserver || !channel.isOpen) return;
    assert(history.acceptedEpoch === epoch, "a follower acknowledges nothing once it has promised a later epoch");
    const zxid = earlier(history.durableZxid, this.receivedZxid);
    if (acks) for (let txn = acks.through(zxid).next(); txn; txn = acks.next()) channel.sendAbout(Packet.ack, txn);
    else if (zxid > this.ackedZxid) channel.send(Packet.ack, zxid);
    this.ackedZxid = zxid;
    events.acknowledged?.(zxid);
    channel.flush();
  }

  /** Step f.3.3. A COMMIT covers all txns before it, so of a run of them only the last matters. */
  receiveCommit(): void {
    this.commitEpoch = this.link.channel.epoch;
    this.commitCounter = this.link.channel.counter;
  }

  receiveDurable(): void {
    const { channel, epoch } = this.link;
    if (channel.epoch !== epoch) throw new DecodeError(`${hex(channel.zxid)} is not of the leader's epoch`);
    this.leadersDurableZxid = channel.zxid;
  }

  /**
   * `Learner` calls it at the end of each fsync, and of each run of packets about txns. A txn is committed if the leader
   * says so, which may be before this server's own fsync, or if the two have it on disk and are a quorum.
   */
  applyCommits(): void {
    const { events, roster } = this.context;
    const onBothDisks = earlier(this.leadersDurableZxid, this.ackedZxid);
    if (onBothDisks > this.committedZxid) {
      events.committed?.(onBothDisks, [this.link.leaderId, roster.selfId]);
      this.commit(onBothDisks);
    }
    if (this.commitEpoch < 0) return;
    const zxid = makeZxid(this.commitEpoch, this.commitCounter);
    this.commitEpoch = -1;
    this.commit(zxid);
  }

  private commit(zxid: Zxid): void {
    if (zxid > this.receivedZxid) throw new DecodeError(`${hex(zxid)} is committed but was not proposed`);
    this.committedZxid = later(this.committedZxid, zxid);
    this.context.history.applyThrough(zxid);
  }

  // Changes of members

  /** A new membership is on disk before its txn, so that a server that has the txn also counts the new quorum. */
  private noteChange(txn: Reader): void {
    if (txnOp(txn) !== Op.reconfig) return;
    const { roster } = this.context;
    const membership = membershipIn(txn);
    // A leader has one change open at a time, so this one proves that those before it are committed.
    const changes = [...this.changes.values()];
    // One may have come in a snapshot, or on an earlier link.
    const { proposed } = roster;
    if (proposed && epochOf(proposed.version) === txnEpoch(txn) && proposed.version < membership.version)
      changes.push(proposed);
    for (const before of changes) roster.activate(before, "before the next txn");
    this.changes.set(txnZxid(txn), membership);
    if (membership.version > roster.committed.version) roster.propose(membership, "before the next txn");
  }

  /** COMMITANDACTIVATE or INFORMANDACTIVATE commits a reconfig txn, and names who leads after it. */
  receiveActivation(): void {
    const { link } = this;
    const { roster } = this.context;
    const { type, data, zxid } = link.channel;
    this.applyCommits();
    // A digest that differs has ended the role.
    if (!link.channel.isOpen) return;
    const leaderId = data.longNumber();
    if (type === Packet.informAndActivate) this.receiveProposal();
    this.commit(zxid);
    // A later change may have been proposed, and sent, before the news of this one's commit.
    const membership = this.changes.get(zxid);
    this.changes.delete(zxid);
    if (membership) roster.activate(membership, "before the next txn");
    if (leaderId !== link.leaderId || roster.isObserver !== link.isObserver) {
      link.end("a reconfig changed the leader or this server's role", leaderId);
    }
  }

  // What ZooKeeper adds for its clients

  touch(sessionId: SessionId, timeoutMs: number): void {
    this.touched.set(sessionId, Math.max(timeoutMs, this.touched.get(sessionId) ?? 0));
  }

  /** The answer to a PING lists the sessions heard from. Java cannot read a null in place of an empty list. */
  receivePing(): void {
    this.link.channel.send(Packet.ping, this.link.channel.zxid, this.takeTouches());
    this.link.flushSoon();
    if (this.pingedMs === undefined) return;
    this.pingedMs = this.context.ports.clock.monotonicMs();
    this.receiveConfirm();
  }

  private takeTouches(): Buffer {
    const sessions = new Writer();
    for (const [sessionId, timeoutMs] of this.touched) sessions.long(sessionId).int(timeoutMs);
    this.touched.clear();
    return sessions.written();
  }

  sync(sessionId: SessionId, done: () => void): void {
    this.syncs.push(done);
    this.submit({ sessionId, cxid: 0, op: Op.sync, body: SYNC_BODY, identities: [] });
  }

  receiveSync(): void {
    const done = this.syncs.shift();
    if (!done) throw new DecodeError("it answered a sync that was not sent");
    this.answeredSyncs.push({ zxid: this.link.features.followerCommits ? this.link.channel.zxid : NO_ZXID, done });
    this.finishSyncs();
  }

  /** `Learner` calls it after `applyCommits`. */
  finishSyncs(): void {
    const { answeredSyncs, link } = this;
    for (let sync = answeredSyncs.peek(); sync && sync.zxid <= this.committedZxid; sync = answeredSyncs.peek()) {
      if (!link.channel.isOpen) return;
      answeredSyncs.shift();
      sync.done();
    }
  }

  revalidate(sessionId: SessionId, timeoutMs: number, done: (isLive: boolean) => void): void {
    this.revalidations.push({ sessionId, done });
    this.link.channel.send(Packet.revalidate, NO_ZXID, new Writer().long(sessionId).int(timeoutMs).written());
    this.link.flushSoon();
  }

  receiveRevalidate(): void {
    const { data } = this.link.channel;
    const asked = this.revalidations.shift();
    if (asked?.sessionId !== data.long()) throw new DecodeError("it answered about another session");
    asked.done(data.boolean());
  }

  /** One at a time. A ZooKeeper leader cannot be asked, so its next ping stands in for the answer. */
  confirm(done: () => void): void {
    this.confirmed = done;
    if (this.pingedMs !== undefined) return;
    const { channel, features } = this.link;
    // The leader may answer with no round of pings, so this turn's touches go with the question.
    this.context.ports.clock.defer(() => {
      channel.send(Packet.confirm, NO_ZXID, features.followerCommits ? this.takeTouches() : null);
      channel.flush();
    });
  }

  receiveConfirm(): void {
    const done = this.confirmed;
    this.confirmed = undefined;
    done?.();
  }
}
