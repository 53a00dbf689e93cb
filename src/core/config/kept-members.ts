/**
 * The members under which a server last served, kept with its data in `version-2/members`. They decide what a quorum
 * is, whatever zoo.cfg lists by now: an acknowledged write is on a quorum of these, and of no others.
 */

import { FatalError, messageOf } from "../../base/assert.ts";
import type { Member } from "./member.ts";
import { Membership } from "./membership.ts";

export const KEPT_MEMBERS_FILE = "members";

export interface KeptMembers {
  readonly committed: Membership;
  /** A change that was accepted but not seen committed. */
  readonly proposed: Membership | undefined;
  /** Where the server was, which the memberships do not say once it has been removed. */
  readonly self?: Pick<Member, "host" | "electionPort">;
}

/** `epoch` is the latest that the server has promised, or is about to. */
export function keptMembersText({ committed, proposed, self }: KeptMembers, epoch: number): string {
  return JSON.stringify({ epoch, committed: committed.toString(), proposed: proposed?.toString(), self });
}

/** Undefined if ZooKeeper has served later epochs from this data, for it may have done so under other members. */
export function parseKeptMembers(text: string | undefined, currentEpoch: number): KeptMembers | undefined {
  if (text === undefined) return undefined;
  try {
    const { epoch, committed, proposed, self } = JSON.parse(text);
    if (epoch < currentEpoch) return undefined;
    return { committed: Membership.parse(committed), proposed: proposed && Membership.parse(proposed), self };
  } catch (error) {
    throw new FatalError(
      `version-2/${KEPT_MEMBERS_FILE} is damaged: ${messageOf(error)}. Run zabra repair, or on the last member that has data, zabra recover`,
    );
  }
}

/** For `zabra status`, while this server's zoo.cfg lists other members than those in force. */
export function pendingEdit(committed: Membership, listed: Membership, reconfigEnabled: boolean): string | undefined {
  if (listed.shape === committed.shape) return undefined;
  const remedy = reconfigEnabled
    ? "Only a reconfig changes them"
    : "The list takes effect on a quorum of the old voters, once most that stay and all new ones have been started with it, " +
      "and no quorum runs with the old one. Without a quorum it takes zabra recover";
  return `Its config lists ${describe(listed)}, and the ensemble has ${describe(committed)}. ${remedy}.`;
}

function describe({ members, voters, hasGroups }: Membership): string {
  const observers = [...members.keys()].filter((id) => !voters.includes(id));
  return `the voters ${voters}${hasGroups ? " in groups" : ""}${observers.length > 0 ? ` and the observers ${observers}` : ""}`;
}
