import { assert } from "../../base/assert.ts";
import type { Timer } from "../../base/ports.ts";
import { repeat } from "../../base/turn.ts";
import { hex } from "../../base/zxid.ts";
import type { Context, RoleListener } from "./context.ts";
import { Election } from "./election/election.ts";
import type { Vote } from "./election/vote.ts";
import { RightToVote } from "./extras/right-to-vote.ts";
import { Leader } from "./leader/leader.ts";
import { QuorumPort } from "./leader/quorum-port.ts";
import { Learner } from "./learner/learner.ts";
import { diskTrouble } from "./time-limits.ts";
import { agreeFeatures, IGNORES_GRANTS } from "./wire/features.ts";

/** Roles that fail one after another, as with a wrong password, must not spin. */
const FIRST_BACKOFF_MS = 25;
const MAX_BACKOFF_MS = 1000;

/** One member of an ensemble: it looks for a leader, then leads or learns until that ends, and looks again. */
export class Peer implements RoleListener {
  role: Leader | Learner | undefined;
  /** The leader, while this server serves. */
  leaderId: number | undefined;
  readonly election: Election;
  readonly quorumPort: QuorumPort;
  private readonly rightToVote: RightToVote;
  /** Since when this server has not served. */
  private outageSinceMs: number | undefined;
  private lastCause = "";
  private backoffMs = 0;
  /** Between roles: the wait for the disk, or the backoff. */
  private pause: Timer | undefined;
  private diskWatch: Timer | undefined;
  private hasStarted = false;
  private wasDiskStalled = false;
  private onStopped: (() => void) | undefined;

  constructor(private readonly context: Context) {
    const { config, ports, roster, auth, identity, tuning } = context;
    this.rightToVote = new RightToVote(context, () => ports.clock.defer(() => this.lookAgain()));
    this.quorumPort = new QuorumPort(context);
    this.election = new Election(config, ports, roster, auth, tuning.featuresVersion, {
      elected: (leader, supporters) => {
        context.events.elected?.(supporters.includes(roster.selfId));
        if (this.rightToVote.mayAccept(leader)) this.assume(leader, supporters, false);
        else this.ended("a standalone server's data must lead, and was not elected");
      },
      deserted: (id) => this.role?.deserted(id),
      heard: (id, vote) => this.heard(id, vote),
      voteExtension: () => ({
        ...identity.voteExtension,
        ...this.rightToVote.voteExtension,
        version: tuning.featuresVersion,
      }),
    });
    context.health.watch("waiting", () => this.wait);
  }

  start(): void {
    const { ports, config, roster } = this.context;
    roster.load();
    this.diskWatch = repeat(ports.clock, config.tickMs / 2, () => this.checkDisk());
    this.ended("the server started");
    this.hasStarted = true;
  }

  /** Asks the leader to hand over. If it does, the event `established` tells who leads next. */
  requestTransfer(target: number | undefined, refused: (cause: string) => void): void {
    const { role } = this;
    if (!role || this.leaderId === undefined) {
      refused("the server has no leader");
    } else if (role instanceof Learner) {
      role.requestTransfer(target, refused);
    } else {
      const refusal = role.transfer.request(target);
      if (refusal) refused(refusal);
    }
  }

  /** A leader first sees through what it has proposed, and hands over. */
  stop(done: () => void): void {
    this.onStopped = done;
    this.diskWatch?.cancel();
    this.rightToVote.close();
    this.giveUpRole("the server is stopping");
  }

  established(leader: number, epoch: number): void {
    const { ports, roster, history, events } = this.context;
    assert(epoch === history.currentEpoch, "a server serves in the epoch of its history");
    const durationMs = Math.round(ports.clock.monotonicMs() - (this.outageSinceMs ?? 0));
    this.outageSinceMs = undefined;
    this.lastCause = "";
    this.backoffMs = 0;
    this.leaderId = leader;
    events.established?.(leader, epoch);
    this.rightToVote.established();
    this.election.established(epoch);
    const doing = leader === roster.selfId ? "Leading" : roster.isObserver ? "Observing" : "Following";
    ports.log.info(doing, { leader, epoch, zxid: hex(history.appliedZxid), afterMs: durationMs });
  }

