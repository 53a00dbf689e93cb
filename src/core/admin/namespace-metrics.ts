/** The metrics that ZooKeeper keeps for each first name of a path. */

import { Summary } from "../../base/summary.ts";
import type { Replica } from "../server/replica.ts";
import { figure } from "../state/tree/quotas.ts";
import { listablePartOf } from "./views/public-paths.ts";

/** Anyone may read the metrics, so the names that an anonymous client could not list are summed under this one. */
const PROTECTED = "protected";

export function trafficByNamespace(replica: Replica, kind: "reads" | "writes"): ReadonlyMap<string, Summary> {
  const sums = new Map<string, Summary>();
  for (const [namespace, summary] of replica.tree.store.namespaces.summaries(kind)) {
    const key = keyOf(replica, namespace);
    const sum = sums.get(key) ?? new Summary();
    sum.add(summary);
    sums.set(key, sum);
  }
  return sums;
}

/** As in QuotaMetricsUtils: a hard limit comes before a soft one, and a limit that is not set counts as -1. */
export function quotasByNamespace(replica: Replica, unit: "count" | "bytes", kind: "limit" | "usage") {
  const { quotas } = replica.tree;
  const amounts = [...quotas.paths].flatMap((path): [string, number][] => {
    const figures = kind === "limit" ? quotas.limitsOf(path) : quotas.usageOf(path);
    if (!figures) return [];
    const hard = kind === "limit" ? figure(figures, unit === "count" ? "countHardLimit" : "byteHardLimit") : -1n;
    return [[path.split("/")[1] ?? "", Number(hard >= 0n ? hard : figure(figures, unit))]];
  });
  return sumByNamespace(replica, amounts);
}

export function sumByNamespace(replica: Replica, amounts: Iterable<readonly [string, number]>): Map<string, number> {
  const sums = new Map<string, number>();
  for (const [namespace, amount] of amounts) {
    const key = keyOf(replica, namespace);
    sums.set(key, (sums.get(key) ?? 0) + amount);
  }
  return sums;
}

function keyOf(replica: Replica, namespace: string): string {
  return listablePartOf(replica, `/${namespace}`) === `/${namespace}` ? namespace : PROTECTED;
}
