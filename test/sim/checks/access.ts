/** Who the simulated clients are, and what ACLs let them do. It shares nothing with the server's rules. */

import { createHash } from "node:crypto";
import { Permission } from "../../../src/protocol/codes.ts";
import type { Acl, Identity } from "../../../src/protocol/records.ts";

export const OPEN_ACL: readonly Acl[] = [{ perms: Permission.all, scheme: "world", id: "anyone" }];

export const USERS = ["alice", "bob"] as const;

/** zoo.cfg names this user's digest, so no ACL keeps it out. */
export const SUPER_USER = "super";

/** Each range that an ACL may name, and how the addresses in it begin. */
export const IP_RANGES: Readonly<Record<string, string>> = { "192.0.2.0/24": "192.0.2.", "2001:db8::/32": "2001:db8:" };

/** Odd clients have an IPv4 address and even ones an IPv6 address, spelled as Java does. */
export function addressOfClient(number: number): string {
  return number % 2 === 1 ? `192.0.2.${number}` : `2001:db8:0:0:0:0:0:${number}`;
}

export function credentialOf(user: string): Buffer {
  return Buffer.from(`${user}:password`);
}

export function digestOf(user: string): string {
  return `${user}:${createHash("sha1").update(credentialOf(user)).digest("base64")}`;
}

/** A connection's identities once it has also proved to be this user. */
export function withUser(identities: readonly Identity[], user: string): readonly Identity[] {
  const id = digestOf(user);
  if (identities.some((held) => held.id === id)) return identities;
  return [...identities, { scheme: "digest", id }, ...(user === SUPER_USER ? [{ scheme: "super", id: "" }] : [])];
}

/** Whose request it is. */
export interface Caller {
  readonly identities: readonly Identity[];
  /** The servers run with `skipACL`. */
  readonly skipsAcls: boolean;
}

/** Any one of the permissions will do. */
export function allows(acl: readonly Acl[], permissions: number, { identities, skipsAcls }: Caller): boolean {
  if (skipsAcls || identities.some(({ scheme }) => scheme === "super")) return true;
  const names = ({ scheme, id }: Acl, held: Identity): boolean =>
    held.scheme === scheme && (held.id === id || held.id.startsWith(IP_RANGES[id] ?? "no range"));
  return acl.some(
    (entry) => entry.perms & permissions && (entry.scheme === "world" || identities.some((held) => names(entry, held))),
  );
}

/** The ACL to store, in which `auth` has become the caller's users. Undefined if it is invalid. */
export function resolveAcl(acl: readonly Acl[], { identities }: Caller): readonly Acl[] | undefined {
  const users = identities.filter(({ scheme }) => scheme === "digest");
  if (acl.length === 0 || (users.length === 0 && acl.some(({ scheme }) => scheme === "auth"))) return undefined;
  return acl.flatMap((entry) => (entry.scheme === "auth" ? users.map((user) => ({ ...entry, ...user })) : entry));
}
