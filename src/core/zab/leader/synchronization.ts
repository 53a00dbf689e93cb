import { crc32 } from "../../../base/crc32.ts";
import { makeZxid, type Zxid } from "../../../base/zxid.ts";
import { Writer } from "../../../protocol/jute.ts";
import { javaBufferLimit } from "../../../protocol/txns.ts";
import { type Channel, Packet, SLICE_BYTES, SNAP_SIGNATURE } from "../channel.ts";
import type { Context, StateImage } from "../context.ts";
import type { CatchUpKind } from "../events.ts";
import type { Features } from "../features.ts";
import type { Cursor } from "../window.ts";
import { planCatchUp } from "./catch-up-plan.ts";

interface Recipient {
  readonly channel: Channel;
  readonly lastZxid: Zxid;
  /** A Zabra learner is also given the means to check what it gets. */
  readonly extension: object | undefined;
  readonly features: Features;
}

/** Phase 2, at the leader: it sends one learner what that lacks of the committed history, and then NEWLEADER. */
export class Synchronization {
  readonly kind: CatchUpKind;
  /** Stands before the next txn to send. The learner's sender goes on with it. */
  readonly commits: Cursor;
  private readonly newLeaderZxid: Zxid;
  private readonly digest: bigint | undefined;
  private readonly aclDigest: number | undefined;
  private image: StateImage | undefined;
  private imageCrc = 0;

  constructor(
    { history, config }: Context,
    private readonly learner: Recipient,
    readonly endZxid: Zxid,
    /** For NEWLEADER, as it stands at `endZxid`. */
    private readonly membershipText: string,
  ) {
    const { channel, lastZxid: learnerZxid } = learner;
    const maxTxnBytes = javaBufferLimit(config.maxPacketBytes);
    const { kind, afterZxid } = planCatchUp(history.window, endZxid, learnerZxid, maxTxnBytes);
    this.kind = kind;
    this.digest = history.appliedZxid === endZxid ? history.digest : undefined;
    this.aclDigest = history.appliedZxid === endZxid && learner.features.aclDigests ? history.aclDigest : undefined;
    this.newLeaderZxid = makeZxid(history.currentEpoch, 0);
    this.commits = history.window.cursorAfter(afterZxid);
    if (kind === "SNAP") this.image = history.tree.freeze();
    if (kind === "TRUNC") channel.send(Packet.trunc, afterZxid);
    else channel.send(kind === "SNAP" ? Packet.snap : Packet.diff, endZxid);
  }

  /** Returns true after NEWLEADER. Only committed txns precede it (ZOOKEEPER-4394). */
  sendSlice(): boolean {
    const { commits, digest, aclDigest } = this;
    const { channel, extension } = this.learner;
    if (this.image && !this.sendImageSlice(this.image)) return false;
    commits.through(this.endZxid);
    for (let txn = commits.next(); txn; txn = commits.next()) {
      channel.sendTxn(Packet.proposal, txn);
      channel.sendAbout(Packet.commit, txn);
      if (channel.isFull) return false;
    }
    if (extension)
      channel.send(Packet.digest, this.endZxid, digest === undefined ? null : new Writer().long(digest).written());
    if (aclDigest !== undefined) channel.send(Packet.aclDigest, this.endZxid, new Writer().int(aclDigest).written());
    channel.send(Packet.newLeader, this.newLeaderZxid, Buffer.from(this.membershipText));
    return true;
  }

  close(): void {
    this.image?.close();
    this.image = undefined;
  }

  private sendImageSlice(image: StateImage): boolean {
    const { channel, extension } = this.learner;
    const { out } = channel;
    const start = out.length;
    const isWhole = image.write(out, SLICE_BYTES);
    if (extension) this.imageCrc = crc32(out.view, start, out.length, this.imageCrc);
    if (!isWhole) return false;
    out.string(SNAP_SIGNATURE);
    if (extension) channel.send(Packet.snapChecksum, this.endZxid, new Writer().int(this.imageCrc).written());
    this.close();
    return true;
  }
}
