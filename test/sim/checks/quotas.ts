/** The model's quotas. One lies on a child of the root, and its nodes are made and deleted together. */

import type { Node } from "./model.ts";

type Nodes = ReadonlyMap<string, Node>;

export const QUOTA_ROOT = "/zookeeper/quota";

export interface Usage {
  readonly count: number;
  readonly bytes: number;
}

/** The nodes that make up a quota on the path's top node, parent first. */
export function quotaPaths(path: string): [holder: string, limits: string, stats: string] {
  const holder = QUOTA_ROOT + topOf(path);
  return [holder, `${holder}/zookeeper_limits`, `${holder}/zookeeper_stats`];
}

/** Of the path's top node and all below it. */
export function usageOf(nodes: Nodes, path: string): Usage {
  const top = topOf(path);
  const usage = { count: 0, bytes: 0 };
  for (const [other, { data }] of nodes) {
    if (other !== top && !other.startsWith(`${top}/`)) continue;
    usage.count++;
    usage.bytes += data.length;
  }
  return usage;
}

export function passesHardLimit(nodes: Nodes, path: string, growth: Usage): boolean {
  const limits = nodes.get(quotaPaths(path)[1])?.data.toString();
  if (limits === undefined) return false;
  const usage = usageOf(nodes, path);
  const passes = (unit: keyof Usage, key: string): boolean =>
    growth[unit] !== 0 && usage[unit] + growth[unit] > Number(new RegExp(`${key}=(\\d+)`).exec(limits)?.[1]);
  return passes("count", "countHardLimit") || passes("bytes", "byteHardLimit");
}

function topOf(path: string): string {
  const end = path.indexOf("/", 1);
  return end < 0 ? path : path.slice(0, end);
}
