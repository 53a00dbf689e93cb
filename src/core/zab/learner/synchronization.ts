/**
 * Phase 2, at a learner. It takes the leader's history, as a DIFF, a TRUNC or a SNAP and the txns that follow. It
 * acknowledges NEWLEADER once that history is durable, and waits for UPTODATE.
 */

import { assert } from "../../../base/assert.ts";
import { crc32 } from "../../../base/crc32.ts";
import type { Timer } from "../../../base/ports.ts";
import { counterOf, epochOf, hex, later, makeZxid, type Zxid } from "../../../base/zxid.ts";
import { DecodeError } from "../../../protocol/jute.ts";
import type { Member } from "../../config/member.ts";
import type { Membership } from "../../config/membership.ts";
import type { Context } from "../context.ts";
import type { CatchUpKind } from "../events.ts";
import { takeLeadersMembers } from "../extras/list-edits.ts";
import type { StateReceiver } from "../history.ts";
import { keepsOffice, parsePeersMembership } from "../reconfig.ts";
import { membershipOf } from "../roster.ts";
import { Packet, SNAP_SIGNATURE } from "../wire/packets.ts";
import { Broadcast, GapError } from "./broadcast.ts";
import type { LeaderLink } from "./leader-link.ts";

const SIGNATURE_BYTES = 4 + SNAP_SIGNATURE.length;

/** The steps with a receiver, and `installing`, belong to a SNAP. */
type Step =
  | { readonly name: "awaitingSync" }
  | { readonly name: "receivingState" | "awaitingSignature" | "awaitingChecksum"; readonly receiver: StateReceiver }
  | { readonly name: "installing"; readonly work: Timer }
  | { readonly name: "catchingUp" | "synced" | "upToDate" };

export class Synchronization {
  step: Step = { name: "awaitingSync" };
  /** The txns that this server lacks come as PROPOSAL and COMMIT, so the code of phase 3 takes them. */
  broadcast: Broadcast | undefined;
  private kind: CatchUpKind = "DIFF";
  private snapZxid: Zxid = 0n;
  /** The members that a Zabra leader names with its SNAP. */
  private snapMembers = "";
  private snapCrc = 0;
  private snapBytes = 0;
  /** NEWLEADER's. */
  private membership: Membership | undefined;

  constructor(
    private readonly context: Context,
    private readonly link: LeaderLink,
  ) {
    context.events.synchronizing?.(link.isObserver);
  }

  /** For a person who waits. */
  get progress(): string | undefined {
    const { name } = this.step;
    if (name === "awaitingSync" || name === "upToDate") return undefined;
    if (this.broadcast)
      return `It is taking the leader's txns, and has those up to ${hex(this.context.history.loggedZxid)}.`;
    const mebibytes = (this.snapBytes / 2 ** 20).toFixed(1);
    return `It has received ${mebibytes} MiB of the leader's tree${name === "installing" ? ", and is saving it" : ""}.`;
  }

  /** For a packet that has its place at this step only. Any other closes the link. */
  expect(name: Step["name"]): void {
    if (this.step.name !== name) this.link.channel.unexpected(`in the phase ${this.step.name}`);
  }

  /** DIFF, TRUNC or SNAP. Throws GapError if only a snapshot can mend this server's history. */
  receiveStart(): void {
    const { history, identity } = this.context;
    const { type, zxid } = this.link.channel;
    this.expect("awaitingSync");
    if (type === Packet.snap) {
      this.snapZxid = zxid;
      this.snapMembers = this.link.channel.data.copyOfRest().toString();
      this.step = { name: "receivingState", receiver: history.receiveState(zxid) };
    } else if (history.hasSuspectSnapshot) {
      throw new GapError("the snapshot that it was sent does not match the leader's digests");
    } else if (type === Packet.diff) {
      this.catchUp("DIFF", history.loggedZxid);
    } else if (zxid < history.loggedZxid && epochOf(history.loggedZxid) === 0) {
      // Only a standalone server writes in epoch 0, and it has acknowledged those txns. A Zabra leader would have refused.
      const cause = "it has txns of a standalone server that the leader lacks";
      identity.hindered(cause);
      this.link.end(cause);
    } else {
      // Txns of the leader's own epoch stay. They are merely uncommitted, and a Java leader still counts our old acks.
      if (epochOf(history.loggedZxid) === this.link.epoch || history.truncate(zxid)) this.catchUp("TRUNC", zxid);
      else throw new GapError(`this server's snapshot holds txns after ${hex(zxid)}`);
    }
  }

  /**
   * Takes what has come of a SNAP's body, which is raw bytes. False while the next packet must wait.
   * A digest leaves out sessions, so a Zabra leader vouches for the very bytes, also on a link without frames.
   */
  receiveSnapshot(): boolean {
    const { channel, features } = this.link;
    if (this.step.name === "receivingState") {
      const { raw } = channel;
      const start = raw.offset;
      const isWhole = this.step.receiver.feed(raw);
      this.snapBytes += raw.offset - start;
      if (features.digestChecks) this.snapCrc = crc32(raw.view, start, raw.offset, this.snapCrc);
      if (isWhole) this.step = { ...this.step, name: "awaitingSignature" };
    }
    if (this.step.name === "awaitingSignature" && channel.raw.remaining >= SIGNATURE_BYTES) {
      if (channel.raw.string() !== SNAP_SIGNATURE) throw new DecodeError("the snapshot has no signature");
      if (features.digestChecks) this.step = { ...this.step, name: "awaitingChecksum" };
      else this.install(this.step.receiver, false);
    }
    if (this.step.name === "awaitingChecksum" && channel.next()) {
      const isSame = channel.type === Packet.snapChecksum && channel.zxid === this.snapZxid;
      if (!isSame || channel.data.int() !== this.snapCrc) throw new DecodeError("the snapshot changed on its way");
      this.install(this.step.receiver, true);
    }
    return this.broadcast !== undefined || this.step.name === "awaitingSync";
  }

