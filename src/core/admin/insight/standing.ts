/**
 * What `srvr` cannot say without upsetting the tools that parse it. A caller that sends "srvr+" gets it on one more
 * line. ZooKeeper takes no notice of the fifth byte, as of the line end in `echo srvr`.
 */

import type { Address } from "../../../base/ports.ts";
import { hex } from "../../../base/zxid.ts";
import { isWildcard } from "../../config/hosts.ts";
import type { Member } from "../../config/member.ts";
import type { Replica } from "../../server/replica.ts";
import { Learner } from "../../zab/learner/learner.ts";

export const STANDING_MARK = "+";
export const STANDING_LABEL = "Standing";

export interface MemberAddress {
  readonly id: number;
  readonly host: string;
  /** Undefined if there is no telling where it takes clients. */
  readonly port: number | undefined;
}

export interface Standing {
  readonly id: number;
  /** False once it has been removed, and until it has been added. */
  readonly isMember: boolean;
  /** What keeps it from its work, such as a repair. */
  readonly trouble: string | undefined;
  /** Which of its certificates end within weeks. */
  readonly expiry?: string | undefined;
  /** Set while its config lists other members than those in force. */
  readonly pendingEdit?: string | undefined;
  /** These two are what an election compares. */
  readonly epoch: number;
  readonly loggedZxid: string;
  /** Empty for a caller that could not read /zookeeper/config either. */
  readonly members: readonly MemberAddress[];
  /** For the same callers, as that node has it. */
  readonly membership?: string | undefined;
  /** It has accepted a change of members, and has not seen it committed. */
  readonly isChanging?: boolean;
  /** How far it is in taking its leader's history. */
  readonly progress?: string | undefined;
  /** Set while it turns clients away. */
  readonly usedUpLimit?: string | undefined;
}

/** `asked` is the address at which the caller reached this server. */
export function standingLine(replica: Replica, asked: Address, showsMembers: boolean): string {
  const { config, roster, database, trouble, peer, clients } = replica;
  const membership = showsMembers ? roster?.committed : undefined;
  const members = [...(membership?.members.values() ?? [])];
  // Where members have a plain port, that is the one that their lines name.
  const isSecure = asked.port === config.secureClientAddress?.port && config.clientAddress !== undefined;
  const standing: Standing = {
    id: config.serverId,
    isMember: roster?.committed.members.has(config.serverId) ?? true,
    trouble,
    expiry: showsMembers ? replica.expiry : undefined,
    pendingEdit: roster?.pendingEdit,
    epoch: roster ? database.currentEpoch : 0,
    loggedZxid: hex(database.loggedZxid),
    members: memberAddresses(
      isSecure ? members.map((member) => ({ ...member, client: undefined })) : members,
      asked.port,
    ),
    membership: membership?.toString(),
    isChanging: roster?.proposed !== undefined,
    progress: peer?.role instanceof Learner ? peer.role.progress : undefined,
    usedUpLimit: clients.connections.usedUpLimit,
  };
  return `${STANDING_LABEL}: ${JSON.stringify(standing)}\n`;
}

/** Without a client address in its `server.N` line, a member that has a host to itself is taken to use the usual port. */
export function memberAddresses(members: readonly Member[], usualPort: number | undefined): MemberAddress[] {
  return members.map(({ id, host, client }) => {
    const isAlone = members.every((other) => other.id === id || other.host !== host);
    return {
      id,
      host: client && !isWildcard(client.host) ? client.host : host,
      port: client?.port ?? (isAlone ? usualPort : undefined),
    };
  });
}
