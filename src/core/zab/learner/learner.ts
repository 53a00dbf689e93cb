import { unreachable } from "../../../base/assert.ts";
import type { Stream, Timer } from "../../../base/ports.ts";
import { oncePerTurn, repeat } from "../../../base/turn.ts";
import { counterOf, earlier, epochOf, hex, later, makeZxid, type Zxid } from "../../../base/zxid.ts";
import { Op } from "../../../protocol/codes.ts";
import { DecodeError, type Reader, Writer } from "../../../protocol/jute.ts";
import { TXN_HEADER_BYTES, txnCounter, txnEpoch, txnOp } from "../../../protocol/txn-header.ts";
import type { Membership } from "../../config/membership.ts";
import {
  Channel,
  type ChannelListener,
  maxPeerPacketBytes,
  NO_ZXID,
  Packet,
  PROTOCOL_VERSION,
  SNAP_SIGNATURE,
} from "../channel.ts";
import type { CatchUpKind, Context, RoleListener, StateReceiver } from "../context.ts";
import { keepsOffice, membershipIn, parsePeersMembership } from "../reconfig.ts";
import type { Cursor } from "../window.ts";
import { Forwarder } from "./forwarder.ts";
import { dialLeader } from "./leader-dial.ts";

const SIGNATURE_BYTES = 4 + SNAP_SIGNATURE.length;

type Phase =
  | { readonly name: "awaitingEpoch" | "awaitingSync" | "installing" | "catchingUp" }
  | { readonly name: "receivingState" | "awaitingSignature"; readonly receiver: StateReceiver }
  | { readonly name: "synced"; readonly membership: Membership | undefined }
  | { readonly name: "upToDate"; readonly forwarder: Forwarder };

/** One spell as a follower or an observer. */
export class Learner implements ChannelListener {
  readonly isObserver: boolean;
  phase: Phase = { name: "awaitingEpoch" };
  private channel: Channel | undefined;
  private readonly flushSoon: () => void;
  private readonly watchdog: Timer;
  /** The dial, or the saving of a snapshot. */
  private work: Timer | undefined;
  private lastHeardMs: number;
  private hasEnded = false;
  private isServing = false;
  private isPaused = false;
  private epoch = 0;
  private syncKind: CatchUpKind = "DIFF";
  /** The epoch whose leader cannot mend our history with txns. */
  private snapshotEpoch: number | undefined;
  /** The halves of the last zxid that the leader has sent or is known to share with us. */
  private receivedEpoch = 0;
  private receivedCounter = 0;
  /** The leader sends again, up to here, txns of its epoch that we have logged already. */
  private keptZxid: Zxid | undefined;
  /** A Java leader names its snapshot after it has begun to queue txns, so the first ones may be in it already. */
  private installedZxid: Zxid | undefined;
  /** The memberships of reconfig txns that are received and not yet activated. */
  private readonly changes = new Map<Zxid, Membership>();
  private committedZxid = NO_ZXID;
  private acks: Cursor | undefined;

  constructor(
    private readonly context: Context,
    private readonly listener: RoleListener,
    readonly leaderId: number,
  ) {
    const { ports, config, roster } = context;
    this.isObserver = roster.isObserver;
    this.lastHeardMs = ports.clock.monotonicMs();
    this.flushSoon = oncePerTurn(ports.clock, () => this.channel?.flush());
    this.watchdog = repeat(ports.clock, config.tickMs / 2, () => this.checkSilence());
  }

  start(): void {
    const connected = (stream: Stream, alreadyRead: Buffer): void => this.introduce(stream, alreadyRead);
    this.work = dialLeader(this.context, this.leaderId, connected, (cause) => this.end(cause));
  }

  /** Once the leader has answered, its own link tells whether it leads. */
  deserted(id: number): void {
    if (id === this.leaderId && this.phase.name === "awaitingEpoch") this.end("the chosen leader does not lead");
  }

  end(cause: string, successor?: number): void {
    if (this.hasEnded) return;
    this.hasEnded = true;
    this.watchdog.cancel();
    this.work?.cancel();
    this.channel?.destroy();
    this.listener.ended(cause, successor);
  }

  onDurable(): void {
    this.acknowledge();
    this.setPaused(this.phase.name === "installing");
  }

  drained(): void {}

  closed(cause: string): void {
    this.end(`the link to the leader ended: ${cause}`);
  }

