/** The users and their grants, as they are stored: one node that holds JSON. */

import { messageOf } from "../../base/assert.ts";
import { Permission } from "../../protocol/codes.ts";
import { pathProblem } from "../../protocol/paths.ts";
import type { Acl, Identity } from "../../protocol/records.ts";
import { isProven, isValidId } from "./schemes.ts";

export const GRANTS_PATH = "/zookeeper/grants";
/**
 * The node counts only with this ACL. No other node may have it, and a leader that does not enforce grants refuses it.
 * So nobody can close an ensemble through a ZooKeeper leader, and a ZooKeeper that opens the data hides the node.
 */
export const GRANTS_ACL: readonly Acl[] = [{ perms: Permission.all, scheme: "super", id: "" }];
/** A member answers users only if it had all that was committed this long ago. A change is in force after this time. */
export const GRANTS_LEASE_MS = 1000;

/** Its grants are everyone's. Its limits hold for the connections that are no other user. */
export const ANYONE = "anyone";
/** A user's own certificate has this in its subject, and then a random number that no later user gets. */
export const ISSUED_UNIT = "zabra-user-";
export const LIMIT_NAMES = ["connections", "watches", "rate"] as const;

const NAME = /^[A-Za-z0-9][\w.-]{0,63}$/;
const MAX_GRANTS = 100;

export interface Grant {
  readonly path: string;
  readonly access: "r" | "rw";
}

export interface User {
  readonly name: string;
  /** A connection that holds any of them is this user. */
  readonly identities: readonly Identity[];
  /** What DIGEST-MD5 needs in place of the password. It is enough to log in with, so it is never shown. */
  readonly passwordHash?: string | undefined;
  readonly grants: readonly Grant[];
  /** On each member. The rate is in requests a second. */
  readonly limits: Readonly<Partial<Record<(typeof LIMIT_NAMES)[number], number>>>;
}

export function encodeUsers(users: readonly User[]): string {
  return JSON.stringify({ users });
}

/** Returns what is wrong, if the text is not a valid list. */
export function decodeUsers(text: string): readonly User[] | string {
  try {
    const { users } = JSON.parse(text) as { users: User[] };
    const keys = users.flatMap(keysOf).sort();
    const repeated = keys.find((key, at) => key === keys[at + 1]);
    return users.map(problemOf).find(Boolean) ?? (repeated ? `${repeated} belongs to two users` : users);
  } catch (error) {
    return error instanceof SyntaxError ? "it is not JSON" : `it is no list of users: ${messageOf(error)}`;
  }
}

export function identityText({ scheme, id }: Identity): string {
  return `${scheme}:${id}`;
}

/** What no other user may have. A password proves the `sasl` identity of its user's name. */
function keysOf({ name, identities, passwordHash }: User): string[] {
  return [...new Set([name, ...identities.map(identityText), ...(passwordHash ? [`sasl:${name}`] : [])])];
}

/** Throws TypeError if a field has the wrong type. */
function problemOf({ name, identities, passwordHash, grants, limits }: User): string | undefined {
  if (!name.match(NAME)) return "a user's name has up to 64 letters, digits, dots, dashes and underscores";
  // A SASL user of that name passes every ACL that names a SASL user.
  if (name === "super") return "the name super is reserved";
  if (name === ANYONE && (identities.length > 0 || passwordHash)) return `${ANYONE} can have no login`;
  if (passwordHash !== undefined && !passwordHash.match(/^[0-9a-f]{32}$/)) return `${name} has a malformed password`;
  const invalid = identities.find((each) => !isProven(each.scheme) || !each.id.trim() || !isValidId(each));
  if (invalid) return `${identityText(invalid)} is no valid x509, sasl or digest identity`;
  if (grants.length > MAX_GRANTS) return `a user can have at most ${MAX_GRANTS} grants`;
  for (const { path, access } of grants) {
    if (access !== "r" && access !== "rw") return "a grant is r or rw";
    const problem = `${path}/`.startsWith("/zookeeper/") ? "It belongs to the operators" : pathProblem(path);
    if (problem) return `${JSON.stringify(path)} cannot be granted. ${problem}`;
  }
  const wrong = LIMIT_NAMES.find((key) => limits[key] !== undefined && !(limits[key] >= 1));
  return wrong && `the limit on ${wrong} is not a positive number`;
}
