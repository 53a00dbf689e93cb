/** The metrics that ZooKeeper keeps for each first name of a path. */

import { Summary } from "../../base/summary.ts";
import { Level } from "../auth/grants.ts";
import { figure } from "../state/tree/quotas.ts";
import { levelAt, type Viewer } from "./views/access.ts";
import { listablePartOf } from "./views/public-paths.ts";

/** The names that the caller could not list are summed under this one. */
const PROTECTED = "protected";

export function trafficByNamespace(viewer: Viewer, kind: "reads" | "writes"): ReadonlyMap<string, Summary> {
  const sums = new Map<string, Summary>();
  for (const [namespace, summary] of viewer.replica.tree.store.namespaces.summaries(kind)) {
    const key = keyOf(viewer, namespace);
    const sum = sums.get(key) ?? new Summary();
    sum.add(summary);
    sums.set(key, sum);
  }
  return sums;
}

/** As in QuotaMetricsUtils: a hard limit comes before a soft one, and a limit that is not set counts as -1. */
export function quotasByNamespace(viewer: Viewer, unit: "count" | "bytes", kind: "limit" | "usage") {
  const { quotas } = viewer.replica.tree;
  const amounts = [...quotas.paths].flatMap((path): [string, number][] => {
    const figures = kind === "limit" ? quotas.limitsOf(path) : quotas.usageOf(path);
    if (!figures) return [];
    const hard = kind === "limit" ? figure(figures, unit === "count" ? "countHardLimit" : "byteHardLimit") : -1n;
    return [[path.split("/")[1] ?? "", Number(hard >= 0n ? hard : figure(figures, unit))]];
  });
  return sumByNamespace(viewer, amounts);
}

export function sumByNamespace(viewer: Viewer, amounts: Iterable<readonly [string, number]>): Map<string, number> {
  const sums = new Map<string, number>();
  for (const [namespace, amount] of amounts) {
    const key = keyOf(viewer, namespace);
    sums.set(key, (sums.get(key) ?? 0) + amount);
  }
  return sums;
}

function keyOf(viewer: Viewer, namespace: string): string {
  const path = `/${namespace}`;
  // A name that only leads to a user's grant has other users' figures in it too.
  return listablePartOf(viewer, path) === path && levelAt(viewer, path) >= Level.read ? namespace : PROTECTED;
}
