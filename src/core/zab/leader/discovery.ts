/**
 * Phase 1, at the leader. It may lead once a quorum has promised a fresh epoch, and none of them has a later history.
 * Learners that come after that go through the same packets (step l.3.3), but nothing waits for them.
 */

import { assert } from "../../../base/assert.ts";
import { makeZxid } from "../../../base/zxid.ts";
import { Writer } from "../../../protocol/jute.ts";
import type { Context } from "../context.ts";
import { ownSilenceLimitMs } from "../time-limits.ts";
import type { Channel } from "../wire/channel.ts";
import { type LearnerExtension, readExtension, writeExtension } from "../wire/extension.ts";
import { agreeFeatures } from "../wire/features.ts";
import { NO_ZXID, Packet, PROTOCOL_VERSION } from "../wire/packets.ts";
import type { Leadership, LearnerHandler, LearnerInfo } from "./learner-handler.ts";

/** FOLLOWERINFO or OBSERVERINFO: a learner says who it is, and the last epoch that it has promised. */
export function receiveLearnerInfo({ tuning }: Context, channel: Channel): LearnerInfo {
  const { type, data } = channel;
  const isObserver = type === Packet.observerInfo;
  if (type !== Packet.followerInfo && !isObserver) channel.unexpected("first");
  const id = Number(data.long());
  if (data.int() < PROTOCOL_VERSION) channel.unexpected("from a ZooKeeper older than 3.4");
  // ZooKeeper 3.4 ends here, and waits. If more follows, this is a longer packet whose length changed on its way.
  if (data.remaining < 8 && channel.raw.remaining > 0) channel.unexpected("with a length that is too short");
  const configVersion = data.remaining >= 8 ? data.long() : 0n;
  const extension = tuning.featuresVersion > 0 ? readExtension<LearnerExtension>(data) : undefined;
  const features = agreeFeatures(tuning.featuresVersion, extension);
  channel.expectChecksums(features);
  return { channel, extension, features, id, isObserver, acceptedEpoch: channel.epoch, configVersion };
}

export class Discovery {
  epoch: number | undefined;
  /** The leader's history is that of the new epoch, and learners may be given it. */
  isDone = false;
  /** See `ResumeLogging`. */
  readonly resumesLoggedAfter: number;
  /** The epoch of the history with which this server was elected. */
  private readonly ownEpoch: number;
  /** A promise is on the learner's disk and outlives its link. It is made only once. */
  private readonly promised: Set<number>;
  /** Those of them that stated a history. The rest are under repair, and may have forgotten acknowledged txns. */
  private readonly intact: Set<number>;

  constructor(private readonly leader: Leadership) {
    const { history, roster, resumeLogging } = leader.context;
    this.ownEpoch = history.currentEpoch;
    this.promised = new Set([roster.selfId]);
    this.intact = new Set([roster.selfId]);
    this.resumesLoggedAfter = resumeLogging.statement(history.currentEpoch);
  }

  /** Takes every link as far as the quorums so far allow. */
  advance(): void {
    const { context, learners } = this.leader;
    // A server under repair has no history to offer, so it must not lead, even if it is elected.
    if (context.history.repairing) return;
    this.epoch ??= this.chooseEpoch();
    if (this.epoch === undefined) return;
    for (const learner of learners.values()) {
      if (learner.step === "introduced") this.sendLeaderInfo(learner, this.epoch);
      if (learner.isObserver || learner.currentEpoch === -1) continue;
      this.promised.add(learner.id);
      if (learner.lastZxid !== NO_ZXID) this.intact.add(learner.id);
    }
    if (!this.isDone && this.hasPromises) this.adoptHistory(this.epoch);
  }

