import type { Zxid } from "../../../base/zxid.ts";
import { Writer } from "../../../protocol/jute.ts";
import type { Context } from "../context.ts";
import type { Leadership, LearnerHandler } from "../leader/learner-handler.ts";
import { NO_ZXID, Packet } from "../wire/packets.ts";

interface Report {
  /** When the trees were compared: at a zxid, or for ACLs in a round of questions. */
  readonly at: bigint;
  /** The learner's digest less the leader's. Two trees that are equal have the same, at whichever zxids they stand. */
  readonly difference: bigint;
  /** When this difference was first reported. Only agreement with the leader since then counts against it. */
  readonly since: bigint;
}

type Reports = WeakMap<LearnerHandler, Report>;

/**
 * Settles whose tree is wrong when a learner's differs from the leader's: only a quorum that agrees on one tree can
 * condemn another. So a wrong leader never makes a quorum give up its data.
 *
 * ZooKeeper's digest comes with each txn, so nothing is asked about it while nobody differs. The digest of ACLs is in no
 * txn, and is sent at each beat. The two are judged apart, so that a member that knows only the first counts only there.
 */
export class DigestVote {
  private readonly nodeReports: Reports = new WeakMap();
  private readonly aclReports: Reports = new WeakMap();
  private aclRound = 0n;

  constructor(private readonly leader: Leadership) {}

  /** A learner says how one of its digests differs from the leader's. */
  receive(learner: LearnerHandler): void {
    const { type, zxid: at, data } = learner.channel;
    const isOfAcls = type === Packet.aclDigest;
    const reports = isOfAcls ? this.aclReports : this.nodeReports;
    const difference = data.long();
    const last = reports.get(learner);
    const since = last?.difference === difference ? last.since : at;
    reports.set(learner, { at, difference, since });
    learner.isDisputed = [this.nodeReports, this.aclReports].some((each) => each.get(learner)?.difference);
    if (difference !== 0n && !last?.difference) {
      const fields = { server: learner.id, in: isOfAcls ? "ACLs" : "nodes" };
      this.leader.context.ports.log.warn("A learner's tree differs from this server's", fields);
      this.beat();
    }
    this.judge(reports);
  }

  beat(): void {
    const isDisputed = this.reporters(this.nodeReports, (report) => report.difference !== 0n).length > 0;
    this.aclRound++;
    for (const learner of this.leader.learners.values()) {
      const { features, step, channel } = learner;
      if (!features.digestChecks || step !== "upToDate") continue;
      if (features.aclDigests) this.askAboutAcls(learner);
      if (!isDisputed) continue;
      channel.send(Packet.digest, NO_ZXID);
      channel.flush();
    }
  }

  /** Only of a learner that has been sent every commit, and so has reached the zxid of this tree. */
  private askAboutAcls({ catchUp, channel }: LearnerHandler): void {
    const { history } = this.leader.context;
    const { appliedZxid } = history;
    const aclDigest = history.aclDigestAt(appliedZxid);
    if (aclDigest === undefined || !catchUp || catchUp.commits.through(appliedZxid).peek()) return;
    channel.send(Packet.aclDigest, appliedZxid, new Writer().int(aclDigest).long(this.aclRound).written());
  }

  private judge(reports: Reports): void {
    const { roster, divergence } = this.leader.context;
    const voters = (test: (report: Report) => boolean): number[] =>
      this.reporters(reports, test).flatMap(({ id, isObserver }) => (isObserver ? [] : id));
    for (const learner of this.leader.learners.values()) {
      const dissent = reports.get(learner);
      if (!dissent?.difference) continue;
      if (roster.isQuorum(voters(({ difference }) => difference === dissent.difference))) {
        divergence.isProven = true;
        this.leader.end("a quorum agrees on another tree than this server's");
        return;
      }
      const agreeing = voters(({ difference, at }) => difference === 0n && at >= dissent.since);
      if (!roster.isQuorum([roster.selfId, ...agreeing])) continue;
      learner.channel.send(Packet.resync, NO_ZXID);
      learner.channel.flush();
    }
  }

  private reporters(reports: Reports, test: (report: Report) => boolean): LearnerHandler[] {
    return [...this.leader.learners.values()].filter((learner) => {
      const report = reports.get(learner);
      return report !== undefined && test(report);
    });
  }
}

/** For a synchronization that ends at `zxid`. The result sends the digests of that moment, however late it is called. */
export function digestsAt({ history }: Context, { channel, features }: LearnerHandler, zxid: Zxid): () => void {
  const digest = history.appliedZxid === zxid ? history.digest : undefined;
  const aclDigest = history.aclDigestAt(zxid);
  return () => {
    if (!features.digestChecks) return;
    channel.send(Packet.digest, zxid, digest === undefined ? null : new Writer().long(digest).written());
    if (!features.aclDigests || aclDigest === undefined) return;
    channel.send(Packet.aclDigest, zxid, new Writer().int(aclDigest).written());
  };
}
