import { assert } from "../../../base/assert.ts";
import type { Stream, Timer } from "../../../base/ports.ts";
import { repeat } from "../../../base/turn.ts";
import { parseEnsembleId } from "../../config/ensemble-id.ts";
import type { Context, RoleListener } from "../context.ts";
import { DigestCheck } from "../extras/digest-check.ts";
import { receiveRefusal } from "../extras/join-check.ts";
import { TransferRequest } from "../extras/leader-transfer.ts";
import { sendList } from "../extras/list-edits.ts";
import { receiveOutsider } from "../extras/outsiders.ts";
import { beforeSynchronization, receiveDeadlines } from "../extras/session-sharing.ts";
import { beatMs, Silence, silenceLimit, type TimeLimit, tickLimit } from "../time-limits.ts";
import { Channel, type ChannelListener, maxPeerPacketBytes } from "../wire/channel.ts";
import { IGNORES_GRANTS, ownFeatures } from "../wire/features.ts";
import { NO_ZXID, Packet } from "../wire/packets.ts";
import { type Broadcast, GapError } from "./broadcast.ts";
import { receiveLeaderInfo, sendAckEpoch, sendLearnerInfo } from "./discovery.ts";
import { dialLeader, type LeaderLink, type Role } from "./leader-link.ts";
import { Synchronization } from "./synchronization.ts";

/** A leader that was named, not elected, refuses learners until the news has reached it too. They try again. */
const REDIAL_DELAYS_MS = [2, 5, 10, 25, 50, 100, 200];

/** What a learner has once it has promised the leader's epoch. */
interface AfterDiscovery {
  readonly link: LeaderLink;
  readonly synchronization: Synchronization;
  readonly digestCheck: DigestCheck;
  readonly transfer: TransferRequest;
}

/** One spell as a follower or an observer. It keeps the link to the leader, and hands its packets to the phases. */
export class Learner implements ChannelListener, Role {
  readonly isObserver: boolean;
  /** The leader has said that no list names this server. */
  isOutsider = false;
  private dial: Timer | undefined;
  private channel: Channel | undefined;
  private afterDiscovery: AfterDiscovery | undefined;
  /** A Zabra leader holds back what comes during a sync until after UPTODATE, and says when that has been sent. */
  private awaitsBacklog = false;
  private isServing = false;
  private readonly watchdog: Timer;
  private readonly silence: Silence;
  private readonly redialDelaysMs: number[];
  private hasEnded = false;
  private isPaused = false;
  /** The epoch whose leader cannot mend our history with txns. */
  private snapshotEpoch: number | undefined;

  constructor(
    private readonly context: Context,
    private readonly listener: RoleListener,
    readonly leaderId: number,
    isAppointed: boolean,
  ) {
    const { ports, config, roster } = context;
    assert(leaderId !== roster.selfId, "a server does not follow itself");
    this.isObserver = roster.isObserver;
    this.redialDelaysMs = isAppointed ? [...REDIAL_DELAYS_MS] : [];
    context.history.onDurable = () => this.onDurable();
    this.silence = new Silence(config);
    this.watchdog = repeat(ports.clock, beatMs(config), () => this.beat());
  }

  get isLeaderSilent(): boolean {
    return this.silence.exceeds(this.silenceLimit);
  }

  get step(): "awaitingEpoch" | Synchronization["step"]["name"] {
    return this.afterDiscovery?.synchronization.step.name ?? "awaitingEpoch";
  }

  get progress(): string | undefined {
    return this.afterDiscovery?.synchronization.progress;
  }

  /** A txn may be applied long before it is on disk here, and is acknowledged only then. */
  get unreadPosition(): number {
    return this.afterDiscovery?.synchronization.broadcast?.acks?.position ?? Infinity;
  }

  start(): void {
    const { context } = this;
    const connected = (stream: Stream, alreadyRead: Buffer): void => {
      this.channel = new Channel(stream, maxPeerPacketBytes(context.config.maxPacketBytes), this);
      if (ownFeatures(context.tuning.featuresVersion).frames) this.channel.offerChecksums();
      sendLearnerInfo(context, this.channel, this.isObserver);
      this.channel.start(alreadyRead);
    };
    this.dial = dialLeader(context, this.leaderId, connected, this.end);
  }

  requestTransfer(target: number | undefined, refused: (cause: string) => void): void {
    this.afterDiscovery?.transfer.send(target, refused);
  }

  /** Once the leader has answered, its own link tells whether it leads. */
  deserted(id: number): void {
    if (id === this.leaderId && !this.afterDiscovery) this.end("the chosen leader does not lead");
  }

