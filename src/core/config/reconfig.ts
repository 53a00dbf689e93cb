import type { Address } from "../../base/ports.ts";
import type { ReconfigRequest } from "../../protocol/requests.ts";
import type { Config } from "./config.ts";
import { isLoopback, isWildcard, javaAddressText } from "./hosts.ts";
import { type Member, MembershipError, memberText, parseMember, parseWhole } from "./member.ts";
import { Membership } from "./membership.ts";
import { splitList } from "./properties.ts";

/** The membership that a reconfig asks for, still with the current version. The caller checks `fromVersion`. */
export function changeMembership(
  current: Membership,
  request: ReconfigRequest,
  { standaloneEnabled, clientAddress }: Pick<Config, "standaloneEnabled" | "clientAddress">,
): Membership {
  const joiners = request.members === null ? splitList(request.joining ?? "").map(parseJoiner) : [];
  // ZooKeeper asks for the port always, but where the leader has only a secure one there is no plain one to name.
  const portless = clientAddress && joiners.find(({ client }) => !client);
  if (portless) throw new MembershipError(`server.${portless.id}: a joining server needs a client port`);
  const next =
    request.members === null
      ? changeIncrementally(current, joiners, splitList(request.leaving ?? ""))
      : Membership.parse(request.members.replaceAll(",", "\n"));
  // With standaloneEnabled, a lone voter would come back from a restart as a standalone server.
  const fewest = standaloneEnabled ? 2 : 1;
  if (next.voters.length < fewest) throw new MembershipError(`the ensemble must keep at least ${fewest} voting`);
  if (!next.isQuorum(next.voters)) throw new MembershipError("not even all the voters would be a quorum");
  return next.withVersion(current.version);
}

function changeIncrementally(current: Membership, joining: Member[], leaving: string[]): Membership {
  if (current.hasGroups) throw new MembershipError("an ensemble with groups can only be given a whole new membership");
  const members = new Map(current.members);
  for (const id of leaving) members.delete(parseWhole("leaving server", id));
  const joiners = joining.map((joiner) => `server.${joiner.id}=${memberText(joiner)}`);
  for (const joiner of Membership.parse(joiners.join("\n")).members.values()) {
    members.delete(joiner.id);
    for (const other of members.values()) refuseSharedAddress(joiner, other);
    members.set(joiner.id, joiner);
  }
  return Membership.of(members.values());
}

function parseJoiner(line: string): Member {
  const [key, value, extra] = line.split("=").map((part) => part.trim());
  if (!key || !value || extra) throw new MembershipError(`${JSON.stringify(line)} is not of the form server.N=address`);
  // PrepRequestProcessor takes whatever follows the last dot, so a bare id will do.
  return parseMember(parseWhole(key, key.slice(key.lastIndexOf(".") + 1)), value);
}

function refuseSharedAddress(joiner: Member, other: Member): void {
  const taken = routableAddresses(other);
  const shared = routableAddresses(joiner).find((address) => taken.includes(address));
  if (shared) throw new MembershipError(`server.${joiner.id}: server.${other.id} already has ${shared}`);
}

/** Wildcard and loopback addresses mean something else on each host, so QuorumServer lets members share them. */
function routableAddresses({ host, quorumPort, electionPort, client }: Member): string[] {
  const addresses: Address[] = [{ host, port: quorumPort }, { host, port: electionPort }, ...(client ? [client] : [])];
  return addresses
    .filter((address) => !isWildcard(address.host) && !isLoopback(address.host))
    .map((address) => javaAddressText(address).toLowerCase());
}
