/** Paths as a caller may see them. Each ends in `/*` where a client with its identities could list no further. */

import { childOf } from "../../../protocol/paths.ts";
import { Level } from "../../auth/grants.ts";
import { NO_NODE, ROOT } from "../../state/tree/records.ts";
import { isAdmitted, isInSight, levelAt, seesAll, type Viewer } from "./access.ts";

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
    const child =
      isInSight(viewer, node) && levelAt(viewer, next) !== Level.none ? viewer.replica.tree.store.find(next) : NO_NODE;
    if (child === NO_NODE || (needs === "reading" && !isInSight(viewer, child))) return childOf(reached, "*");
    [reached, node] = [next, child];
  }
  return reached;
}

/** For `dump` and the watch reports. Undefined, which is a chance to pause, stays so. */
export function* reportedPaths(viewer: Viewer, paths: Iterable<string | undefined>): Generator<string | undefined> {
  for (const path of paths) yield path === undefined ? path : reportedPath(viewer, path);
}

export function reportedPath(viewer: Viewer, path: string): string {
  return viewer.replica.config.admin.pathReports === "whole" ? path : listablePartOf(viewer, path);
}
