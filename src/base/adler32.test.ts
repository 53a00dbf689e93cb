import { deflateSync } from "node:zlib";
import { expect, test } from "vitest";
import { SimRandom } from "../../test/sim/random.ts";
import { viewOf } from "../protocol/jute.ts";
import { adler32 } from "./adler32.ts";

/** A zlib stream ends with the Adler-32 of its content. */
function zlibsAdler(bytes: Buffer) {
  const stream = deflateSync(bytes, { level: 0 });
  return stream.readInt32BE(stream.length - 4);
}

test("agrees with zlib for any length, start and split", () => {
  const random = new SimRandom(1);
  for (let round = 0; round < 300; round++) {
    const length = round < 20 ? round : random.between(0, 20_000);
    const bytes = round % 3 === 0 ? Buffer.alloc(length, 0xff) : random.bytes(length);
    const start = random.between(0, Math.min(length, 5));
    const split = random.between(start, length);
    const view = viewOf(bytes);
    expect(adler32(view, split, length, adler32(view, start, split))).toBe(zlibsAdler(bytes.subarray(start)));
  }
});

test("the largest sums do not overflow", () => {
  const bytes = Buffer.alloc(3_000_000, 0xff);
  expect(adler32(viewOf(bytes), 0, bytes.length)).toBe(zlibsAdler(bytes));
});
