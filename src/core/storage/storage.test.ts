import { describe, expect, test, vi } from "vitest";
import { Line, Rig, THREE_VOTERS, zxidOf } from "../../../test/support/storage-rig.ts";
import { FatalError } from "../../base/assert.ts";
import { makeZxid } from "../../base/zxid.ts";
import { Reader } from "../../protocol/jute.ts";

describe("the log", () => {
  test("an empty directory gets snapshot.0, and a member its epoch files too", () => {
    expect(new Rig().boot().names()).toEqual(["snapshot.0"]);
    expect(new Rig({ membership: THREE_VOTERS }).boot().names()).toEqual([
      "acceptedEpoch",
      "currentEpoch",
      "snapshot.0",
    ]);
  });

  test("one fsync covers a turn's txns, and the next covers all that came meanwhile", () => {
    const rig = new Rig().boot();
    const line = new Line();
    const heard = [];
    rig.disk.syncMs = () => 5;
    rig.storage.onDurable = () => heard.push(rig.storage.durableZxid);
    rig.append(line.take(10)).settle(1).append(line.take(3)).settle(1).append(line.take(4));
    expect([rig.storage.loggedZxid, rig.storage.durableZxid]).toEqual([17n, 0n]);
    expect(rig.storage.unsyncedBytes).toBe(line.txns.reduce((sum, txn) => sum + txn.length + 13, 0));
    rig.settle();
    expect(heard).toEqual([10n, 17n]);
    expect([rig.storage.stats.fsyncMs.count, rig.storage.unsyncedBytes]).toEqual([2, 0]);
    expect(rig.read("log.1").length).toBe(4096);
    rig.disk.losePower("nothing");
    expect(rig.boot().replayed).toEqual(line.txns.map(zxidOf));
  });

  test("an fsync that a truncation has overtaken vouches for nothing", () => {
    const rig = new Rig().boot();
    const line = new Line();
    const heard = [];
    rig.disk.syncMs = () => 5;
    rig.storage.onDurable = () => heard.push(rig.storage.durableZxid);
    rig.append(line.take(10)).settle(1).storage.truncate(4n);
    rig.storage.append(new Reader(line.forkAt(4n).beginEpoch(1).next()));
    rig.settle(5);
    expect([heard, rig.storage.durableZxid]).toEqual([[], 4n]);
    rig.settle().storage.close();
    expect([heard, rig.disk.openFiles]).toEqual([[makeZxid(1, 1)], 0]);
    expect(rig.boot().replayed).toEqual([1n, 2n, 3n, 4n, makeZxid(1, 1)]);
  });

  function unsynced(line = new Line()) {
    return new Rig({ forceSync: false }).boot().commit(line.take(1)).commit(line.take(4));
  }

  test("forceSync=no reports txns without an fsync, once their file has its name", () => {
    const rig = unsynced();
    expect([rig.storage.durableZxid, rig.storage.stats.fsyncMs.count]).toEqual([5n, 1]);
    expect(rig.boot().tree.lastZxid).toBe(5n);
  });

  test("what a killed process left in the page cache is durable once it has been read", () => {
    const rig = unsynced().boot();
    rig.disk.losePower("nothing");
    expect(rig.boot().tree.lastZxid).toBe(5n);
  });

  test.each(["Zabra", "ZooKeeper"])("so is what a failed fsync of %s left there", (writer) => {
    for (let seed = 1; seed <= 20; seed++) {
      const line = new Line();
      const rig = new Rig({}, seed).boot().commit(line.take(1));
      if (writer === "ZooKeeper") rig.edit("log.1", (bytes) => bytes.fill(0, 8, 16));
      rig.disk.failNextSync = true;
      expect(() => rig.commit(line.take(20))).toThrow("EIO");
      expect(rig.boot().storage.durableZxid).toBe(21n);
      rig.disk.losePower("nothing");
      expect(rig.boot().tree.lastZxid).toBe(21n);
    }
  });

  test.each([true, false])("whenDurable waits out a hung disk, and blocks nothing (forceSync %s)", (forceSync) => {
    const line = new Line();
    const rig = new Rig({ forceSync }).boot();
    const { storage, disk } = rig;
    const heard = [];
    disk.onBlockingSync = (path) => expect.unreachable(path);
    storage.whenDurable(() => heard.push("idle"));
    expect(heard).toEqual([]);
    rig.commit(line.take(1));
    disk.hang();
    rig.append(line.take(2)).settle(1).append(line.take(2));
    storage.whenDurable(() => heard.push("cancelled")).cancel();
    storage.whenDurable(() => {
      storage.flush();
      heard.push(storage.durableZxid);
    });
    rig.settle(5000);
    expect([heard, storage.diskStalledMs >= 4999]).toEqual([["idle"], true]);
    disk.answer();
    expect([rig.settle().storage.diskStalledMs, heard]).toEqual([0, ["idle", 5n]]);
  });

  test("a txn that would leave a gap is not logged", () => {
    const [, second] = new Line().take(2);
    expect(() => new Rig().boot().append([second])).toThrow("txn 0x2 cannot follow 0x0");
  });

  test("a slow fsync is logged and counted", () => {
    const rig = new Rig({ fsyncWarningMs: 50 }).boot();
    rig.disk.syncMs = () => 80;
    rig.append(new Line().take(1)).settle();
    expect([rig.lines.length, rig.storage.stats.slowFsyncCount]).toEqual([1, 1]);
  });

  test.each([
    ["full", /log\.1: cannot be written: ENOSPC/],
    ["failNextSync", /log\.1: cannot be synced: EIO/],
  ])("a disk that fails (%s) is fatal, and nothing more is called durable", (fault, message) => {
    const line = new Line();
    const rig = new Rig().boot().commit(line.take(3));
    const errors = [];
    rig.clock.onError = (error) => errors.push(error);
    rig.disk[fault] = true;
    rig.append(line.take(3)).settle();
    expect(errors).toEqual([expect.any(FatalError)]);
    expect(errors[0].message).toMatch(message);
    expect(rig.storage.durableZxid).toBe(3n);
  });
});

