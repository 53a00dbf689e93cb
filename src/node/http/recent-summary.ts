import type { Timings } from "../../base/summary.ts";

const QUANTILES = [0.5, 0.9, 0.99];
/** As in ZooKeeper's Prometheus client, which keeps ten minutes in five steps. */
const WINDOW_MS = 10 * 60_000;
const STEP_MS = WINDOW_MS / 5;

/** The quantiles of about the last ten minutes. The scrapes keep the window, so recording needs no clock. */
export class RecentSummary {
  /** Oldest first. The first is where the window begins, and until it has aged out that is the server's start. */
  private readonly marks: { atMs: number; buckets: Float64Array | undefined }[] = [
    { atMs: Number.NEGATIVE_INFINITY, buckets: undefined },
  ];

  quantiles(timings: Timings, nowMs: number): [fraction: number, ms: number][] {
    const { marks } = this;
    while (marks[1] && marks[1].atMs <= nowMs - WINDOW_MS) marks.shift();
    if (nowMs - (marks.at(-1)?.atMs ?? nowMs) >= STEP_MS) marks.push({ atMs: nowMs, buckets: timings.buckets.slice() });
    return QUANTILES.map((fraction) => [fraction, timings.quantile(fraction, marks[0]?.buckets)]);
  }
}
