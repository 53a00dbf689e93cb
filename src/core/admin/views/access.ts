/** What of the tree a report may show, which is no more than a client with the caller's identities could find. */

import { Permission } from "../../../protocol/codes.ts";
import { childOf, pathProblem } from "../../../protocol/paths.ts";
import type { Acl, Identity } from "../../../protocol/records.ts";
import { Span } from "../../../protocol/span.ts";
import { isAllowed, isSuper } from "../../auth/acl.ts";
import { Level } from "../../auth/grants.ts";
import { isProven, userOf } from "../../auth/schemes.ts";
import { GRANTS_PATH } from "../../auth/users.ts";
import type { Config } from "../../config/config.ts";
import type { Replica } from "../../server/replica.ts";
import { NO_NODE, type NodeId, ROOT } from "../../state/tree/records.ts";
import type { Subject } from "../subject.ts";

export type Viewer = Pick<Subject, "replica" | "caller">;

/** Why a path cannot be shown. Under a protected node, it is not told whether a name exists. */
export type Absence = "malformed" | "missing" | "protected" | "ungranted" | "secret";

/** False if every client must prove who it is, by a login or a certificate. */
function admitsAnonymous({ security, clientAddress }: Config): boolean {
  return (
    security.requiredSchemes.length === 0 && (clientAddress !== undefined || security.clientTls.clientAuth !== "need")
  );
}

/** Whether a client with the caller's identities would be served at all. */
export function isAdmitted(viewer: Viewer): boolean {
  const { replica, caller = [] } = viewer;
  if (isStranger(viewer)) return false;
  const { requiredSchemes } = replica.config.security;
  const isProof = ({ scheme }: Identity) => requiredSchemes.length === 0 || requiredSchemes.includes(scheme);
  return admitsAnonymous(replica.config) || caller.some(isProof);
}

/** Whoever runs the server can read its files. */
export function ownerOf(replica: Replica): Viewer {
  return { replica, caller: [{ scheme: "super", id: "" }] };
}

export function seesAll({ caller = [] }: Viewer): boolean {
  return caller.some(isSuper);
}

/** On a locked ensemble, a caller that is no operator. It is told nothing of other users' clients. */
export function isConfined(viewer: Viewer): boolean {
  return viewer.replica.tree.grants !== undefined && !seesAll(viewer);
}

/** On a locked ensemble, a caller that is neither an operator nor a user. */
export function isStranger(viewer: Viewer): boolean {
  return isConfined(viewer) && !viewer.replica.tree.grants?.userOf(viewer.caller ?? []);
}

/** A user goes by its name, and an operator by what it logged in with. */
export function userNameOf({ tree }: Replica, identities: readonly Identity[]): string | undefined {
  if (!identities.some(isSuper)) return tree.grants?.userOf(identities)?.name;
  const login = identities.find(({ scheme }) => isProven(scheme));
  return login && userOf(login);
}

/** What the grants leave to the caller. It depends on no node, so it tells nothing of the tree. */
export function levelAt({ replica, caller = [] }: Viewer, path: string): number {
  return replica.tree.grants?.levelOf(caller, Span.of(path)) ?? Level.write;
}

/** For a node that may be gone, with the ACL that it had. */
export function wasInSight(viewer: Viewer, path: string, acl: readonly Acl[]): boolean {
  const level = levelAt(viewer, path);
  return level === Level.way || (level >= Level.read && passes(viewer, acl));
}

export function isReadable(viewer: Viewer, node: NodeId): boolean {
  const { tree } = viewer.replica;
  // Only grants need the path, which is costly to make for each node of a large tree.
  if (isConfined(viewer)) return tree.allows(viewer.caller ?? [], Permission.read, tree.store.pathText(node));
  return passes(viewer, tree.store.acl(node).entries);
}

/** A node above a grant cannot be read, but shows the way there. */
export function isInSight(viewer: Viewer, node: NodeId): boolean {
  if (isReadable(viewer, node)) return true;
  return isConfined(viewer) && levelAt(viewer, viewer.replica.tree.store.pathText(node)) === Level.way;
}

/** ACLs are not inherited, so a readable node may still have a path that only a protected ancestor would tell. */
export function isListable(viewer: Viewer, node: NodeId): boolean {
  const { nodes } = viewer.replica.tree.store;
  for (let above = node; above !== NO_NODE; above = nodes.parent(above)) {
    if (!isInSight(viewer, above)) return false;
  }
  return true;
}

/** Undefined for a node that can be shown. */
export function absenceOf(viewer: Viewer, path: string): Absence | undefined {
  if (pathProblem(path) !== undefined) return "malformed";
  if (levelAt(viewer, path) < Level.read) return "ungranted";
  if (path === GRANTS_PATH) return "secret";
  const { store } = viewer.replica.tree;
  let nearest = ROOT;
  let reached = "/";
  for (const name of path.split("/").filter((name) => name !== "")) {
    const node = store.find(childOf(reached, name));
    if (node === NO_NODE) break;
    nearest = node;
    reached = childOf(reached, name);
  }
  if (!isInSight(viewer, nearest)) return "protected";
  return reached === path ? undefined : "missing";
}

function passes({ replica: { config }, caller = [] }: Viewer, acl: readonly Acl[]): boolean {
  return config.skipAcl || isAllowed(acl, Permission.read, caller, config.security);
}