  /** Step l.1.1. Once a quorum has come, the new epoch is above all that any of them has promised. */
  private chooseEpoch(): number | undefined {
    const { roster, history } = this.leader.context;
    const learners = [...this.leader.learners.values()];
    const voters = learners.filter((learner) => !learner.isObserver).map((learner) => learner.id);
    if (!roster.isQuorum([roster.selfId, ...voters])) return undefined;
    const promised = Math.max(history.acceptedEpoch, ...learners.map(({ info }) => info.acceptedEpoch));
    const epoch = Math.max(promised + 1, history.leastNewEpoch);
    roster.saveWithEpoch(epoch);
    history.saveAcceptedEpoch(epoch);
    return epoch;
  }

  /** LEADERINFO proposes that epoch. */
  private sendLeaderInfo(learner: LearnerHandler, epoch: number): void {
    const { config, roster, history, tuning } = this.leader.context;
    assert(epoch === history.acceptedEpoch, "a leader promises its epoch before it proposes it");
    const data = new Writer().int(PROTOCOL_VERSION);
    if (learner.features.version > 0) {
      writeExtension(data, {
        version: tuning.featuresVersion,
        members: learner.features.listEdits && !roster.isMixed ? roster.committed.toString() : undefined,
        limits: roster.limits.known,
        ensembleId: history.notes.get("ensembleId"),
        silenceLimitMs: ownSilenceLimitMs(config),
        resumesLoggedAfter: this.resumesLoggedAfter,
      });
    }
    learner.enter("epochProposed");
    learner.channel.send(Packet.leaderInfo, makeZxid(epoch, 0), data.written());
    this.leader.flushSoon();
  }

  /** ACKEPOCH is the learner's promise, and tells where its history ends. */
  receiveAckEpoch(learner: LearnerHandler): void {
    learner.expect("epochProposed");
    learner.currentEpoch = learner.channel.data.int();
    learner.lastZxid = learner.channel.zxid;
    learner.enter("epochAcknowledged");
  }

  /**
   * Step l.1.2. In the paper the leader takes the latest history of its quorum. Here, as in ZooKeeper, it only ever
   * offers its own, so it must not count a learner with a later one. `Leader` drops that learner, and the next election finds it.
   *
   * This holds for every learner until the leader is established, and not only for the first quorum. One of those may
   * have lost its volume and its promise since, and have helped an older leader to commit more.
   */
  isAhead({ currentEpoch, lastZxid }: LearnerHandler): boolean {
    const { loggedZxid } = this.leader.context.history;
    return currentEpoch === this.ownEpoch ? lastZxid > loggedZxid : currentEpoch > this.ownEpoch;
  }

  /**
   * Members under repair count only if the others surely have every commit, or if `zabra recover` has given those up,
   * or if this is a backup's history and every voter has shown that it has none later.
   */
  private get hasPromises(): boolean {
    const { roster, identity } = this.leader.context;
    const intact = [...this.intact];
    if (roster.isQuorum(intact)) return true;
    if (identity.isRestored && roster.voters.every((id) => this.promised.has(id))) return true;
    return roster.isQuorum([...this.promised]) && (identity.isRecovering || roster.meetsEveryQuorumButIsNone(intact));
  }

  /**
   * A quorum has promised, so no older leader can commit any more. The leader now takes its own history as a follower
   * does in phase 2. It may apply all of it, because no client sees the tree until a quorum has that history too.
   */
  private adoptHistory(epoch: number): void {
    const { roster, history, resumeLogging } = this.leader.context;
    assert(epoch > this.ownEpoch, "a new epoch is later than that of the leader's history");
    assert(history.durableZxid === history.loggedZxid, "a leader's history is durable before its epoch is");
    // A first membership gets a version, so that it wins over the partial lists of joiners (ZOOKEEPER-1783).
    if (!roster.list && roster.committed.version === 0n && !roster.proposed) {
      roster.propose(roster.committed.withVersion(makeZxid(epoch, 0)));
    }
    resumeLogging.entered(epoch, this.resumesLoggedAfter);
    history.saveCurrentEpoch(epoch);
    history.applyThrough(history.loggedZxid);
    this.isDone = true;
  }
}
