/** Paths as a caller may see them. Each ends in `/*` where a client with its identities could list no further. */

import { Writer } from "../../../protocol/jute.ts";
import { SLASH } from "../../../protocol/span.ts";
import { Level } from "../../auth/grants.ts";
import { NO_NODE, ROOT } from "../../state/tree/records.ts";
import { isAdmitted, isConfined, isInSight, levelAt, seesAll, type Viewer } from "./access.ts";

/** A report has many paths, and they take turns in this. Each comes after its length. */
const encoded = new Writer();
const PATH_START = 4;

/**
 * The name of a protected node can be listed, and those below it cannot. A name that has no node is in no listing, and
 * may be left over from a subtree that was protected.
 */
export function listablePartOf(viewer: Viewer, path: string, needs: "listing" | "reading" = "listing"): string {
  if (seesAll(viewer)) return path;
  if (!isAdmitted(viewer) || !path.startsWith("/")) return "/*";
  const { nodes } = viewer.replica.tree.store;
  encoded.length = 0;
  const { bytes, length } = encoded.string(path);
  for (let node = ROOT, start = PATH_START + 1, end = start; start < length; start = ++end) {
    while (end < length && bytes[end] !== SLASH) end++;
    const isGranted = !isConfined(viewer) || levelAt(viewer, bytes.toString("utf8", PATH_START, end)) !== Level.none;
    node = isGranted && isInSight(viewer, node) ? nodes.child(node, encoded, start, end) : NO_NODE;
    if (node === NO_NODE || (needs === "reading" && !isInSight(viewer, node)))
      return `${bytes.toString("utf8", PATH_START, start)}*`;
  }
  return path;
}

/** For `dump` and the watch reports. Undefined, which is a chance to pause, stays so. */
export function* reportedPaths(viewer: Viewer, paths: Iterable<string | undefined>): Generator<string | undefined> {
  for (const path of paths) yield path === undefined ? path : reportedPath(viewer, path);
}

export function reportedPath(viewer: Viewer, path: string): string {
  return viewer.replica.config.admin.pathReports === "whole" ? path : listablePartOf(viewer, path);
}
