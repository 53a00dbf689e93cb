import { crc32 as zlibCrc32 } from "node:zlib";
import { expect, test } from "vitest";
import { SimRandom } from "../../test/sim/random.ts";
import { viewOf } from "../protocol/jute.ts";
import { crc32 } from "./crc32.ts";

test("agrees with zlib at every length, whole and in two parts", () => {
  const random = new SimRandom(1);
  for (let length = 0; length < 1200; length++) {
    const bytes = random.bytes(length + 3);
    const cut = random.between(3, bytes.length);
    const expected = zlibCrc32(bytes.subarray(3)) | 0;
    expect(crc32(viewOf(bytes), 3, bytes.length)).toBe(expected);
    expect(crc32(viewOf(bytes), cut, bytes.length, crc32(viewOf(bytes), 3, cut))).toBe(expected);
  }
});
