import fc from "fast-check";
import { expect, test } from "vitest";
import { SEEDED, splitAt, splits } from "../../../../test/support/bytes.ts";
import { DecodeError, Reader, Writer } from "../../../protocol/jute.ts";
import { encodeVote, readVoteOf } from "../election/vote.ts";
import { Channel } from "./channel.ts";
import { FULL_FRAME_BYTES } from "./frames.ts";
import { Packet } from "./packets.ts";

const LIMIT_BYTES = 100_000;

/** What a channel writes: a sealed LEADERINFO, and then one write for each batch. */
function written(batches) {
  const writes = [];
  const channel = new Channel({ write: (bytes) => writes.push(Buffer.from(bytes)) > 0 }, LIMIT_BYTES, {});
  channel.offerChecksums();
  channel.send(Packet.leaderInfo, 1n << 32n, Buffer.from("first"));
  channel.flush();
  for (const batch of batches) {
    for (const data of batch) channel.send(Packet.proposal, 1n, Buffer.from(data));
    channel.flush();
  }
  return writes;
}

function read(chunks) {
  const result = { data: [], closed: undefined };
  const channel = new Channel({ destroy() {} }, LIMIT_BYTES, {
    readable() {
      while (channel.next()) result.data.push(channel.data.copyOfRest().toString());
    },
    closed: (cause) => (result.closed = cause),
  });
  channel.offerChecksums();
  for (const chunk of chunks) {
    const lent = Buffer.from(chunk);
    if (channel.isOpen) channel.onData(lent);
    lent.fill(0xee);
  }
  return result;
}

/** A copy for each wrong value of each byte. */
function* changed(bytes) {
  for (let at = 0; at < bytes.length; at++) {
    for (let mask = 1; mask < 256; mask++) {
      const copy = Buffer.from(bytes);
      copy[at] ^= mask;
      yield copy;
    }
  }
}

test("batches of any size make the round trip through any split, in one write each", () => {
  const data = fc.oneof(
    fc.string(),
    fc.nat(2 * FULL_FRAME_BYTES).map((length) => "x".repeat(length)),
  );
  fc.assert(
    fc.property(fc.array(fc.array(data, { minLength: 1, maxLength: 5 }), { maxLength: 4 }), splits, (batches, cuts) => {
      const writes = written(batches);
      expect(writes).toHaveLength(1 + batches.length);
      expect(read(splitAt(Buffer.concat(writes), cuts))).toEqual({ data: ["first", ...batches.flat()] });
    }),
    { ...SEEDED, numRuns: 100 },
  );
});

test("no packet of a frame is read if any of its bytes has changed, and the link closes at once", () => {
  const [first, frame] = written([["a", "b"]]);
  const results = new Set([...changed(frame)].map((bytes) => JSON.stringify(read([first, bytes]))));
  expect([...results].map((text) => JSON.parse(text))).toEqual([
    { data: ["first"], closed: "bad packet: a frame's length changed on its way" },
    { data: ["first"], closed: "bad packet: a frame changed on its way" },
  ]);
});

test("a frame that is lost or repeated closes the link", () => {
  const [first, one, two] = written([["a"], ["b"]]);
  expect(read([first, two])).toMatchObject({ data: ["first"], closed: "bad packet: a frame changed on its way" });
  expect(read([first, one, one])).toMatchObject({
    data: ["first", "a"],
    closed: "bad packet: a frame changed on its way",
  });
});

test("a frame over the limit closes the link before its bytes come", () => {
  const length = LIMIT_BYTES + FULL_FRAME_BYTES + 1;
  expect(read([...written([]), new Writer().int(length).int(~length).int(0).written()]).closed).toMatch(
    /over the limit/,
  );
});

test("a sealed packet is not read if any byte but its length has changed", () => {
  const [first] = written([]);
  const sameLength = [...changed(first)].filter((bytes) => bytes.readInt32BE(12) === first.readInt32BE(12));
  expect(sameLength.flatMap((bytes) => read([bytes]).data)).toEqual([]);
});

test("a vote is refused if any byte has changed, or if its link has another sender's id", () => {
  const vote = { state: "looking", leader: 3, zxid: 5n, round: 1n, epoch: 2, config: "", extension: { version: 2 } };
  const bytes = encodeVote(vote, 3).subarray(4);
  const isRefused = (id, frame) => {
    try {
      return !readVoteOf(id, new Reader(frame));
    } catch (error) {
      return error instanceof DecodeError;
    }
  };
  expect(readVoteOf(3, new Reader(bytes))).toEqual(vote);
  expect(isRefused(2, bytes)).toBe(true);
  expect([...changed(bytes)].filter((frame) => !isRefused(3, frame))).toEqual([]);
});
