import type { Zxid } from "../../../base/zxid.ts";
import { NO_ZXID, Packet } from "../channel.ts";
import type { Context } from "../context.ts";
import type { LearnerHandler } from "./learner-handler.ts";

interface Report {
  readonly zxid: Zxid;
  /** The learner's digest less the leader's. Two trees that are equal have the same, at whichever zxids they stand. */
  readonly difference: bigint;
  /** The zxid of its first report with this difference. */
  readonly sinceZxid: Zxid;
}

/**
 * Settles whose tree is wrong when a learner's differs from the leader's: only a quorum that agrees on one tree can
 * condemn another. So a wrong leader never makes a quorum give up its data. While nobody differs it sends nothing.
 */
export class Arbiter {
  private readonly reports = new WeakMap<LearnerHandler, Report>();

  constructor(
    private readonly context: Context,
    private readonly learners: ReadonlyMap<number, LearnerHandler>,
    private readonly endLeader: (cause: string) => void,
  ) {}

  /** Takes the packet at which the learner's channel stands. */
  reported(learner: LearnerHandler): void {
    const { zxid, data } = learner.channel;
    const difference = data.long();
    learner.isDisputed = difference !== 0n;
    const last = this.reports.get(learner);
    const isNews = last?.difference !== difference;
    this.reports.set(learner, { zxid, difference, sinceZxid: isNews ? zxid : last.sinceZxid });
    if (difference !== 0n && !last?.difference) {
      this.context.ports.log.warn("A learner's tree differs from this server's", { server: learner.id });
      this.beat();
    }
    this.judge();
  }

  beat(): void {
    if (this.reporters((report) => report.difference !== 0n).length === 0) return;
    for (const { extension, phase, channel } of this.learners.values()) {
      if (!extension || phase !== "upToDate") continue;
      channel.send(Packet.digest, NO_ZXID);
      channel.flush();
    }
  }

  private judge(): void {
    const { roster, divergence } = this.context;
    const voters = (test: (report: Report) => boolean): number[] =>
      this.reporters(test).flatMap(({ id, isObserver }) => (isObserver ? [] : id));
    for (const learner of this.learners.values()) {
      const dissent = this.reports.get(learner);
      if (!dissent?.difference) continue;
      if (roster.isQuorum(voters(({ difference }) => difference === dissent.difference))) {
        divergence.isProven = true;
        this.endLeader("a quorum agrees on another tree than this server's");
        return;
      }
      const agreeing = voters(({ difference, zxid }) => difference === 0n && zxid >= dissent.sinceZxid);
      if (!roster.isQuorum([roster.selfId, ...agreeing])) continue;
      learner.channel.send(Packet.resync, NO_ZXID);
      learner.channel.flush();
    }
  }

  private reporters(test: (report: Report) => boolean): LearnerHandler[] {
    return [...this.learners.values()].filter((learner) => {
      const report = this.reports.get(learner);
      return report !== undefined && test(report);
    });
  }
}