  readable(): void {
    const { channel } = this;
    if (!channel) return;
    this.lastHeardMs = this.context.ports.clock.monotonicMs();
    while (channel.isOpen && this.step(channel));
    this.setPaused(this.phase.name === "installing");
  }

  private introduce(stream: Stream, alreadyRead: Buffer): void {
    const { config, roster, history } = this.context;
    const channel = new Channel(stream, maxPeerPacketBytes(config.maxPacketBytes), this);
    this.channel = channel;
    const info = new Writer().longNumber(roster.selfId).int(PROTOCOL_VERSION).long(roster.committed.version);
    const type = this.isObserver ? Packet.observerInfo : Packet.followerInfo;
    channel.send(type, makeZxid(history.acceptedEpoch, 0), info.written());
    channel.flush();
    channel.start(alreadyRead);
  }

  /** False when it needs more input. */
  private step(channel: Channel): boolean {
    const { phase } = this;
    switch (phase.name) {
      case "awaitingEpoch":
        if (!channel.next()) return false;
        this.acceptEpoch(channel);
        return true;
      case "awaitingSync":
        if (!channel.next()) return false;
        this.beginSync(channel);
        return true;
      case "receivingState":
        if (!phase.receiver.feed(channel.raw)) return false;
        this.phase = { name: "awaitingSignature", receiver: phase.receiver };
        return true;
      case "awaitingSignature":
        if (channel.raw.remaining >= SIGNATURE_BYTES) this.install(channel, phase.receiver);
        return false;
      case "installing":
        return false;
      case "catchingUp":
      case "synced":
      case "upToDate":
        this.receiveTxns(channel);
        return false;
      default:
        return unreachable(phase);
    }
  }

  private acceptEpoch(channel: Channel): void {
    const { history } = this.context;
    if (channel.type !== Packet.leaderInfo) channel.unexpected("in place of LEADERINFO");
    this.epoch = channel.epoch;
    if (this.epoch < history.acceptedEpoch) {
      this.end(`the leader's epoch ${this.epoch} is older than the accepted epoch ${history.acceptedEpoch}`);
      return;
    }
    // A promise counts once. With -1 for a zxid we are not counted either, and get a snapshot.
    const isFresh = this.epoch > history.acceptedEpoch;
    if (isFresh) history.saveAcceptedEpoch(this.epoch);
    const zxid = history.repairing || this.snapshotEpoch === this.epoch ? NO_ZXID : history.loggedZxid;
    channel.send(Packet.ackEpoch, zxid, new Writer().int(isFresh ? history.currentEpoch : -1).written());
    channel.flush();
    this.phase = { name: "awaitingSync" };
  }

  private beginSync(channel: Channel): void {
    const { history } = this.context;
    const { zxid } = channel;
    if (channel.type === Packet.snap) {
      this.syncKind = "SNAP";
      this.phase = { name: "receivingState", receiver: history.receiveState(zxid) };
    } else if (channel.type === Packet.diff) {
      this.syncKind = "DIFF";
      this.catchUpFrom(history.loggedZxid);
    } else if (channel.type === Packet.trunc) {
      this.syncKind = "TRUNC";
      // Txns of the leader's own epoch are merely uncommitted, and a Java leader still counts our old acks of them.
      if (epochOf(history.loggedZxid) === this.epoch || history.truncate(zxid)) this.catchUpFrom(zxid);
      else this.askForSnapshot(`this server's snapshot holds txns after ${hex(zxid)}`);
    } else {
      channel.unexpected("in place of DIFF, TRUNC or SNAP");
    }
  }

  private askForSnapshot(cause: string): void {
    if (this.snapshotEpoch === this.epoch) throw new DecodeError(cause);
    this.context.ports.log.warn("Asking the leader for a snapshot", { cause });
    this.snapshotEpoch = this.epoch;
    this.channel?.destroy();
    this.channel = undefined;
    this.isPaused = false;
    this.phase = { name: "awaitingEpoch" };
    this.context.history.flush();
    this.start();
  }

  private install(channel: Channel, receiver: StateReceiver): void {
    if (channel.raw.string() !== SNAP_SIGNATURE) throw new DecodeError("the snapshot has no signature");
    this.phase = { name: "installing" };
    this.work = receiver.install(() => {
      this.installedZxid = this.context.history.loggedZxid;
      this.catchUpFrom(this.installedZxid);
      channel.read();
    });
  }

