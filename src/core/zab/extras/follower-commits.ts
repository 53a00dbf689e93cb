import type { Zxid } from "../../../base/zxid.ts";
import type { Leadership, LearnerHandler } from "../leader/learner-handler.ts";
import { NO_ZXID, Packet } from "../wire/packets.ts";

/**
 * A txn of the leader's epoch is committed once a quorum has it on disk, whoever knows that. So the leader tells each
 * follower that makes a quorum with it how far its own log is durable, and that follower commits what it has too. This
 * saves the ACK and the COMMIT on the way to a client. The learner's end is `Broadcast.applyCommits`.
 *
 * The leader is then not the first to know what is committed. Any txn on its disk may have been answered.
 */
export class FollowerCommits {
  /** What each follower was last told, on whichever link. */
  private readonly toldZxids = new Map<number, Zxid>();

  constructor(
    private readonly leader: Leadership,
    /** See `IdAssignment`. */
    private readonly isFirstChangeOpen: () => boolean,
  ) {}

  /** For a follower after UPTODATE that has been sent every proposal and commit, and so every change of members. */
  tellDurable(learner: LearnerHandler, committedZxid: Zxid): void {
    const { history, roster } = this.leader.context;
    const { durableZxid } = history;
    // An open change of members takes effect by the leader's word alone, and so does all that is behind it.
    if (durableZxid <= committedZxid || durableZxid <= learner.toldZxid || roster.proposed) return;
    if (!makesQuorum(this.leader, learner) || this.isFirstChangeOpen() || this.leader.hasEnded) return;
    learner.toldZxid = durableZxid;
    this.toldZxids.set(learner.id, durableZxid);
    learner.channel.send(Packet.durable, durableZxid);
  }

  /**
   * A synchronization ends at the leader's last commit. A follower that comes back may have answered later txns, and it
   * keeps them only if it still has its log and runs Zabra. Otherwise it waits until they are committed here too.
   */
  maySynchronize({ id, features, lastZxid }: LearnerHandler, committedZxid: Zxid): boolean {
    const toldZxid = this.toldZxids.get(id) ?? committedZxid;
    return toldZxid <= committedZxid || (features.followerCommits && lastZxid !== NO_ZXID);
  }
}

/** Whether this follower and the leader are a quorum, and the follower knows what to make of that. */
export function makesQuorum({ context: { roster } }: Leadership, learner: LearnerHandler): boolean {
  return learner.features.followerCommits && learner.isInStep && roster.isQuorum([roster.selfId, learner.id]);
}
