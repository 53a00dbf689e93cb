/** What grants let a client do. It shares nothing with the server's rules. */

import type { Identity } from "../../../src/protocol/records.ts";
import type { Caller } from "./access.ts";

export const GRANTS_PATH = "/zookeeper/grants";

type Nodes = ReadonlyMap<string, { readonly data: Buffer }>;

export interface ListedUser {
  readonly name: string;
  readonly identities: readonly Identity[];
  readonly grants: readonly { readonly path: string; readonly access: string }[];
  readonly limits: object;
}

function isOperator({ identities }: Caller): boolean {
  return identities.some(({ scheme }) => scheme === "super");
}

/** The users that it is, with `anyone`. Undefined if grants do not hold it back. */
export function usersOf(nodes: Nodes, caller: Caller): ListedUser[] | undefined {
  const list = nodes.get(GRANTS_PATH);
  if (!list || isOperator(caller)) return undefined;
  const holds = ({ id }: Identity): boolean => caller.identities.some((held) => held.id === id);
  const { users } = JSON.parse(list.data.toString()) as { users: ListedUser[] };
  return users.filter((user) => (user.name === "anyone" ? user.grants.length > 0 : user.identities.some(holds)));
}

export function isGranted(nodes: Nodes, caller: Caller, path: string, access: "r" | "rw"): boolean {
  const grants = grantsOf(nodes, caller);
  if (!grants) return true;
  if (path.startsWith("/zookeeper") && (access === "rw" || path === GRANTS_PATH)) return false;
  return grants.some((grant) => grant.access.includes(access) && (grant.path === "/" || isAtOrBelow(path, grant.path)));
}

/** Whether one of its grants is at this path, above it or below it. */
export function leadsToGrant(nodes: Nodes, caller: Caller, path: string): boolean {
  const tops = grantsOf(nodes, caller)?.map((grant) => grant.path) ?? [];
  return isGranted(nodes, caller, path, "r") || tops.some((top) => isAtOrBelow(top, path));
}

/** Each comes with the right to read its quota. */
function grantsOf(nodes: Nodes, caller: Caller): ListedUser["grants"] | undefined {
  return usersOf(nodes, caller)
    ?.flatMap((user) => user.grants)
    .flatMap((grant) => [grant, { path: `/zookeeper/quota${grant.path}`, access: "r" }]);
}

function isAtOrBelow(path: string, top: string): boolean {
  return `${path}/`.startsWith(`${top}/`);
}
