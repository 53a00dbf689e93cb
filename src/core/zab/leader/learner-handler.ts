import { Queue } from "../../../base/queue.ts";
import { earlier, later, makeZxid, type SessionId, type Zxid } from "../../../base/zxid.ts";
import { Op } from "../../../protocol/codes.ts";
import { DecodeError, Writer } from "../../../protocol/jute.ts";
import type { Membership } from "../../config/membership.ts";
import { type Channel, type ChannelListener, NO_ZXID, Packet, PROTOCOL_VERSION } from "../channel.ts";
import type { Context, RequestProcessor } from "../context.ts";
import { type LearnerExtension, writeExtension } from "../extension.ts";
import type { SessionSharing } from "../extras/session-sharing.ts";
import type { Features } from "../features.ts";
import { parsePeersMembership } from "../reconfig.ts";
import { beatMs, ownSilenceLimitMs, silenceLimit, tickLimit } from "../time-limits.ts";
import { LearnerSender, type Progress, type ReadBarrier } from "./learner-sender.ts";
import type { Applicant } from "./quorum-port.ts";
import { Synchronization } from "./synchronization.ts";

const MAX_WAITING_SYNCS = 1_000_000;

export type LinkPhase =
  "introduced" | "epochProposed" | "epochAcknowledged" | "syncing" | "newLeaderSent" | "synced" | "upToDate";

/** The leader, as its handlers see it. */
export interface HandlerOwner extends Progress {
  /** Set once the leader is established. */
  readonly processor: RequestProcessor | undefined;
  readonly barriers: Progress["barriers"] & { create(): ReadBarrier; countAnswers(): void };
  readonly handover: Progress["handover"] & { readonly hasBegun: boolean };
  readonly arbiter: { reported(link: LearnerHandler): void };
  readonly sessions: SessionSharing;
  /** The link has moved to a phase that may complete a quorum. */
  advanced(link: LearnerHandler): void;
  acknowledged(link: LearnerHandler): void;
  readonly resumesLoggedAfter: number;
  confirm(done: () => void): void;
  sync(done: () => void): void;
  /** Returns why not, if the lead will not be passed on. */
  transfer(target: number | undefined): string | undefined;
  flushSoon(): void;
  drop(link: LearnerHandler, cause: string): void;
}

/** The leader's end of the link to one follower or observer. What it acknowledged counts only while it lasts. */
export class LearnerHandler implements ChannelListener {
  readonly id: number;
  readonly isObserver: boolean;
  readonly acceptedEpoch: number;
  readonly channel: Channel;
  /** Set if the learner is a Zabra member that knows the extended protocol. */
  readonly extension: LearnerExtension | undefined;
  readonly features: Features;
  phase: LinkPhase = "introduced";
  /** From ACKEPOCH. With -1 in either, the learner is synced but not counted in discovery. */
  currentEpoch = -1;
  lastZxid = NO_ZXID;
  /** A follower logs in order, so an ack covers all before it. */
  ackedZxid = NO_ZXID;
  answeredRound = 0;
  /** It has been sent the backlog that built up during its synchronization. */
  hasCaughtUp = false;
  /** Its tree differs from the leader's. */
  isDisputed = false;
  /** What its zoo.cfg lists, once it has said so. */
  list: Membership | undefined;
  synchronization: Synchronization | undefined;
  private sender: LearnerSender | undefined;
  private epoch = 0;
  private readonly pingRounds = new Queue<number>();
  private silentMs = 0;
  private awaitedZxid = NO_ZXID;
  private awaitedMs = 0;
  private isConfirming = false;

  constructor(
    applicant: Applicant,
    private readonly context: Context,
    private readonly owner: HandlerOwner,
  ) {
    this.id = applicant.id;
    this.isObserver = applicant.isObserver;
    this.acceptedEpoch = applicant.acceptedEpoch;
    this.extension = applicant.extension;
    this.features = applicant.features;
    this.channel = applicant.channel;
    this.channel.listener = this;
  }

  /** A follower that holds the leader's history durably. */
  get isInStep(): boolean {
    return !this.isObserver && (this.phase === "synced" || this.phase === "upToDate");
  }

  /** The txns from here on are kept in memory for this learner. */
  get unreadPosition(): number {
    return this.synchronization?.commits.position ?? Infinity;
  }

  get lagBytes(): number {
    return Math.max(0, this.context.history.window.endPosition - this.unreadPosition);
  }

  get waitingSyncs(): number {
    return this.sender?.barriers.length ?? 0;
  }

