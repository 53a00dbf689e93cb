import { assert } from "../../../base/assert.ts";
import type { Timer } from "../../../base/ports.ts";
import { Queue } from "../../../base/queue.ts";
import { oncePerTurn, repeat } from "../../../base/turn.ts";
import { counterOf, epochOf, hex, makeZxid, type Zxid } from "../../../base/zxid.ts";
import { Op } from "../../../protocol/codes.ts";
import type { Reader } from "../../../protocol/jute.ts";
import type { ReconfigRequest } from "../../../protocol/requests.ts";
import { txnOp } from "../../../protocol/txn-header.ts";
import type { Membership } from "../../config/membership.ts";
import { NO_ZXID } from "../channel.ts";
import type { Context, Proposer, RequestProcessor, RoleListener } from "../context.ts";
import { keepsOffice, membershipIn, planReconfig } from "../reconfig.ts";
import { Discovery } from "./discovery.ts";
import { LearnerHandler, type LinkOwner } from "./learner-handler.ts";
import type { ReadBarrier } from "./learner-sender.ts";
import type { Applicant } from "./quorum-port.ts";

/** Members, and as many servers again that wait to be added. */
const MAX_LEARNERS = 512;

/** How long a leader that steps down waits for what it has proposed. */
export const RETIREMENT_MS = 2000;

/**
 * Failed elections can leave a member with a promise to an epoch above ours, and it cannot join until there is a
 * later one. A member that is further ahead than this has the wrong data, and must not be handed an election.
 */
const MAX_EPOCHS_TO_CATCH_UP = 100;

/** One leadership, from the end of an election to its own. */
export class Leader implements Proposer, LinkOwner {
  readonly links = new Map<number, LearnerHandler>();
  readonly flushSoon: () => void;
  processor: RequestProcessor | undefined;
  committedZxid: Zxid;
  private readonly discovery: Discovery;
  private readonly heartbeat: Timer;
  private readonly startedMs: number;
  private hasEnded = false;
  private next: Zxid = NO_ZXID;
  private rolloverZxid: Zxid = NO_ZXID;
  private retirement: { readonly cause: string; readonly deadline: Timer } | undefined;
  private handOver: { readonly zxid: Zxid; readonly successor: number } | undefined;
  private readonly ownSyncs = new Queue<ReadBarrier & { readonly done: () => void }>();
  private sentRound = 0;
  private wantedRound = 0;
  private confirmedRound = 0;

  constructor(
    private readonly context: Context,
    private readonly listener: RoleListener,
    supporters: readonly number[],
  ) {
    const { ports, config, history } = context;
    this.committedZxid = history.loggedZxid;
    this.startedMs = ports.clock.monotonicMs();
    this.discovery = new Discovery(context, this.links, supporters);
    this.flushSoon = oncePerTurn(ports.clock, () => this.flush());
    this.heartbeat = repeat(ports.clock, config.tickMs / 2, () => this.beat());
  }

  get isRetiring(): boolean {
    return this.retirement !== undefined;
  }

  /** A lone voter is its own quorum, and is established when this returns. */
  start(): void {
    this.advanced();
  }

  admit(applicant: Applicant): void {
    const { id, acceptedEpoch } = applicant;
    const { roster, ports } = this.context;
    const earlier = this.links.get(id);
    if (earlier) this.drop(earlier, "it connected again");
    const epochsAhead = acceptedEpoch - (this.discovery.epoch ?? acceptedEpoch);
    let refusal: string | undefined;
    if (id === roster.selfId) refusal = "it has this server's id";
    else if (applicant.configVersion > roster.committed.version) refusal = "it knows a later membership";
    else if (epochsAhead > 0) refusal = `it has accepted the later epoch ${acceptedEpoch}`;
    else if (this.links.size >= MAX_LEARNERS && !roster.member(id)) refusal = "there are too many learners";
    if (refusal === undefined && !this.hasEnded) {
      this.links.set(id, new LearnerHandler(applicant, this.context, this));
      this.advanced();
      return;
    }
    applicant.channel.destroy();
    if (refusal) ports.log.warn("Refused a learner", { server: id, cause: refusal });
    if (epochsAhead > 0 && epochsAhead <= MAX_EPOCHS_TO_CATCH_UP && roster.member(id)) {
      this.retire(`server ${id} needs a later epoch`);
    }
  }

