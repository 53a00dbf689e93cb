import { Writer } from "../../../protocol/jute.ts";
import type { Context } from "../context.ts";
import type { LeaderLink } from "../learner/leader-link.ts";
import { Packet } from "../wire/packets.ts";

/**
 * Holds a learner's tree to its leader's. One that differs from a Zabra leader's still logs and acknowledges, because a
 * txn states its result whatever the tree holds, but serves nobody. Whether it serves is fixed at UPTODATE, so a change
 * either way ends the role, and the next sync compares the two trees afresh. `DigestVote` is the leader's end.
 *
 * A ZooKeeper leader's digests can be false alarms, and it cannot be asked. They only make a learner fetch again a
 * snapshot that no digest has ever vouched for.
 */
export class DigestCheck {
  /** Undefined until UPTODATE. */
  mayServe: boolean | undefined;
  /** This tree's digest of ACLs less the leader's. */
  private aclDifference = 0;

  constructor(
    private readonly context: Context,
    private readonly link: LeaderLink,
  ) {}

  start(): void {
    const { history, divergence } = this.context;
    history.tree.endFuzziness();
    history.onDigestMismatch = () => this.check();
    this.mayServe = !this.link.features.digestChecks || this.agrees;
    divergence.isDisputed = !this.mayServe;
    if (this.mayServe) divergence.isProven = false;
    else this.report();
  }

  /** After each run of commits, and at a txn whose digest differs, so that its answers are held back. */
  check(): void {
    const { history, divergence } = this.context;
    const { agrees } = this;
    if (agrees === this.mayServe || !this.link.channel.isOpen) return;
    if (this.link.features.digestChecks) {
      divergence.isDisputed = !agrees;
      this.link.end(agrees ? "its tree agrees with the leader's again" : "its tree differs from the leader's");
    } else if (history.hasSuspectSnapshot) {
      this.link.end("the snapshot that it was sent does not match the leader's digests");
    }
  }

  /** Before NEWLEADER the leader states its digests. After UPTODATE it asks how this server's compare. */
  receive(): void {
    const { history, divergence } = this.context;
    const { channel } = this.link;
    const { type, zxid, data } = channel;
    const hasStarted = this.mayServe !== undefined;
    if (type === Packet.aclDigest) {
      this.compareAcls(hasStarted);
    } else if (type === Packet.digest) {
      if (hasStarted) this.report();
      else history.compareDigest(zxid, data.remaining > 0 ? data.long() : undefined);
    } else {
      if (this.mayServe !== false) channel.unexpected("to a learner whose tree is not in doubt");
      divergence.isProven = true;
      if (divergence.mayResync) this.link.end("a quorum agrees on another tree than this server's");
    }
  }

  private get agrees(): boolean {
    return this.context.history.tree.digestDifference === 0n && this.aclDifference === 0;
  }

  /** An answer has the number of its question in place of a zxid. */
  private compareAcls(isQuestion: boolean): void {
    const { channel } = this.link;
    const aclDigest = this.context.history.aclDigestAt(channel.zxid);
    const leaders = channel.data.int();
    // Digests may be off, or a restart may have left this tree further on than the packet's zxid.
    if (aclDigest === undefined) return;
    this.aclDifference = (aclDigest - leaders) | 0;
    if (!isQuestion) return;
    channel.send(Packet.aclDigest, channel.data.long(), new Writer().longNumber(this.aclDifference).written());
    channel.flush();
    this.check();
  }

  private report(): void {
    const { history } = this.context;
    const { channel } = this.link;
    channel.send(Packet.digest, history.appliedZxid, new Writer().long(history.tree.digestDifference).written());
    channel.flush();
  }
}
