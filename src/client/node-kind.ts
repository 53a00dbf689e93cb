import type { Reader } from "../protocol/jute.ts";
import { type NodeKind, readNodeKind } from "../protocol/node-kind.ts";
import { type Acl, readAcl, readStat, type Stat } from "../protocol/records.ts";

const told = new WeakMap<Stat, NodeKind | undefined>();

export function readAclReply(body: Reader): { acl: Acl[]; stat: Stat } {
  const reply = { acl: body.vector(readAcl), stat: readStat(body) };
  told.set(reply.stat, readNodeKind(body));
  return reply;
}

/** For the very Stat that `getAcl` gave. Undefined if the node is not ephemeral and the server tells no more. */
export function kindOf(stat: Stat): NodeKind | undefined {
  return stat.ephemeralOwner === 0n ? told.get(stat) : { kind: "ephemeral" };
}
