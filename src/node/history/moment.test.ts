import fc from "fast-check";
import { expect, test } from "vitest";
import { timeText } from "./moment.ts";

test("a time is printed as a Date prints it, whatever came before", () => {
  const times = fc.oneof(fc.integer({ min: -3000, max: 3000 }), fc.maxSafeInteger());
  const property = fc.property(fc.array(times), (all) => {
    expect(all.map(timeText)).toEqual(all.map((ms) => new Date(ms).toJSON() ?? String(ms)));
  });
  fc.assert(property, { seed: 1 });
});
