import { counterOf, earlier, epochOf, type Zxid } from "../../../base/zxid.ts";
import type { CatchUpKind } from "../events.ts";
import type { TxnWindow } from "../window.ts";

export interface CatchUpPlan {
  readonly kind: CatchUpKind;
  /** The learner gets every committed txn after this one. */
  readonly afterZxid: Zxid;
}

/** How to bring a learner whose log ends at `learnerZxid` to `committedZxid`. */
export function planCatchUp(
  window: TxnWindow,
  committedZxid: Zxid,
  learnerZxid: Zxid,
  maxTxnBytes: number,
): CatchUpPlan {
  const snapshot: CatchUpPlan = { kind: "SNAP", afterZxid: committedZxid };
  if (learnerZxid < window.baseZxid) return snapshot;
  const shared = window.floor(earlier(learnerZxid, committedZxid));
  // A Java leader lists all of a session's ephemerals in one txn, however long, and a Java learner cannot read that.
  const missing = window.cursorAfter(shared).through(committedZxid);
  for (let txn = missing.next(); txn; txn = missing.next()) if (txn.remaining > maxTxnBytes) return snapshot;
  // (e,0) names no txn. It stands for all that came before epoch e, which every later history holds.
  if (shared === learnerZxid || counterOf(learnerZxid) === 0) return { kind: "DIFF", afterZxid: shared };
  // Java cuts its log at a txn that it finds there, which is sure only within the learner's last epoch.
  const isInLearnersLog = epochOf(shared) === epochOf(learnerZxid) && counterOf(shared) > 0;
  // A snapshot from before the learner's last txn would leave that txn to be replayed over it.
  return isInLearnersLog || learnerZxid > committedZxid ? { kind: "TRUNC", afterZxid: shared } : snapshot;
}
