import { expect, test } from "vitest";
import { makeZxid } from "../../../base/zxid.ts";
import { Reader, Writer } from "../../../protocol/jute.ts";
import { txnZxid } from "../../../protocol/txn-header.ts";
import { TxnWindow } from "../window.ts";
import { planCatchUp } from "./synchronization.ts";

const z = (text) => makeZxid(...text.split(".").map(Number));
const txn = (zxid) => new Reader(new Writer().long(1n).int(0).long(zxid).long(0n).int(0).written());

function windowOf(base, zxids, keptBytes = 600) {
  const window = new TxnWindow(z(base), keptBytes);
  for (const zxid of zxids.split(" ")) window.append(txn(z(zxid)));
  return window;
}

function drain(cursor) {
  const zxids = [];
  for (let next = cursor.next(); next; next = cursor.next()) zxids.push(txnZxid(next));
  return zxids;
}

test.each([
  ["is level", "5.2", "DIFF", "5.2"],
  ["is at the window's base", "1.4", "DIFF", "1.4"],
  ["has a known txn", "3.1", "DIFF", "3.1"],
  ["stands at the start of an epoch", "3.0", "DIFF", "1.6"],
  ["stands at the start of a later epoch", "6.0", "DIFF", "5.2"],
  ["has more of an old epoch", "1.9", "TRUNC", "1.6"],
  ["has a txn that is not yet committed", "5.3", "TRUNC", "5.2"],
  ["has txns of an epoch that left none here", "2.7", "SNAP", "5.2"],
  ["is older than the window", "1.3", "SNAP", "5.2"],
  ["asks for a snapshot", "-1.4294967295", "SNAP", "5.2"],
])("a learner that %s (%s) gets %s", (_, learner, kind, after) => {
  const window = windowOf("1.4", "1.5 1.6 3.1 3.2 5.1 5.2 5.3");
  expect(planCatchUp(window, z("5.2"), z(learner), 32)).toEqual({ kind, afterZxid: z(after) });
});

test("a learner that lacks a txn too long for Java gets a snapshot, and one that has it does not", () => {
  const window = windowOf("1.1", "1.2");
  window.append(
    new Reader(
      new Writer()
        .rest(txn(z("1.3")))
        .int(0)
        .written(),
    ),
  );
  window.append(txn(z("1.4")));
  const kinds = ["1.1", "1.2", "1.3"].map((learner) => planCatchUp(window, z("1.4"), z(learner), 32).kind);
  expect(kinds).toEqual(["SNAP", "SNAP", "DIFF"]);
});

test("a cursor keeps its txns when the window lets go of them", () => {
  const window = windowOf("0.0", "1.1 1.2 1.3 1.4 1.5", 72);
  const cursor = window.cursorAfter(z("1.1"));
  window.trim(window.cursorAfter(z("1.2")).position, cursor.position);
  expect(window.baseZxid).toBe(z("1.2"));
  window.trim(window.endPosition, cursor.position);
  expect(window.baseZxid).toBe(z("1.3"));
  expect(drain(cursor.through(z("1.4")))).toEqual(["1.2", "1.3", "1.4"].map(z));
});

test("a cursor that the window was not told of fails, and never reads memory that is used again", () => {
  const window = windowOf("0.0", "1.1 1.2 1.3 1.4 1.5", 72);
  const [forgotten, known] = ["1.1", "1.3"].map((zxid) => window.cursorAfter(z(zxid)).through(z("1.6")));
  window.trim(window.endPosition, known.position);
  window.append(txn(z("1.6")));
  expect(() => forgotten.next()).toThrow("a cursor was left behind");
  expect(drain(known)).toEqual(["1.4", "1.5", "1.6"].map(z));
});

test("counters compare as unsigned, and a truncated window takes new txns", () => {
  const window = windowOf("1.2147483646", "1.2147483647 1.2147483648 1.2147483649");
  window.truncate(z("1.2147483648"));
  window.append(txn(z("2.1")));
  expect(drain(window.cursorAfter(z("1.2147483647")).through(z("2.1")))).toEqual(["1.2147483648", "2.1"].map(z));
});
