import type { Stream, Timer } from "../../../base/ports.ts";
import { repeat } from "../../../base/turn.ts";
import { Channel, type ChannelListener, maxPeerPacketBytes, NO_ZXID, Packet } from "../channel.ts";
import type { Context, RoleListener } from "../context.ts";
import { agreeFeatures, ownFeatures } from "../features.ts";
import { beatMs, silenceLimit, type TimeLimit, tickLimit } from "../time-limits.ts";
import { Broadcast } from "./broadcast.ts";
import { acceptEpoch, readLeaderInfo, readRefusal, sendLearnerInfo } from "./discovery.ts";
import { dialLeader } from "./leader-dial.ts";
import type { LeaderLink } from "./leader-link.ts";
import { GapError } from "./proposals.ts";
import { Synchronization } from "./synchronization.ts";

/** A leader that was named, not elected, refuses learners until the news has reached it too. They try again. */
const REDIAL_DELAYS_MS = [2, 5, 10, 25, 50, 100, 200];

/** One spell as a follower or an observer. It keeps the link to the leader, and takes it through Zab's phases. */
export class Learner implements ChannelListener {
  /** The leader has said that no list names this server. */
  isOutsider = false;
  private readonly isObserver: boolean;
  private readonly watchdog: Timer;
  private dial: Timer | undefined;
  private channel: Channel | undefined;
  /** Each is set as its phase begins. */
  private synchronization: { readonly link: LeaderLink; readonly phase: Synchronization } | undefined;
  private broadcast: Broadcast | undefined;
  private silentMs = 0;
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
    this.isObserver = roster.isObserver;
    this.redialDelaysMs = isAppointed ? [...REDIAL_DELAYS_MS] : [];
    this.watchdog = repeat(ports.clock, beatMs(config), () => this.beat());
  }

  get isLeaderSilent(): boolean {
    return this.silentMs > this.silenceLimit.ms;
  }

  get step(): "awaitingEpoch" | Synchronization["step"]["name"] | "upToDate" {
    return this.broadcast ? "upToDate" : (this.synchronization?.phase.step.name ?? "awaitingEpoch");
  }

  /** A txn may be applied long before it is on disk here, and is acknowledged only then. */
  get unreadPosition(): number {
    const step = this.synchronization?.phase.step;
    return (step?.name === "synced" ? step.acks?.position : undefined) ?? Infinity;
  }

  start(): void {
    const connected = (stream: Stream, alreadyRead: Buffer): void => {
      this.channel = new Channel(stream, maxPeerPacketBytes(this.context.config.maxPacketBytes), this);
      if (ownFeatures(this.context.tuning.featuresVersion).frames) this.channel.offerChecksums();
      sendLearnerInfo(this.context, this.channel, this.isObserver);
      this.channel.start(alreadyRead);
    };
    this.dial = dialLeader(this.context, this.leaderId, connected, (cause) => this.end(cause));
  }

  requestTransfer(target: number | undefined, refused: (cause: string) => void): void {
    if (this.synchronization?.link.extension) this.broadcast?.forwarder.requestTransfer(target, refused);
    else refused(`the leader, server ${this.leaderId}, runs ZooKeeper or an older Zabra`);
  }

  /** Once the leader has answered, its own link tells whether it leads. */
  deserted(id: number): void {
    if (id === this.leaderId && !this.synchronization) this.end("the chosen leader does not lead");
  }

  end(cause: string, successor?: number): void {
    if (this.hasEnded) return;
    this.hasEnded = true;
    this.watchdog.cancel();
    this.dial?.cancel();
    this.synchronization?.phase.cancel();
    this.channel?.destroy();
    this.listener.ended(cause, successor);
  }

  onDurable(): void {
    this.broadcast?.acknowledge();
    this.pauseIfBusy();
  }

  drained(): void {}

  closed(cause: string): void {
    const delayMs = this.synchronization ? undefined : this.redialDelaysMs.shift();
    if (delayMs === undefined) this.end(`the link to the leader ended: ${cause}`);
    else this.dial = this.context.ports.clock.after(delayMs, () => this.start());
  }

  /** One piece of input may span several phases. */
  readable(): void {
    this.silentMs = 0;
    while (!this.synchronization && this.channel?.next()) this.discover(this.channel);
    if (!this.broadcast && this.synchronization)
      this.synchronize(this.synchronization.link, this.synchronization.phase);
    this.broadcast?.receive();
    this.pauseIfBusy();
  }

  private discover(channel: Channel): void {
    const { context, leaderId, isObserver } = this;
    const { epoch } = channel;
    this.isOutsider = channel.type === Packet.outsider;
    if (this.isOutsider) {
      context.lineage.isOutsider(epoch);
      channel.send(Packet.heartbeat, NO_ZXID);
      channel.flush();
      return;
    }
    const turnedAway = readRefusal(context, channel);
    if (turnedAway) {
      this.end(turnedAway);
      return;
    }
    const extension = readLeaderInfo(context, channel, leaderId);
    const features = agreeFeatures(context.tuning.featuresVersion, extension);
    channel.expectChecksums(features);
    const link = { channel, leaderId, epoch, isObserver, extension, features, end: this.end.bind(this) };
    const refusal = acceptEpoch(context, link, this.snapshotEpoch === epoch);
    if (refusal) this.end(refusal);
    else this.synchronization = { link, phase: new Synchronization(context, link) };
  }

  private synchronize(link: LeaderLink, phase: Synchronization): void {
    try {
      const caughtUp = phase.receive();
      if (caughtUp) this.broadcast = new Broadcast(this.context, this.listener, link, caughtUp);
    } catch (error) {
      if (!(error instanceof GapError) || this.snapshotEpoch === link.epoch) throw error;
      this.askForSnapshot(link, error.message);
    }
  }

  /** The only way to ask is to connect anew, and claim no history. */
  private askForSnapshot({ channel, epoch }: LeaderLink, cause: string): void {
    this.context.ports.log.warn("Asking the leader for a snapshot", { cause });
    this.snapshotEpoch = epoch;
    channel.destroy();
    this.channel = this.synchronization = undefined;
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
    if (!this.broadcast) return tickLimit(config, "initLimit");
    return silenceLimit(config, this.synchronization?.link.extension?.silenceLimitMs);
  }

  private beat(): void {
    // While we do not read, the silence is our own.
    if (!this.isPaused) this.silentMs += beatMs(this.context.config);
    if (this.isLeaderSilent) {
      this.end(`the leader was silent for longer than ${this.silenceLimit.name}`);
      return;
    }
    // The leader's pings may be stuck behind a snapshot or a backlog, or wait for our disk.
    const link = this.synchronization?.link;
    if (!link?.extension) return;
    if (!link.channel.hasSent) link.channel.send(Packet.heartbeat, NO_ZXID);
    link.channel.flush();
    link.channel.hasSent = false;
  }
}
