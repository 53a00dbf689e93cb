import { expect, test } from "vitest";
import { Timings } from "../../base/summary.ts";
import { RecentSummary } from "./recent-summary.ts";

test("a slow spell leaves the quantiles after ten minutes, and stays in the sum and the count", () => {
  const [timings, summary] = [new Timings(), new RecentSummary("t", "Times")];
  const scrape = (minute: number) => summary.text(timings, minute * 60_000);
  const slowest = (minute: number) => Math.round(Number(/"0.99"} (.*)/.exec(scrape(minute))[1]));
  timings.record(12);
  expect(slowest(0)).toBe(12);
  timings.record(2);
  const later = Array.from({ length: 13 }, (_, index) => slowest(index + 1));
  expect(later).toEqual([...Array(9).fill(12), 2, 2, Number.NaN, Number.NaN]);
  expect(scrape(14)).toContain(
    't{quantile="0.5"} NaN\nt{quantile="0.9"} NaN\nt{quantile="0.99"} NaN\nt_sum 14\nt_count 2\n',
  );
});
