import { Writer } from "../../../protocol/jute.ts";
import { type Channel, Packet } from "../channel.ts";
import type { Context, History } from "../context.ts";
import { parseEnsembleId } from "../ensemble-id.ts";
import type { LeaderLink } from "./leader-link.ts";

/**
 * This tree's digest of ACLs less the leader's, which the channel's packet begins with. Undefined if digests are off,
 * or if a restart has left this tree further on than the packet's zxid.
 */
export function compareAcls({ aclDigest, appliedZxid }: History, { data, zxid }: Channel): number | undefined {
  const leaders = data.int();
  return aclDigest === undefined || zxid !== appliedZxid ? undefined : (aclDigest - leaders) | 0;
}

/**
 * Holds a learner's tree to its leader's, from UPTODATE on. One that differs from a Zabra leader's still logs and
 * acknowledges, because a txn states its result whatever the tree holds, but serves nobody. Whether it serves is fixed
 * for the role, so a change either way ends that, and the next sync compares the two trees afresh.
 *
 * Another leader's digests can be false alarms, and it cannot be asked. They only make a learner fetch again a snapshot
 * that no digest has ever vouched for.
 */
export class Agreement {
  readonly mayServe: boolean;

  constructor(
    private readonly context: Context,
    private readonly link: LeaderLink,
    private aclDifference: number,
  ) {
    const { history, divergence } = context;
    history.tree.endFuzziness();
    this.mayServe = !link.extension || this.agrees;
    divergence.isDisputed = !this.mayServe;
    if (this.mayServe) divergence.isProven = false;
    else this.report();
  }

  /** After each run of commits. */
  check(): void {
    const { history, divergence } = this.context;
    const { agrees } = this;
    if (agrees === this.mayServe || !this.link.channel.isOpen) return;
    if (this.link.extension) {
      divergence.isDisputed = !agrees;
      this.link.end(agrees ? "its tree agrees with the leader's again" : "its tree differs from the leader's");
    } else if (history.hasSuspectSnapshot) {
      this.link.end("the snapshot that it was sent does not match the leader's digests");
    }
  }

  /** False if the packet at which the channel stands is of another kind. */
  receive(): boolean {
    const { lineage, divergence } = this.context;
    const { type, data } = this.link.channel;
    if (type === Packet.ensembleId) {
      lineage.named(parseEnsembleId(data.copyOfRest().toString()));
    } else if (type === Packet.digest) {
      this.report();
    } else if (type === Packet.aclDigest) {
      this.answerAboutAcls();
    } else if (type === Packet.resync && !this.mayServe) {
      divergence.isProven = true;
      if (divergence.mayResync) this.link.end("a quorum agrees on another tree than this server's");
    } else {
      return false;
    }
    return true;
  }

  private get agrees(): boolean {
    return this.context.history.tree.digestDifference === 0n && this.aclDifference === 0;
  }

  /** The answer has the number of its question in place of a zxid. */
  private answerAboutAcls(): void {
    const { channel } = this.link;
    const difference = compareAcls(this.context.history, channel);
    if (difference === undefined) return;
    this.aclDifference = difference;
    channel.send(Packet.aclDigest, channel.data.long(), new Writer().longNumber(difference).written());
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