  /** Our history up to `zxid` is the leader's, and stands or falls with it. */
  private catchUpFrom(zxid: Zxid): void {
    const { loggedZxid } = this.context.history;
    this.phase = { name: "catchingUp" };
    this.receivedEpoch = epochOf(zxid);
    this.receivedCounter = counterOf(zxid);
    this.keptZxid = loggedZxid > zxid ? loggedZxid : undefined;
    this.commit(zxid);
  }

  private receiveTxns(channel: Channel): void {
    let commitEpoch = -1;
    let commitCounter = 0;
    while (channel.next()) {
      const { type } = channel;
      if (type === Packet.proposal || type === Packet.inform) this.log(channel, channel.data);
      if (type === Packet.commit || type === Packet.inform) {
        commitEpoch = channel.epoch;
        commitCounter = channel.counter;
      } else if (type !== Packet.proposal) {
        if (commitEpoch >= 0) this.commit(makeZxid(commitEpoch, commitCounter));
        commitEpoch = -1;
        this.receiveControl(channel);
      }
    }
    if (commitEpoch >= 0 && channel.isOpen) this.commit(makeZxid(commitEpoch, commitCounter));
    if (this.keptZxid !== undefined) this.acknowledge();
  }

  private log(channel: Channel, txn: Reader): void {
    const { epoch, counter } = channel;
    if (txn.remaining < TXN_HEADER_BYTES || txnEpoch(txn) !== epoch || txnCounter(txn) !== counter) {
      throw new DecodeError("a txn does not have its packet's zxid");
    }
    if (this.installedZxid !== undefined && channel.zxid <= this.installedZxid) {
      this.noteChange(channel, txn);
      return;
    }
    this.installedZxid = undefined;
    const isNext =
      epoch === this.receivedEpoch
        ? counter === this.receivedCounter + 1
        : epoch > this.receivedEpoch && epoch <= this.epoch && counter === 1;
    if (!isNext) {
      const cause = `${hex(channel.zxid)} does not follow ${hex(this.receivedZxid)}`;
      if (this.phase.name !== "catchingUp") throw new DecodeError(cause);
      this.askForSnapshot(cause);
      return;
    }
    this.receivedEpoch = epoch;
    this.receivedCounter = counter;
    this.noteChange(channel, txn);
    if (this.keptZxid !== undefined && channel.zxid > this.keptZxid) this.keptZxid = undefined;
    if (this.keptZxid === undefined) this.context.history.append(txn);
  }

  private noteChange(channel: Channel, txn: Reader): void {
    if (txnOp(txn) !== Op.reconfig) return;
    const { roster } = this.context;
    const membership = membershipIn(txn);
    this.changes.set(channel.zxid, membership);
    if (membership.version > roster.committed.version) roster.propose(membership);
  }

  private get receivedZxid(): Zxid {
    return makeZxid(this.receivedEpoch, this.receivedCounter);
  }

  private commit(zxid: Zxid): void {
    if (zxid > this.receivedZxid) throw new DecodeError(`${hex(zxid)} is committed but was not proposed`);
    if (zxid > this.committedZxid) this.committedZxid = zxid;
    this.context.history.applyThrough(zxid);
    this.serveIfReady();
  }

  private receiveControl(channel: Channel): void {
    const { phase } = this;
    const { type, data } = channel;
    if (type === Packet.commitAndActivate || type === Packet.informAndActivate) {
      const leaderId = data.longNumber();
      if (type === Packet.informAndActivate) this.log(channel, data);
      if (channel.isOpen) this.activate(channel.zxid, leaderId);
    } else if (type === Packet.ping) {
      // Until it has our NEWLEADER ack, a Java leader takes any packet for that ack (ZOOKEEPER-4685).
      if (phase.name === "upToDate") phase.forwarder.answerPing(channel.zxid);
    } else if (type === Packet.newLeader && phase.name === "catchingUp") {
      this.acceptLeader(channel);
    } else if (type === Packet.upToDate && phase.name === "synced") {
      this.becomeUpToDate(channel, phase.membership);
    } else if (type === Packet.sync && phase.name === "upToDate") {
      phase.forwarder.syncAnswered();
    } else if (type === Packet.revalidate && phase.name === "upToDate") {
      phase.forwarder.revalidationAnswered(data);
    } else {
      channel.unexpected(`in the phase ${phase.name}`);
    }
  }

