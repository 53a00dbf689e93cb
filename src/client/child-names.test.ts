import fc from "fast-check";
import { expect, test } from "vitest";
import { Reader, TruncatedError, Writer } from "../protocol/jute.ts";
import { readNames } from "./child-names.ts";

const encode = (names: (string | null)[]) => new Writer().vector(names, (out, name) => out.string(name));

test.each(["ab", "0123456789az~", "abé中"])("names of %s come in the order of a plain sort", (letters) => {
  const tail = fc.string({ unit: fc.constantFrom(...letters), maxLength: 7 });
  const name = fc
    .tuple(fc.constantFrom("", "node-000", "x".repeat(letters.length > 4 ? 100 : 2), "node-0"), tail)
    .map((parts) => parts.join(""));
  const check = (names: string[]) => {
    const body = new Reader(encode(names).int(7).written());
    expect([readNames(body), body.int()]).toEqual([names.toSorted(), 7]);
  };
  const names = fc.array(name, { maxLength: 300, size: "max" });
  fc.assert(fc.property(names, check), { seed: 1, numRuns: 60 });
});

test("a null name is empty, and a long one is whole", () => {
  const long = "x".repeat(200);
  expect(readNames(new Reader(encode([long, null, "a"]).written()))).toEqual(["", "a", long]);
});

test("a list that ends too soon is refused", () => {
  expect(() => readNames(new Reader(encode(["a", "bc"]).written().subarray(0, -1)))).toThrow(TruncatedError);
});