  readonly end = (cause: string, successor?: number, supporters?: readonly number[]): void => {
    if (this.hasEnded) return;
    this.hasEnded = true;
    this.watchdog.cancel();
    this.dial?.cancel();
    this.afterDiscovery?.synchronization.cancel();
    this.channel?.destroy();
    this.listener.ended(cause, successor, supporters);
  };

  private onDurable(): void {
    this.acknowledge();
    this.pauseIfBusy();
  }

  /** Its own ack may be what commits a txn here. */
  private acknowledge(): void {
    const { history } = this.context;
    if (this.step !== "upToDate" || this.hasEnded) return;
    // A reconfig txn that the leader sends again is in the log already, ahead of its membership's file.
    if (history.configWrites.areDone) this.broadcast.sendAcks();
    else history.whenDurable(() => this.acknowledge());
    this.afterTxns();
  }

  drained(): void {}

  closed(cause: string): void {
    const delayMs = this.afterDiscovery ? undefined : this.redialDelaysMs.shift();
    if (delayMs === undefined) this.end(`the link to the leader ended: ${cause}`);
    else this.dial = this.context.ports.clock.after(delayMs, () => this.start());
  }

  /** One piece of input may span several phases. */
  readable(): void {
    const { channel } = this;
    assert(channel, "input comes on the learner's channel");
    this.silence.reset();
    try {
      while (channel.isOpen && (this.afterDiscovery?.synchronization.receiveSnapshot() ?? true) && channel.next()) {
        this.receive(channel);
      }
      this.afterTxns();
    } catch (error) {
      const link = this.afterDiscovery?.link;
      if (!(error instanceof GapError) || !link || this.step === "upToDate" || this.snapshotEpoch === link.epoch)
        throw error;
      this.askForSnapshot(link, error.message);
    }
    // No fsync will end for txns that the leader has sent again.
    if (this.step === "upToDate" && this.broadcast.alreadyLoggedZxid !== undefined) this.acknowledge();
    this.pauseIfBusy();
  }

  /** Every packet from the leader. */
  private receive(channel: Channel): void {
    const { context } = this;
    const { type } = channel;
    // Whatever follows a COMMIT must find its txn applied.
    if (!isAboutTxn(type)) this.afterTxns();
    if (!channel.isOpen) return;
    switch (type) {
      case Packet.leaderInfo:
        this.discover(channel);
        break;

      case Packet.diff:
      case Packet.trunc:
      case Packet.snap:
        beforeSynchronization(context, this.discovered.link);
        this.discovered.synchronization.receiveStart();
        break;
      case Packet.newLeader:
        this.discovered.synchronization.receiveNewLeader();
        break;
      case Packet.upToDate:
        this.discovered.synchronization.receiveUpToDate();
        if (channel.isOpen) this.beginBroadcast();
        break;

      case Packet.proposal:
        this.broadcast.receiveProposal();
        break;
      case Packet.proposals:
        this.broadcast.receiveProposals();
        break;
      case Packet.commit:
        this.broadcast.receiveCommit();
        break;
      case Packet.inform:
        this.broadcast.receiveProposal();
        this.broadcast.receiveCommit();
        break;
      case Packet.commitAndActivate:
      case Packet.informAndActivate:
        this.broadcast.receiveActivation();
        break;
      case Packet.caughtUp:
        this.awaitsBacklog = false;
        break;
      case Packet.ping:
        // Until UPTODATE it gets no answer: a Java leader would take that for the ack of NEWLEADER (ZOOKEEPER-4685).
        if (this.discovered.synchronization.step.name !== "upToDate") break;
        context.deadlines.beat();
        this.broadcast.receivePing();
        break;
      case Packet.sync:
        this.broadcast.receiveSync();
        break;
      case Packet.revalidate:
        this.broadcast.receiveRevalidate();
        break;

      case Packet.durable:
        if (this.upToDate.link.features.followerCommits) this.broadcast.receiveDurable();
        else channel.unexpected("from a leader that has not offered it");
        break;
      case Packet.confirm:
        this.broadcast.receiveConfirm();
        break;
      case Packet.refusal:
        this.end(receiveRefusal(context, channel));
        break;
      case Packet.outsider:
        if (this.afterDiscovery) channel.unexpected("after LEADERINFO");
        this.isOutsider = true;
        receiveOutsider(context, channel);
        break;
      case Packet.ensembleId:
        context.identity.named(parseEnsembleId(this.upToDate.link.channel.data.copyOfRest().toString()));
        break;
      case Packet.digest:
      case Packet.aclDigest:
      case Packet.resync:
        this.discovered.digestCheck.receive();
        break;
      case Packet.sessionKey:
        context.passwords.adopt(channel.data, this.discovered.synchronization.step.name === "upToDate");
        break;
      case Packet.deadlines:
        receiveDeadlines(context, this.upToDate.link);
        break;
      case Packet.transfer:
      case Packet.handover:
        this.upToDate.transfer.receive();
        break;
      default:
        channel.unexpected(`in the phase ${this.step}`);
    }
  }

