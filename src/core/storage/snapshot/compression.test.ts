import { gunzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { SimRandom } from "../../../../test/sim/random.ts";
import { Rig } from "../../../../test/support/storage-rig.ts";
import { compress, plainPieces } from "./compression.ts";

function readBack(stored: Buffer) {
  const { disk } = new Rig();
  disk.writeFile("/file", stored);
  return Buffer.concat(Array.from(plainPieces(disk.open("/file", "read")), (piece) => Buffer.from(piece)));
}

test.each(["", "gz", "snappy"] as const)("pieces of any size round-trip (%j)", (compression) => {
  const random = new SimRandom(3);
  const pieces = Array.from({ length: 30 }, () =>
    Buffer.alloc(Math.round(random.scaled(1, 200_000)), random.bytes(Math.round(random.scaled(1, 20_000)))),
  );
  const stored = Buffer.concat(pieces.map((piece, index) => compress(compression, piece, index === 0)));
  expect(readBack(stored).equals(Buffer.concat(pieces))).toBe(true);
});

test("a gzip member may end anywhere near the end of a read", () => {
  const noise = new SimRandom(4).bytes(33_000);
  for (let length = 32_700; length < 32_780; length++) {
    for (const pieces of [[noise.subarray(0, length)], [noise.subarray(0, length), Buffer.from("end")]]) {
      const stored = Buffer.concat(pieces.map((piece) => compress("gz", piece, false)));
      expect(readBack(stored).equals(gunzipSync(stored)), `${length}, ${pieces.length}`).toBe(true);
    }
  }
});
