import { epochOf, hex, type Zxid } from "../../../base/zxid.ts";
import { Packet } from "../channel.ts";
import type { Context } from "../context.ts";
import { parseEnsembleId } from "../ensemble-id.ts";
import type { LearnerExtension } from "../extension.ts";
import type { Applicant } from "./quorum-port.ts";

/** The leader, as its gatekeeper sees it. */
export interface GateOwner {
  /** Set once the leader is established. */
  readonly processor: object | undefined;
  confirm(done: () => void): void;
  deserted(id: number): void;
}

interface Claim extends Omit<LearnerExtension, "lastZxid"> {
  readonly zxid: Zxid;
}

/** Keeps out a learner whose history is not this ensemble's. A sync would destroy it, or build on it. */
export class Gatekeeper {
  /** For each member that is ahead, where it was when a quorum went on to confirm this leader. */
  private readonly confirmedAgainst = new Map<number, string>();

  constructor(
    private readonly context: Context,
    private readonly leader: GateOwner,
  ) {}

  /** True if it has dealt with the applicant. */
  turnsAway(applicant: Applicant): boolean {
    const { history, lineage } = this.context;
    const { id, channel } = applicant;
    // Others have elected a leader since, and may have acknowledged writes: members under repair no longer count.
    if (lineage.id && applicant.acceptedEpoch > history.acceptedEpoch) lineage.endRecovery();
    const claim = this.claimOf(applicant);
    const conflict = claim && this.conflict(id, claim);
    const lead = claim && this.lead(id, claim);
    const cause = conflict ?? lead;
    if (!claim || !cause) return false;
    const isEstablished = this.leader.processor !== undefined;
    if (claim.isRecovering && history.tree.isPristine && !lineage.id) {
      // Its vote is on its way, and will make this ensemble give way.
      channel.destroy();
      return true;
    }
    if (isEstablished && !conflict && !this.isConfirmedAgainst(id, cause)) {
      channel.destroy();
      return true;
    }
    lineage.report(id, "Refused a server with another history", cause);
    if (applicant.extension) channel.send(Packet.refusal, isEstablished ? 1n : 0n, Buffer.from(cause));
    channel.close();
    this.leader.deserted(id);
    return true;
  }

  private claimOf({ id, extension, acceptedEpoch }: Applicant): Claim | undefined {
    if (extension && /^\d+$/.test(extension.lastZxid)) return { ...extension, zxid: BigInt(extension.lastZxid) };
    const vote = this.context.lineage.candidacyOf(id);
    if (!vote || vote.epoch > acceptedEpoch) return undefined;
    return { currentEpoch: vote.epoch, zxid: vote.zxid };
  }

  /** Proof that the two histories are not one. */
  private conflict(id: number, { ensembleId, zxid, lastTxn, isPristine }: Claim): string | undefined {
    const { history, lineage, roster } = this.context;
    const { window } = history;
    const difference = lineage.difference(id, ensembleId);
    if (difference) return difference;
    const own = lineage.fingerprint(zxid);
    if (own && lastTxn && own !== lastTxn) {
      return `servers ${id} and ${roster.selfId} have different txns with the zxid ${hex(zxid)}`;
    }
    // Only a standalone server writes in epoch 0, and it may have acknowledged all that it has.
    if (zxid === 0n || epochOf(zxid) > 0) return undefined;
    const beganEmpty = this.holdsNothing || lineage.id?.witnesses.length === 0;
    const lacksIt = zxid >= window.baseZxid ? window.floor(zxid) !== zxid : beganEmpty && isPristine === false;
    return lacksIt ? `server ${id} has txns of a standalone server that the leader lacks` : undefined;
  }

  /** How the learner has more than this leader. That is no fault of the learner's if this leader has been deposed. */
  private lead(id: number, { ensembleId, currentEpoch, zxid, isPristine, isRecovering }: Claim): string | undefined {
    const { history, lineage } = this.context;
    const isKin = parseEnsembleId(ensembleId)?.token === lineage.id?.token;
    if (isRecovering && ensembleId && !isKin)
      return `server ${id} has been recovered, and the leader does not have its data`;
    if (ensembleId && !isKin && !isPristine && this.holdsNothing) {
      return `server ${id} has an ensemble's data, and the leader has none`;
    }
    const epoch = history.currentEpoch;
    const isAhead = currentEpoch > epoch || (epochOf(zxid) >= epoch && zxid > history.loggedZxid);
    if (!this.leader.processor || !isAhead) return undefined;
    return `server ${id} has a history up to ${hex(zxid)} in epoch ${currentEpoch}, which the ensemble has not reached`;
  }

  /** Before it is established, a leader may not have applied its log. */
  private get holdsNothing(): boolean {
    const { history } = this.context;
    return (
      history.tree.isPristine && (this.leader.processor !== undefined || history.appliedZxid === history.loggedZxid)
    );
  }

  /** A quorum that still follows has promised no later epoch. The learner hears of it when it tries again. */
  private isConfirmedAgainst(id: number, cause: string): boolean {
    const key = this.context.roster.member(id) ? id : -1;
    if (this.confirmedAgainst.get(key) === cause) return true;
    this.leader.confirm(() => this.confirmedAgainst.set(key, cause));
    return false;
  }
}
