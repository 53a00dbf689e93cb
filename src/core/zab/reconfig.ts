/** The parts of a change of membership that Zab must understand. */

import type { Zxid } from "../../base/zxid.ts";
import { Code } from "../../protocol/codes.ts";
import { DecodeError, Reader } from "../../protocol/jute.ts";
import type { ReconfigRequest } from "../../protocol/requests.ts";
import { TXN_HEADER_BYTES } from "../../protocol/txn-header.ts";
import type { Config } from "../config/config.ts";
import { MembershipError } from "../config/member.ts";
import { Membership } from "../config/membership.ts";
import { changeMembership } from "../config/reconfig.ts";
import type { Roster } from "./roster.ts";

/** The membership's text, or an error code. `followers` are the servers in step with the leader, and itself. */
export function planReconfig(
  request: ReconfigRequest,
  zxid: Zxid,
  roster: Roster,
  followers: readonly number[],
  config: Config,
): string | number {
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
    return Membership.parse(text);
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