  deserted(id: number): void {
    if (!this.processor && !this.discovery.canSpare(id)) this.end("its voters turned away before it was established");
  }

  /** Proposes no more, and ends once all that it has proposed is committed and sent. */
  retire(cause: string): void {
    if (this.hasEnded) return;
    this.retirement ??= { cause, deadline: this.context.ports.clock.after(RETIREMENT_MS, () => this.end(cause)) };
    this.flushSoon();
  }

  end(cause: string, successor?: number): void {
    if (this.hasEnded) return;
    this.hasEnded = true;
    this.heartbeat.cancel();
    this.retirement?.deadline.cancel();
    for (const link of this.links.values()) {
      if (link.phase === "upToDate") link.flush();
      link.sender?.close();
      link.channel.close();
    }
    this.links.clear();
    this.listener.ended(cause, successor);
  }

  advanced(link?: LearnerHandler): void {
    const { discovery } = this;
    if (link && discovery.isAhead(link)) {
      this.drop(link, "its history is later than this server's");
      this.deserted(link.id);
      return;
    }
    if (link?.phase === "synced" && link.sender) {
      this.context.ports.log.info("A learner is in step", { server: link.id, by: link.sender.kind });
      this.listener.synced(link.sender.kind);
    }
    discovery.advance();
    if (!this.processor && discovery.hasHistory && this.context.roster.isQuorum(this.followers())) this.establish();
    else if (this.processor && link?.phase === "synced") link.sendUpToDate();
  }

  drop(link: LearnerHandler, cause: string): void {
    if (this.links.get(link.id) !== link) return;
    this.links.delete(link.id);
    link.sender?.close();
    link.channel.destroy();
    this.context.ports.log.warn("Lost a learner", { server: link.id, cause });
    if (this.processor && !this.context.roster.isQuorum(this.followers())) {
      this.end(`it lost its quorum with server ${link.id}: ${cause}`);
    }
  }

  nextZxid(): Zxid | undefined {
    if (this.next === this.rolloverZxid) this.retire("the epoch's counter is used up");
    return this.retirement || this.hasEnded ? undefined : this.next;
  }

  propose(txn: Reader): void {
    this.next++;
    if (txnOp(txn) === Op.reconfig) this.context.roster.propose(membershipIn(txn));
    // Asked for first, so that the followers' copies leave before our own is written.
    this.flushSoon();
    this.context.history.append(txn);
  }

  planReconfig(request: ReconfigRequest, zxid: Zxid): string | number {
    const { roster, config } = this.context;
    // One that was just made an observer is about to hang up, and would never vote for the change.
    const followers = this.followers(({ id }) => roster.member(id)?.role !== "observer");
    return planReconfig(request, zxid, roster, followers, config);
  }

  sync(done: () => void): void {
    this.ownSyncs.push({ ...this.newBarrier(), done });
  }

  newBarrier(): ReadBarrier {
    this.wantedRound = this.sentRound + 1;
    this.flushSoon();
    return { zxid: this.context.history.loggedZxid, round: this.wantedRound };
  }

  /** A deposed leader must not answer alone (ZOOKEEPER-1675). A later commit proves as much as a round of pings. */
  isDue({ zxid, round }: ReadBarrier): boolean {
    return this.committedZxid > zxid || (this.committedZxid === zxid && this.confirmedRound >= round);
  }

  pingAnswered(): void {
    if (this.confirmedRound >= this.wantedRound) return;
    for (let round = this.sentRound; round > this.confirmedRound; round = this.roundBelow(round)) {
      if (this.context.roster.isQuorum(this.followers((link) => link.answeredRound >= round))) {
        this.confirmedRound = round;
        this.flushSoon();
      }
    }
  }

  leaderAfter(zxid: Zxid): number {
    return this.handOver?.zxid === zxid ? this.handOver.successor : this.context.roster.selfId;
  }

  acknowledged(link: LearnerHandler): void {
    this.context.tracing.probe?.ackReceived(link.id, link.ackedZxid);
    this.commitWhatIsAcknowledged();
  }

  onDurable(): void {
    const { roster, tracing, history } = this.context;
    tracing.probe?.acknowledged(history.durableZxid);
    for (const link of this.links.values()) if (!roster.committed.canLead(link.id)) this.flushSoon();
    this.commitWhatIsAcknowledged();
  }

