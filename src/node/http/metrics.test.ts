import { expect, test } from "vitest";
import { Timings } from "../../base/summary.ts";
import { RecentSummary } from "./metrics.ts";

test("a slow spell leaves the quantiles after ten minutes", () => {
  const [timings, summary] = [new Timings(), new RecentSummary()];
  const scrape = (minute: number) => new Map(summary.quantiles(timings, minute * 60_000));
  const slowest = (minute: number) => Math.round(scrape(minute).get(0.99));
  timings.record(12);
  expect(slowest(0)).toBe(12);
  timings.record(2);
  const later = Array.from({ length: 13 }, (_, index) => slowest(index + 1));
  expect(later).toEqual([...Array(9).fill(12), 2, 2, Number.NaN, Number.NaN]);
  expect([...scrape(14)]).toEqual([0.5, 0.9, 0.99].map((fraction) => [fraction, Number.NaN]));
});
