import { assert } from "../../../base/assert.ts";
import type { Timer } from "../../../base/ports.ts";
import { oncePerTurn, repeat } from "../../../base/turn.ts";
import type { Zxid } from "../../../base/zxid.ts";
import type { Context, RoleListener } from "../context.ts";
import { DigestVote } from "../extras/digest-vote.ts";
import { FollowerCommits } from "../extras/follower-commits.ts";
import { IdAssignment } from "../extras/id-assignment.ts";
import { JoinCheck } from "../extras/join-check.ts";
import { LeaderTransfer } from "../extras/leader-transfer.ts";
import { ListEdits } from "../extras/list-edits.ts";
import { ReadBarriers } from "../extras/read-barriers.ts";
import { SessionSharing } from "../extras/session-sharing.ts";
import { keepsOffice } from "../reconfig.ts";
import { beatMs, ownSilenceLimitMs, Silence, silenceLimit, tickLimit } from "../time-limits.ts";
import { IGNORES_GRANTS } from "../wire/features.ts";
import { Packet } from "../wire/packets.ts";
import { Broadcast } from "./broadcast.ts";
import { Discovery } from "./discovery.ts";
import { type Leadership, LearnerHandler, type LearnerInfo } from "./learner-handler.ts";
import { Synchronization } from "./synchronization.ts";

/**
 * Failed elections can leave a member with a promise to an epoch above ours, and it cannot join until there is a
 * later one. A member that is further ahead than this has the wrong data, and must not be handed an election.
 */
const MAX_EPOCHS_TO_CATCH_UP = 100;

/** One term as leader, from an election until it steps down. It keeps the learners, and hands their packets to the phases. */
export class Leader implements Leadership {
  readonly learners = new Map<number, LearnerHandler>();
  readonly flushSoon: () => void;
  hasEnded = false;

  private readonly discovery: Discovery;
  private readonly synchronization: Synchronization;
  private broadcast: Broadcast | undefined;

  readonly barriers: ReadBarriers;
  readonly followerCommits: FollowerCommits;
  readonly transfer: LeaderTransfer;
  readonly lists: ListEdits;
  readonly sessions: SessionSharing;
  private readonly joinCheck: JoinCheck;
  private readonly digestVote: DigestVote;
  private idAssignment: IdAssignment | undefined;

  private readonly heartbeat: Timer;
  /** How long it has waited to be established. */
  private readonly wait: Silence;

  constructor(
    readonly context: Context,
    private readonly listener: RoleListener,
    /** Those who have voted for it, and have not turned away since. */
    private readonly supporters: Set<number>,
    /** How long it waits for a quorum to connect. */
    private readonly patienceMs: number,
  ) {
    const { ports, config } = context;
    this.flushSoon = oncePerTurn(ports.clock, () => this.flush());
    this.discovery = new Discovery(this);
    this.synchronization = new Synchronization(this);
    this.barriers = new ReadBarriers(this);
    this.followerCommits = new FollowerCommits(this, () => this.idAssignment?.isFirstChangeOpen === true);
    this.sessions = new SessionSharing(this);
    this.transfer = new LeaderTransfer(this, this.barriers, this.sessions);
    this.lists = new ListEdits(this, this.barriers);
    this.joinCheck = new JoinCheck(this, this.barriers);
    this.digestVote = new DigestVote(this);
    this.wait = new Silence(config);
    this.heartbeat = repeat(ports.clock, beatMs(config), () => this.beat());
  }

  get isEstablished(): boolean {
    return this.broadcast !== undefined;
  }

  /** It has had time for its voters to connect, and no quorum has. */
  get isUnreached(): boolean {
    return this.discovery.epoch === undefined && this.wait.ms > ownSilenceLimitMs(this.context.config) / 2;
  }

  get unreadPosition(): number {
    let position = Infinity;
    for (const learner of this.learners.values()) position = Math.min(position, learner.unreadPosition);
    return position;
  }

  followers(test: (learner: LearnerHandler) => boolean = () => true): number[] {
    const ids = [this.context.roster.selfId];
    for (const learner of this.learners.values()) if (learner.isInStep && test(learner)) ids.push(learner.id);
    return ids;
  }

  /** A lone voter is its own quorum, and is established when this returns. */
  start(): void {
    this.lists.takeOwnIfMixed();
    if (!this.hasEnded) this.advance();
  }

