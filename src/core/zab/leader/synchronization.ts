/**
 * Phase 2, at the leader. The paper's NEWLEADER holds the leader's whole history (step l.2.1). Here a learner first
 * gets what it lacks of that, as a DIFF, a TRUNC or a SNAP with the txns that follow, and NEWLEADER marks the end.
 */

import { assert } from "../../../base/assert.ts";
import { crc32 } from "../../../base/crc32.ts";
import { counterOf, earlier, epochOf, makeZxid, type Zxid } from "../../../base/zxid.ts";
import { Writer } from "../../../protocol/jute.ts";
import { javaBufferLimit } from "../../../protocol/txns.ts";
import type { CatchUpKind } from "../events.ts";
import { digestsAt } from "../extras/digest-vote.ts";
import type { StateImage } from "../history.ts";
import type { TxnWindow } from "../window.ts";
import { SLICE_BYTES } from "../wire/channel.ts";
import { NO_ZXID, Packet, SNAP_SIGNATURE } from "../wire/packets.ts";
import type { CatchUp, Leadership, LearnerHandler } from "./learner-handler.ts";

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
  // The learner has txns that this history lacks. Java cuts its log at a txn that it finds there, and only within the
  // learner's last epoch is it sure to find ours. Otherwise a snapshot mends it, unless that would be older than the
  // learner's last txn, which a restart would then replay over it.
  const isInLearnersLog = epochOf(shared) === epochOf(learnerZxid) && counterOf(shared) > 0;
  return isInLearnersLog || learnerZxid > committedZxid ? { kind: "TRUNC", afterZxid: shared } : snapshot;
}

export class Synchronization {
  constructor(private readonly leader: Leadership) {}

  /** DIFF, TRUNC or SNAP. `endZxid` is the last txn that is committed, or will be once the leader is established. */
  begin(learner: LearnerHandler, endZxid: Zxid): void {
    const { context } = this.leader;
    const { history, config, roster } = context;
    const { window } = history;
    assert(history.appliedZxid === endZxid || counterOf(endZxid) === 0, "a learner is synced to the leader's tree");
    const { kind, afterZxid } = planCatchUp(window, endZxid, learner.lastZxid, javaBufferLimit(config.maxPacketBytes));
    // Java activates NEWLEADER's membership at UPTODATE, so a change that this leader proposed must not be in it.
    const { proposed, committed } = roster;
    const membership = proposed && proposed.version <= makeZxid(history.currentEpoch, 0) ? proposed : committed;
    const commits = window.cursorAfter(afterZxid);
    learner.catchUp = {
      kind,
      endZxid,
      membershipText: membership.toString(),
      sendDigests: digestsAt(context, learner, endZxid),
      commits,
      // An observer is sent no proposals, and a cursor that never moved would keep every txn in memory.
      proposals: learner.isObserver ? commits : window.cursorAfter(endZxid),
      image: kind === "SNAP" ? history.tree.freeze() : undefined,
      imageCrc: 0,
    };
    const { channel, features, catchUp } = learner;
    if (kind === "TRUNC") channel.send(Packet.trunc, afterZxid);
    else if (kind === "DIFF") channel.send(Packet.diff, endZxid);
    else channel.send(Packet.snap, endZxid, features.listEdits ? Buffer.from(catchUp.membershipText) : null);
    learner.enter("syncing");
    this.leader.flushSoon();
  }

  /**
   * Step l.2.1, and l.3.3 for a learner that comes late. The snapshot, the txns and at last NEWLEADER, a slice in each
   * turn. Each txn comes with its COMMIT, and open proposals wait until after UPTODATE. Java forgets a proposal that is
   * open at NEWLEADER (ZOOKEEPER-4394).
   */
  sendSlice(learner: LearnerHandler): void {
    const { catchUp, channel } = learner;
    assert(catchUp, "a synchronization has a plan");
    learner.silence.reset();
    this.leader.flushSoon();
    if (catchUp.image && !this.sendImageSlice(learner, catchUp, catchUp.image)) return;
    const commits = catchUp.commits.through(catchUp.endZxid);
    for (let txn = commits.next(); txn; txn = commits.next()) {
      channel.sendTxn(Packet.proposal, txn);
      channel.sendAbout(Packet.commit, txn);
      if (channel.isFull) return;
    }
    catchUp.sendDigests();
    const { currentEpoch } = this.leader.context.history;
    channel.send(Packet.newLeader, makeZxid(currentEpoch, 0), Buffer.from(catchUp.membershipText));
    learner.enter("newLeaderSent");
  }

  /** True once the whole tree is sent. It is raw bytes, and no packet. */
  private sendImageSlice({ channel, features }: LearnerHandler, catchUp: CatchUp, image: StateImage): boolean {
    const { out } = channel;
    const start = out.length;
    const isWhole = image.write(out, SLICE_BYTES);
    if (features.digestChecks) catchUp.imageCrc = crc32(out.view, start, out.length, catchUp.imageCrc);
    if (!isWhole) return false;
    out.string(SNAP_SIGNATURE);
    if (features.digestChecks) {
      channel.send(Packet.snapChecksum, catchUp.endZxid, new Writer().int(catchUp.imageCrc).written());
    }
    image.close();
    catchUp.image = undefined;
    return true;
  }

  /** True for the ACK of NEWLEADER. Some releases of ZooKeeper also acknowledge the txns of a DIFF, before or after it. */
  receiveAck(learner: LearnerHandler): boolean {
    const { history, ports, events } = this.leader.context;
    const { catchUp, channel } = learner;
    if (!catchUp) return channel.unexpected(`in the phase ${learner.step}`);
    if (learner.step !== "newLeaderSent" || channel.zxid !== makeZxid(history.currentEpoch, 0)) return false;
    learner.enter("synced");
    learner.ackedZxid = catchUp.endZxid;
    ports.log.info("A learner is in step", { server: learner.id, by: catchUp.kind });
    events.caughtUp?.(catchUp.kind, true);
    return true;
  }

  /** Step l.2.2. Once a quorum has acknowledged NEWLEADER, the leader's whole history is committed. */
  get isAcknowledged(): boolean {
    return this.leader.context.roster.isQuorum(this.leader.followers());
  }

  /** UPTODATE says so to each that has acknowledged, and later to each that comes late (step l.3.4). */
  sendUpToDate(): void {
    for (const learner of this.leader.learners.values()) {
      if (learner.step !== "synced") continue;
      learner.enter("upToDate");
      learner.channel.send(Packet.upToDate, NO_ZXID);
      this.leader.flushSoon();
    }
  }
}
