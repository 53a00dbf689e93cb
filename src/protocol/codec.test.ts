import fc from "fast-check";
import { expect, test } from "vitest";
import { expectCleanFailure, mutated, SEEDED, splitAt, splits } from "../../test/support/bytes.ts";
import { Op } from "./codes.ts";
import { readConnectRequest, writeConnectRequest } from "./handshake.ts";
import { FrameTooLargeError, Inbox } from "./inbox.ts";
import { Reader, TruncatedError, Writer } from "./jute.ts";
import { readRequest, writeRequest } from "./requests.ts";

const plain = { noNullPrototype: true };
const text = fc.string({ unit: "grapheme", maxLength: 20 });
const texts = fc.array(text, { maxLength: 3 });
const int = fc.integer();
const long = fc.bigInt({ min: -(2n ** 63n), max: 2n ** 63n - 1n });
const bytes = fc.uint8Array({ maxLength: 600 }).map((array) => Buffer.from(array));
const data = fc.option(bytes);
const acl = fc.array(fc.record({ perms: int, scheme: text, id: text }, plain), { maxLength: 3 });
const shape = (ops, fields) => fc.record({ op: fc.constantFrom(...ops), ...fields }, plain);
const none = fc.constant([]);

const writePart = fc.oneof(
  shape([Op.create, Op.create2, Op.createContainer], { path: text, data, acl, flags: int }),
  shape([Op.createTTL], { path: text, data, acl, flags: int, ttlMs: long }),
  shape([Op.setData], { path: text, data, version: int }),
  shape([Op.delete, Op.check], { path: text, version: int }),
);
const readPart = shape([Op.getData, Op.getChildren], { path: text, watch: fc.boolean() });
const watches = { relativeZxid: long, data: texts, exist: texts, child: texts };
const request = fc.oneof(
  writePart,
  readPart,
  shape([Op.multi], { parts: fc.array(writePart, { maxLength: 4 }) }),
  shape([Op.multiRead], { parts: fc.array(readPart, { maxLength: 4 }) }),
  shape([Op.exists, Op.getChildren2], { path: text, watch: fc.boolean() }),
  shape([Op.setACL], { path: text, acl, version: int }),
  shape([Op.getACL, Op.sync, Op.getEphemerals, Op.getAllChildrenNumber], { path: text }),
  shape([Op.addWatch, Op.checkWatches, Op.removeWatches], { path: text, mode: int }),
  shape([Op.setWatches], { ...watches, persistent: none, recursive: none }),
  shape([Op.setWatches2], { ...watches, persistent: texts, recursive: texts }),
  shape([Op.reconfig], {
    joining: fc.option(text),
    leaving: fc.option(text),
    members: fc.option(text),
    fromVersion: long,
  }),
  shape([Op.auth], { scheme: text, credential: data }),
  shape([Op.sasl], { token: data }),
);
const encoded = (value) => writeRequest(new Writer(), value).written();

test("every request makes the round trip, and no prefix of one is taken for whole", () => {
  fc.assert(
    fc.property(request, fc.nat(), (value, cut) => {
      const whole = encoded(value);
      expect(readRequest(value.op, new Reader(whole))).toEqual(value);
      expect(() => readRequest(value.op, new Reader(whole.subarray(0, cut % whole.length)))).toThrow(TruncatedError);
    }),
    { ...SEEDED, numRuns: 1000 },
  );
});

test("a mutated request is decoded or cleanly refused", () => {
  fc.assert(
    fc.property(
      request.chain((value) => fc.tuple(fc.constant(value.op), mutated(encoded(value)))),
      ([op, damaged]) => expectCleanFailure(() => readRequest(op, new Reader(damaged))),
    ),
    { ...SEEDED, numRuns: 1000 },
  );
});

test("a count of two thousand million allocates nothing", () => {
  const body = new Writer().string("/a").int(0x7fff_ffff).written();
  expect(() => readRequest(Op.setACL, new Reader(body))).toThrow(TruncatedError);
  expect(() => readRequest(Op.setData, new Reader(body))).toThrow(TruncatedError);
});

test("a handshake keeps all 64 bits, with or without the read-only flag", () => {
  const readOnly = fc.constantFrom(true, false, undefined);
  const handshake = fc.record(
    { lastZxidSeen: long, timeoutMs: int, sessionId: long, password: bytes, readOnly },
    plain,
  );
  fc.assert(
    fc.property(handshake, (value) => {
      const out = new Writer();
      writeConnectRequest(out, value);
      expect(readConnectRequest(new Reader(out.written()))).toEqual(value);
    }),
    SEEDED,
  );
});

test("any split of a stream gives the same frames, though each chunk is overwritten after its loan", () => {
  fc.assert(
    fc.property(fc.array(bytes), splits, (frames, cuts) => {
      const stream = new Writer();
      for (const frame of frames) stream.buffer(frame);
      const inbox = new Inbox();
      const found = [];
      for (const chunk of splitAt(stream.written(), cuts)) {
        inbox.lend(chunk);
        for (let frame = inbox.nextFrame(600); frame; frame = inbox.nextFrame(600)) found.push(frame.copyOfRest());
        inbox.keep();
        chunk.fill(0xee);
      }
      expect(found).toEqual(frames);
    }),
    SEEDED,
  );
});

test("a frame over the limit is refused from its length alone", () => {
  const inbox = new Inbox();
  inbox.lend(new Writer().int(601).written());
  expect(() => inbox.nextFrame(600)).toThrow(FrameTooLargeError);
});
