/** Paths as a caller may see them. Each ends in `/*` where a client with its identities could list no further. */

import { childOf } from "../../../protocol/paths.ts";
import type { Replica } from "../../server/replica.ts";
import { NO_NODE, ROOT } from "../../state/tree/records.ts";
import { isAdmitted, isReadable, seesAll, type Viewer } from "./access.ts";

/**
 * The name of a protected node can be listed, and those below it cannot. A name that has no node is in no listing, and
 * may be left over from a subtree that was protected.
 */
export function listablePartOf(viewer: Viewer, path: string, needs: "listing" | "reading" = "listing"): string {
  if (seesAll(viewer)) return path;
  if (!isAdmitted(viewer) || !path.startsWith("/")) return "/*";
  let [reached, node] = ["/", ROOT];
  for (const name of path.split("/").filter((name) => name !== "")) {
    const next = childOf(reached, name);
    const child = isReadable(viewer, node) ? viewer.replica.tree.store.find(next) : NO_NODE;
    if (child === NO_NODE || (needs === "reading" && !isReadable(viewer, child))) return childOf(reached, "*");
    [reached, node] = [next, child];
  }
  return reached;
}

/** For `dump` and the watch reports. Undefined, which is a chance to pause, stays so. */
export function* reportedPaths(replica: Replica, paths: Iterable<string | undefined>): Generator<string | undefined> {
  for (const path of paths) yield path === undefined ? path : reportedPath(replica, path);
}

export function reportedPath(replica: Replica, path: string): string {
  return replica.config.admin.pathReports === "whole" ? path : listablePartOf({ replica }, path);
}
