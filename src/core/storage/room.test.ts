import { expect, test } from "vitest";
import { Line, Rig } from "../../../test/support/storage-rig.ts";

const KIB = 1024;

/** A history of six snapshots after the first, each with the log that leads to it. */
function withHistory() {
  const line = new Line();
  const rig = new Rig({ snapCount: 2, preallocateBytes: 0 }).boot();
  for (let round = 0; round < 6; round++) rig.commit(line.take(3));
  return { line, rig, snapshots: () => rig.directory.snapshots().map(({ zxid }) => Number(zxid)) };
}

function startWith(rig: Rig, totalBytes: number, freeBytes: number) {
  const { disk } = rig;
  const others = totalBytes - freeBytes - disk.usedBytes;
  disk.space = () => ({ device: 0, totalBytes, freeBytes: totalBytes - others - disk.usedBytes });
  rig.storage.start();
  rig.settle();
}

test("a short history stays on a large disk that others have nearly filled, and a warning comes once", () => {
  const { rig, snapshots } = withHistory();
  startWith(rig, 100 * KIB ** 3, KIB ** 3);
  rig.settle(60_000);
  expect(snapshots()).toEqual([0, 3, 6, 9, 12, 15, 18]);
  expect(rig.lines).toEqual([expect.stringContaining("The disk is filling up")]);
});

test("below the reserve the oldest files go, and below the margin all that a start does not read", () => {
  const [short, full] = [withHistory(), withHistory()];
  startWith(short.rig, 24 * KIB, 2 * KIB);
  expect(short.snapshots().slice(-3)).toEqual([12, 15, 18]);
  expect(short.snapshots()).not.toContain(0);

  startWith(full.rig, KIB ** 3, 0);
  expect([full.snapshots(), full.rig.directory.logs().length]).toEqual([[18], 1]);
  expect(full.rig.boot().tree.digest).toBe(full.line.tree.digest);
});

test("a batch that does not fit beside a snapshot under way waits for it to free the old logs", () => {
  const line = new Line();
  const rig = new Rig({ snapCount: 2, preallocateBytes: 0 }).boot();
  const large = () => line.next("x".repeat(10 * KIB));
  rig.append([large(), large(), large()]).settle();
  rig.boot().append(line.take(1)).settle();
  rig.disk.capacityBytes = rig.disk.usedBytes + 36 * KIB;
  rig.storage.snapshotIfDue(rig.tree);
  rig.append([large(), large()]).settle();
  expect([rig.storage.snapshotZxid, rig.storage.durableZxid, rig.lines]).toEqual([4n, 6n, []]);
  expect(rig.boot().tree.digest).toBe(line.tree.digest);
});