  proposeEpoch(epoch: number): void {
    this.epoch = epoch;
    this.enter("epochProposed");
    const info = new Writer().int(PROTOCOL_VERSION);
    const limits = this.context.roster.limits.known;
    const ensembleId = this.context.history.notes.get("ensembleId");
    const silenceLimitMs = ownSilenceLimitMs(this.context.config);
    const { resumesLoggedAfter } = this.owner;
    const version = this.context.tuning.featuresVersion;
    const { roster } = this.context;
    const members = this.features.listEdits && !roster.isMixed ? roster.committed.toString() : undefined;
    if (this.extension)
      writeExtension(info, { version, members, limits, ensembleId, silenceLimitMs, resumesLoggedAfter });
    this.channel.send(Packet.leaderInfo, makeZxid(epoch, 0), info.written());
  }

  synchronize(membershipText: string): void {
    const { context, channel, owner } = this;
    owner.sessions.sendKey(this);
    this.synchronization = new Synchronization(context, this, owner.committedZxid, membershipText);
    const { commits } = this.synchronization;
    // An observer is sent no proposals, and a cursor that never moved would keep every txn in memory.
    const proposals = this.isObserver ? commits : context.history.window.cursorAfter(owner.committedZxid);
    this.sender = new LearnerSender(channel, owner, commits, proposals);
    this.enter("syncing");
  }

  sendUpToDate(): void {
    this.enter("upToDate");
    this.channel.send(Packet.upToDate, NO_ZXID);
  }

  /** Before UPTODATE a ping only keeps the learner waiting, and gets no answer. */
  ping(round: number): void {
    if (this.phase !== "upToDate" && this.phase !== "synced") return;
    if (this.phase === "upToDate") this.pingRounds.push(round);
    this.channel.send(Packet.ping, this.context.history.loggedZxid);
  }

  /** Sends a slice of what is due, unless the last one has yet to leave. */
  flush(): void {
    const { synchronization, sender, channel } = this;
    if (synchronization && sender && channel.stream.unsentBytes === 0) {
      if (this.phase === "syncing") {
        this.enter(synchronization.sendSlice() ? "newLeaderSent" : "syncing");
      } else if (this.phase === "upToDate") {
        if (this.isObserver) sender.sendToObserver();
        else sender.sendToFollower(this.proposalLimit());
        if (channel.isFull) this.owner.flushSoon();
        else if (!this.hasCaughtUp) this.caughtUp();
      }
    }
    channel.flush();
  }

  /** Called at each beat of the leader. Returns why the link should be dropped, if it should. */
  beat(): string | undefined {
    const { config, history } = this.context;
    const isLive = this.phase === "upToDate";
    // At UPTODATE a learner may wait for its disk, so the short limit holds only from its first answer to a ping.
    const peerLimitMs = this.answeredRound > 0 ? this.extension?.silenceLimitMs : undefined;
    const limit = isLive ? silenceLimit(config, peerLimitMs) : tickLimit(config, "initLimit");
    this.silentMs += beatMs(config);
    if (this.silentMs > limit.ms) return `silent for longer than ${limit.name}`;
    if (!isLive || this.isObserver) return undefined;
    this.awaitedMs += beatMs(config);
    if (this.ackedZxid >= this.awaitedZxid) {
      // One that is still working off its backlog only has to make progress.
      this.awaitedZxid = this.hasCaughtUp ? history.loggedZxid : earlier(history.loggedZxid, this.ackedZxid + 1n);
      this.awaitedMs = 0;
    }
    const isOverdue = this.awaitedMs > tickLimit(config, "syncLimit").ms;
    return isOverdue ? "a proposal went unacknowledged for syncLimit" : undefined;
  }

  readable(): void {
    const { channel } = this;
    this.silentMs = 0;
    if (this.owner.handover.hasBegun) this.owner.flushSoon();
    let ackedCounter = 0;
    while (channel.next()) {
      if (channel.type === Packet.heartbeat) continue;
      const { processor } = this.owner;
      if (this.phase !== "upToDate" || !processor) this.receiveHandshake();
      else if (channel.type !== Packet.ack) this.receive(processor);
      else if (channel.epoch === this.epoch && channel.counter > ackedCounter) ackedCounter = channel.counter;
    }
    if (ackedCounter === 0 || !channel.isOpen) return;
    const zxid = makeZxid(this.epoch, ackedCounter);
    if (zxid > this.context.history.loggedZxid) throw new DecodeError("it acknowledged what was never proposed");
    if (zxid > this.ackedZxid) this.ackedZxid = zxid;
    this.owner.acknowledged(this);
  }

