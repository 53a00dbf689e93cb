import { Op } from "../../../protocol/codes.ts";
import { txnOp } from "../../../protocol/txn-header.ts";
import { type EnsembleId, ensembleIdText, makeEnsembleId } from "../../config/ensemble-id.ts";
import type { History } from "../history.ts";
import type { Leadership, LearnerHandler } from "../leader/learner-handler.ts";
import { NO_ZXID, Packet } from "../wire/packets.ts";

const SESSION_OPS: readonly number[] = [Op.createSession, Op.closeSession, Op.error];

/**
 * An established leader gives its ensemble an id, if it has none. Two members of one ensemble must never hold
 * different ids, though ZooKeeper knows nothing of them and any leader may fail at any time. So there are only two
 * moments for it, one in each of the methods below.
 */
export class IdAssignment {
  private awaitsFirstChange: boolean;
  private readonly told = new WeakSet<LearnerHandler>();

  constructor(private readonly leader: Leadership) {
    const { identity, history } = leader.context;
    this.awaitsFirstChange = !identity.id && history.tree.isPristine;
  }

  /** No follower may commit the first change ahead of the leader, or it could be answered while there is no id. */
  get isFirstChangeOpen(): boolean {
    return this.awaitsFirstChange && !holdsOnlySessions(this.leader.context.history);
  }

  /** The leader has committed the ensemble's first change to the tree, which happens only once. */
  afterCommits(): void {
    const { history, ports } = this.leader.context;
    if (!this.awaitsFirstChange || history.tree.isPristine) return;
    this.awaitsFirstChange = false;
    this.spread(makeEnsembleId(ports.random));
  }

  /** Every member knows of ids and is in step with the leader, so none of them holds another. */
  beat(): void {
    const { identity, roster, history, ports } = this.leader.context;
    const members = [...roster.committed.members.keys()];
    const isWitness = (id: number) => id === roster.selfId || this.leader.learners.get(id)?.canBeTold("ensembleId");
    if (identity.id) this.spread(identity.id);
    else if (!this.awaitsFirstChange && !roster.proposed && members.every(isWitness)) {
      this.spread(makeEnsembleId(ports.random, history.currentEpoch, members));
    }
  }

  /** A learner that was syncing when the id was made hears of it at a later beat. */
  private spread(id: EnsembleId): void {
    this.leader.context.identity.named(id);
    for (const learner of this.leader.learners.values()) {
      if (!learner.canBeTold("ensembleId") || this.told.has(learner)) continue;
      this.told.add(learner);
      learner.channel.send(Packet.ensembleId, NO_ZXID, Buffer.from(ensembleIdText(id)));
    }
  }
}

/** No txn in the history, applied or not, changes the tree. */
export function holdsOnlySessions({ tree, window, appliedZxid, loggedZxid }: History): boolean {
  if (!tree.isPristine) return false;
  const unapplied = window.cursorAfter(appliedZxid).through(loggedZxid);
  for (let txn = unapplied.next(); txn; txn = unapplied.next()) if (!SESSION_OPS.includes(txnOp(txn))) return false;
  return true;
}
