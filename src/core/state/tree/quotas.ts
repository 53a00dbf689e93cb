/** A quota on /a is the node /zookeeper/quota/a/zookeeper_limits. Each server keeps zookeeper_stats beside it itself. */

import { nameOf, parentOf, QUOTA_LIMITS, QUOTA_ROOT, QUOTA_STATS } from "../../../protocol/paths.ts";
import { SLASH, Span } from "../../../protocol/span.ts";
import { NO_NODE, type NodeId } from "./records.ts";
import type { Store } from "./store.ts";

const BELOW_QUOTA_ROOT = Span.of(`${QUOTA_ROOT}/`);

/** Such as count, bytes, countHardLimit and byteHardLimit. */
export type QuotaFigures = ReadonlyMap<string, bigint>;

export class Quotas {
  /** What the quotas cover. */
  readonly paths = new Set<string>();
  /** No quota's path has more bytes, so a search need not look further into a deep path. */
  private longestPath = 0;

  constructor(private readonly store: Store) {}

  /** After loading a snapshot: finds the quotas, and counts what they cover afresh. */
  discover(): void {
    const { nodes } = this.store;
    const top = this.store.find(QUOTA_ROOT);
    for (let node = top; node !== NO_NODE; node = nodes.nextBelow(top, node)) {
      if (nodes.childCount(node) > 0 || nodes.name(node).toString() !== QUOTA_LIMITS) continue;
      const covered = coveredBy(this.store.pathText(node));
      this.register(covered);
      this.recount(covered);
    }
  }

  /** The path of the nearest quota at or above the path. */
  covering(path: Span): string | undefined {
    if (this.paths.size === 0) return undefined;
    for (let end = Math.min(path.end, path.start + this.longestPath); end > path.start; end--) {
      if (end < path.end && path.bytes[end] !== SLASH) continue;
      const prefix = path.bytes.toString(undefined, path.start, end);
      if (this.paths.has(prefix)) return prefix;
    }
    return undefined;
  }

  limitsOf(covered: string): QuotaFigures | undefined {
    return this.figuresOf(this.store.find(`${QUOTA_ROOT}${covered}/${QUOTA_LIMITS}`));
  }

  usageOf(covered: string): QuotaFigures | undefined {
    return this.figuresOf(this.store.find(statsPath(covered)));
  }

  created(path: Span, bytes: number): void {
    if (path.startsWith(BELOW_QUOTA_ROOT)) {
      const text = path.toString();
      if (nameOf(text) === QUOTA_LIMITS) this.register(coveredBy(text));
      if (nameOf(text) === QUOTA_STATS) this.recount(coveredBy(text));
    }
    this.changed(path, 1, bytes);
  }

  deleted(path: Span, bytes: number): void {
    if (path.startsWith(BELOW_QUOTA_ROOT)) {
      const text = path.toString();
      if (nameOf(text) === QUOTA_LIMITS) this.paths.delete(coveredBy(text));
    }
    this.changed(path, -1, -bytes);
  }

  changed(path: Span, count: number, bytes: number): void {
    const covered = this.covering(path);
    if (covered === undefined) return;
    const usage = this.usageOf(covered);
    if (usage === undefined) return;
    const others = [...usage]
      .filter(([key]) => key !== "count" && key !== "bytes")
      .sort(([a], [b]) => (a < b ? -1 : 1));
    const tail = others.map(([key, value]) => `;${key}=${value}`).join("");
    const newCount = figure(usage, "count") + BigInt(count);
    const newBytes = figure(usage, "bytes") + BigInt(bytes);
    this.setUsage(covered, `count=${newCount},bytes=${newBytes}${tail && `=${tail}`}`);
  }

  private register(covered: string): void {
    // The root can have no quota.
    if (covered === "") return;
    this.paths.add(covered);
    this.longestPath = Math.max(this.longestPath, Buffer.byteLength(covered));
  }

  private recount(covered: string): void {
    const { nodes } = this.store;
    const top = this.store.find(covered);
    let count = 0;
    let bytes = 0;
    for (let node = top; node !== NO_NODE; node = nodes.nextBelow(top, node)) {
      count++;
      bytes += nodes.dataLength(node);
    }
    this.setUsage(covered, `count=${count},bytes=${bytes}`);
  }

  /** As in ZooKeeper, this changes no Stat and fires no watch. */
  private setUsage(covered: string, text: string): void {
    const path = Span.of(statsPath(covered));
    const node = this.store.nodes.find(path);
    if (node === NO_NODE) return;
    this.store.edit(node);
    this.store.setData(node, path, Span.of(text));
  }

  /** Any client may write these nodes, so what is not a figure is passed over. */
  private figuresOf(node: NodeId): QuotaFigures | undefined {
    if (node === NO_NODE) return undefined;
    const figures = new Map<string, bigint>();
    for (const pair of this.store.nodes.data(node).toString().split(/[,;]/)) {
      const [key = "", value = ""] = pair.split("=", 2);
      if (/^[-+]?\d{1,19}$/.test(value)) figures.set(key, BigInt(value));
    }
    return figures;
  }
}

/** -1 if it is not set. */
export function figure(figures: QuotaFigures, key: string): bigint {
  return figures.get(key) ?? -1n;
}

function coveredBy(quotaNode: string): string {
  return parentOf(quotaNode).slice(QUOTA_ROOT.length);
}

function statsPath(covered: string): string {
  return `${QUOTA_ROOT}${covered}/${QUOTA_STATS}`;
}