  /** A learner has connected, and said who it is. */
  admit(info: LearnerInfo): void {
    const { id, channel, acceptedEpoch } = info;
    const { roster, ports } = this.context;
    const earlier = this.learners.get(id);
    if (earlier) this.drop(earlier, "it connected again");
    if (this.context.history.tree.grants && !info.features.grants) {
      this.context.identity.report(id, "Refused a learner", IGNORES_GRANTS);
      channel.destroy();
      return;
    }
    if (!this.hasEnded && id !== roster.selfId && (this.joinCheck.turnsAway(info) || this.lists.holdsBack(info)))
      return;
    const epochsAhead = acceptedEpoch - (this.discovery.epoch ?? acceptedEpoch);
    let refusal: string | undefined;
    if (id === roster.selfId) refusal = "it has this server's id";
    else if (info.configVersion > roster.committed.version) refusal = "it knows a later membership";
    else if (epochsAhead > 0) refusal = `it has accepted the later epoch ${acceptedEpoch}`;
    if (refusal !== undefined || this.hasEnded) {
      channel.destroy();
      if (refusal) ports.log.warn("Refused a learner", { server: id, cause: refusal });
      if (epochsAhead > 0 && epochsAhead <= MAX_EPOCHS_TO_CATCH_UP && roster.member(id)) {
        this.transfer.retire(`server ${id} needs a later epoch`);
      }
      return;
    }
    const learner = new LearnerHandler(info, this.context);
    channel.listener = {
      readable: () => this.read(learner),
      drained: this.flushSoon,
      closed: (cause) => this.drop(learner, cause),
    };
    roster.limits.learn(id, info.extension?.maxPacketBytes);
    this.learners.set(id, learner);
    this.advance();
  }

  /** It gives up at once if no quorum can come without that server. */
  deserted(id: number): void {
    if (this.isEstablished) return;
    const { roster } = this.context;
    this.supporters.delete(id);
    const remaining = new Set([roster.selfId, ...this.supporters, ...this.learners.keys()]);
    if (!roster.isQuorum([...remaining])) this.end("its voters turned away before it was established");
  }

  end(cause: string, successor?: number): void {
    if (this.hasEnded) return;
    this.hasEnded = true;
    this.heartbeat.cancel();
    this.transfer.cancel();
    this.lists.close();
    for (const learner of this.learners.values()) {
      if (learner.step === "upToDate") this.sendSlice(learner);
      learner.catchUp?.image?.close();
      learner.channel.close();
    }
    this.learners.clear();
    this.listener.ended(cause, successor);
  }

  private read(learner: LearnerHandler): void {
    learner.silence.reset();
    // A leader that steps down waits for acks and pings, and looks at them when it flushes.
    if (this.transfer.hasBegun) this.flushSoon();
    while (learner.channel.next()) this.receive(learner);
    if (learner.channel.isOpen) this.broadcast?.countAcks(learner);
  }

  /** Every packet from a learner but its first. */
  private receive(learner: LearnerHandler): void {
    const { type } = learner.channel;
    if (type === Packet.heartbeat) return;
    if (type !== Packet.ackEpoch && type !== Packet.ack) learner.expect("upToDate");
    const broadcast = learner.step === "upToDate" ? this.broadcast : undefined;
    switch (type) {
      case Packet.ackEpoch:
        this.discovery.receiveAckEpoch(learner);
        if (this.isEstablished || !this.discovery.isAhead(learner)) {
          this.advance();
        } else {
          this.drop(learner, "its history is later than this server's");
          this.deserted(learner.id);
        }
        break;
      case Packet.ack:
        if (broadcast) broadcast.receiveAck(learner);
        else if (this.synchronization.receiveAck(learner)) this.advance();
        break;
      case Packet.request:
        broadcast?.receiveRequest(learner);
        break;
      case Packet.revalidate:
        broadcast?.receiveRevalidate(learner);
        break;
      case Packet.ping:
        broadcast?.receiveTouches(learner);
        this.barriers.receivePing(learner);
        break;

      // A learner of version 1 greets the leader after a handover with its touches.
      case Packet.handover:
        broadcast?.receiveTouches(learner);
        break;
      case Packet.confirm:
        broadcast?.receiveTouches(learner);
        this.barriers.receiveConfirm(learner);
        break;
      case Packet.digest:
      case Packet.aclDigest:
        this.digestVote.receive(learner);
        break;
      case Packet.list:
        this.lists.receive(learner);
        break;
      case Packet.deadlines:
      case Packet.lastDeadlines:
        this.sessions.receive(learner);
        break;
      case Packet.transfer:
        this.transfer.receive(learner);
        break;
      default:
        learner.channel.unexpected("from a learner");
    }
  }

  /** Takes every link as far through the first two phases as the quorums so far allow. */
  private advance(): void {
    const { discovery, synchronization } = this;
    discovery.advance();
    if (!discovery.isDone) return;
    for (const learner of this.learners.values()) {
      if (learner.step !== "epochAcknowledged") continue;
      if (!this.followerCommits.maySynchronize(learner, this.committedZxid)) continue;
      this.sessions.sendKey(learner);
      synchronization.begin(learner, this.committedZxid);
    }
    if (this.isEstablished) synchronization.sendUpToDate();
    else if (synchronization.isAcknowledged) this.establish();
  }

