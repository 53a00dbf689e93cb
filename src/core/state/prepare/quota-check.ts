import type { RareWarnings } from "../../../base/rare-warnings.ts";
import type { Span } from "../../../protocol/span.ts";
import { MAX_COUNTED_NAMESPACES } from "../tree/namespaces.ts";
import { figure, type Quotas } from "../tree/quotas.ts";

/** As in ZooKeeper, usage is that of the applied tree, so writes in flight together can pass a hard limit. */
export class QuotaCheck {
  /** By the first name of the path, which ZooKeeper's metrics call its namespace. */
  readonly refusals = new Map<string, number>();

  constructor(
    private readonly quotas: Quotas,
    private readonly isEnforced: boolean,
    private readonly warnings: RareWarnings,
  ) {}

  /** False if the change would pass a hard limit that is enforced. Passing any limit is logged. */
  allows(path: Span, count: number, bytes: number): boolean {
    const covered = this.quotas.covering(path);
    return covered === undefined || this.allowsUnder(covered, { count, bytes });
  }

  private allowsUnder(path: string, growth: { count: number; bytes: number }): boolean {
    const limits = this.quotas.limitsOf(path);
    const usage = this.quotas.usageOf(path);
    if (limits === undefined || usage === undefined) return true;
    return (["count", "bytes"] as const).every((unit) => {
      const hardLimit = figure(limits, unit === "count" ? "countHardLimit" : "byteHardLimit");
      const limit = hardLimit >= 0n ? hardLimit : figure(limits, unit);
      const wanted = figure(usage, unit) + BigInt(growth[unit]);
      if (growth[unit] === 0 || limit < 0n || wanted <= limit) return true;
      const isRefused = hardLimit >= 0n && this.isEnforced;
      const fields = { path, [unit]: Number(wanted), limit: Number(limit), refused: isRefused };
      this.warnings.warn("Quota exceeded", fields, "any quota");
      if (isRefused) this.countRefusal(path.split("/")[1] ?? "");
      return !isRefused;
    });
  }

  private countRefusal(namespace: string): void {
    const count = this.refusals.get(namespace);
    if (count || this.refusals.size < MAX_COUNTED_NAMESPACES) this.refusals.set(namespace, (count ?? 0) + 1);
  }
}
