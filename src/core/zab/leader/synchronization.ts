import { makeZxid, type Zxid } from "../../../base/zxid.ts";
import { javaBufferLimit } from "../../../protocol/txns.ts";
import { type Channel, Packet, SLICE_BYTES, SNAP_SIGNATURE } from "../channel.ts";
import type { Context, StateImage } from "../context.ts";
import type { CatchUpKind } from "../events.ts";
import type { Cursor } from "../window.ts";
import { planCatchUp } from "./catch-up-plan.ts";

/** Phase 2, at the leader: it sends one learner what that lacks of the committed history, and then NEWLEADER. */
export class Synchronization {
  readonly kind: CatchUpKind;
  /** Stands before the next txn to send. The learner's sender goes on with it. */
  readonly commits: Cursor;
  private readonly newLeaderZxid: Zxid;
  private image: StateImage | undefined;

  constructor(
    { history, config }: Context,
    private readonly channel: Channel,
    learnerZxid: Zxid,
    readonly endZxid: Zxid,
    /** For NEWLEADER, as it stands at `endZxid`. */
    private readonly membershipText: string,
  ) {
    const maxTxnBytes = javaBufferLimit(config.maxPacketBytes);
    const { kind, afterZxid } = planCatchUp(history.window, endZxid, learnerZxid, maxTxnBytes);
    this.kind = kind;
    this.newLeaderZxid = makeZxid(history.currentEpoch, 0);
    this.commits = history.window.cursorAfter(afterZxid);
    if (kind === "SNAP") this.image = history.freeze();
    if (kind === "TRUNC") channel.send(Packet.trunc, afterZxid);
    else channel.send(kind === "SNAP" ? Packet.snap : Packet.diff, endZxid);
  }

  /** Returns true after NEWLEADER. Only committed txns precede it (ZOOKEEPER-4394). */
  sendSlice(): boolean {
    const { channel, commits } = this;
    if (this.image) {
      if (!this.image.write(channel.out, SLICE_BYTES)) return false;
      channel.out.string(SNAP_SIGNATURE);
      this.close();
    }
    commits.through(this.endZxid);
    for (let txn = commits.next(); txn; txn = commits.next()) {
      channel.sendTxn(Packet.proposal, txn);
      channel.sendAbout(Packet.commit, txn);
      if (channel.isFull) return false;
    }
    channel.send(Packet.newLeader, this.newLeaderZxid, Buffer.from(this.membershipText));
    return true;
  }

  close(): void {
    this.image?.close();
    this.image = undefined;
  }
}
