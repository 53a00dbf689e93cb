import type { Log } from "../../../base/ports.ts";
import type { Span } from "../../../protocol/span.ts";
import { MAX_COUNTED_NAMESPACES } from "../tree/namespaces.ts";
import { figure, type Quotas } from "../tree/quotas.ts";

const WARNING_INTERVAL_MS = 60_000;

/** As in ZooKeeper, usage is that of the applied tree, so writes in flight together can pass a hard limit. */
export class QuotaCheck {
  /** By the first name of the path, which ZooKeeper's metrics call its namespace. */
  readonly refusals = new Map<string, number>();
  private warnedAtMs = Number.NEGATIVE_INFINITY;

  constructor(
    private readonly quotas: Quotas,
    private readonly isEnforced: boolean,
    private readonly log: Log,
  ) {}

  /** False if the change would pass a hard limit that is enforced. Passing any limit is logged. */
  allows(path: Span, count: number, bytes: number, timeMs: number): boolean {
    const covered = this.quotas.covering(path);
    return covered === undefined || this.allowsUnder(covered, { count, bytes }, timeMs);
  }

  private allowsUnder(path: string, growth: { count: number; bytes: number }, timeMs: number): boolean {
    const limits = this.quotas.limitsOf(path);
    const usage = this.quotas.usageOf(path);
    if (limits === undefined || usage === undefined) return true;
    return (["count", "bytes"] as const).every((unit) => {
      const hardLimit = figure(limits, unit === "count" ? "countHardLimit" : "byteHardLimit");
      const limit = hardLimit >= 0n ? hardLimit : figure(limits, unit);
      const wanted = figure(usage, unit) + BigInt(growth[unit]);
      if (growth[unit] === 0 || limit < 0n || wanted <= limit) return true;
      const isRefused = hardLimit >= 0n && this.isEnforced;
      if (Math.abs(timeMs - this.warnedAtMs) >= WARNING_INTERVAL_MS) {
        this.warnedAtMs = timeMs;
        this.log.warn("Quota exceeded", { path, [unit]: Number(wanted), limit: Number(limit), refused: isRefused });
      }
      if (isRefused) this.countRefusal(path.split("/")[1] ?? "");
      return !isRefused;
    });
  }

  private countRefusal(namespace: string): void {
    const count = this.refusals.get(namespace);
    if (count || this.refusals.size < MAX_COUNTED_NAMESPACES) this.refusals.set(namespace, (count ?? 0) + 1);
  }
}
