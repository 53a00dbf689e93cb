import { crc32 } from "../../../base/crc32.ts";
import type { Timer } from "../../../base/ports.ts";
import { epochOf, hex, later, makeZxid, type Zxid } from "../../../base/zxid.ts";
import { DecodeError } from "../../../protocol/jute.ts";
import type { Membership } from "../../config/membership.ts";
import { Packet, SNAP_SIGNATURE } from "../channel.ts";
import type { Context, StateReceiver } from "../context.ts";
import type { CatchUpKind } from "../events.ts";
import { receiveSessionKey } from "../extras/session-sharing.ts";
import { keepsOffice, parsePeersMembership } from "../reconfig.ts";
import type { Cursor } from "../window.ts";
import { compareAcls } from "./agreement.ts";
import type { LeaderLink } from "./leader-link.ts";
import { GapError, Proposals } from "./proposals.ts";

const SIGNATURE_BYTES = 4 + SNAP_SIGNATURE.length;

/** How the phase ends. `acks` stands before the first txn that a follower has yet to acknowledge. */
export interface CaughtUp {
  readonly proposals: Proposals;
  readonly acks: Cursor | undefined;
  /** See `compareAcls`. */
  readonly aclDifference: number;
}

type Step =
  | { readonly name: "awaitingSync" }
  | { readonly name: "receivingState" | "awaitingSignature" | "awaitingChecksum"; readonly receiver: StateReceiver }
  | { readonly name: "installing"; readonly work: Timer }
  | { readonly name: "catchingUp"; readonly proposals: Proposals }
  | ({ readonly name: "synced"; readonly membership: Membership | undefined } & CaughtUp);

/**
 * Phase 2, at a learner: it takes the leader's history, by a DIFF, a TRUNC or a SNAP and the txns that follow,
 * acknowledges NEWLEADER once that is durable, and waits for UPTODATE.
 */
export class Synchronization {
  step: Step = { name: "awaitingSync" };
  private kind: CatchUpKind = "DIFF";
  private snapZxid: Zxid = 0n;
  private snapCrc = 0;
  private aclDifference = 0;

  constructor(
    private readonly context: Context,
    private readonly link: LeaderLink,
  ) {
    context.events.synchronizing?.(link.isObserver);
  }

  /** Takes all the input that it can. Throws GapError if only a snapshot can mend this server's history. */
  receive(): CaughtUp | undefined {
    const { channel } = this.link;
    while (channel.isOpen) {
      const { step } = this;
      if (step.name === "awaitingSync" && channel.next()) {
        if (!receiveSessionKey(this.context, this.link)) this.begin();
      } else if (step.name === "receivingState" && this.feed(step.receiver)) {
        this.step = { name: "awaitingSignature", receiver: step.receiver };
      } else if (step.name === "awaitingSignature" && channel.raw.remaining >= SIGNATURE_BYTES) {
        if (channel.raw.string() !== SNAP_SIGNATURE) throw new DecodeError("the snapshot has no signature");
        if (this.link.extension) this.step = { name: "awaitingChecksum", receiver: step.receiver };
        else this.install(step.receiver, false);
      } else if (step.name === "awaitingChecksum" && channel.next()) {
        const isSame = channel.type === Packet.snapChecksum && channel.zxid === this.snapZxid;
        if (!isSame || channel.data.int() !== this.snapCrc) throw new DecodeError("the snapshot changed on its way");
        this.install(step.receiver, true);
      } else if (!("proposals" in step) || !step.proposals.receiveUntilOther()) {
        break;
      } else if (step.name === "catchingUp" && channel.type === Packet.digest) {
        this.context.history.compareDigest(channel.zxid, channel.data.remaining > 0 ? channel.data.long() : undefined);
      } else if (step.name === "catchingUp" && channel.type === Packet.aclDigest) {
        this.aclDifference = compareAcls(this.context.history, channel) ?? 0;
      } else if (step.name === "catchingUp" && channel.type === Packet.newLeader) {
        this.acceptLeader(step.proposals);
      } else if (step.name === "synced" && channel.type === Packet.upToDate) {
        return this.keepsRole(step.membership, step.proposals.committedZxid) ? step : undefined;
      } else if (channel.type !== Packet.ping) {
        // A ping gets no answer: a Java leader would take it for the ack of NEWLEADER (ZOOKEEPER-4685).
        channel.unexpected(`in the phase ${step.name}`);
      }
    }
    return undefined;
  }

  cancel(): void {
    if (this.step.name === "installing") this.step.work.cancel();
  }

