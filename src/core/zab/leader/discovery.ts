import { makeZxid } from "../../../base/zxid.ts";
import { NO_ZXID } from "../channel.ts";
import type { Context } from "../context.ts";
import type { LearnerHandler } from "./learner-handler.ts";

/**
 * Phase 1, at the leader: it may lead once a quorum promises a fresh epoch, and none of them has a later history.
 * Learners that come after that are taken through the same packets, and simply synced.
 */
export class Discovery {
  epoch: number | undefined;
  /** The leader's history is that of the epoch, and learners may be given it. */
  hasHistory = false;
  /** The epoch of the history with which this server was elected. */
  private readonly ownEpoch: number;
  private readonly supporters: Set<number>;
  /** A promise is on the learner's disk and outlives its link. It is made only once. */
  private readonly promised: Set<number>;

  constructor(
    private readonly context: Context,
    private readonly learners: ReadonlyMap<number, LearnerHandler>,
    supporters: readonly number[],
  ) {
    this.ownEpoch = context.history.currentEpoch;
    this.supporters = new Set(supporters);
    this.promised = new Set([context.roster.selfId]);
  }

  /** Whether a quorum may still come without this server. */
  canSpare(id: number): boolean {
    const { roster } = this.context;
    this.supporters.delete(id);
    return roster.isQuorum([...new Set([roster.selfId, ...this.supporters, ...this.learners.keys()])]);
  }

  /**
   * It is asked of every learner until the leader is established, and not only of the first quorum. One of those may
   * have lost its volume and its promise since, and have helped an older leader to commit more.
   */
  isAhead({ phase, currentEpoch, lastZxid }: LearnerHandler): boolean {
    if (phase !== "epochAcknowledged") return false;
    return currentEpoch === this.ownEpoch ? lastZxid > this.context.history.loggedZxid : currentEpoch > this.ownEpoch;
  }

  /** Takes every link as far as the quorums so far allow. */
  advance(): void {
    const { roster, history } = this.context;
    // It votes only for the sake of a recovered member, and has no history to offer.
    if (history.repairing) return;
    this.epoch ??= this.chooseEpoch();
    if (this.epoch === undefined) return;
    for (const link of this.learners.values()) {
      if (link.phase === "introduced") link.proposeEpoch(this.epoch);
      else if (this.hasPromised(link)) this.promised.add(link.id);
    }
    if (!this.hasHistory && roster.isQuorum([...this.promised])) this.adoptHistory(this.epoch);
    if (!this.hasHistory) return;
    // Java activates NEWLEADER's membership at UPTODATE, so a change that this leader proposed must not be in it.
    const { proposed, committed } = roster;
    const membership = proposed && proposed.version <= makeZxid(this.epoch, 0) ? proposed : committed;
    for (const link of this.learners.values()) {
      if (link.phase === "epochAcknowledged") link.synchronize(membership.toString());
    }
  }

  /** A member under repair may have forgotten acknowledged txns. Only `zabra recover` gives those up. */
  private hasPromised({ isObserver, currentEpoch, lastZxid }: LearnerHandler): boolean {
    return !isObserver && currentEpoch !== -1 && (lastZxid !== NO_ZXID || this.context.lineage.isRecovering);
  }

  private chooseEpoch(): number | undefined {
    const { roster, history } = this.context;
    const voters = [...this.learners.values()].filter((link) => !link.isObserver).map((link) => link.id);
    if (!roster.isQuorum([roster.selfId, ...voters])) return undefined;
    const promised = Math.max(history.acceptedEpoch, ...[...this.learners.values()].map((link) => link.acceptedEpoch));
    const epoch = Math.max(promised + 1, history.leastNewEpoch);
    roster.keepFor(epoch);
    history.saveAcceptedEpoch(epoch);
    return epoch;
  }

  private adoptHistory(epoch: number): void {
    const { roster, history, resumeLogging } = this.context;
    // A first membership gets a version, so that it wins over the partial lists of joiners (ZOOKEEPER-1783).
    if (!roster.list && roster.committed.version === 0n && !roster.proposed) {
      roster.propose(roster.committed.withVersion(makeZxid(epoch, 0)));
    }
    resumeLogging.entered(epoch, resumeLogging.statement(history.currentEpoch));
    history.saveCurrentEpoch(epoch);
    history.applyThrough(history.loggedZxid);
    this.hasHistory = true;
  }
}
