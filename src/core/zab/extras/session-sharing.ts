/**
 * Carries what members share about sessions outside the log: the key to their passwords (see `SessionPasswords`) and
 * their deadlines (see `LeaderDeadlines`). The class is the leader's end, and the two functions are a learner's.
 */

import { makeZxid } from "../../../base/zxid.ts";
import type { Context, RequestProcessor, SharedDeadlines } from "../context.ts";
import type { Leadership, LearnerHandler } from "../leader/learner-handler.ts";
import type { LeaderLink } from "../learner/leader-link.ts";
import { beatMs } from "../time-limits.ts";
import { NO_ZXID, Packet } from "../wire/packets.ts";

/**
 * The counter in the zxid of a `deadlines` packet that is the first on its link. That zxid's epoch, unless it is 0, is
 * the one whose table the leader lacks.
 */
const FIRST_TABLE = 1;

export class SessionSharing {
  private readonly previousEpoch: number;
  /** Set once the leader is established. */
  private deadlines: SharedDeadlines | undefined;
  private untilTableMs = 0;

  constructor(private readonly leader: Leadership) {
    this.previousEpoch = leader.context.history.currentEpoch;
  }

  /** Before the first packet of a learner's synchronization. */
  sendKey({ channel, features }: LearnerHandler): void {
    this.reviewMembers();
    if (features.sessionSharing) channel.send(Packet.sessionKey, NO_ZXID, this.leader.context.passwords.encode());
  }

  /** A table is of use only if no other leader has served since. */
  established(processor: RequestProcessor): void {
    this.deadlines = processor.shareDeadlines(
      [...this.leader.context.roster.committed.members.keys()],
      this.previousEpoch,
    );
  }

  /** Before a learner is told that it has caught up, and so before it serves. */
  welcome(learner: LearnerHandler): void {
    const table = learner.features.sessionSharing && this.makeTable();
    if (!table) return;
    // What is known of the members may have changed during its synchronization.
    this.sendKey(learner);
    learner.channel.send(Packet.deadlines, makeZxid(this.deadlines?.wantedEpoch ?? 0, FIRST_TABLE), table);
  }

  receive({ id, channel: { type, data } }: LearnerHandler): void {
    if (type === Packet.lastDeadlines) this.deadlines?.receiveTable(data);
    else if (this.deadlines?.receiveReport(id, data)) this.untilTableMs = 0;
  }

  beat(): void {
    const { config, deadlines } = this.leader.context;
    if (!this.deadlines) return;
    deadlines.beat();
    this.reviewMembers();
    this.untilTableMs -= beatMs(config);
    if (this.untilTableMs <= 0) this.sendTable();
  }

  /** Each tick, and as the leader hands over. A learner whose link is backed up makes do with its last table. */
  sendTable(): void {
    this.untilTableMs = this.leader.context.config.tickMs;
    const table = this.makeTable();
    for (const { channel } of this.recipients) {
      if (table && channel.stream.unsentBytes === 0) channel.send(Packet.deadlines, 0n, table);
    }
  }

  private get recipients(): LearnerHandler[] {
    return [...this.leader.learners.values()].filter(
      ({ features, hasCaughtUp }) => features.sessionSharing && hasCaughtUp,
    );
  }

  private makeTable(): Buffer | undefined {
    const { history, roster } = this.leader.context;
    const isMember = (id: number): boolean => roster.committed.members.has(id);
    return this.deadlines?.makeTable(history.currentEpoch, [...this.leader.learners.keys()], isMember);
  }

  private reviewMembers(): void {
    const { passwords } = this.leader.context;
    const isOld = (id: number): boolean | undefined => {
      const learner = this.leader.learners.get(id);
      return learner && !learner.features.sessionSharing;
    };
    if (!passwords.review(otherMembers(this.leader.context), isOld)) return;
    for (const { channel } of this.recipients) channel.send(Packet.sessionKey, NO_ZXID, passwords.encode());
  }
}

/** A leader that has sent no key by now has only ZooKeeper's passwords. */
export function beforeSynchronization(context: Context, { features }: LeaderLink): void {
  if (!features.sessionSharing) context.passwords.followOldLeader(otherMembers(context));
}

export function receiveDeadlines({ deadlines }: Context, { channel, epoch }: LeaderLink): void {
  const isFirst = channel.counter === FIRST_TABLE;
  const wanted = isFirst ? deadlines.encodedTableOf(channel.epoch) : undefined;
  const report = deadlines.answer(channel.data.copyOfRest(), epoch, isFirst);
  if (wanted) channel.send(Packet.lastDeadlines, NO_ZXID, wanted);
  if (report) channel.send(Packet.deadlines, NO_ZXID, report);
  channel.flush();
}

function otherMembers({ roster }: Context): number[] {
  return [...roster.committed.members.keys()].filter((id) => id !== roster.selfId);
}