describe("snapshots", () => {
  test.each(["", "gz", "snappy"])("compression %j: a tree of many slices is exact though txns go on", (compression) => {
    const line = new Line();
    const rig = new Rig({ snapCount: 10, snapshotCompression: compression, dataLogDir: "/logs" }).boot();
    rig.append(Array.from({ length: 30 }, (_, index) => line.next(Buffer.alloc(20_000, `${index}`)))).settle();
    rig.storage.snapshotIfDue(rig.tree);
    rig.settle(0.015).append(line.take(2));
    expect(rig.storage.snapshotZxid).toBe(0n);
    rig.settle();
    expect(rig.names().at(-1)).toBe(`snapshot.1e${compression && `.${compression}`}`);
    expect(rig.names("/logs/version-2")).toEqual(["log.1", "log.1f"]);
    expect(rig.boot({ snapshotCompression: "" }).replayed).toEqual([31n, 32n]);
    expect([rig.tree.digest, rig.tree.fuzzy, rig.lines]).toEqual([line.tree.digest, false, []]);
  });

  test("one is due between half of the limit and the whole, by count or by size", () => {
    for (const limit of [{ snapCount: 40 }, { snapSizeLimitBytes: 40 * 90 }]) {
      const firsts = [1, 2, 3, 4, 5].map((seed) => {
        const rig = new Rig(limit, seed).boot();
        const line = new Line();
        while (rig.storage.snapshotZxid === 0n) rig.commit(line.take(1));
        return Number(rig.storage.snapshotZxid);
      });
      expect(Math.min(...firsts)).toBeGreaterThanOrEqual(20);
      expect(Math.max(...firsts)).toBeLessThanOrEqual(41);
      expect(new Set(firsts).size).toBeGreaterThan(1);
    }
  });

  test("one gets its name only when the log covers it", () => {
    const rig = new Rig({ snapCount: 2 }).boot();
    const syncs = [100];
    rig.disk.syncMs = () => syncs.shift() ?? 1;
    rig.append(new Line().take(5)).storage.snapshotIfDue(rig.tree);
    expect(rig.settle(50).names()).toEqual(["snapshot.0", "unfinished-log.1", "unfinished-snapshot"]);
    expect(rig.settle().names()).toEqual(["log.1", "newestLog", "snapshot.0", "snapshot.5"]);
  });

  test.each(["", "gz"])("autopurge keeps three whole snapshots (%j) and their logs", (method) => {
    const rig = new Rig({ snapCount: 2, purgeIntervalHours: 1, snapshotCompression: method }).boot();
    const suffix = method && `.${method}`;
    rig.disk.onBlockingSync = (path) => expect.unreachable(path);
    const line = new Line();
    rig.storage.start();
    for (let round = 0; round < 5; round++) rig.commit(line.take(3));
    rig.disk.onBlockingSync = () => undefined;
    rig.edit(`snapshot.c${suffix}`, (bytes) => bytes.subarray(0, 100));
    expect(rig.names()).toHaveLength(12);
    rig.settle(3_600_000);
    expect(rig.names().join(" ").replaceAll(suffix, "")).toBe(
      "log.4 log.7 log.a log.d newestLog snapshot.6 snapshot.9 snapshot.c snapshot.f",
    );
  });
});

