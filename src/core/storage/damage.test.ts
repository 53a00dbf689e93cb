import { describe, expect, test } from "vitest";
import { SimRandom } from "../../../test/sim/random.ts";
import { Line, Rig, THREE_VOTERS } from "../../../test/support/storage-rig.ts";
import { makeZxid } from "../../base/zxid.ts";
import { Op } from "../../protocol/codes.ts";
import { Writer } from "../../protocol/jute.ts";
import { DamageError } from "./errors.ts";
import { LOG_HEADER } from "./log/format.ts";

/** Where the record after the first `count` of a log starts. */
function endOf(txns: Buffer[], count = txns.length) {
  return txns.slice(0, count).reduce((sum, txn) => sum + txn.length + 13, LOG_HEADER.length);
}

function oneLog(count = 5) {
  const line = new Line();
  return { line, rig: new Rig().boot().commit(line.take(count)) };
}

/** snapshot.0, log.1, snapshot.3, log.4, snapshot.6, log.7. */
function threeSnapshots(line = new Line(), overrides = {}) {
  const rig = new Rig({ snapCount: 2, ...overrides }).boot();
  return { line, rig: rig.commit(line.take(3)).commit(line.take(3)).commit(line.take(1)) };
}

describe("logs", () => {
  /** A log whose second batch is written but not synced. */
  function withUnsyncedBatch(line: Line, batch: () => Buffer[], seed = 1) {
    const rig = new Rig({}, seed).boot().commit(line.take(4));
    rig.disk.syncMs = () => 1000;
    return rig.append(batch()).settle(1);
  }

  test("a last record torn at any byte is dropped with a line, whether the file ends there or zeros follow", () => {
    const line = new Line();
    const rig = withUnsyncedBatch(line, () => line.take(1));
    const whole = rig.read("log.1");
    for (let cut = endOf(line.txns, 4) + 5; cut < endOf(line.txns); cut++) {
      for (const size of [cut, whole.length]) {
        rig.lines.length = 0;
        rig.edit("log.1", () => Buffer.concat([whole.subarray(0, cut)], size)).boot();
        expect([rig.tree.lastZxid, rig.lines]).toEqual([4n, ["Dropped a torn record at the end of a txn log"]]);
        expect(rig.read("log.1").length).toBe(endOf(line.txns, 4));
      }
    }
  });

  test("a last record that lost a sector is torn, but one with a changed byte is damaged", () => {
    const line = new Line();
    const rig = withUnsyncedBatch(line, () => [line.next(Buffer.alloc(3000, 1))]);
    expect(() => rig.flip("log.1", 2000).boot()).toThrow(/log\.1: the record at byte \d+ has a bad checksum/);
    expect(rig.edit("log.1", (bytes) => bytes.fill(0, 512, 1024)).boot().tree.lastZxid).toBe(4n);
  });

  test("a batch that was never synced may lose any of its sectors", () => {
    const ends = new Set();
    for (let seed = 1; seed <= 50; seed++) {
      const line = new Line();
      const rig = withUnsyncedBatch(line, () => line.take(30), seed);
      rig.disk.losePower();
      const { lastZxid, digest } = rig.boot().tree;
      expect([lastZxid >= 4n, digest]).toEqual([true, line.digests.get(lastZxid)]);
      ends.add(lastZxid);
    }
    expect(ends.size).toBeGreaterThan(4);
  });

  test.each([
    ["it was synced", (rig) => rig.settle(2000)],
    ["a start has read it", (rig) => rig.boot()],
    ["the header does not say what was synced", (rig) => rig.edit("log.1", (bytes) => bytes.fill(0, 8, 16))],
  ])("a lost sector in the last batch stops the start if %s", (_, change) => {
    const line = new Line();
    const rig = change(withUnsyncedBatch(line, () => line.take(30)));
    expect(() => rig.edit("log.1", (bytes) => bytes.fill(0, 1024, 1536)).boot()).toThrow("good records follow");
  });

  test("synced records that are lost from the end stop the start, unless the file was cut between two", () => {
    const { line, rig } = oneLog();
    const end = endOf(line.txns, 3);
    expect(() => rig.edit("log.1", (bytes) => bytes.fill(0, end)).boot()).toThrow("though they were synced");
    expect(rig.edit("log.1", (bytes) => bytes.subarray(0, end)).boot().tree.lastZxid).toBe(3n);
  });

  test("any changed byte or hole in what was synced stops the start, and the file is left alone", () => {
    const { line, rig } = oneLog(3);
    const whole = rig.read("log.1");
    for (let at = 0; at < endOf(line.txns); at++) {
      // A damaged note of the synced length counts as none.
      if (at >= 8 && at < 16) continue;
      const damaged = rig
        .edit("log.1", () => whole)
        .flip("log.1", at)
        .read("log.1");
      expect(() => rig.boot()).toThrow(/^\/data\/version-2\/log\.1: /);
      expect(rig.read("log.1").equals(damaged)).toBe(true);
    }
    rig.edit("log.1", () => Buffer.from(whole).fill(0, endOf(line.txns, 1), endOf(line.txns, 2)));
    expect(() => rig.boot()).toThrow(/log\.1: bytes \d+ to \d+ are unreadable, and good records follow/);
  });

  test.each([
    ["no bytes", Buffer.alloc(0)],
    ["half a header", LOG_HEADER.subarray(0, 6)],
    ["a header", LOG_HEADER],
    ["zeros", Buffer.alloc(5000)],
  ])("a newest log of %s is removed (ZOOKEEPER-2332)", (_, content) => {
    const { line, rig } = oneLog();
    rig.disk.writeFile(rig.path("log.6"), content);
    expect(rig.boot().names()).toEqual(["log.1", "newestLog", "snapshot.0"]);
    expect(rig.commit(line.take(1)).boot().tree.lastZxid).toBe(6n);
  });

  test.each([
    ["log.1", "between 0x0 and 0x4"],
    ["log.4", "between 0x3 and 0x7"],
  ])("without %s the gap is named", (name, gap) => {
    const line = new Line();
    const rig = new Rig();
    for (let round = 0; round < 3; round++) rig.boot().commit(line.take(3));
    rig.disk.remove(rig.path(name));
    expect(() => rig.boot()).toThrow(gap);
  });

  test("a missing log that ended an epoch is found by the digests", () => {
    const line = new Line().beginEpoch(1);
    const rig = new Rig({ membership: THREE_VOTERS }).boot().commit(line.take(3)).boot().commit(line.take(3));
    rig.boot().commit(line.beginEpoch(2).take(3)).disk.remove(rig.path("log.100000004"));
    expect(() => rig.boot()).toThrow(/gap in the txn log between 0x100000003 and 0x200000001.*zabra repair/);
  });

  test("a gap before the snapshot is normal", () => {
    const { line, rig } = threeSnapshots();
    rig.disk.remove(rig.path("log.4"));
    expect(rig.boot().tree.digest).toBe(line.tree.digest);
  });

  test("a closeSession far over jute.maxbuffer is read", () => {
    const line = new Line();
    const paths = new Writer().vector(new Array(3000).fill(`/${"x".repeat(900)}`), (out, path) => out.string(path));
    const rig = new Rig().boot().commit([line.nextOf(Op.closeSession, paths, 7n), line.next()]);
    expect(rig.boot().replayed).toEqual([1n, 2n]);
  });

  test("logs without a snapshot need snapshot.trust.empty, once", () => {
    const { line, rig } = oneLog();
    rig.disk.remove(rig.path("snapshot.0"));
    expect(() => rig.boot()).toThrow(/no snapshot to go with .*log\.1.*snapshot\.trust\.empty/);
    rig.boot({ trustEmptySnapshot: true });
    expect(rig.boot({ trustEmptySnapshot: false }).tree.digest).toBe(line.tree.digest);
  });

  test("logs that a new dataLogDir would pass over stop the start", () => {
    expect(() => oneLog().rig.boot({ dataLogDir: "/logs" })).toThrow(/log\.1: a txn log is in dataDir/);
  });
});

