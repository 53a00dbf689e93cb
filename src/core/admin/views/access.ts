/** What of the tree the dashboard may show, which is no more than a client without any identity could find. */

import { Permission } from "../../../protocol/codes.ts";
import { childOf, pathProblem } from "../../../protocol/paths.ts";
import { isPublic } from "../../auth/acl.ts";
import type { Config } from "../../config/config.ts";
import type { Replica } from "../../server/replica.ts";
import { NO_NODE, type NodeId, ROOT } from "../../state/tree/records.ts";

/** Why a path cannot be shown. Under a protected node, it is not told whether a name exists. */
export type Absence = "malformed" | "missing" | "protected";

/** False if every client must prove who it is, by a login or a certificate. */
export function admitsAnonymous({ security, clientAddress }: Config): boolean {
  return (
    security.requiredSchemes.length === 0 && (clientAddress !== undefined || security.clientTls.clientAuth !== "need")
  );
}

/** With no identity at all, so that no `ip` entry matches. */
export function isReadable({ config, tree }: Replica, node: NodeId): boolean {
  return config.skipAcl || isPublic(tree.store.acl(node).entries, Permission.read);
}

/** ACLs are not inherited, so a readable node may still have a path that only a protected ancestor would tell. */
export function isListable(replica: Replica, node: NodeId): boolean {
  const { nodes } = replica.tree.store;
  for (let above = node; above !== NO_NODE; above = nodes.parent(above)) {
    if (!isReadable(replica, above)) return false;
  }
  return true;
}

/** Undefined for a node that can be shown. */
export function absenceOf(replica: Replica, path: string): Absence | undefined {
  if (pathProblem(path) !== undefined) return "malformed";
  const { store } = replica.tree;
  let nearest = ROOT;
  let reached = "/";
  for (const name of path.split("/").filter((name) => name !== "")) {
    const node = store.find(childOf(reached, name));
    if (node === NO_NODE) break;
    nearest = node;
    reached = childOf(reached, name);
  }
  if (!isReadable(replica, nearest)) return "protected";
  return reached === path ? undefined : "missing";
}
