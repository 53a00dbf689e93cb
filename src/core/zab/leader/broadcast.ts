import { assert } from "../../../base/assert.ts";
import { counterOf, epochOf, hex, makeZxid, type Zxid } from "../../../base/zxid.ts";
import { Op } from "../../../protocol/codes.ts";
import type { Reader } from "../../../protocol/jute.ts";
import { txnOp } from "../../../protocol/txn-header.ts";
import type { Membership } from "../../config/membership.ts";
import type { Context } from "../context.ts";
import { keepsOffice, membershipIn } from "../reconfig.ts";
import type { Handover } from "./handover.ts";
import type { Learners } from "./learners.ts";

/** Phase 3, at the leader: it proposes txns in order, and commits each once a quorum has it on disk. */
export class Broadcast {
  committedZxid: Zxid;
  nextZxid: Zxid;
  readonly rolloverZxid: Zxid;

  constructor(
    private readonly context: Context,
    private readonly learners: Learners,
    private readonly handover: Handover,
    private readonly flushSoon: () => void,
  ) {
    const { history, tuning } = context;
    this.committedZxid = history.loggedZxid;
    this.nextZxid = makeZxid(history.currentEpoch, 1);
    this.rolloverZxid = makeZxid(history.currentEpoch, tuning.rolloverCounter);
  }

  /** Each follower's sender finds the txn in the history's window. */
  propose(txn: Reader): void {
    this.nextZxid++;
    if (txnOp(txn) === Op.reconfig) this.context.roster.propose(membershipIn(txn), "before the next txn");
    // Asked for first, so that the followers' copies leave before our own is written.
    this.flushSoon();
    this.context.history.append(txn);
  }

  /** A reconfig txn, and all after it, needs a quorum of the new membership too. */
  commitWhatIsAcknowledged(): void {
    const { roster, history } = this.context;
    const { committed, proposed } = roster;
    const zxid = this.highestAcknowledged(committed);
    if (!proposed || zxid < proposed.version) {
      this.commit(zxid);
    } else if (this.highestAcknowledged(proposed) < proposed.version) {
      this.commit(history.window.floor(proposed.version - 1n));
    } else {
      this.commit(proposed.version);
      roster.activate(proposed, "before the next txn");
      if (keepsOffice(roster.selfId, committed, proposed)) this.commitWhatIsAcknowledged();
      else this.handover.passOffice(proposed);
    }
  }

  private highestAcknowledged(membership: Membership): Zxid {
    const { history, tuning } = this.context;
    let highest = this.committedZxid;
    const consider = (zxid: Zxid): void => {
      if (zxid > highest && membership.isQuorum(this.holdersOf(zxid))) highest = zxid;
    };
    consider(history.durableZxid);
    for (const learner of this.learners.values()) consider(learner.ackedZxid);
    // Followers can commit without our disk, but not so far that what waits for it fills the memory.
    return history.unsyncedBytes > tuning.maxUnsyncedBytes && highest > history.durableZxid
      ? history.durableZxid
      : highest;
  }

  private holdersOf(zxid: Zxid): number[] {
    const holders = this.learners.followers((learner) => learner.ackedZxid >= zxid);
    const { history, roster } = this.context;
    return history.durableZxid >= zxid ? holders : holders.filter((id) => id !== roster.selfId);
  }

  private commit(zxid: Zxid): void {
    if (zxid <= this.committedZxid) return;
    assert(epochOf(zxid) === epochOf(this.nextZxid) && counterOf(zxid) > 0, `${hex(zxid)} is not a txn of this epoch`);
    this.context.events.committed?.(zxid, this.holdersOf(zxid));
    this.committedZxid = zxid;
    this.flushSoon();
    this.context.history.applyThrough(zxid);
  }
}
