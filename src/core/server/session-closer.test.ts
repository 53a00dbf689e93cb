import { expect, test } from "vitest";
import { create, Rig, SESSION } from "../../../test/support/store-rig.ts";
import { Op } from "../../protocol/codes.ts";
import { Writer } from "../../protocol/jute.ts";
import { DELETE_EPHEMERALS } from "../state/prepare/preparer.ts";
import { SessionCloser } from "./session-closer.ts";

/** How many nodes each txn deleted, where 100 may go at once. */
function deletionsOf(ephemerals: number) {
  const rig = new Rig();
  for (let left = ephemerals; left > 0; left--) rig.must(create("/e-", "", { flags: 3 }));
  const deleted: number[] = [];
  const propose = (op: number, value: number) => {
    const before = rig.tree.ephemeralCount;
    rig.prepareBytes(op, new Writer().int(value).written());
    rig.commit();
    deleted.push(before - rig.tree.ephemeralCount);
    return rig.tree.lastZxid;
  };
  const timers: (() => void)[] = [];
  const closer = new SessionCloser(rig.tree, { after: (_, action) => timers.push(action) }, 100, {
    markEnding: () => propose(Op.createSession, 0),
    deleteEphemerals: (_, count) => propose(DELETE_EPHEMERALS, count),
    close: () => propose(Op.closeSession, 0),
  });
  closer.end(SESSION, undefined);
  for (closer.applied(); timers.length > 0; closer.applied()) timers.shift()();
  expect(rig.tree.sessions.size).toBe(0);
  return deleted;
}

test("ephemerals that fit one txn go together", () => {
  expect(deletionsOf(100)).toEqual([100]);
});

test("more than that go in slices to the end", () => {
  expect(deletionsOf(102)).toEqual([0, ...Array(25).fill(4), 2]);
});