describe("a damaged newest snapshot", () => {
  test("is set aside if the logs make up for it", () => {
    const { line, rig } = threeSnapshots();
    rig.flip("snapshot.6", 200).boot();
    expect([rig.replayed, rig.tree.digest]).toEqual([[4n, 5n, 6n, 7n], line.tree.digest]);
    expect(rig.names()).toContain("damaged-snapshot.6");
  });

  test.each([[["log.4"]], [["log.4", "log.7"]]])("stops the start without %j", (names) => {
    const { rig } = threeSnapshots();
    for (const name of names) rig.disk.remove(rig.path(name));
    expect(() => rig.flip("snapshot.6", 200).boot()).toThrow(/^\/data\/version-2\/snapshot\.6: /);
  });

  test("stops the start if the digests disagree in replay", () => {
    const { rig } = threeSnapshots();
    const other = new Line();
    const stranger = new Rig({ snapCount: 2 }).boot().commit([other.next("other"), ...other.take(2)]);
    rig.edit("snapshot.3", () => stranger.read("snapshot.3")).flip("snapshot.6", 200);
    expect(() => rig.boot()).toThrow(/snapshot\.6: .*the digests do not agree/);
  });

  test.each([true, false])("never brings back txns that it overruled (digests: %s)", (withDigests) => {
    const line = new Line().beginEpoch(1);
    line.withDigests = withDigests;
    const rig = new Rig({ membership: THREE_VOTERS }).boot().commit(line.take(5));
    const leader = line.forkAt(makeZxid(1, 3)).beginEpoch(2);
    rig.install(leader).commit(leader.take(2)).flip("snapshot.200000000", 200);
    expect(() => rig.boot()).toThrow(/snapshot\.200000000: .*the txn logs do not hold all that it did/);
  });

  test("that is named after no txn is made up for by logs whose digests agree", () => {
    const line = new Line().beginEpoch(1);
    const rig = new Rig({ membership: THREE_VOTERS }).boot().commit(line.take(5));
    rig.install(line.beginEpoch(2)).commit(line.take(2)).flip("snapshot.200000000", 200);
    expect(rig.boot().tree.digest).toBe(line.tree.digest);
  });
});