  private establish(): void {
    const { roster, history, identity, divergence } = this.context;
    assert(history.currentEpoch === this.discovery.epoch, "a leader is established in the epoch that it chose");
    identity.joined(history.notes.get("ensembleId"));
    divergence.isDisputed = false;
    const before = roster.committed;
    // The NEWLEADER acks came from both quorums, which completes a change that an earlier leader began.
    if (roster.proposed) roster.activate(roster.proposed);
    this.synchronization.sendUpToDate();
    if (!keepsOffice(roster.selfId, before, roster.committed)) {
      this.end("it completed a reconfig in which it does not lead");
      return;
    }
    this.idAssignment = new IdAssignment(this);
    this.broadcast = new Broadcast(this, this, this.discovery.resumesLoggedAfter);
    this.sessions.established(this.broadcast.processor);
    this.listener.established(roster.selfId, history.currentEpoch);
  }

  /** Until it is established, a leader offers its whole history as committed. */
  private get committedZxid(): Zxid {
    return this.broadcast?.committedZxid ?? this.context.history.loggedZxid;
  }

  /** Sends all that this turn has made due. */
  private flush(): void {
    if (this.hasEnded) return;
    const { history, tuning, roster } = this.context;
    this.idAssignment?.afterCommits();
    if (roster.proposed) this.lists.admitNamed();
    this.barriers.pingIfWanted();
    for (const learner of this.learners.values()) {
      // It joined before the first grants were applied here.
      if (history.tree.grants && !learner.features.grants) {
        this.drop(learner, IGNORES_GRANTS);
        continue;
      }
      if (learner.step === "epochAcknowledged" && this.isEstablished) this.advance();
      this.sendSlice(learner);
      const lagBytes = history.window.endPosition - learner.unreadPosition;
      if (lagBytes > tuning.maxLagBytes) this.drop(learner, "it fell too far behind");
    }
    this.barriers.answerDue(this.committedZxid);
    if (this.committedZxid === history.loggedZxid) this.transfer.finishIfBegun();
  }

  /** A learner gets no more until the last slice has left, so that one that is slow costs no memory. */
  private sendSlice(learner: LearnerHandler): void {
    if (learner.channel.stream.unsentBytes === 0) {
      if (learner.step === "syncing") this.synchronization.sendSlice(learner);
      else if (learner.step === "upToDate") this.broadcast?.sendSlice(learner);
    }
    learner.channel.flush();
  }

  private beat(): void {
    const cause = this.isEstablished ? undefined : this.reasonToGiveUp();
    if (cause) this.end(cause);
    if (this.hasEnded) return;
    this.idAssignment?.beat();
    this.digestVote.beat();
    this.lists.beat(this.broadcast?.processor);
    if (this.hasEnded) return;
    this.barriers.beginRound();
    for (const learner of this.learners.values()) {
      const fault = this.reasonToDrop(learner);
      if (fault) this.drop(learner, fault);
      else this.barriers.ping(learner);
    }
    this.sessions.beat();
    this.flushSoon();
  }

  private reasonToGiveUp(): string | undefined {
    const isSyncing = ({ isObserver, step }: LearnerHandler): boolean =>
      !isObserver && (step === "syncing" || step === "newLeaderSent");
    // A long synchronization is progress, and each link has its own limit for standing still.
    if ([...this.learners.values()].some(isSyncing)) return undefined;
    this.wait.beat();
    if (this.isUnreached && this.wait.ms > this.patienceMs) return "no quorum connected to its quorum port";
    const isLate = this.wait.exceeds(tickLimit(this.context.config, "initLimit"));
    return isLate ? "no quorum got in step within initLimit" : undefined;
  }

  private reasonToDrop(learner: LearnerHandler): string | undefined {
    const { config } = this.context;
    if (learner.hasCaughtUp && !this.lists.isNamed(learner.id)) return "no list names it any more";
    // At UPTODATE a learner may wait for its disk, so the short limit holds only from its first answer to a ping.
    const peerLimitMs = learner.answeredRound > 0 ? learner.info.extension?.silenceLimitMs : undefined;
    const limit = learner.step === "upToDate" ? silenceLimit(config, peerLimitMs) : tickLimit(config, "initLimit");
    learner.silence.beat();
    if (learner.silence.exceeds(limit)) return `silent for longer than ${limit.name}`;
    return this.broadcast?.isOverdue(learner) ? "a proposal went unacknowledged for syncLimit" : undefined;
  }

  private drop(learner: LearnerHandler, cause: string): void {
    if (this.learners.get(learner.id) !== learner) return;
    const { roster, ports } = this.context;
    this.learners.delete(learner.id);
    learner.catchUp?.image?.close();
    learner.channel.destroy();
    ports.log.warn("Lost a learner", { server: learner.id, cause });
    if (this.isEstablished && !roster.isQuorum(this.followers())) {
      this.end(`it lost its quorum with server ${learner.id}: ${cause}`);
    }
  }
}
