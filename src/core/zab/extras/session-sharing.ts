/**
 * Carries what members share about sessions outside the log: the key to their passwords (see `SessionPasswords`) and
 * their deadlines (see `LeaderDeadlines`). The class is the leader's end, and the two functions are a learner's.
 */

import { makeZxid } from "../../../base/zxid.ts";
import { type Channel, NO_ZXID, Packet } from "../channel.ts";
import type { Context, RequestProcessor, SharedDeadlines } from "../context.ts";
import type { Features } from "../features.ts";
import type { LeaderLink } from "../learner/leader-link.ts";
import { beatMs } from "../time-limits.ts";

/**
 * The counter in the zxid of a `deadlines` packet that is the first on its link. That zxid's epoch, unless it is 0, is
 * the one whose table the leader lacks.
 */
const FIRST_TABLE = 1;

interface Recipient {
  readonly channel: Channel;
  readonly features: Features;
  readonly hasCaughtUp: boolean;
}

export class SessionSharing {
  private readonly previousEpoch: number;
  /** Set once the leader is established. */
  private deadlines: SharedDeadlines | undefined;
  private untilTableMs = 0;

  constructor(
    private readonly context: Context,
    private readonly learners: ReadonlyMap<number, Recipient>,
  ) {
    this.previousEpoch = context.history.currentEpoch;
  }

  /** Before the first packet of a learner's synchronization. */
  sendKey({ channel, features }: Recipient): void {
    this.reviewMembers();
    if (features.sessionSharing) channel.send(Packet.sessionKey, NO_ZXID, this.context.passwords.encode());
  }

  /** A table is of use only if no other leader has served since. */
  established(processor: RequestProcessor): void {
    this.deadlines = processor.shareDeadlines([...this.context.roster.committed.members.keys()], this.previousEpoch);
  }

  /** Before a learner is told that it has caught up, and so before it serves. */
  welcome(learner: Recipient): void {
    const table = learner.features.sessionSharing && this.makeTable();
    if (!table) return;
    // What is known of the members may have changed during its synchronization.
    this.sendKey(learner);
    learner.channel.send(Packet.deadlines, makeZxid(this.deadlines?.wantedEpoch ?? 0, FIRST_TABLE), table);
  }

  /** Takes the packet at which the learner's channel stands. */
  receive(id: number, { type, data }: Channel): void {
    if (type === Packet.lastDeadlines) this.deadlines?.receiveTable(data);
    else if (this.deadlines?.receiveReport(id, data)) this.untilTableMs = 0;
  }

  beat(): void {
    const { config, deadlines } = this.context;
    if (!this.deadlines) return;
    deadlines.beat();
    this.reviewMembers();
    this.untilTableMs -= beatMs(config);
    if (this.untilTableMs <= 0) this.sendTable();
  }

  /** Each tick, and as the leader hands over. A learner whose link is backed up makes do with its last table. */
  sendTable(): void {
    this.untilTableMs = this.context.config.tickMs;
    const table = this.makeTable();
    for (const { channel } of this.recipients) {
      if (table && channel.stream.unsentBytes === 0) channel.send(Packet.deadlines, 0n, table);
    }
  }

  private get recipients(): Recipient[] {
    return [...this.learners.values()].filter(({ features, hasCaughtUp }) => features.sessionSharing && hasCaughtUp);
  }

  private makeTable(): Buffer | undefined {
    return this.deadlines?.makeTable(this.context.history.currentEpoch, [...this.learners.keys()]);
  }

  private reviewMembers(): void {
    const { passwords } = this.context;
    const isOld = (id: number): boolean | undefined => {
      const learner = this.learners.get(id);
      return learner && !learner.features.sessionSharing;
    };
    if (!passwords.review(otherMembers(this.context), isOld)) return;
    for (const { channel } of this.recipients) channel.send(Packet.sessionKey, NO_ZXID, passwords.encode());
  }
}

/** Call it for each packet that may be the first of a synchronization. Returns true if the packet was the key. */
export function receiveSessionKey(context: Context, { channel, features }: LeaderLink): boolean {
  if (!features.sessionSharing) context.passwords.followOldLeader(otherMembers(context));
  if (channel.type !== Packet.sessionKey) return false;
  context.passwords.adopt(channel.data, false);
  return true;
}

/** Call it for each packet after UPTODATE that is not about a txn. Returns true if the packet is dealt with. */
export function receiveAboutSessions({ deadlines, passwords }: Context, link: LeaderLink): boolean {
  const { channel, epoch } = link;
  if (channel.type === Packet.ping) deadlines.beat();
  if (channel.type === Packet.sessionKey) {
    passwords.adopt(channel.data, true);
    return true;
  }
  if (channel.type !== Packet.deadlines) return false;
  const isFirst = channel.counter === FIRST_TABLE;
  const wanted = isFirst ? deadlines.encodedTableOf(channel.epoch) : undefined;
  const report = deadlines.answer(channel.data.copyOfRest(), epoch, isFirst);
  if (wanted) channel.send(Packet.lastDeadlines, NO_ZXID, wanted);
  if (report) channel.send(Packet.deadlines, NO_ZXID, report);
  channel.flush();
  return true;
}

function otherMembers({ roster }: Context): number[] {
  return [...roster.committed.members.keys()].filter((id) => id !== roster.selfId);
}