  /** The tree goes to disk before any txn is logged on top of it. The input waits meanwhile. */
  private install(receiver: StateReceiver, isVerified: boolean): void {
    this.takeMembersOf(receiver);
    const work = receiver.install(isVerified, () => {
      this.catchUp("SNAP", this.context.history.loggedZxid);
      this.link.channel.read();
    });
    this.step = { name: "installing", work };
  }

  /** A tree may hold a reconfig, or discard ours. So its members go to disk before it, as they do before such a txn. */
  private takeMembersOf(receiver: StateReceiver): void {
    const { roster, config } = this.context;
    const { committed, proposed } = roster;
    const text = this.snapMembers || (config.reconfigEnabled ? receiver.configText() : undefined);
    const members = membershipOf(text, committed);
    if (!members?.voters.length) return;
    // Until a Java leader is established, data that was copied from another ensemble still names that one's members.
    const isKnown = ({ id, host, quorumPort }: Member): boolean =>
      roster.member(id)?.host === host && roster.member(id)?.quorumPort === quorumPort;
    if (!this.snapMembers && ![...members.members.values()].some(isKnown)) return;
    // A leader that has made txns has settled every change of an earlier epoch.
    const isOver = proposed && epochOf(this.snapZxid) > epochOf(proposed.version) && counterOf(this.snapZxid) > 0;
    if (members.version > (proposed ?? committed).version || isOver) roster.propose(members);
  }

  private catchUp(kind: CatchUpKind, sharedZxid: Zxid): void {
    this.kind = kind;
    this.broadcast = new Broadcast(this.context, this.link, sharedZxid, kind === "SNAP");
    this.step = { name: "catchingUp" };
  }

  /**
   * Step f.2.1. At NEWLEADER the paper takes the history and its epoch at once. On a disk the order matters. With the
   * epoch saved first, a crash would leave a server that wins elections with a short history (ZOOKEEPER-4643). With the
   * ACK sent first, the leader would serve txns that a crash can take back (ZOOKEEPER-3911, 4646).
   */
  receiveNewLeader(): void {
    const { history, roster, config, ports, events, resumeLogging, identity } = this.context;
    const { channel, epoch, features, extension } = this.link;
    this.expect("catchingUp");
    if (channel.epoch !== epoch) throw new DecodeError("NEWLEADER names another epoch");
    if ((config.reconfigEnabled || features.listEdits) && channel.data.remaining > 1) {
      this.membership = parsePeersMembership(channel.data.copyOfRest().toString());
      takeLeadersMembers(this.context, this.link, this.membership);
      // NEWLEADER leaves out a change that this leader has open. Its txn may be in our log, so it must not be withdrawn.
      const open = roster.proposed?.version ?? 0n;
      if (epochOf(open) !== epoch || open <= this.membership.version) roster.propose(this.membership);
    }
    assert(history.acceptedEpoch === epoch, "a learner takes only the history of the last epoch that it has promised");
    history.flush();
    history.saveCurrentEpoch(epoch);
    resumeLogging.entered(epoch, extension?.resumesLoggedAfter);
    identity.joined(extension?.ensembleId);
    if (history.repairing) history.finishRepair();
    this.broadcast?.startAcks();
    this.step = { name: "synced" };
    channel.send(Packet.ack, makeZxid(epoch, 0));
    channel.flush();
    events.caughtUp?.(this.kind, false);
    ports.log.info("In step with the leader", { by: this.kind });
  }

  /**
   * Step f.2.2. UPTODATE says that the history is committed. Its txns are applied already, and only the serving of
   * clients has waited. It commits NEWLEADER's membership too. That may change who leads or what this server is, and then
   * the role ends. Otherwise ZooKeeper expects the ACK once more.
   */
  receiveUpToDate(): void {
    const { roster } = this.context;
    const { link, membership, broadcast } = this;
    this.expect("synced");
    assert(broadcast, "a learner has the leader's history before UPTODATE");
    const before = roster.committed;
    // A Java leader names a change that it has only proposed, too. That one waits for its COMMITANDACTIVATE.
    const isCommitted = membership && membership.version <= later(makeZxid(link.epoch, 0), broadcast.committedZxid);
    const hasChanged = isCommitted && roster.activate(membership);
    const leaderStays = !hasChanged || keepsOffice(link.leaderId, before, roster.committed);
    if (leaderStays && roster.isObserver === link.isObserver) {
      this.step = { name: "upToDate" };
      link.channel.send(Packet.ack, makeZxid(link.epoch, 0));
    } else {
      link.end("the membership changed", leaderStays ? link.leaderId : undefined);
    }
  }

  cancel(): void {
    if (this.step.name === "installing") this.step.work.cancel();
  }
}