  ended(cause: string, successor?: number, supporters?: readonly number[]): void {
    const { ports, application, roster, history } = this.context;
    const { role, election } = this;
    this.role = this.leaderId = undefined;
    history.onDurable = history.onDigestMismatch = () => undefined;
    this.pause?.cancel();
    election.suspend();
    if (role instanceof Leader && role.isUnreached) election.backOff.withdraw();
    if (role instanceof Learner && role.isLeaderSilent) election.presumeDead(role.leaderId);
    this.quorumPort.setPolicy("hold");
    if (this.onStopped) {
      this.election.close();
      this.quorumPort.close();
    }
    application.standDown();
    if (this.onStopped) {
      this.onStopped();
      return;
    }
    this.outageSinceMs ??= ports.clock.monotonicMs();
    this.context.events.roleEnded?.(cause);
    if (successor !== undefined) ports.log.info("The next leader is named", { leader: successor, cause });
    else if (cause !== this.lastCause) ports.log.info("Looking for a leader", { cause });
    this.lastCause = cause;
    const delayMs = this.backoffMs;
    this.backoffMs = Math.min(Math.max(2 * delayMs, FIRST_BACKOFF_MS), MAX_BACKOFF_MS);
    // A leader that has lost its followers may be one that can send but not receive.
    const look = (): void => {
      this.context.events.looking?.();
      this.look(role instanceof Leader);
    };
    const next = (): void => {
      if (successor !== undefined) {
        election.appoint(successor);
        this.assume(successor, supporters ?? roster.voters, true);
      } else if (delayMs === 0) {
        look();
      } else {
        this.pause = ports.clock.after(delayMs * (0.5 + ports.random.fraction()), look);
      }
    };
    // A start has just synced all that it read.
    if (this.hasStarted) this.whenDiskAnswers(next);
    else next();
  }

  private get wait(): string | undefined {
    const { role } = this;
    if (!role) return this.election.wait;
    if (this.leaderId !== undefined) return undefined;
    if (role instanceof Leader) return "It has been chosen to lead, and waits for a quorum to get in step with it.";
    if (role.isOutsider) return "It waits until a member's list or a reconfig names it.";
    if (role.step === "awaitingEpoch") return `It waits for its leader, server ${role.leaderId}, to take it in.`;
    return `It is catching up with its leader, server ${role.leaderId}.`;
  }

  private giveUpRole(cause: string): void {
    if (this.role instanceof Leader) this.role.transfer.retire(cause, { target: undefined, stays: false });
    else if (this.role) this.role.end(cause);
    else this.ended(cause);
  }

  /** It takes two looks: after a pause of this process, the disk's answer may just be waiting to be read. */
  private checkDisk(): void {
    const { config, history } = this.context;
    const isStalled = diskTrouble(config, history) !== undefined;
    const hasWork = this.role !== undefined || this.election.wait !== undefined;
    if (isStalled && this.wasDiskStalled && hasWork) this.giveUpRole("its disk does not answer");
    this.wasDiskStalled = isStalled;
  }

  /**
   * The next role announces its last zxid, which must be on disk and must not move (ZOOKEEPER-4712, 4882).
   * It also saves an epoch, which would stop the whole server on a hung disk. So until the disk has answered, this
   * server neither stands nor votes.
   */
  private whenDiskAnswers(next: () => void): void {
    const { config, history, ports } = this.context;
    const answered = (): void => {
      if (!diskTrouble(config, history)) next();
      else this.pause = ports.clock.after(config.tickMs / 2, answered);
    };
    this.pause = history.whenDurable(() => {
      this.pause = history.probeDisk(answered);
    });
  }

  /** False if the vote must not count: it is from another ensemble, or from a server that would ignore the grants. */
  private heard(id: number, vote: Vote): boolean {
    const { roster, identity, tuning } = this.context;
    const { rightToVote } = this;
    const couldVote = rightToVote.isGranted;
    const features = agreeFeatures(tuning.featuresVersion, vote.extension);
    if (this.context.history.tree.grants && !features.grants) {
      identity.report(id, "Ignoring the votes of a server", IGNORES_GRANTS);
      return false;
    }
    roster.met(id, features.listEdits);
    if (roster.member(id)) rightToVote.heard(id, vote);
    const isKin = identity.heard(id, vote);
    const cause = identity.isReplaced ? identity.refusal : rightToVote.reasonToGiveWay;
    if (this.role && cause) this.role.end(cause);
    else if (rightToVote.hasNews || couldVote !== rightToVote.isGranted) this.lookAgain();
    return isKin;
  }

  private lookAgain(): void {
    if (this.election.wait === undefined) return;
    // It may be serving read-only clients, from data that it now knows not to be the ensemble's.
    this.context.application.standDown();
    this.look();
  }

  private look(mayBeDeaf = false): void {
    const { history, application, divergence } = this.context;
    assert(!this.role, "a server has no role while it looks for a leader");
    divergence.setAsideIfDue();
    this.rightToVote.beforeLooking();
    const mayVote = this.rightToVote.isGranted;
    if (mayVote && !divergence.isDisputed) application.startedLooking();
    this.election.look(mayVote ? { zxid: history.loggedZxid, epoch: history.currentEpoch } : undefined, mayBeDeaf);
  }

  private assume(leaderId: number, supporters: readonly number[], isAppointed: boolean): void {
    assert(!this.role, "a server has one role at a time");
    this.context.application.standDown();
    this.context.history.configWrites.finishNow();
    if (leaderId === this.context.roster.selfId) {
      const leader = new Leader(this.context, this, new Set(supporters), this.election.backOff.patienceMs);
      this.role = leader;
      leader.start();
      if (this.role === leader) this.quorumPort.setPolicy((info) => leader.admit(info));
    } else {
      this.role = new Learner(this.context, this, leaderId, isAppointed);
      this.quorumPort.setPolicy("refuse");
      this.role.start();
    }
  }
}
