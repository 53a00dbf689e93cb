/** For property tests of decoders. */

import fc from "fast-check";
import { expect } from "vitest";
import { DecodeError } from "../../src/protocol/jute.ts";

export const SEEDED = { seed: 20_181, numRuns: 200 };

export const splits = fc.array(fc.nat(), { maxLength: 30 });

/** Copies, so that a test may overwrite them. */
export function splitAt(bytes: Buffer, cuts: number[]) {
  const edges = [...new Set([0, ...cuts.map((cut) => cut % (bytes.length + 1)), bytes.length])].sort((a, b) => a - b);
  return edges.slice(1).map((end, index) => Buffer.from(bytes.subarray(edges[index], end)));
}

/** The bytes with a few of them changed, often to the values that make a length huge or negative. */
export function mutated(bytes: Buffer) {
  const value = fc.oneof(fc.constantFrom(0, 0x7f, 0x80, 0xff), fc.nat(255));
  return fc.array(fc.tuple(fc.nat(), value), { minLength: 1, maxLength: 4 }).map((changes) => {
    const copy = Buffer.from(bytes);
    for (const [at, byte] of changes) copy[at % copy.length] = byte;
    return copy;
  });
}

export function expectCleanFailure(decode: () => unknown) {
  try {
    decode();
  } catch (error) {
    expect(error).toBeInstanceOf(DecodeError);
  }
}
