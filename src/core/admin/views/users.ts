/** Who may do what. A user sees only itself, and what is granted to anyone. */

import { Permission } from "../../../protocol/codes.ts";
import type { Identity } from "../../../protocol/records.ts";
import { passwordIdentity } from "../../auth/grants.ts";
import { withoutHash } from "../../auth/schemes.ts";
import { ANYONE, identityText, type User } from "../../auth/users.ts";
import { seesAll, type Viewer } from "./access.ts";
import type { Rights, UserList } from "./answers.ts";

const PERMISSIONS = [Permission.read, Permission.write, Permission.create, Permission.delete, Permission.admin];

export function userList(viewer: Viewer): UserList {
  const { security, superDigest } = viewer.replica.config;
  const users = usersInSight(viewer).map(({ name, identities, passwordHash, grants, limits }) => {
    const logins = identities.map((identity) => identityText(withoutHash({ ...identity, perms: 0 })));
    return { name, grants, limits, logins: passwordHash ? [...logins, "a password"] : logins };
  });
  const operators = [
    ...(security.x509SuperUser === undefined ? [] : [`x509:${security.x509SuperUser}`]),
    ...security.saslSuperUsers.map((name) => `sasl:${name}`),
    ...(superDigest === undefined ? [] : ["the super user's digest"]),
  ];
  return { users, operators: seesAll(viewer) ? operators : undefined };
}

/** What grants and ACL together leave to each user at a node. Undefined on an open ensemble. */
export function rightsAt(viewer: Viewer, path: string): Rights[] | undefined {
  const { tree } = viewer.replica;
  if (!tree.grants) return undefined;
  return usersInSight(viewer).flatMap((user) => {
    const identities = identitiesOf(user);
    const perms = PERMISSIONS.reduce((sum, each) => sum | (tree.allows(identities, each, path) ? each : 0), 0);
    return perms === 0 ? [] : { who: user.name, perms };
  });
}

function usersInSight(viewer: Viewer): readonly User[] {
  const { grants } = viewer.replica.tree;
  const own = grants?.userOf(viewer.caller ?? []);
  const users = grants?.users.filter((user) => seesAll(viewer) || user === own || user.name === ANYONE) ?? [];
  return users.sort((a, b) => (a.name < b.name ? -1 : 1));
}

function identitiesOf(user: User): readonly Identity[] {
  const ofPassword = user.passwordHash ? [{ scheme: "sasl", id: user.name }, passwordIdentity(user)] : [];
  return [...user.identities, ...ofPassword];
}
