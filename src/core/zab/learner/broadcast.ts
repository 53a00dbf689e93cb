import { earlier, makeZxid } from "../../../base/zxid.ts";
import { NO_ZXID, Packet } from "../channel.ts";
import type { Context, RoleListener } from "../context.ts";
import { receiveAboutSessions } from "../extras/session-sharing.ts";
import { readSuccession } from "../succession.ts";
import { Agreement } from "./agreement.ts";
import { Forwarder } from "./forwarder.ts";
import type { LeaderLink } from "./leader-link.ts";
import type { CaughtUp } from "./synchronization.ts";

/** Phase 3, at a learner: it logs proposals, acknowledges them once they are durable, and applies what is committed. */
export class Broadcast {
  private readonly agreement: Agreement;
  readonly forwarder: Forwarder;
  /** A Zabra leader holds back what comes during a sync until after UPTODATE, and says when that has been sent. */
  private awaitsBacklog: boolean;
  private isServing = false;

  constructor(
    private readonly context: Context,
    private readonly listener: RoleListener,
    private readonly link: LeaderLink,
    private readonly caughtUp: CaughtUp,
  ) {
    const { channel, extension, leaderId, epoch } = link;
    const maxRequestBytes = context.roster.limits.of(leaderId);
    this.forwarder = new Forwarder(channel, extension?.resumesLoggedAfter, maxRequestBytes, context.ports.clock);
    this.awaitsBacklog = extension !== undefined;
    channel.send(Packet.ack, makeZxid(epoch, 0));
    this.agreement = new Agreement(context, link, caughtUp.aclDifference);
    const { list } = context.roster;
    if (list && link.features.listEdits) channel.send(Packet.list, NO_ZXID, Buffer.from(list.toString()));
    this.forwarder.flushSoon();
    this.acknowledge();
    this.serveIfReady();
  }

  receive(): void {
    const { proposals } = this.caughtUp;
    for (let hasOther = true; hasOther; ) {
      hasOther = proposals.receiveUntilOther();
      this.agreement.check();
      this.serveIfReady();
      if (hasOther && this.link.channel.isOpen && !this.agreement.receive()) this.receiveOther();
    }
    if (proposals.keptZxid !== undefined) this.acknowledge();
  }

  /** Java wants an ack for each proposal, in order, even for one that is already committed. */
  acknowledge(): void {
    const { channel } = this.link;
    const { acks, proposals } = this.caughtUp;
    const { roster, history } = this.context;
    if (!acks || !channel.isOpen) return;
    // A reconfig txn that the leader sends again is in the log already, ahead of its membership's file.
    if (!roster.isSaved) {
      history.whenDurable(() => this.acknowledge());
      return;
    }
    const zxid = earlier(history.durableZxid, proposals.receivedZxid);
    acks.through(zxid);
    for (let txn = acks.next(); txn; txn = acks.next()) channel.sendAbout(Packet.ack, txn);
    this.context.events.acknowledged?.(zxid);
    channel.flush();
  }

  private receiveOther(): void {
    const { link, forwarder } = this;
    if (link.channel.type === Packet.caughtUp) {
      this.awaitsBacklog = false;
    } else if (link.channel.type === Packet.handover) {
      const succession = readSuccession(link.channel.data);
      this.listener.succession = succession;
      link.end(`the leader handed over to server ${succession.heir}`, succession.heir);
    } else if (!receiveAboutSessions(this.context, link)) {
      forwarder.receive();
    }
  }

  /** A restart applies the whole log, so the tree may be ahead of what this leader has committed. */
  private serveIfReady(): void {
    const { history, application } = this.context;
    if (this.isServing || this.awaitsBacklog || !this.link.channel.isOpen) return;
    if (history.appliedZxid > this.caughtUp.proposals.committedZxid) return;
    this.isServing = true;
    if (this.agreement.mayServe) application.follow(this.forwarder);
    this.listener.established(this.link.leaderId, this.link.epoch);
  }
}
