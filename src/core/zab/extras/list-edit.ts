/**
 * An edited list in zoo.cfg is only a proposal. The leader turns it into a reconfig, which commits on a quorum of the
 * old voters and one of the new, once enough members have been started with it.
 */

import { isWildcard } from "../../config/hosts.ts";
import type { Membership } from "../../config/membership.ts";

/** The lists of the leader and of the learners that have caught up with it, by their ids. */
export type Lists = ReadonlyMap<number, Membership>;

/** The membership to change to, if there is one. */
export function agreedList(committed: Membership, lists: Lists): Membership | undefined {
  for (const list of lists.values()) {
    if (list.shape === committed.shape) continue;
    const backers = [...lists].filter(([, other]) => other.shape === list.shape);
    const ids = backers.map(([id]) => id);
    // Most of the voters that stay must want it. They cannot want the way back as well, so the change stands.
    const staying = list.voters.filter((id) => committed.isVoter(id));
    const isWanted = 2 * staying.filter((id) => ids.includes(id)).length > staying.length && list.isQuorum(ids);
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

/** For `zabra status`, while this server's zoo.cfg lists other members than those in force. */
export function pendingEdit(committed: Membership, listed: Membership, reconfigEnabled: boolean): string | undefined {
  if (listed.shape === committed.shape) return undefined;
  const remedy = reconfigEnabled
    ? "Only a reconfig changes them"
    : "A list takes effect once most of the voters that stay, and all new ones, have been started with it";
  return `Its config lists ${describe(listed)}, and the ensemble has ${describe(committed)}. ${remedy}.`;
}

function describe({ members, voters, hasGroups }: Membership): string {
  const observers = [...members.keys()].filter((id) => !voters.includes(id));
  return `the voters ${voters}${hasGroups ? " in groups" : ""}${observers.length > 0 ? ` and the observers ${observers}` : ""}`;
}
