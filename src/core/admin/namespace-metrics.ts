/** The metrics that ZooKeeper keeps for each first name of a path. */

import { Summary } from "../../base/summary.ts";
import { Permission } from "../../protocol/codes.ts";
import { isPublic } from "../auth/acl.ts";
import type { Replica } from "../server/replica.ts";
import { figure } from "../state/tree/quotas.ts";
import { ROOT } from "../state/tree/records.ts";

/** Anyone may read the metrics, so the names below a root that not everyone may list are summed under this one. */
const PROTECTED = "protected";

export function trafficByNamespace(replica: Replica, kind: "reads" | "writes"): ReadonlyMap<string, Summary> {
  const summaries = replica.tree.store.namespaces.summaries(kind);
  if (showsNames(replica)) return summaries;
  const sum = new Summary();
  for (const summary of summaries.values()) sum.add(summary);
  return new Map([[PROTECTED, sum]]);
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
  const isShown = showsNames(replica);
  const sums = new Map<string, number>();
  for (const [namespace, amount] of amounts) {
    const key = isShown ? namespace : PROTECTED;
    sums.set(key, (sums.get(key) ?? 0) + amount);
  }
  return sums;
}

function showsNames({ config, tree }: Replica): boolean {
  return config.skipAcl || isPublic(tree.store.acl(ROOT).entries, Permission.read);
}
