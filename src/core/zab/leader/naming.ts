import { NO_ZXID, Packet } from "../channel.ts";
import type { Context } from "../context.ts";
import { type EnsembleId, ensembleIdText, makeEnsembleId } from "../ensemble-id.ts";
import type { LearnerHandler } from "./learner-handler.ts";

/** An established leader gives its ensemble an id, if it has none, at one of the moments when that is safe. */
export class Naming {
  private awaitsFirstChange: boolean;
  private readonly told = new WeakSet<LearnerHandler>();

  constructor(
    private readonly context: Context,
    private readonly learners: ReadonlyMap<number, LearnerHandler>,
  ) {
    this.awaitsFirstChange = !context.lineage.id && context.history.tree.isPristine;
  }

  /** In each turn that may have committed a txn. */
  afterCommits(): void {
    const { history, ports } = this.context;
    if (!this.awaitsFirstChange || history.tree.isPristine) return;
    this.awaitsFirstChange = false;
    this.spread(makeEnsembleId(ports.random));
  }

  beat(): void {
    const { lineage, roster, history, ports } = this.context;
    const members = [...roster.committed.members.keys()];
    const isWitness = (id: number): boolean => id === roster.selfId || isReachable(this.learners.get(id));
    if (lineage.id) this.spread(lineage.id);
    else if (!this.awaitsFirstChange && !roster.proposed && members.every(isWitness)) {
      this.spread(makeEnsembleId(ports.random, history.currentEpoch, members));
    }
  }

  /** A learner that was syncing when the id was made hears of it at a later beat. */
  private spread(id: EnsembleId): void {
    this.context.lineage.named(id);
    for (const learner of this.learners.values()) {
      if (!isReachable(learner) || this.told.has(learner)) continue;
      this.told.add(learner);
      learner.channel.send(Packet.ensembleId, NO_ZXID, Buffer.from(ensembleIdText(id)));
    }
  }
}

function isReachable(learner: LearnerHandler | undefined): boolean {
  return learner?.extension !== undefined && learner.phase === "upToDate";
}