  /** Each of these three closes the link if a packet has come before its phase. */
  private get discovered(): AfterDiscovery {
    return this.afterDiscovery ?? this.tooEarly();
  }

  private get broadcast(): Broadcast {
    return this.discovered.synchronization.broadcast ?? this.tooEarly();
  }

  private get upToDate(): AfterDiscovery {
    return this.step === "upToDate" ? this.discovered : this.tooEarly();
  }

  private tooEarly(): never {
    assert(this.channel, "a packet comes on the learner's channel");
    return this.channel.unexpected(`in the phase ${this.step}`);
  }

  private discover(channel: Channel): void {
    const { context } = this;
    if (this.afterDiscovery) channel.unexpected("a second time");
    this.isOutsider = false;
    const link = receiveLeaderInfo(context, channel, this);
    const refusal = sendAckEpoch(context, link, this.snapshotEpoch === link.epoch);
    if (refusal) {
      this.end(refusal);
      return;
    }
    const synchronization = new Synchronization(context, link);
    this.afterDiscovery = {
      link,
      synchronization,
      digestCheck: new DigestCheck(context, link),
      transfer: new TransferRequest(link),
    };
  }

  private beginBroadcast(): void {
    const { link, digestCheck } = this.discovered;
    this.awaitsBacklog = link.features.heartbeats;
    digestCheck.start();
    sendList(this.context, link);
    this.broadcast.start();
    this.acknowledge();
  }

  /** Applies what has been committed, and lets clients in once the tree is fit for them. */
  private afterTxns(): void {
    const { history, application } = this.context;
    const broadcast = this.afterDiscovery?.synchronization.broadcast;
    if (!broadcast || !this.channel?.isOpen) return;
    broadcast.applyCommits();
    if (this.step !== "upToDate") return;
    const { link, digestCheck } = this.discovered;
    // The first grants may have been in the log, unapplied, when this leader was chosen.
    if (history.tree.grants && !link.features.grants) {
      this.end(`it cannot follow server ${link.leaderId}: ${IGNORES_GRANTS}`);
      return;
    }
    digestCheck.check();
    broadcast.finishSyncs();
    if (this.isServing || this.awaitsBacklog || !link.channel.isOpen) return;
    // A restart applies the whole log, so the tree may be ahead of what this leader has committed.
    if (history.appliedZxid > broadcast.committedZxid) return;
    assert(history.currentEpoch === link.epoch && !history.repairing, "a learner serves only its leader's history");
    this.isServing = true;
    if (digestCheck.mayServe) application.follow(broadcast);
    this.listener.established(link.leaderId, link.epoch);
  }

  /** The only way to ask is to connect anew, and claim no history. */
  private askForSnapshot({ channel, epoch }: LeaderLink, cause: string): void {
    this.context.ports.log.warn("Asking the leader for a snapshot", { cause });
    this.snapshotEpoch = epoch;
    channel.destroy();
    this.channel = this.afterDiscovery = undefined;
    this.isPaused = false;
    this.dial = this.context.history.whenDurable(() => this.start());
  }

  /** What the disk cannot take yet waits at the leader, not in this server's memory. */
  private pauseIfBusy(): void {
    const { history, tuning } = this.context;
    const mustPause = this.step === "installing" || history.unsyncedBytes > tuning.maxUnsyncedBytes;
    if (mustPause === this.isPaused || !this.channel?.isOpen) return;
    this.isPaused = mustPause;
    if (mustPause) this.channel.stream.pause();
    else this.channel.stream.resume();
  }

  private get silenceLimit(): TimeLimit {
    const { config } = this.context;
    if (this.step !== "upToDate") return tickLimit(config, "initLimit");
    return silenceLimit(config, this.discovered.link.extension?.silenceLimitMs);
  }

  private beat(): void {
    // While we do not read, the silence is our own.
    if (!this.isPaused) this.silence.beat();
    if (this.isLeaderSilent) {
      this.end(`the leader was silent for longer than ${this.silenceLimit.name}`);
      return;
    }
    // The leader's pings may be stuck behind a snapshot or a backlog, or wait for our disk. So we speak unasked.
    const link = this.afterDiscovery?.link;
    if (!link?.features.heartbeats) return;
    if (!link.channel.hasSent) link.channel.send(Packet.heartbeat, NO_ZXID);
    link.channel.flush();
    link.channel.hasSent = false;
  }
}

function isAboutTxn(type: number): boolean {
  return (
    type === Packet.proposal ||
    type === Packet.proposals ||
    type === Packet.commit ||
    type === Packet.durable ||
    type === Packet.inform ||
    type === Packet.commitAndActivate ||
    type === Packet.informAndActivate
  );
}
