import type { Timer } from "../../../base/ports.ts";
import { oncePerTurn, repeat } from "../../../base/turn.ts";
import type { Zxid } from "../../../base/zxid.ts";
import { Code } from "../../../protocol/codes.ts";
import type { Reader } from "../../../protocol/jute.ts";
import type { ReconfigRequest } from "../../../protocol/requests.ts";
import { MAX_SERVERS } from "../../config/membership.ts";
import type { Context, Proposer, RequestProcessor, RoleListener } from "../context.ts";
import { agreedList } from "../extras/list-edit.ts";
import { Outsiders } from "../extras/outsiders.ts";
import { SessionSharing } from "../extras/session-sharing.ts";
import { keepsOffice, planReconfig } from "../reconfig.ts";
import { NO_CHANGES } from "../roster.ts";
import { beatMs, ownSilenceLimitMs, tickLimit } from "../time-limits.ts";
import { Arbiter } from "./arbiter.ts";
import { Broadcast } from "./broadcast.ts";
import { Discovery } from "./discovery.ts";
import { Gatekeeper } from "./gatekeeper.ts";
import { Handover, type Transfer } from "./handover.ts";
import { type HandlerOwner, LearnerHandler } from "./learner-handler.ts";
import { Learners } from "./learners.ts";
import { Naming } from "./naming.ts";
import type { Applicant } from "./quorum-port.ts";
import { ReadBarriers } from "./read-barriers.ts";

/**
 * Failed elections can leave a member with a promise to an epoch above ours, and it cannot join until there is a
 * later one. A member that is further ahead than this has the wrong data, and must not be handed an election.
 */
const MAX_EPOCHS_TO_CATCH_UP = 100;

/** One leadership, from the end of an election to its own. It keeps the learners, and goes through Zab's phases. */
export class Leader implements Proposer, HandlerOwner {
  readonly learners: Learners;
  readonly barriers: ReadBarriers;
  readonly handover: Handover;
  readonly arbiter: Arbiter;
  readonly sessions: SessionSharing;
  readonly flushSoon: () => void;
  readonly resumesLoggedAfter: number;
  /** This field and the next are set once the leader is established: a quorum has its history. */
  processor: RequestProcessor | undefined;
  private broadcast: Broadcast | undefined;
  private naming: Naming | undefined;
  private readonly gatekeeper: Gatekeeper;
  private readonly outsiders: Outsiders;
  private readonly discovery: Discovery;
  private readonly heartbeat: Timer;
  /** How long it has waited to be established, in beats. */
  private waitedMs = 0;
  private hasEnded = false;

  constructor(
    private readonly context: Context,
    private readonly listener: RoleListener,
    supporters: readonly number[],
    /** How long it waits for a quorum to connect. */
    private readonly patienceMs: number,
  ) {
    const { ports, config, roster } = context;
    this.flushSoon = oncePerTurn(ports.clock, () => this.flush());
    this.resumesLoggedAfter = context.resumeLogging.statement(context.history.currentEpoch);
    this.learners = new Learners(roster.selfId);
    this.barriers = new ReadBarriers(context, this.learners, this.flushSoon);
    this.arbiter = new Arbiter(context, this.learners, this.end.bind(this));
    this.gatekeeper = new Gatekeeper(context, this);
    this.outsiders = new Outsiders(context, (done) => this.confirm(done));
    this.sessions = new SessionSharing(context, this.learners);
    this.handover = new Handover(context, this.learners, this.end.bind(this), () => this.sessions.sendTable());
    this.discovery = new Discovery(context, this.learners, supporters);
    this.heartbeat = repeat(ports.clock, beatMs(config), () => this.beat());
  }

  /** Until it is established, a leader offers its whole history as committed. */
  get committedZxid(): Zxid {
    return this.broadcast?.committedZxid ?? this.context.history.loggedZxid;
  }

  /** It has had time for its voters to connect, and no quorum has. */
  get isUnreached(): boolean {
    return this.discovery.epoch === undefined && this.waitedMs > ownSilenceLimitMs(this.context.config) / 2;
  }

  /** A lone voter is its own quorum, and is established when this returns. */
  start(): void {
    if (!this.endsForItsList()) this.advanced();
  }

