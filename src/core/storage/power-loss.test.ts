/** Seeded lives of a member, each cut off at every call to the disk in turn. STORAGE_SEEDS sets how many. */

import { expect, test } from "vitest";
import { SimRandom } from "../../../test/sim/random.ts";
import { Line, Rig, SILENT, THREE_VOTERS, zxidOf } from "../../../test/support/storage-rig.ts";
import { epochOf, makeZxid } from "../../base/zxid.ts";
import { Reader } from "../../protocol/jute.ts";
import { LOG_HEADER } from "./log/format.ts";
import { recover } from "./recovery.ts";

const SEEDS = Number(process.env.STORAGE_SEEDS ?? 8);

/** Plays the replica's part, and keeps what it may expect of the disk. */
class Life {
  readonly rig: Rig;
  line = new Line();
  /** Every zxid at which a recovery may end. */
  possible = new Set([0n]);
  /** A recovery must reach this. */
  promised = 0n;
  accepted = 0;
  current = 0;
  private committed = 0n;
  private epoch = 0;
  private readonly random: SimRandom;

  constructor(seed: number) {
    const random = new SimRandom(seed);
    const config = {
      membership: THREE_VOTERS,
      snapCount: random.between(2, 8),
      purgeIntervalHours: 1e-5,
      dataLogDir: random.pick(["/data", "/logs"]),
      forceSync: seed % 6 !== 0,
    };
    this.random = random;
    this.rig = new Rig(config, seed);
  }

  run(steps: Set<string>) {
    const { rig, random } = this;
    rig.open().storage.start();
    rig.storage.onDurable = () => {
      if (rig.config.forceSync) this.promised = rig.storage.durableZxid;
    };
    this.changeLeader("diff");
    for (let step = 0; step < 24; step++) {
      const kind = random.pick(["write", "write", "write", "write", "commit", "commit", "flush", "leader"]);
      if (kind === "write") this.log(this.line.take(random.between(1, 4)));
      else if (kind === "commit") this.commit();
      else if (kind === "flush") this.flush();
      else steps.add(this.changeLeader(random.pick(["diff", "snap", "snap below"])));
      rig.settle(random.scaled(0.005, 20));
    }
    rig.settle(100).storage.close();
    if (rig.storage.stats.snapshotMs.count > 0) steps.add("snapshot");
    if (!rig.names().includes("snapshot.0")) steps.add("purge");
    expect(rig.settle().disk.openFiles).toBe(0);
  }

  private log(txns: Buffer[]) {
    for (const txn of txns) {
      this.possible.add(zxidOf(txn));
      this.rig.storage.append(new Reader(txn));
    }
  }

  private flush() {
    this.rig.storage.flush();
    this.promised = this.rig.storage.loggedZxid;
  }

  /** A quorum of the others can commit what is not yet durable here. */
  private commit() {
    const { tree, storage } = this.rig;
    for (const txn of this.line.txns) if (zxidOf(txn) > tree.lastZxid) tree.apply(new Reader(txn));
    this.committed = tree.lastZxid;
    storage.snapshotIfDue(tree);
  }

  private changeLeader(how: string) {
    const { rig, random } = this;
    const { storage } = rig;
    const uncommitted = this.line.txns.map(zxidOf).filter((zxid) => zxid > this.committed);
    const shared = random.pick([this.committed, ...uncommitted]);
    const leader = this.line.forkAt(shared);
    // Epochs that this member has missed.
    const missed = Array.from({ length: how === "snap below" ? 0 : random.between(0, 2) }, () =>
      leader.beginEpoch(++this.epoch).take(2),
    ).flat();
    storage.saveAcceptedEpoch(++this.epoch);
    this.accepted = this.epoch;
    this.flush();
    if (how === "diff") {
      this.promised = shared;
      storage.truncate(shared);
      this.forget(shared);
      this.log(missed);
      this.flush();
    } else {
      if (how === "snap" && random.chance(0.5)) leader.beginEpoch(this.epoch);
      const { lastZxid } = leader.tree;
      if (lastZxid < this.promised) this.promised = lastZxid;
      this.possible.add(lastZxid);
      rig.install(leader);
      this.forget(lastZxid);
      this.promised = this.committed = lastZxid;
    }
    storage.saveCurrentEpoch(this.epoch);
    this.current = this.epoch;
    this.line = leader.beginEpoch(this.epoch);
    return how === "diff" && shared < (uncommitted.at(-1) ?? 0n) ? "trunc" : how;
  }

  private forget(above: bigint) {
    this.possible = new Set([...this.possible].filter((zxid) => zxid <= above));
  }
}

