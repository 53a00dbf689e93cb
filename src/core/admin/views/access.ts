/** What of the tree a report may show, which is no more than a client with the caller's identities could find. */

import { Permission } from "../../../protocol/codes.ts";
import { childOf, pathProblem } from "../../../protocol/paths.ts";
import type { Acl } from "../../../protocol/records.ts";
import { isAllowed, isSuper } from "../../auth/acl.ts";
import type { Config } from "../../config/config.ts";
import type { Replica } from "../../server/replica.ts";
import { NO_NODE, type NodeId, ROOT } from "../../state/tree/records.ts";
import type { Subject } from "../subject.ts";

export type Viewer = Pick<Subject, "replica" | "caller">;

/** Why a path cannot be shown. Under a protected node, it is not told whether a name exists. */
export type Absence = "malformed" | "missing" | "protected";

/** False if every client must prove who it is, by a login or a certificate. */
export function admitsAnonymous({ security, clientAddress }: Config): boolean {
  return (
    security.requiredSchemes.length === 0 && (clientAddress !== undefined || security.clientTls.clientAuth !== "need")
  );
}

/** Whether a client with the caller's identities would be served at all. */
export function isAdmitted({ replica: { config }, caller = [] }: Viewer): boolean {
  return admitsAnonymous(config) || caller.some(({ scheme }) => config.security.requiredSchemes.includes(scheme));
}

/** Whoever runs the server can read its files. */
export function ownerOf(replica: Replica): Viewer {
  return { replica, caller: [{ scheme: "super", id: "" }] };
}

export function seesAll({ caller = [] }: Viewer): boolean {
  return caller.some(isSuper);
}

export function mayRead({ replica: { config }, caller = [] }: Viewer, _path: string, acl: readonly Acl[]): boolean {
  return config.skipAcl || isAllowed(acl, Permission.read, caller, config.security);
}

export function isReadable(viewer: Viewer, node: NodeId): boolean {
  return mayRead(viewer, "", viewer.replica.tree.store.acl(node).entries);
}

/** ACLs are not inherited, so a readable node may still have a path that only a protected ancestor would tell. */
export function isListable(viewer: Viewer, node: NodeId): boolean {
  const { nodes } = viewer.replica.tree.store;
  for (let above = node; above !== NO_NODE; above = nodes.parent(above)) {
    if (!isReadable(viewer, above)) return false;
  }
  return true;
}

/** Undefined for a node that can be shown. */
export function absenceOf(viewer: Viewer, path: string): Absence | undefined {
  if (pathProblem(path) !== undefined) return "malformed";
  const { store } = viewer.replica.tree;
  let nearest = ROOT;
  let reached = "/";
  for (const name of path.split("/").filter((name) => name !== "")) {
    const node = store.find(childOf(reached, name));
    if (node === NO_NODE) break;
    nearest = node;
    reached = childOf(reached, name);
  }
  if (!isReadable(viewer, nearest)) return "protected";
  return reached === path ? undefined : "missing";
}