  admit(applicant: Applicant): void {
    const { id, acceptedEpoch } = applicant;
    const { roster, ports } = this.context;
    const earlier = this.learners.get(id);
    if (earlier) this.drop(earlier, "it connected again");
    if (!this.hasEnded && id !== roster.selfId && this.gatekeeper.turnsAway(applicant)) return;
    if (!this.hasEnded && id !== roster.selfId && !this.isNamed(id)) {
      this.outsiders.add(applicant);
      return;
    }
    roster.met(id, applicant.features.listEdits);
    this.endsForItsList();
    const stated = roster.list && !roster.isMixed ? applicant.extension?.membersVersion : undefined;
    const version = stated && /^\d+$/.test(stated) ? BigInt(stated) : applicant.configVersion;
    const epochsAhead = acceptedEpoch - (this.discovery.epoch ?? acceptedEpoch);
    let refusal: string | undefined;
    if (id === roster.selfId) refusal = "it has this server's id";
    else if (version > roster.committed.version) refusal = "it knows a later membership";
    else if (epochsAhead > 0) refusal = `it has accepted the later epoch ${acceptedEpoch}`;
    else if (this.learners.size >= MAX_SERVERS && !roster.member(id)) refusal = "there are too many learners";
    if (refusal === undefined && !this.hasEnded) {
      roster.limits.learn(id, applicant.extension?.maxPacketBytes);
      this.learners.set(id, new LearnerHandler(applicant, this.context, this));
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

  /** Proposes no more, and ends once all that it has proposed is committed and sent, and any heir has it. */
  retire(cause: string, transfer?: Transfer): void {
    if (!this.hasEnded) this.handover.begin(cause, this.barriers.create().round, transfer);
  }

  transfer(target: number | undefined): string | undefined {
    const transfer = { target, stays: true };
    const refusal = this.handover.hasBegun ? "the leader is stepping down already" : this.handover.obstacle(transfer);
    if (!refusal) this.retire("an operator asked for a handover", transfer);
    return refusal;
  }

  runsZooKeeper(learnerId: number): boolean {
    const learner = this.learners.get(learnerId);
    return learner !== undefined && !learner.extension;
  }

  end(cause: string, successor?: number): void {
    if (this.hasEnded) return;
    this.hasEnded = true;
    this.heartbeat.cancel();
    this.handover.cancel();
    this.outsiders.close();
    for (const learner of this.learners.values()) {
      if (learner.phase === "upToDate") learner.flush();
      learner.synchronization?.close();
      learner.channel.close();
    }
    this.learners.clear();
    this.listener.ended(cause, successor);
  }

  advanced(learner?: LearnerHandler): void {
    const { discovery, learners } = this;
    const { ports, roster, events } = this.context;
    if (learner && !this.processor && discovery.isAhead(learner)) {
      this.drop(learner, "its history is later than this server's");
      this.deserted(learner.id);
      return;
    }
    if (learner?.phase === "synced" && learner.synchronization) {
      ports.log.info("A learner is in step", { server: learner.id, by: learner.synchronization.kind });
      events.caughtUp?.(learner.synchronization.kind, true);
    }
    discovery.advance();
    if (!this.processor && discovery.hasHistory && roster.isQuorum(learners.followers())) this.establish();
    else if (this.processor && learner?.phase === "synced") learner.sendUpToDate();
  }

  drop(learner: LearnerHandler, cause: string): void {
    if (this.learners.get(learner.id) !== learner) return;
    this.learners.delete(learner.id);
    learner.synchronization?.close();
    learner.channel.destroy();
    this.context.ports.log.warn("Lost a learner", { server: learner.id, cause });
    if (this.processor && !this.context.roster.isQuorum(this.learners.followers())) {
      this.end(`it lost its quorum with server ${learner.id}: ${cause}`);
    }
  }

  get maxRequestBytes(): number {
    return this.context.roster.limits.least;
  }

  nextZxid(): Zxid | undefined {
    const { broadcast } = this;
    if (broadcast?.nextZxid === broadcast?.rolloverZxid) this.retire("the epoch's counter is used up");
    return this.handover.hasBegun || this.hasEnded ? undefined : broadcast?.nextZxid;
  }

  propose(txn: Reader): void {
    this.broadcast?.propose(txn);
  }

  planReconfig(request: ReconfigRequest, zxid: Zxid): string | number {
    const { roster, config, ports } = this.context;
    const others = [...this.learners.values()].map(({ id, extension }) => ({ id, cause: extension?.whyReadOnly }));
    const unable = [{ id: roster.selfId, cause: config.whyReadOnly }, ...others].find(({ cause }) => cause);
    if (unable) {
      ports.log.warn("Refused a reconfig that a member could not save", {
        server: unable.id,
        cause: `${unable.cause}`,
      });
      return Code.ReconfigDisabled;
    }
    // One that was just made an observer is about to hang up, and would never vote for the change.
    const followers = this.learners.followers(({ id }) => roster.member(id)?.role !== "observer");
    return planReconfig(request, zxid, roster, [...followers, ...this.outsiders.readyIds], config);
  }

  sync(done: () => void): void {
    this.barriers.addOwn(done);
  }

  confirm(done: () => void): void {
    this.barriers.addConfirmation(done);
  }

  acknowledged(learner: LearnerHandler): void {
    this.context.events.ackReceived?.(learner.id, learner.ackedZxid);
    if (!this.hasEnded) this.broadcast?.commitWhatIsAcknowledged();
  }

  get unreadPosition(): number {
    let position = Infinity;
    for (const learner of this.learners.values()) position = Math.min(position, learner.unreadPosition);
    return position;
  }

  onDurable(): void {
    const { roster, events, history } = this.context;
    events.acknowledged?.(history.durableZxid);
    for (const id of this.learners.keys()) if (!roster.committed.canLead(id)) this.flushSoon();
    if (!this.hasEnded) this.broadcast?.commitWhatIsAcknowledged();
  }

  /** Beside a voter that knows only its own list, this server goes by its own too. That may make other quorums. */
  private endsForItsList(): boolean {
    const { roster } = this.context;
    if (roster.isMixed && roster.takeList(NO_CHANGES, "before the next txn")) this.end("it must go by its own list");
    return this.hasEnded;
  }

  private isNamed(id: number): boolean {
    const { roster } = this.context;
    const names = ({ id: member, list }: LearnerHandler): boolean =>
      roster.committed.members.has(member) && (list?.members.has(id) ?? false);
    return roster.member(id) !== undefined || [...this.learners.values()].some(names);
  }

  /** Lets in whom the lists and the membership name by now, and proposes a list that the members agree on. */
  private followLists(): void {
    const { roster } = this.context;
    const { processor } = this;
    for (const applicant of this.outsiders.takeNamed((id) => this.isNamed(id))) this.admit(applicant);
    if (!processor || !roster.list || roster.proposed || roster.isMixed || this.hasEnded) return;
    const lists = new Map([[roster.selfId, roster.list]]);
    for (const { id, list, hasCaughtUp, isDisputed } of this.learners.values()) {
      if (list && hasCaughtUp && !isDisputed) lists.set(id, list);
    }
    const list = agreedList(roster.committed, lists);
    if (!list) return;
    roster.ignoredVersion = 0n;
    processor.changeMembers(list);
  }

  private establish(): void {
    const { roster, history, application } = this.context;
    this.context.lineage.joined(history.notes.get("ensembleId"));
    this.context.divergence.isDisputed = false;
    const before = roster.committed;
    // The NEWLEADER acks came from both quorums, which completes a change that an earlier leader began.
    if (roster.proposed) roster.activate(roster.proposed);
    for (const learner of this.learners.values()) if (learner.phase === "synced") learner.sendUpToDate();
    if (!keepsOffice(roster.selfId, before, roster.committed)) {
      this.end("it completed a reconfig in which it does not lead");
      return;
    }
    this.broadcast = new Broadcast(this.context, this.learners, this.handover, this.flushSoon);
    this.naming = new Naming(this.context, this.learners);
    this.processor = application.lead(this);
    this.sessions.established(this.processor);
    this.listener.established(roster.selfId, history.currentEpoch);
  }

  /** Why a leader that is not established should wait no longer, if it should not. */
  private reasonToGiveUp(): string | undefined {
    const { config } = this.context;
    const isSyncing = ({ isObserver, phase }: LearnerHandler): boolean =>
      !isObserver && (phase === "syncing" || phase === "newLeaderSent");
    // A long synchronization is progress, and each link has its own limit for standing still.
    if ([...this.learners.values()].some(isSyncing)) return undefined;
    this.waitedMs += beatMs(config);
    if (this.isUnreached && this.waitedMs > this.patienceMs) return "no quorum connected to its quorum port";
    return this.waitedMs > tickLimit(config, "initLimit").ms ? "no quorum got in step within initLimit" : undefined;
  }

  private beat(): void {
    const cause = this.processor ? undefined : this.reasonToGiveUp();
    if (cause) {
      this.end(cause);
      return;
    }
    this.naming?.beat();
    this.arbiter.beat();
    this.outsiders.beat();
    this.followLists();
    if (this.hasEnded) return;
    const round = this.barriers.beginRound();
    for (const learner of this.learners.values()) {
      const isRemoved = this.processor && learner.hasCaughtUp && !this.isNamed(learner.id);
      const fault = isRemoved ? "no list names it any more" : learner.beat();
      if (fault) this.drop(learner, fault);
      else learner.ping(round);
    }
    this.sessions.beat();
    this.flushSoon();
  }

  /** Sends all that this turn has made due. */
  private flush(): void {
    if (this.hasEnded) return;
    const { history, tuning } = this.context;
    this.naming?.afterCommits();
    if (this.context.roster.proposed) this.followLists();
    this.barriers.pingIfWanted();
    for (const learner of this.learners.values()) {
      learner.flush();
      if (learner.lagBytes > tuning.maxLagBytes) this.drop(learner, "it fell too far behind");
    }
    while (!this.hasEnded) {
      const done = this.barriers.takeDue(this.committedZxid);
      if (!done) break;
      done();
    }
    if (this.committedZxid === history.loggedZxid) this.handover.finishIfBegun(this.processor !== undefined);
  }
}
