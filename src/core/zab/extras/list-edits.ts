/**
 * An edited list in zoo.cfg is only a proposal. The leader turns it into a reconfig, which commits on a quorum of the
 * old voters and one of the new, once enough members have been started with it. The lists also say who may be sent
 * data. The class is the leader's end, and the three functions after it are a learner's.
 */

import { makeZxid } from "../../../base/zxid.ts";
import { isWildcard } from "../../config/hosts.ts";
import type { Membership } from "../../config/membership.ts";
import type { Context, RequestProcessor } from "../context.ts";
import type { Leadership, LearnerHandler, LearnerInfo } from "../leader/learner-handler.ts";
import type { LeaderLink } from "../learner/leader-link.ts";
import { parsePeersMembership } from "../reconfig.ts";
import { NO_CHANGES } from "../roster.ts";
import { NO_ZXID, Packet } from "../wire/packets.ts";
import { Outsiders } from "./outsiders.ts";
import type { ReadBarriers } from "./read-barriers.ts";

export class ListEdits {
  private readonly lists = new WeakMap<LearnerHandler, Membership>();
  private readonly outsiders: Outsiders;

  constructor(
    private readonly leader: Leadership,
    barriers: ReadBarriers,
  ) {
    this.outsiders = new Outsiders(leader.context, barriers);
  }

  /** A reconfig may count on these. */
  get readyOutsiders(): number[] {
    return this.outsiders.readyIds;
  }

  receive(learner: LearnerHandler): void {
    this.lists.set(learner, parsePeersMembership(learner.channel.data.copyOfRest().toString()));
  }

  /** By the membership, by a change that is open, or by a member's list. */
  isNamed(id: number): boolean {
    const { roster } = this.leader.context;
    const members = [...this.leader.learners.values()].filter((learner) => roster.committed.members.has(learner.id));
    return roster.member(id) !== undefined || members.some((member) => this.lists.get(member)?.members.has(id));
  }

  /** For a learner that has connected. True if it must wait until it is named. */
  holdsBack(info: LearnerInfo): boolean {
    if (!this.isNamed(info.id)) {
      this.outsiders.add(info);
      return true;
    }
    this.leader.context.roster.met(info.id, info.features.listEdits);
    this.takeOwnIfMixed();
    return false;
  }

  /** Beside a voter that knows only its own list, this server goes by its own too. That may make other quorums. */
  takeOwnIfMixed(): void {
    const { roster } = this.leader.context;
    const hasChanged = roster.isMixed && roster.takeList(NO_CHANGES, "before the next txn");
    if (hasChanged) this.leader.end("it must go by its own list");
  }

  admitNamed(): void {
    for (const info of this.outsiders.takeNamed((id) => this.isNamed(id))) this.leader.admit(info);
  }

  /** `processor` is set once the leader is established. */
  beat(processor: RequestProcessor | undefined): void {
    const { leader } = this;
    const { roster } = leader.context;
    this.outsiders.beat();
    this.admitNamed();
    if (!processor || !roster.list || roster.proposed || roster.isMixed || leader.hasEnded) return;
    const lists = new Map([[roster.selfId, roster.list]]);
    for (const learner of leader.learners.values()) {
      const list = this.lists.get(learner);
      if (list && learner.hasCaughtUp && !learner.isDisputed) lists.set(learner.id, list);
    }
    const list = agreedList(roster.committed, lists);
    if (!list) return;
    roster.ignoredVersion = 0n;
    processor.changeMembers(list);
  }

  close(): void {
    this.outsiders.close();
  }
}

/** At LEADERINFO. A leader that names no members wants each server to go by its own list. */
export function takeListIfTold({ roster }: Context, { features, extension, epoch }: LeaderLink): void {
  const members = features.listEdits ? extension?.members : undefined;
  roster.ignoredVersion = 0n;
  // A Zabra leader may yet come to change the members in this epoch, once all of them understand that.
  if (!members) roster.takeList(features.listEdits ? makeZxid(epoch, 0) : NO_CHANGES, "now");
}

/**
 * At NEWLEADER, which names the latest membership that the leader has. If the leader knows nothing of this server's,
 * that came from a history that has been discarded, and the leader's takes its place.
 */
export function takeLeadersMembers({ roster }: Context, { features, extension }: LeaderLink, latest: Membership): void {
  const members = roster.list && features.listEdits ? extension?.members : undefined;
  const { version, shape } = roster.committed;
  const isUnknown = version > latest.version || (version === latest.version && shape !== latest.shape);
  if (members && isUnknown) roster.adopt(parsePeersMembership(members), "now");
}

/** After UPTODATE. */
export function sendList({ roster: { list } }: Context, { channel, features }: LeaderLink): void {
  if (list && features.listEdits) channel.send(Packet.list, NO_ZXID, Buffer.from(list.toString()));
}

/** The membership to change to, if there is one. `lists` are by the ids of the servers that have them. */
function agreedList(committed: Membership, lists: ReadonlyMap<number, Membership>): Membership | undefined {
  // One member's mistake must not put out the others: while a quorum of them lists the members as they are, they stay.
  if (committed.isQuorum([...lists].filter(([, list]) => list.shape === committed.shape).map(([id]) => id)))
    return undefined;
  for (const list of lists.values()) {
    if (list.shape === committed.shape) continue;
    const backers = [...lists].filter(([, other]) => other.shape === list.shape);
    const ids = backers.map(([id]) => id);
    // Most of the old voters must want it, or most of those that stay. Those cannot want the way back as well.
    const staying = list.voters.filter((id) => committed.isVoter(id));
    const hasStaying = 2 * staying.filter((id) => ids.includes(id)).length > staying.length;
    const isWanted = (hasStaying || committed.isQuorum(ids)) && list.isQuorum(ids);
    // A new voter that is not there yet would only make the quorum harder to reach.
    const isReady = list.voters.every((id) => committed.isVoter(id) || ids.includes(id));
    if (!isWanted || !isReady) continue;
    // A member may list itself by a wildcard, which tells the others nothing.
    return list.withAddresses((id) =>
      backers.map(([, other]) => other.members.get(id)).find((member) => member && !isWildcard(member.host)),
    );
  }
  return undefined;
}
