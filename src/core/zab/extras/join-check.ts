import { epochOf, hex, type Zxid } from "../../../base/zxid.ts";
import { parseEnsembleId } from "../../config/ensemble-id.ts";
import type { Context } from "../context.ts";
import type { Leadership, LearnerInfo } from "../leader/learner-handler.ts";
import type { Channel } from "../wire/channel.ts";
import { type LearnerExtension, MAX_CAUSE_LENGTH } from "../wire/extension.ts";
import { Packet } from "../wire/packets.ts";
import type { ReadBarriers } from "./read-barriers.ts";

/** What a learner says of its history. */
interface Claim extends Omit<LearnerExtension, "lastZxid"> {
  readonly zxid: Zxid;
}

/**
 * Keeps out a learner whose history is not this ensemble's. A sync would destroy that history, or build on it. The
 * class is the leader's end, and the function after it a learner's.
 */
export class JoinCheck {
  /** For each member that is ahead, where it was when a quorum went on to confirm this leader. */
  private readonly confirmedAgainst = new Map<number, string>();

  constructor(
    private readonly leader: Leadership,
    private readonly barriers: ReadBarriers,
  ) {}

  /** True if it has dealt with the learner. */
  turnsAway(info: LearnerInfo): boolean {
    const { history, identity } = this.leader.context;
    const { id, channel } = info;
    // Others have elected a leader since, and may have acknowledged writes: members under repair no longer count.
    if (identity.id && info.acceptedEpoch > history.acceptedEpoch) identity.endRecovery();
    const claim = this.claimOf(info);
    const conflict = claim && this.conflict(id, claim);
    const ahead = claim && this.whyAhead(id, claim);
    const cause = conflict ?? ahead;
    if (!claim || !cause) return false;
    const { isEstablished } = this.leader;
    if (claim.isRecovering && history.tree.isPristine && !identity.id) {
      // Its vote is on its way, and will make this ensemble give way.
      channel.destroy();
      return true;
    }
    if (isEstablished && !conflict && !this.isConfirmedAgainst(id, cause)) {
      channel.destroy();
      return true;
    }
    identity.report(id, "Refused a server with another history", cause);
    if (info.features.ensembleId) channel.send(Packet.refusal, isEstablished ? 1n : 0n, Buffer.from(cause));
    channel.close();
    this.leader.deserted(id);
    return true;
  }

  /** ZooKeeper says nothing of its history in time, so its last vote for itself stands in. */
  private claimOf({ id, extension, acceptedEpoch }: LearnerInfo): Claim | undefined {
    if (extension && /^\d+$/.test(extension.lastZxid)) return { ...extension, zxid: BigInt(extension.lastZxid) };
    const vote = this.leader.context.identity.candidacyOf(id);
    if (!vote || vote.epoch > acceptedEpoch) return undefined;
    return { currentEpoch: vote.epoch, zxid: vote.zxid };
  }

  /** Proof that the two histories are not one. */
  private conflict(id: number, { ensembleId, zxid, lastTxn, isPristine }: Claim): string | undefined {
    const { history, identity, roster } = this.leader.context;
    const { window } = history;
    const difference = identity.difference(id, ensembleId);
    if (difference) return difference;
    const own = identity.fingerprint(zxid);
    if (own && lastTxn && own !== lastTxn) {
      return `servers ${id} and ${roster.selfId} have different txns with the zxid ${hex(zxid)}`;
    }
    // Only a standalone server writes in epoch 0, and it may have acknowledged all that it has.
    if (zxid === 0n || epochOf(zxid) > 0) return undefined;
    const beganEmpty = this.holdsNothing || identity.id?.witnesses.length === 0;
    const lacksIt = zxid >= window.baseZxid ? window.floor(zxid) !== zxid : beganEmpty && isPristine === false;
    return lacksIt ? `server ${id} has txns of a standalone server that the leader lacks` : undefined;
  }

  /** How the learner has more than this leader. That is no fault of the learner's if this leader has been deposed. */
  private whyAhead(
    id: number,
    { ensembleId, currentEpoch, zxid, isPristine, isRecovering }: Claim,
  ): string | undefined {
    const { history, identity } = this.leader.context;
    const isKin = parseEnsembleId(ensembleId)?.token === identity.id?.token;
    if (isRecovering && ensembleId && !isKin)
      return `server ${id} has been recovered, and the leader does not have its data`;
    if (ensembleId && !isKin && !isPristine && this.holdsNothing) {
      return `server ${id} has an ensemble's data, and the leader has none`;
    }
    const epoch = history.currentEpoch;
    const isAhead = currentEpoch > epoch || (epochOf(zxid) >= epoch && zxid > history.loggedZxid);
    if (!this.leader.isEstablished || !isAhead) return undefined;
    return `server ${id} has a history up to ${hex(zxid)} in epoch ${currentEpoch}, which the ensemble has not reached`;
  }

  /** Before it is established, a leader may not have applied its log. */
  private get holdsNothing(): boolean {
    const { history } = this.leader.context;
    return history.tree.isPristine && (this.leader.isEstablished || history.appliedZxid === history.loggedZxid);
  }

  /** A quorum that still follows has promised no later epoch. The learner hears of it when it tries again. */
  private isConfirmedAgainst(id: number, cause: string): boolean {
    const key = this.leader.context.roster.member(id) ? id : -1;
    if (this.confirmedAgainst.get(key) === cause) return true;
    this.barriers.confirm(() => this.confirmedAgainst.set(key, cause));
    return false;
  }
}

/** Returns why the role ends. Only a leader that has a quorum can keep this server out for good. */
export function receiveRefusal({ identity }: Context, channel: Channel): string {
  const cause = channel.data.copyOfRest().toString("utf8", 0, MAX_CAUSE_LENGTH);
  const hasQuorum = channel.counter > 0;
  if (hasQuorum) identity.keptOut(cause);
  else identity.hindered(cause);
  return `the leader refused it: ${cause}`;
}
