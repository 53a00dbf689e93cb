import { expect, test } from "vitest";
import { DecodeError, Reader, Writer } from "../../../protocol/jute.ts";
import { readExtension, writeExtension } from "./extension.ts";

const read = (fields) => readExtension(new Reader(writeExtension(new Writer(), fields).written()));

test.each([{ currentEpoch: { toString: 0 } }, { members: 5 }, { lastZxid: [] }, { version: "2" }, { hasData: 1 }])(
  "a field of the wrong type is a bad packet: %j",
  (fields) => expect(() => read(fields)).toThrow(DecodeError),
);

test("fields may be missing, infinite or of a later release", () => {
  const fields = { version: 3, later: [1] };
  expect(read({ ...fields, silenceLimitMs: Infinity })).toEqual({ ...fields, silenceLimitMs: null });
});
