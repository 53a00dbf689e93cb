import fc from "fast-check";
import { expect, test } from "vitest";
import { Timings } from "./summary.ts";

test("a quantile is within about 3% of the true one, from microseconds to half an hour", () => {
  const time = fc.double({ min: -3, max: 6.25, noNaN: true }).map((exponent) => 10 ** exponent);
  const property = fc.property(fc.array(time, { minLength: 1 }), fc.constantFrom(0.5, 0.9, 0.99), (times, fraction) => {
    const timings = new Timings();
    for (const ms of times) timings.record(ms);
    const exact = times.toSorted((a, b) => a - b)[Math.ceil(fraction * times.length) - 1];
    expect(Math.abs(timings.quantile(fraction) - exact)).toBeLessThanOrEqual(exact / 32 + 0.001);
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test("quantiles can be of what came after a copy, and count repeats", () => {
  const timings = new Timings();
  timings.record(12, 50);
  const earlier = timings.buckets.slice();
  expect(timings.quantile(0.5, earlier)).toBeNaN();
  timings.record(2, 9);
  timings.record(8);
  const rounded = [timings.quantile(0.9, earlier), timings.quantile(0.99, earlier), timings.quantile(0.5)].map(
    Math.round,
  );
  expect(rounded).toEqual([2, 8, 12]);
});
