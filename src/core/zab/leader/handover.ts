import type { Timer } from "../../../base/ports.ts";
import type { Zxid } from "../../../base/zxid.ts";
import type { Membership } from "../../config/membership.ts";
import { NO_ZXID, Packet } from "../channel.ts";
import type { Context } from "../context.ts";
import { encodeSuccession } from "../succession.ts";
import type { LearnerHandler } from "./learner-handler.ts";
import type { Learners } from "./learners.ts";

/** How long a leader that steps down waits for what it has proposed, and for its heir to have it. */
export const RETIREMENT_MS = 2000;

/** A leader's wish to pass the lead on with no election. */
export interface Transfer {
  /** Undefined for the follower that is ready first. */
  readonly target: number | undefined;
  /** False if this server cannot be counted on to follow its heir. */
  readonly stays: boolean;
}

interface Retirement {
  readonly cause: string;
  readonly deadline: Timer;
  readonly transfer: Transfer | undefined;
  /** An answer to this round of pings shows that a follower is still there. */
  readonly round: number;
}

/**
 * How a leadership ends by choice: the leader proposes no more, sees its proposals through, and may name who is next.
 * Naming an heir only takes the place of an election. The heir goes through discovery like any leader, and that is
 * what makes it safe.
 */
export class Handover {
  private retirement: Retirement | undefined;
  private appointment: { readonly zxid: Zxid; readonly successor: number } | undefined;

  constructor(
    private readonly context: Context,
    private readonly learners: Learners,
    private readonly end: (cause: string, successor?: number) => void,
    /** Sends the learners what the heir should have, ahead of the news. */
    private readonly beforeAnnouncing: () => void,
  ) {}

  get hasBegun(): boolean {
    return this.retirement !== undefined;
  }

  /** Why the lead cannot be passed on as wished, if it cannot. */
  obstacle(transfer: Transfer): string | undefined {
    const { roster } = this.context;
    const { target } = transfer;
    if (this.heirs(transfer).length === 0) {
      if (target === undefined) return "no follower that runs this release of Zabra is in step with the leader";
      if (!roster.committed.canLead(target)) return `server ${target} is not a voting member`;
      const learner = this.learners.get(target);
      if (learner && !learner.extension) return `server ${target} runs ZooKeeper or an older Zabra`;
      return `server ${target} is not in step with the leader`;
    }
    if (roster.isQuorum(this.supporters(transfer))) return undefined;
    return "the members that run this release of Zabra are not a quorum";
  }

  begin(cause: string, round: number, transfer?: Transfer): void {
    const { clock } = this.context.ports;
    this.retirement ??= { cause, round, transfer, deadline: clock.after(RETIREMENT_MS, () => this.end(cause)) };
  }

  /** All that was proposed is committed and sent. */
  finishIfBegun(isEstablished: boolean): void {
    if (!this.retirement) return;
    const { cause, transfer, round } = this.retirement;
    if (!isEstablished || !transfer || this.obstacle(transfer)) {
      this.end(cause);
      return;
    }
    const { loggedZxid } = this.context.history;
    const heir = this.heirs(transfer).find((each) => each.ackedZxid >= loggedZxid && each.answeredRound >= round);
    if (!heir) return;
    this.announce(heir, this.supporters(transfer));
    this.end(cause, heir.id);
  }

  /** A reconfig has taken the lead from this server. The follower with the most txns leads next, with no election. */
  passOffice(membership: Membership): void {
    const [heir] = [...this.learners.values()]
      .filter((learner) => learner.isInStep && membership.canLead(learner.id))
      .sort((a, b) => Number(b.ackedZxid - a.ackedZxid));
    const successor = heir?.id ?? this.context.roster.selfId;
    this.appointment = { zxid: membership.version, successor };
    this.end(`a reconfig passed the lead to server ${successor}`, successor);
  }

  /** Who leads after this reconfig txn. */
  leaderAfter(zxid: Zxid): number {
    return this.appointment?.zxid === zxid ? this.appointment.successor : this.context.roster.selfId;
  }

  cancel(): void {
    this.retirement?.deadline.cancel();
  }

  private heirs({ target }: Transfer): LearnerHandler[] {
    const { committed } = this.context.roster;
    return [...this.learners.values()].filter(
      ({ id, isInStep, hasCaughtUp, isDisputed, extension }) =>
        id === (target ?? id) && isInStep && hasCaughtUp && !isDisputed && extension && committed.canLead(id),
    );
  }

  /** Other members just see their link close, and find the heir by asking who leads. */
  private supporters({ stays }: Transfer): number[] {
    const ids = this.learners.followers(({ phase, extension }) => phase === "upToDate" && extension !== undefined);
    return stays ? ids : ids.slice(1);
  }

  private announce(heir: LearnerHandler, supporters: readonly number[]): void {
    this.beforeAnnouncing();
    const serving = [...this.learners.values()].filter(({ phase }) => phase === "upToDate");
    const succession = encodeSuccession({ epoch: this.context.history.currentEpoch, heir: heir.id, supporters });
    for (const learner of [heir, ...serving.filter((each) => each !== heir && each.extension)]) {
      learner.channel.send(Packet.handover, NO_ZXID, succession);
      learner.channel.flush();
    }
  }
}
