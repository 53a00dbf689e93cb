import type { Clock, Timer } from "../../../base/ports.ts";
import { Op } from "../../../protocol/codes.ts";
import { Writer } from "../../../protocol/jute.ts";
import { ownWrite, type Write } from "../../../protocol/write.ts";
import type { Config } from "../../config/config.ts";
import { type NodeId, ROOT } from "../tree/records.ts";
import { Kind, type StoredStat } from "../tree/stat.ts";
import type { Tree } from "../tree/tree.ts";

/** Each takes about a millisecond. */
const NODES_PER_SLICE = 20_000;
const DELETES_PER_SLICE = 200;

/** Whether a node with this Stat goes if it has no children. */
export function isReapable(stat: StoredStat, nowMs: number, config: Config): boolean {
  if (stat.kind === Kind.ttl) return stat.ttlMs > 0 && nowMs - stat.mtime > stat.ttlMs;
  if (stat.kind !== Kind.container) return false;
  const neverUsedMs = config.containerMaxNeverUsedMs;
  return stat.cversion > 0 || (neverUsedMs > 0 && nowMs - stat.mtime > neverUsedMs);
}

/** The leader's round of the tree, in slices, to delete emptied containers and expired TTL nodes at a limited rate. */
export class Reaper {
  private timer: Timer | undefined;
  private isStopped = false;
  private next: NodeId = ROOT;
  private roundStartedMs = 0;

  constructor(
    private readonly tree: Tree,
    private readonly config: Config,
    private readonly clock: Clock,
    private readonly submit: (write: Write) => void,
  ) {
    this.schedule(config.containerCheckIntervalMs);
  }

  stop(): void {
    this.isStopped = true;
    this.timer?.cancel();
  }

  private schedule(delayMs: number): void {
    if (!this.isStopped) this.timer = this.clock.after(delayMs, () => this.schedule(this.runSlice()));
  }

  /** Returns how long to wait for the next. */
  private runSlice(): number {
    const { store } = this.tree;
    const { nodes } = store;
    const nowMs = this.clock.wallMs();
    const gapMs = 60_000 / this.config.containerMaxPerMinute;
    if (this.next === ROOT) this.roundStartedMs = this.clock.monotonicMs();
    let deletes = 0;
    for (let left = NODES_PER_SLICE; store.reapableCount > 0 && this.next < nodes.records.limit; left--) {
      if (left === 0 || deletes * gapMs >= 1 || deletes === DELETES_PER_SLICE || this.isStopped) return deletes * gapMs;
      const node = this.next++;
      if (!nodes.records.isInUse(node) || nodes.childCount(node) > 0) continue;
      if (!isReapable(nodes.stat(node), nowMs, this.config)) continue;
      this.submit(ownWrite(0n, Op.deleteContainer, new Writer().string(store.pathText(node))));
      deletes++;
    }
    this.next = ROOT;
    const untilNextRoundMs = this.roundStartedMs + this.config.containerCheckIntervalMs - this.clock.monotonicMs();
    return Math.max(deletes * gapMs, untilNextRoundMs);
  }
}