  /** The history must be durable before the epoch, and the epoch before the ack (ZOOKEEPER-3911, 4643, 4646). */
  private acceptLeader(channel: Channel): void {
    const { history, roster, config } = this.context;
    if (channel.epoch !== this.epoch) throw new DecodeError("NEWLEADER names another epoch");
    const hasMembership = config.reconfigEnabled && channel.data.remaining > 1;
    const membership = hasMembership ? parsePeersMembership(channel.data.copyOfRest().toString()) : undefined;
    if (membership) roster.propose(membership);
    history.flush();
    history.saveCurrentEpoch(this.epoch);
    if (history.repairing) history.finishRepair();
    // After a restart the window may have let go of uncommitted txns. An ack of a later one covers them.
    if (!this.isObserver) this.acks = history.window.cursorAfter(later(this.committedZxid, history.window.baseZxid));
    this.phase = { name: "synced", membership };
    channel.send(Packet.ack, makeZxid(this.epoch, 0));
    channel.flush();
    this.listener.synced(this.syncKind);
  }

  private becomeUpToDate(channel: Channel, membership: Membership | undefined): void {
    const { roster } = this.context;
    const epochStart = makeZxid(this.epoch, 0);
    const before = roster.committed;
    // A Java leader names a change that it has only proposed, too. That one waits for its COMMITANDACTIVATE.
    const isCommitted = membership && (membership.version <= epochStart || membership.version <= this.committedZxid);
    if (isCommitted && roster.activate(membership)) {
      const leaderStays = keepsOffice(this.leaderId, before, membership);
      if (!leaderStays || roster.isObserver !== this.isObserver) {
        this.end("the membership changed", leaderStays ? this.leaderId : undefined);
        return;
      }
    }
    this.phase = { name: "upToDate", forwarder: new Forwarder(channel, this.flushSoon) };
    channel.send(Packet.ack, epochStart);
    this.flushSoon();
    this.acknowledge();
    this.serveIfReady();
  }

  private activate(zxid: Zxid, leaderId: number): void {
    const { roster } = this.context;
    this.commit(zxid);
    // A later change may have been proposed, and sent, before the news of this one's commit.
    const membership = this.changes.get(zxid);
    this.changes.delete(zxid);
    if (membership) roster.activate(membership);
    if (leaderId !== this.leaderId || roster.isObserver !== this.isObserver) {
      this.end("a reconfig changed the leader or this server's role", leaderId);
    }
  }

  /** A restart applies the whole log, so the tree may be ahead of what this leader has committed. */
  private serveIfReady(): void {
    const { phase } = this;
    if (this.isServing || phase.name !== "upToDate" || this.context.history.appliedZxid > this.committedZxid) return;
    this.isServing = true;
    this.context.application.follow(phase.forwarder);
    this.listener.established(this.epoch);
  }

  /** Java wants an ack for each proposal, in order, even for one that is already committed. */
  private acknowledge(): void {
    const { channel, acks, receivedZxid } = this;
    if (!channel || !acks || this.phase.name !== "upToDate") return;
    const { durableZxid } = this.context.history;
    const zxid = earlier(durableZxid, receivedZxid);
    acks.through(zxid);
    for (let txn = acks.next(); txn; txn = acks.next()) channel.sendAbout(Packet.ack, txn);
    this.context.tracing.probe?.acknowledged(zxid);
    channel.flush();
  }

  private setPaused(isInstalling: boolean): void {
    const { history, tuning } = this.context;
    const mustPause = isInstalling || history.unsyncedBytes > tuning.maxUnsyncedBytes;
    if (mustPause === this.isPaused || !this.channel?.isOpen) return;
    this.isPaused = mustPause;
    if (mustPause) this.channel.stream.pause();
    else this.channel.stream.resume();
  }

  private checkSilence(): void {
    const { config, ports } = this.context;
    if (this.phase.name === "installing") return;
    const limit = this.phase.name === "upToDate" ? "syncLimit" : "initLimit";
    if (ports.clock.monotonicMs() - this.lastHeardMs > config.tickMs * config[limit]) {
      this.end(`the leader was silent for longer than ${limit}`);
    }
  }
}