test.each(["", "gz", "snappy"])("mutated files (%j) give the right tree or a DamageError", (snapshotCompression) => {
  const random = new SimRandom(7);
  const outcomes = { opened: 0, refused: 0 };
  for (let round = 0; round < 250; round++) {
    const { line, rig } = threeSnapshots(new Line(), { snapshotCompression });
    rig.commit(line.take(1)).storage.close();
    const snapshot = rig.names().findLast((name) => name.startsWith("snapshot."));
    const lastLog = rig.names().findLast((name) => name.startsWith("log."));
    const victims = random.pick([[snapshot], [lastLog], [snapshot, "log.4"]]);
    for (const name of victims) {
      rig.edit(name, (bytes) => {
        const at = random.between(0, bytes.length - 4);
        const mutations = [
          () => bytes.subarray(0, at),
          () => void random.bytes(random.between(1, 8)).copy(bytes, at),
          () => void bytes.writeInt32BE(random.pick([-1, -2, 0x7fffffff, 0x3fffffff]), at),
          () => Buffer.concat([bytes.subarray(0, at), random.bytes(3), bytes.subarray(at)]),
        ];
        return random.pick(mutations)();
      });
    }
    try {
      rig.boot();
    } catch (error) {
      if (!(error instanceof DamageError)) throw error;
      outcomes.refused++;
      continue;
    }
    outcomes.opened++;
    expect(rig.tree.digest).toBe(line.digests.get(rig.tree.lastZxid));
    expect(rig.tree.lastZxid).toBeGreaterThanOrEqual(victims.includes(lastLog) ? 6n : 8n);
  }
  expect(Math.min(outcomes.opened, outcomes.refused)).toBeGreaterThan(30);
});