  /** This server, and the followers in step with it that pass the test. */
  private followers(test: (link: LearnerHandler) => boolean = () => true): number[] {
    const ids = [this.context.roster.selfId];
    for (const link of this.links.values()) if (link.isInStep && test(link)) ids.push(link.id);
    return ids;
  }

  private roundBelow(round: number): number {
    let below = 0;
    for (const { answeredRound } of this.links.values())
      if (answeredRound < round) below = Math.max(below, answeredRound);
    return below;
  }

  private establish(): void {
    const { roster, history, application, tuning } = this.context;
    const epoch = history.currentEpoch;
    this.next = makeZxid(epoch, 1);
    this.rolloverZxid = makeZxid(epoch, tuning.rolloverCounter);
    const before = roster.committed;
    // The NEWLEADER acks came from both quorums, which completes a change that an earlier leader began.
    if (roster.proposed) roster.activate(roster.proposed);
    for (const link of this.links.values()) if (link.phase === "synced") link.sendUpToDate();
    if (!keepsOffice(roster.selfId, before, roster.committed)) {
      this.end("it completed a reconfig in which it does not lead");
      return;
    }
    this.processor = application.lead(this);
    this.listener.established(epoch);
  }

  private commitWhatIsAcknowledged(): void {
    if (!this.processor || this.hasEnded) return;
    const { roster } = this.context;
    const { committed, proposed } = roster;
    const zxid = this.highestAcknowledged(committed);
    if (!proposed || zxid < proposed.version) {
      this.commit(zxid);
    } else if (this.highestAcknowledged(proposed) < proposed.version) {
      this.commit(this.context.history.window.floor(proposed.version - 1n));
    } else {
      this.commit(proposed.version);
      roster.activate(proposed);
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
    for (const link of this.links.values()) consider(link.ackedZxid);
    // Followers can commit without our disk, but not so far that what waits for it fills the memory.
    return history.unsyncedBytes > tuning.maxUnsyncedBytes && highest > history.durableZxid
      ? history.durableZxid
      : highest;
  }

  private holdersOf(zxid: Zxid): number[] {
    const holders = this.followers((link) => link.ackedZxid >= zxid);
    return this.context.history.durableZxid >= zxid ? holders : holders.slice(1);
  }

  private commit(zxid: Zxid): void {
    if (zxid <= this.committedZxid) return;
    assert(epochOf(zxid) === epochOf(this.next) && counterOf(zxid) > 0, `${hex(zxid)} is not a txn of this epoch`);
    this.context.tracing.probe?.committed(zxid, this.holdersOf(zxid));
    this.committedZxid = zxid;
    this.flushSoon();
    this.context.history.applyThrough(zxid);
  }

  /** The follower with the most txns leads next, with no election. */
  private passOffice(membership: Membership): void {
    const [heir] = [...this.links.values()]
      .filter((link) => link.isInStep && membership.canLead(link.id))
      .sort((a, b) => Number(b.ackedZxid - a.ackedZxid));
    const successor = heir?.id ?? this.context.roster.selfId;
    this.handOver = { zxid: membership.version, successor };
    this.end(`a reconfig passed the lead to server ${successor}`, successor);
  }

  private beat(): void {
    const { config, ports } = this.context;
    const nowMs = ports.clock.monotonicMs();
    if (!this.processor && nowMs - this.startedMs > config.tickMs * config.initLimit) {
      this.end("no quorum got in step within initLimit");
      return;
    }
    this.sentRound++;
    for (const link of this.links.values()) {
      const fault = link.fault(nowMs);
      if (fault) this.drop(link, fault);
      else link.ping(this.sentRound);
    }
    this.flushSoon();
  }

  private flush(): void {
    if (this.hasEnded) return;
    const { history, tuning } = this.context;
    if (this.wantedRound > this.sentRound) {
      this.sentRound++;
      for (const link of this.links.values()) if (link.isInStep) link.ping(this.sentRound);
    }
    this.pingAnswered();
    for (const link of this.links.values()) {
      link.flush();
      if (link.sender && link.sender.lagBytes > tuning.maxLagBytes) this.drop(link, "it fell too far behind");
    }
    for (let sync = this.ownSyncs.peek(); sync && this.isDue(sync) && !this.hasEnded; sync = this.ownSyncs.peek()) {
      this.ownSyncs.shift();
      sync.done();
    }
    if (this.retirement && this.committedZxid === history.loggedZxid) this.end(this.retirement.cause);
  }
}
