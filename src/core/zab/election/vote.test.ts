import fc from "fast-check";
import { expect, test } from "vitest";
import { expectCleanFailure, mutated, SEEDED } from "../../../../test/support/bytes.ts";
import { Reader, TruncatedError, Writer } from "../../../protocol/jute.ts";
import { encodeGreeting, encodeVote, NOBODY, outranks, readGreeting, readVote } from "./vote.ts";

const long = fc.bigInt({ min: -(2n ** 63n), max: 2n ** 63n - 1n });
const vote = fc.record(
  {
    state: fc.constantFrom("looking", "following", "leading", "observing"),
    leader: fc.oneof(fc.maxSafeNat(), fc.constant(NOBODY.leader)),
    zxid: long,
    round: long,
    epoch: fc.oneof(fc.integer({ min: -1 }), fc.constant(NOBODY.epoch)),
    config: fc.string(),
  },
  { noNullPrototype: true },
);

test("a vote makes the round trip, and a mutated one is decoded or cleanly refused", () => {
  const withDamage = vote.chain((value) => fc.tuple(fc.constant(value), mutated(encodeVote(value).subarray(4))));
  fc.assert(
    fc.property(withDamage, ([value, damaged]) => {
      expect(readVote(new Reader(new Reader(encodeVote(value)).buffer()))).toEqual(value);
      expectCleanFailure(() => readVote(new Reader(damaged)));
    }),
    SEEDED,
  );
});

test("the votes of old releases have no config, and the oldest no epoch", () => {
  const old = new Writer().int(0).long(2n).long(0x3_0000_0001n).long(1n);
  expect(readVote(new Reader(old.written()))).toMatchObject({ leader: 2, epoch: 3, config: undefined });
  expect(readVote(new Reader(old.long(4n).int(1).written()))).toMatchObject({ epoch: 4, config: undefined });
});

test("the epoch outranks the zxid, and the zxid the id", () => {
  const ranked = [
    NOBODY,
    { epoch: 1, zxid: 2n ** 60n, leader: 2 },
    { epoch: 1, zxid: 2n ** 60n, leader: 3 },
    { epoch: 1, zxid: 2n ** 60n + 1n, leader: 1 },
    { epoch: 2, zxid: 1n, leader: 0 },
  ];
  for (const [i, a] of ranked.entries()) for (const [j, b] of ranked.entries()) expect(outranks(a, b)).toBe(i > j);
});

test.each([
  ["zk-1.example", "zk-1.example"],
  ["::1", "::1"],
  ["0.0.0.0", undefined],
])("a greeting from %s is whole only at its last byte", (host, callBack) => {
  const bytes = encodeGreeting(7, { host, port: 3888 });
  expect(readGreeting(new Reader(bytes))).toEqual({ id: 7, address: callBack && { host: callBack, port: 3888 } });
  for (let end = 0; end < bytes.length; end++) {
    expect(() => readGreeting(new Reader(bytes.subarray(0, end)))).toThrow(TruncatedError);
  }
  fc.assert(
    fc.property(mutated(bytes), (damaged) => expectCleanFailure(() => readGreeting(new Reader(damaged)))),
    SEEDED,
  );
});
