/**
 * The members under which a server last served, kept with its data in `version-2/members`. They decide what a quorum
 * is, whatever zoo.cfg lists by now: an acknowledged write is on a quorum of these, and of no others.
 */

import { FatalError, messageOf } from "../../base/assert.ts";
import type { Config } from "./config.ts";
import { isWildcard } from "./hosts.ts";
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

/** What a server with this config goes on under, or undefined for what the config says. Throws if it must not start. */
export function membersInForce(
  config: Config,
  text: string | undefined,
  currentEpoch: number,
): KeptMembers | undefined {
  const kept = parse(text, currentEpoch);
  if (!kept) return undefined;
  const { membership: listed, reconfigEnabled, file, dataDir } = config;
  const { committed, proposed } = kept;
  if (!listed) {
    // Writes that a member took alone would be lost when it joined the others again, and it may lack some of theirs.
    const voters = new Set([...committed.voters, ...(proposed?.voters ?? [])]);
    if (voters.size <= 1) return undefined;
    throw new FatalError(
      `${dataDir} holds the data of a member of an ensemble with the voters ${[...voters]}. Put its server.N lines back. ` +
        `To go on alone, and give up what only the others hold, run: zabra recover ${file}`,
    );
  }
  // With `reconfigEnabled`, ZooKeeper's own files say as much or more, unless a person or a script has written them anew.
  const isSame = listed.version === committed.version && listed.shape === committed.shape;
  if (reconfigEnabled && (listed.version > committed.version || isSame)) return undefined;
  const hasLatestAddresses = !reconfigEnabled || listed.version === 0n || listed.version === committed.version;
  const ids = [...committed.members.keys(), ...(proposed?.members.keys() ?? [])];
  if (!hasLatestAddresses || ids.some((id) => !listed.members.has(id))) refuseIfCopied(config, listed, kept);
  if (!hasLatestAddresses) return kept;
  const listedAs = (id: number): Member | undefined => listed.members.get(id);
  return { committed: committed.withAddresses(listedAs), proposed: proposed?.withAddresses(listedAs) };
}

/** Data that was copied to other machines must not make them dial the members of the ensemble that it came from. */
function refuseIfCopied({ file, serverId }: Config, listed: Membership, { committed, self }: KeptMembers): void {
  const hasStayed = ({ id, host, electionPort }: Member): boolean => {
    const before = (id === serverId && self) || committed.members.get(id);
    return !isWildcard(host) && before?.host === host && before.electionPort === electionPort;
  };
  if ([...listed.members.values()].some(hasStayed)) return;
  throw new FatalError(
    `${file}: the data is of an ensemble with the voters ${committed.voters}, and this list shares no address with it. ` +
      `Change the addresses first, and then the members. To begin a new ensemble with this data, run: zabra recover ${file}`,
  );
}

/** Undefined if ZooKeeper has served later epochs from this data, for it may have done so under other members. */
function parse(text: string | undefined, currentEpoch: number): KeptMembers | undefined {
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