  drained(): void {
    this.owner.flushSoon();
  }

  closed(cause: string): void {
    this.owner.drop(this, cause);
  }

  private enter(phase: LinkPhase): void {
    this.phase = phase;
    this.silentMs = 0;
    this.owner.flushSoon();
  }

  private caughtUp(): void {
    this.owner.sessions.welcome(this);
    this.hasCaughtUp = true;
    if (this.extension) this.channel.send(Packet.caughtUp, NO_ZXID);
  }

  /**
   * One that has no weight, or waits to be added, cannot be elected. If it got ahead of all who can, and a pending
   * membership needed it, no one could lead. So it gets only what one of those has on disk.
   */
  private proposalLimit(): Zxid {
    const { history, roster } = this.context;
    if (roster.committed.canLead(this.id)) return history.loggedZxid;
    return later(history.durableZxid, this.owner.committedZxid);
  }

  private receiveHandshake(): void {
    const { channel } = this;
    if (this.phase === "epochProposed" && channel.type === Packet.ackEpoch) {
      this.currentEpoch = channel.data.int();
      this.lastZxid = channel.zxid;
      this.phase = "epochAcknowledged";
      this.owner.advanced(this);
    } else if (channel.type !== Packet.ack || !this.synchronization) {
      channel.unexpected(`in the phase ${this.phase}`);
    } else if (this.phase === "newLeaderSent" && channel.epoch === this.epoch && channel.counter === 0) {
      // Some releases also acknowledge the txns of a DIFF, before or after this.
      this.phase = "synced";
      this.ackedZxid = this.synchronization.endZxid;
      this.owner.advanced(this);
    }
  }

  private receive(processor: RequestProcessor): void {
    const { channel } = this;
    const { data } = channel;
    switch (channel.type) {
      case Packet.request: {
        // Writes are dropped by now, and Java would answer a later sync ahead of its session's dropped write.
        if (this.owner.handover.hasBegun) return;
        const sessionId = data.long();
        const cxid = data.int();
        const op = data.int();
        if (op === Op.sync) this.queueSync(processor, sessionId);
        else processor.request(this.id, { sessionId, cxid, op, body: data, identities: channel.identities() });
        return;
      }
      case Packet.ping:
        this.touchAll(processor);
        this.answeredRound = this.pingRounds.shift() ?? this.answeredRound;
        this.owner.barriers.countAnswers();
        return;
      case Packet.confirm:
        if (this.isConfirming) channel.unexpected("before the last one was answered");
        this.isConfirming = true;
        this.owner.confirm(() => {
          this.isConfirming = false;
          channel.send(Packet.confirm, NO_ZXID);
          channel.flush();
        });
        return;
      case Packet.digest:
      case Packet.aclDigest:
        this.owner.arbiter.reported(this);
        return;
      case Packet.list:
        this.list = parsePeersMembership(data.copyOfRest().toString());
        return;
      case Packet.handover:
        this.touchAll(processor);
        return;
      case Packet.deadlines:
      case Packet.lastDeadlines:
        this.owner.sessions.receive(this.id, channel);
        return;
      case Packet.transfer: {
        const refusal = this.owner.transfer(data.remaining > 0 ? data.longNumber() : undefined);
        if (refusal) channel.send(Packet.transfer, NO_ZXID, Buffer.from(refusal));
        this.owner.flushSoon();
        return;
      }
      case Packet.revalidate: {
        const sessionId = data.long();
        const isLive = processor.revalidateFor(this.id, sessionId, data.int());
        const answer = (): void => {
          channel.send(Packet.revalidate, NO_ZXID, new Writer().long(sessionId).boolean(isLive).written());
          this.owner.flushSoon();
        };
        // A Zabra learner waits by itself until the resume and its timeout are committed. ZooKeeper does not.
        if (this.extension) answer();
        else this.owner.sync(answer);
        return;
      }
      default:
        channel.unexpected("from a learner");
    }
  }

  private touchAll(processor: RequestProcessor): void {
    const { data } = this.channel;
    while (data.remaining > 0) processor.touchFor(this.id, data.long(), data.int());
  }

  /** A lock's holder takes the answer as proof of a renewed session, and the learner's own report may never come. */
  private queueSync(processor: RequestProcessor, sessionId: SessionId): void {
    processor.touchFor(this.id, sessionId);
    const barriers = this.sender?.barriers;
    if (!barriers || barriers.length >= MAX_WAITING_SYNCS) throw new DecodeError("too many syncs are waiting");
    barriers.push(this.owner.barriers.create());
  }
}
