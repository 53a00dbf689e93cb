/**
 * How a leadership ends by choice: the leader proposes no more, sees its proposals through, and may name who is next.
 * Naming the next leader only takes the place of an election. That one goes through discovery like any other, which is
 * what makes it safe. The first class is the leader's end, and the second a learner's.
 */

import type { Timer } from "../../../base/ports.ts";
import { Writer } from "../../../protocol/jute.ts";
import type { Leadership, LearnerHandler } from "../leader/learner-handler.ts";
import type { LeaderLink } from "../learner/leader-link.ts";
import { NO_ZXID, Packet } from "../wire/packets.ts";
import type { ReadBarriers } from "./read-barriers.ts";
import type { SessionSharing } from "./session-sharing.ts";

/** How long a leader that steps down waits for what it has proposed, and for the next one to have it. */
export const RETIREMENT_MS = 2000;

/** A leader's wish to pass the lead on with no election. */
export interface Transfer {
  /** Undefined for the follower that is ready first. */
  readonly target: number | undefined;
  /** False if this server cannot be counted on to follow the next leader. */
  readonly stays: boolean;
}

interface Retirement {
  readonly cause: string;
  readonly deadline: Timer;
  readonly transfer: Transfer | undefined;
  /** An answer to this round of pings shows that a follower is still there. */
  readonly round: number;
}

export class LeaderTransfer {
  private retirement: Retirement | undefined;

  constructor(
    private readonly leader: Leadership,
    private readonly barriers: ReadBarriers,
    private readonly sessions: SessionSharing,
  ) {}

  get hasBegun(): boolean {
    return this.retirement !== undefined;
  }

  /** Without a transfer, an election follows. */
  retire(cause: string, transfer?: Transfer): void {
    const { leader } = this;
    if (leader.hasEnded) return;
    const { round } = this.barriers.create();
    const giveUp = (): void => leader.end(cause);
    this.retirement ??= { cause, round, transfer, deadline: leader.context.ports.clock.after(RETIREMENT_MS, giveUp) };
  }

  /** An operator's wish. Returns why not, if the lead will not be passed on. */
  request(target: number | undefined): string | undefined {
    const transfer = { target, stays: true };
    const refusal = this.hasBegun ? "the leader is stepping down already" : this.obstacle(transfer);
    if (!refusal) this.retire("an operator asked for a handover", transfer);
    return refusal;
  }

  /** The same wish, through a learner. */
  receive({ channel }: LearnerHandler): void {
    const refusal = this.request(channel.data.remaining > 0 ? channel.data.longNumber() : undefined);
    if (refusal) channel.send(Packet.transfer, NO_ZXID, Buffer.from(refusal));
    this.leader.flushSoon();
  }

  /** All that was proposed is committed and sent. */
  finishIfBegun(): void {
    if (!this.retirement) return;
    const { leader } = this;
    const { cause, transfer, round } = this.retirement;
    if (!leader.isEstablished || !transfer || this.obstacle(transfer)) {
      leader.end(cause);
      return;
    }
    const { loggedZxid } = leader.context.history;
    const next = this.candidates(transfer).find((each) => each.ackedZxid >= loggedZxid && each.answeredRound >= round);
    if (!next) return;
    this.announce(next, this.supporters(transfer));
    leader.end(cause, next.id);
  }

  cancel(): void {
    this.retirement?.deadline.cancel();
  }

  private obstacle(transfer: Transfer): string | undefined {
    const { roster } = this.leader.context;
    const { target } = transfer;
    if (this.candidates(transfer).length === 0) {
      if (target === undefined) return "no follower that runs this release of Zabra is in step with the leader";
      if (!roster.committed.canLead(target)) return `server ${target} is not a voting member`;
      const learner = this.leader.learners.get(target);
      if (learner && !learner.features.transfer) return `server ${target} runs ZooKeeper or an older Zabra`;
      return `server ${target} is not in step with the leader`;
    }
    if (roster.isQuorum(this.supporters(transfer))) return undefined;
    return "the members that run this release of Zabra are not a quorum";
  }

  private candidates({ target }: Transfer): LearnerHandler[] {
    const { committed } = this.leader.context.roster;
    return [...this.leader.learners.values()].filter(
      ({ id, isInStep, hasCaughtUp, isDisputed, features }) =>
        id === (target ?? id) && isInStep && hasCaughtUp && !isDisputed && features.transfer && committed.canLead(id),
    );
  }

  /** The voters that will be told. Other members just see their link close, and ask who leads. */
  private supporters({ stays }: Transfer): number[] {
    const ids = this.leader.followers((learner) => learner.canBeTold("transfer"));
    return stays ? ids : ids.slice(1);
  }

  /** The next leader hears first. The zero and the empty list are where version 1 looks for the sessions' deadlines. */
  private announce(next: LearnerHandler, supporters: readonly number[]): void {
    this.sessions.sendTable();
    const data = new Writer().int(this.leader.context.history.currentEpoch).longNumber(next.id).int(0);
    for (const ids of [supporters, []]) data.vector(ids, (_, id) => data.longNumber(id));
    const told = [...this.leader.learners.values()].filter((learner) => learner.canBeTold("transfer"));
    for (const { channel } of new Set([next, ...told])) {
      channel.send(Packet.handover, NO_ZXID, data.written());
      channel.flush();
    }
  }
}

export class TransferRequest {
  private refused: ((cause: string) => void) | undefined;

  constructor(private readonly link: LeaderLink) {}

  /** If the leader agrees, no answer comes but the handover itself. */
  send(target: number | undefined, refused: (cause: string) => void): void {
    const { channel, features, leaderId, flushSoon } = this.link;
    if (!features.transfer) {
      refused(`the leader, server ${leaderId}, runs ZooKeeper or an older Zabra`);
      return;
    }
    this.refused = refused;
    channel.send(Packet.transfer, NO_ZXID, target === undefined ? null : new Writer().longNumber(target).written());
    flushSoon();
  }

  receive(): void {
    const { type, data } = this.link.channel;
    if (type === Packet.transfer) {
      this.refused?.(data.copyOfRest().toString());
      return;
    }
    data.int();
    const next = data.longNumber();
    data.int();
    const supporters = data.vector(() => data.longNumber());
    this.link.end(`the leader handed over to server ${next}`, next, supporters);
  }
}
