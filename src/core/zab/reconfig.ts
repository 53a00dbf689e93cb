/** The parts of a change of membership that Zab must understand. */

import type { Zxid } from "../../base/zxid.ts";
import { Code } from "../../protocol/codes.ts";
import { DecodeError, Reader } from "../../protocol/jute.ts";
import type { ReconfigRequest } from "../../protocol/requests.ts";
import { TXN_HEADER_BYTES } from "../../protocol/txn-header.ts";
import { MembershipError } from "../config/member.ts";
import { Membership } from "../config/membership.ts";
import { changeMembership } from "../config/reconfig.ts";
import type { Leadership } from "./leader/learner-handler.ts";

/** The membership's text, or an error code. `outsiders` wait to be added, and will vote once they are. */
export function planReconfig(
  leader: Leadership,
  request: ReconfigRequest,
  zxid: Zxid,
  outsiders: readonly number[],
): string | number {
  const { roster, config, ports } = leader.context;
  const others = [...leader.learners.values()].map(({ id, info }) => ({
    server: id,
    cause: info.extension?.whyReadOnly,
  }));
  const unable = [{ server: roster.selfId, cause: config.whyReadOnly }, ...others].find(({ cause }) => cause);
  if (unable?.cause) {
    ports.log.warn("Refused a reconfig that a member could not save", { server: unable.server, cause: unable.cause });
    return Code.ReconfigDisabled;
  }
  // One that was just made an observer is about to hang up, and would never vote for the change.
  const followers = [...leader.followers(({ id }) => roster.member(id)?.role !== "observer"), ...outsiders];
  if (roster.proposed) return Code.ReconfigInProgress;
  if (request.fromVersion !== -1n && request.fromVersion !== roster.committed.version) return Code.BadVersion;
  try {
    const next = changeMembership(roster.committed, request, config);
    return next.isQuorum(followers) ? next.withVersion(zxid).toString() : Code.NewConfigNoQuorum;
  } catch (error) {
    if (error instanceof MembershipError) return Code.BadArguments;
    throw error;
  }
}

/** A reconfig txn has the body of a setData: the config node's path, then the text. */
export function membershipIn(txn: Reader): Membership {
  const body = new Reader().point(txn, txn.offset + TXN_HEADER_BYTES, txn.end);
  body.buffer();
  return parsePeersMembership(body.string());
}

export function parsePeersMembership(text: string): Membership {
  try {
    const membership = Membership.parse(text);
    if (membership.voters.length === 0) throw new MembershipError("it has no voter");
    return membership;
  } catch (error) {
    throw error instanceof MembershipError ? new DecodeError(`the leader's membership: ${error.message}`) : error;
  }
}

/** Whether a leader can go on leading: it must still vote, and on the same address. */
export function keepsOffice(leader: number, before: Membership, after: Membership): boolean {
  const old = before.members.get(leader);
  const next = after.members.get(leader);
  return after.canLead(leader) && old?.host === next?.host && old?.quorumPort === next?.quorumPort;
}
