import fc from "fast-check";
import { expect, test } from "vitest";
import { mutated, SEEDED, splitAt, splits } from "../../../../test/support/bytes.ts";
import { Writer } from "../../../protocol/jute.ts";
import { writeIdentity } from "../../../protocol/records.ts";
import { Channel } from "./channel.ts";
import { Packet } from "./packets.ts";

const LIMIT_BYTES = 1000;
const plain = { noNullPrototype: true };
const identity = fc.record({ scheme: fc.constantFrom("ip", "digest"), id: fc.string() }, plain);
const packet = fc.record(
  {
    type: fc.integer(),
    zxid: fc.bigInt({ min: -(2n ** 63n), max: 2n ** 63n - 1n }),
    data: fc.option(fc.uint8Array({ maxLength: 300 })),
    identities: fc.option(fc.array(identity, { maxLength: 3 })),
  },
  plain,
);
const packets = fc.array(packet, { minLength: 1 });

function encode(list) {
  const out = new Writer();
  for (const { type, zxid, data, identities } of list) {
    out.int(type).long(zxid).buffer(data);
    if (identities) out.vector(identities, writeIdentity);
    else out.int(-1);
  }
  return out.written();
}

function decode(chunks) {
  const result = { packets: [], closed: undefined };
  const channel = new Channel({ destroy() {} }, LIMIT_BYTES, {
    readable() {
      while (channel.next()) {
        const { type, zxid } = channel;
        result.packets.push({ type, zxid, data: channel.data.copyOfRest(), identities: channel.identities() });
      }
    },
    closed: (cause) => (result.closed = cause),
  });
  for (const chunk of chunks) {
    if (channel.isOpen) channel.onData(chunk);
    chunk.fill(0xee);
  }
  return result;
}

test("packets make the round trip through any split, with null read as empty", () => {
  fc.assert(
    fc.property(packets, splits, (list, cuts) => {
      const expected = list.map((each) => ({
        ...each,
        data: Buffer.from(each.data ?? []),
        identities: each.identities ?? [],
      }));
      expect(decode(splitAt(encode(list), cuts))).toEqual({ packets: expected, closed: undefined });
    }),
    SEEDED,
  );
});

test("mutated packets give the same result through any split, and never throw", () => {
  const damaged = packets.chain((list) => mutated(encode(list)));
  fc.assert(
    fc.property(damaged, splits, (bytes, cuts) => {
      expect(decode(splitAt(bytes, cuts))).toEqual(decode(splitAt(bytes, [])));
    }),
    SEEDED,
  );
});

test("a packet that would pass the limit closes the channel before its bytes come", () => {
  const header = () => new Writer().int(1).long(1n);
  expect(decode([header().int(LIMIT_BYTES).written()]).closed).toMatch(/over the limit/);
  const endlessIds = header().int(-1).int(0x7fff_ffff).raw(Buffer.alloc(LIMIT_BYTES));
  expect(decode([endlessIds.written()]).closed).toMatch(/over the limit/);
});

test("no two packets have one number", () => {
  expect(new Set(Object.values(Packet)).size).toBe(Object.keys(Packet).length);
});
