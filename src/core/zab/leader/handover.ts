import type { Clock, Timer } from "../../../base/ports.ts";
import type { Zxid } from "../../../base/zxid.ts";
import type { Membership } from "../../config/membership.ts";
import type { Learners } from "./learners.ts";

/** How long a leader that steps down waits for what it has proposed. */
export const RETIREMENT_MS = 2000;

/** How a leadership ends by choice: the leader proposes no more, sees its proposals through, and may name who is next. */
export class Handover {
  private retirement: { readonly cause: string; readonly deadline: Timer } | undefined;
  private appointment: { readonly zxid: Zxid; readonly successor: number } | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly selfId: number,
    private readonly learners: Learners,
    private readonly end: (cause: string, successor?: number) => void,
  ) {}

  get hasBegun(): boolean {
    return this.retirement !== undefined;
  }

  begin(cause: string): void {
    this.retirement ??= { cause, deadline: this.clock.after(RETIREMENT_MS, () => this.end(cause)) };
  }

  /** All that was proposed is committed and sent. */
  finishIfBegun(): void {
    if (this.retirement) this.end(this.retirement.cause);
  }

  /** A reconfig has taken the lead from this server. The follower with the most txns leads next, with no election. */
  passOffice(membership: Membership): void {
    const [heir] = [...this.learners.values()]
      .filter((learner) => learner.isInStep && membership.canLead(learner.id))
      .sort((a, b) => Number(b.ackedZxid - a.ackedZxid));
    const successor = heir?.id ?? this.selfId;
    this.appointment = { zxid: membership.version, successor };
    this.end(`a reconfig passed the lead to server ${successor}`, successor);
  }

  /** Who leads after this reconfig txn. */
  leaderAfter(zxid: Zxid): number {
    return this.appointment?.zxid === zxid ? this.appointment.successor : this.selfId;
  }

  cancel(): void {
    this.retirement?.deadline.cancel();
  }
}