describe("a leader's snapshot", () => {
  const member = () => new Rig({ membership: THREE_VOTERS, snapCount: 2 }).boot();

  test("replaces the log and the snapshots above it", () => {
    const line = new Line();
    const rig = member().commit(line.take(4)).commit(line.take(4)).commit(line.take(1));
    rig.install(line.forkAt(6n));
    expect([rig.storage.snapshotZxid, rig.storage.loggedZxid, rig.storage.durableZxid]).toEqual([6n, 6n, 6n]);
    expect(rig.boot().tree.lastZxid).toBe(6n);
    expect(rig.names()).not.toContain("snapshot.8");
  });

  test("takes the place of a snapshot whose slice is being compressed", () => {
    const line = new Line();
    const rig = new Rig({ membership: THREE_VOTERS, snapCount: 2, snapshotCompression: "gz" }).boot();
    rig.append(line.take(4)).settle();
    const { openFiles } = rig.disk;
    const delays = [100];
    rig.disk.syncMs = () => delays.shift() ?? 1;
    rig.disk.gzipInBackground = vi.fn(rig.disk.gzipInBackground);
    rig.storage.snapshotIfDue(rig.tree);
    rig.settle(0.5);
    expect(rig.disk.gzipInBackground).toHaveBeenCalledOnce();
    rig.install(line.forkAt(3n)).settle();
    expect(rig.disk.openFiles).toBeLessThanOrEqual(openFiles);
    expect(rig.names().filter((name) => name.includes("snapshot"))).toEqual(["snapshot.0.gz", "snapshot.3.gz"]);
    expect(rig.boot().tree.digest).toBe(line.forkAt(3n).tree.digest);
  });

  test("may be named after no txn, and leaves stale txns unread", () => {
    const line = new Line().beginEpoch(1);
    const rig = member().append(line.take(5)).settle();
    const leader = line.forkAt(makeZxid(1, 3)).beginEpoch(2);
    rig.install(leader).append(leader.take(1)).settle().boot();
    expect([rig.replayed, rig.tree.digest]).toEqual([[makeZxid(2, 1)], leader.tree.digest]);
  });

  test.for([
    ["fuzzy is followed by one exact snapshot, once a digest agrees", 6n, [4n, 6n, 6n]],
    ["exact is followed by no other", 4n, [4n, 4n, 4n]],
  ])("that is %s", ([, heldZxid, expected]) => {
    const line = new Line();
    const txns = line.take(7);
    const rig = new Rig({ membership: THREE_VOTERS }).boot().install(line.forkAt(heldZxid), 4n);
    expect(txns.slice(4).map((txn) => rig.commit([txn]).storage.snapshotZxid)).toEqual(expected);
    expect([rig.boot().tree.digest, rig.lines]).toEqual([line.tree.digest, []]);
  });

  test("leaves nothing behind when it is cancelled", () => {
    const line = new Line();
    const rig = member().append(line.take(1)).settle();
    const before = rig.names();
    line.take(5);
    const timer = rig.storage.install(line.tree, () => expect.unreachable());
    rig.settle(0.03);
    timer.cancel();
    expect([rig.settle().names(), rig.disk.openFiles, rig.storage.loggedZxid]).toEqual([before, 0, 1n]);
  });
});

describe("epochs", () => {
  const member = () => new Rig({ membership: THREE_VOTERS }).boot();
  const epochs = ({ storage }) => [storage.acceptedEpoch, storage.currentEpoch];

  test("a sync that was cut short raises currentEpoch to that of the last txn, and no further", () => {
    const rig = member();
    rig.storage.saveAcceptedEpoch(5);
    rig.append(new Line().beginEpoch(3).take(2)).settle();
    expect([epochs(rig), rig.read("currentEpoch.tmp").toString()]).toEqual([[5, 0], "3"]);
    expect([epochs(rig.boot()), rig.read("currentEpoch").toString()]).toEqual([[5, 3], "3"]);
    expect(rig.names()).not.toContain("currentEpoch.tmp");
  });

  test("one that cannot be written stays as it was in memory (ZOOKEEPER-2307)", () => {
    const rig = member();
    rig.disk.full = true;
    expect(() => rig.storage.saveAcceptedEpoch(1)).toThrow(FatalError);
    expect(() => rig.storage.saveCurrentEpoch(1)).toThrow(FatalError);
    expect(epochs(rig)).toEqual([0, 0]);
  });

  test("a member whose history was deleted keeps its promise and loses its rank", () => {
    const rig = member();
    rig.storage.saveAcceptedEpoch(7);
    rig.storage.saveCurrentEpoch(7);
    rig.disk.remove(rig.path("snapshot.0"));
    expect(epochs(rig.boot())).toEqual([7, 0]);
  });

  test("a file as an editor saves it is read, and anything else is named", () => {
    const rig = member();
    rig.disk.writeFile(rig.path("acceptedEpoch"), "\ufeff12 \r\n");
    expect(epochs(rig.boot())).toEqual([12, 0]);
    for (const text of ["", "twelve", "\0\0"]) {
      rig.disk.writeFile(rig.path("currentEpoch"), text);
      expect(() => rig.boot()).toThrow(/version-2\/currentEpoch: .*zabra repair/);
    }
  });
});