  private begin(): void {
    const { history } = this.context;
    const { channel, epoch } = this.link;
    const { zxid } = channel;
    if (channel.type === Packet.snap) {
      this.snapZxid = zxid;
      this.step = { name: "receivingState", receiver: history.receiveState(zxid) };
    } else if (history.hasSuspectSnapshot) {
      throw new GapError("the snapshot that it was sent does not match the leader's digests");
    } else if (channel.type === Packet.diff) {
      this.catchUp("DIFF", history.loggedZxid);
    } else if (channel.type === Packet.trunc && zxid < history.loggedZxid && epochOf(history.loggedZxid) === 0) {
      // A Zabra leader would have refused. Only a standalone server writes in epoch 0, and it commits by itself.
      const cause = "it has txns of a standalone server that the leader lacks";
      this.context.lineage.hindered(cause);
      this.link.end(cause);
    } else if (channel.type === Packet.trunc) {
      // Txns of the leader's own epoch are merely uncommitted, and a Java leader still counts our old acks of them.
      if (epochOf(history.loggedZxid) === epoch || history.truncate(zxid)) this.catchUp("TRUNC", zxid);
      else throw new GapError(`this server's snapshot holds txns after ${hex(zxid)}`);
    } else {
      channel.unexpected("in place of DIFF, TRUNC or SNAP");
    }
  }

  /** A digest leaves out sessions, so a Zabra leader vouches for the very bytes, also on a link without frames. */
  private feed(receiver: StateReceiver): boolean {
    const { raw } = this.link.channel;
    const start = raw.offset;
    const isWhole = receiver.feed(raw);
    if (this.link.extension) this.snapCrc = crc32(raw.view, start, raw.offset, this.snapCrc);
    return isWhole;
  }

  private install(receiver: StateReceiver, isVerified: boolean): void {
    const { channel } = this.link;
    const work = receiver.install(isVerified, () => {
      this.catchUp("SNAP", this.context.history.loggedZxid);
      channel.read();
    });
    this.step = { name: "installing", work };
  }

  private catchUp(kind: CatchUpKind, sharedZxid: Zxid): void {
    this.kind = kind;
    this.step = { name: "catchingUp", proposals: new Proposals(this.context, this.link, sharedZxid, kind === "SNAP") };
  }

  /** The history must be durable before the epoch, and the epoch before the ack (ZOOKEEPER-3911, 4643, 4646). */
  private acceptLeader(proposals: Proposals): void {
    const { history, roster, config, ports, events } = this.context;
    const { channel, epoch, isObserver } = this.link;
    if (channel.epoch !== epoch) throw new DecodeError("NEWLEADER names another epoch");
    const hasMembership = (config.reconfigEnabled || this.link.features.listEdits) && channel.data.remaining > 1;
    const membership = hasMembership ? parsePeersMembership(channel.data.copyOfRest().toString()) : undefined;
    if (membership) roster.propose(membership);
    history.flush();
    history.saveCurrentEpoch(epoch);
    this.context.resumeLogging.entered(epoch, this.link.extension?.resumesLoggedAfter);
    this.context.lineage.joined(this.link.extension?.ensembleId);
    if (history.repairing) history.finishRepair();
    // After a restart the window may have let go of uncommitted txns. An ack of a later one covers them.
    const { window } = history;
    const acks = isObserver ? undefined : window.cursorAfter(later(proposals.committedZxid, window.baseZxid));
    this.step = { name: "synced", membership, proposals, acks, aclDifference: this.aclDifference };
    channel.send(Packet.ack, makeZxid(epoch, 0));
    channel.flush();
    events.caughtUp?.(this.kind, false);
    ports.log.info("In step with the leader", { by: this.kind });
  }

  /** UPTODATE commits NEWLEADER's membership, which may change who leads or what this server is. */
  private keepsRole(membership: Membership | undefined, committedZxid: Zxid): boolean {
    const { roster } = this.context;
    const { link } = this;
    const before = roster.committed;
    // A Java leader names a change that it has only proposed, too. That one waits for its COMMITANDACTIVATE.
    const isCommitted = membership && membership.version <= later(makeZxid(link.epoch, 0), committedZxid);
    const hasChanged = isCommitted && roster.activate(membership);
    const leaderStays = !hasChanged || keepsOffice(link.leaderId, before, roster.committed);
    if (leaderStays && roster.isObserver === link.isObserver) return true;
    link.end("the membership changed", leaderStays ? link.leaderId : undefined);
    return false;
  }
}