/** What ZooKeeper's FileTxnLog and QuorumPeer.loadDataBase ask of a directory, beyond what we do. */
function expectZooKeeperToOpen(rig: Rig) {
  const { directory, disk } = rig;
  for (const name of directory.all.flatMap((path) => (disk.exists(path) ? disk.list(path) : []))) {
    if (name.startsWith("log.")) expect(rig.read(name).subarray(0, 8).equals(LOG_HEADER.subarray(0, 8))).toBe(true);
  }
  const history = recover(directory, rig.config, SILENT, () => undefined);
  expect([...history.damagedSnapshots, ...history.abandonedSnapshots]).toEqual([]);
  const lastEpoch = epochOf(history.tree.lastZxid);
  const read = (name: string) => (disk.exists(rig.path(name)) ? Number.parseInt(`${rig.read(name)}`, 10) : undefined);
  let current = read("currentEpoch") ?? lastEpoch;
  if (current < lastEpoch) {
    current = read("currentEpoch.tmp");
    expect(current).toBe(lastEpoch);
  }
  expect(read("acceptedEpoch") ?? lastEpoch).toBeGreaterThanOrEqual(current);
}

function crash(rig: Rig, losesPower: boolean) {
  rig.clock.kill();
  if (losesPower) rig.disk.losePower();
  else rig.disk.restart();
  expectZooKeeperToOpen(rig);
}

test("a crash at any step, and another in the recovery, loses nothing that was durable", { timeout: 0 }, () => {
  const steps = new Set<string>();
  for (let seed = 1; seed <= SEEDS; seed++) {
    const whole = new Life(seed);
    whole.run(steps);
    for (let calls = 0; calls < whole.rig.disk.calls; calls++) {
      const life = new Life(seed);
      const { rig } = life;
      const where = `seed ${seed}, call ${calls}`;
      rig.disk.crashAfter(calls);
      expect(() => life.run(steps), where).toThrow("died");
      crash(rig, calls % 4 !== 0);
      rig.disk.crashAfter(rig.random.between(0, 20));
      try {
        rig.open();
        life.promised = rig.storage.durableZxid;
      } catch (error) {
        if (!rig.disk.crashed) throw new Error(where, { cause: error });
      }
      crash(rig, true);

      const { tree, storage } = rig.open();
      expect(tree.lastZxid, where).toBeGreaterThanOrEqual(life.promised);
      expect(life.possible.has(tree.lastZxid), where).toBe(true);
      expect(tree.digest, where).toBe(life.line.digests.get(tree.lastZxid));
      expect(storage.acceptedEpoch, where).toBeGreaterThanOrEqual(life.accepted);
      expect(storage.currentEpoch, where).toBeGreaterThanOrEqual(Math.max(life.current, epochOf(tree.lastZxid)));
    }
  }
  expect([...steps].sort()).toEqual(["diff", "purge", "snap", "snap below", "snapshot", "trunc"]);
});

test.each([2, 1000])("a leader's snapshot below a foreign tail is never mixed with it (snapCount %i)", (snapCount) => {
  for (let calls = 0, isWhole = false; !isWhole; calls++) {
    const leader = new Line().beginEpoch(1);
    leader.take(7);
    const own = leader.forkAt(makeZxid(1, 5));
    const rig = new Rig({ membership: THREE_VOTERS, snapCount }, calls).boot();
    rig.storage.saveAcceptedEpoch(3);
    rig.commit(own.txns).commit(own.beginEpoch(2).take(3)).commit(own.take(1));
    rig.disk.crashAfter(calls);
    try {
      rig.install(leader);
      isWhole = true;
    } catch (error) {
      if (!rig.disk.crashed) throw error;
    }
    crash(rig, true);
    const { tree } = rig.open();
    expect(tree.digest).toBe(leader.digests.get(tree.lastZxid));
    expect(tree.lastZxid).toBeGreaterThanOrEqual(makeZxid(1, 5));
    if (isWhole) expect(tree.lastZxid).toBe(makeZxid(1, 7));
  }
});

test("with forceSync=no a power loss cuts the log, but leaves no hole where a new file began", () => {
  for (let seed = 1; seed <= 20; seed++) {
    const line = new Line();
    const rig = new Rig({ forceSync: false, snapCount: 2 }, seed).boot().append(line.take(3)).settle();
    // The snapshot is slow, so it cannot make up for the old file.
    rig.disk.syncMs = () => (rig.storage.unsyncedBytes > 0 ? 1 : 10_000);
    rig.storage.snapshotIfDue(rig.tree);
    rig.settle(1).append(line.take(1)).settle(5).append(line.take(1)).settle(5).storage.flush();
    expect(rig.directory.logs()).toHaveLength(2);
    crash(rig, true);
    expect(rig.open().replayed).toHaveLength(5);
  }
});
