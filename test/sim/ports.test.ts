import { describe, expect, test } from "vitest";
import { Scheduler, SimClock } from "./clock.ts";
import { SimDisk, SimulatedCrash } from "./disk.ts";
import { SimNetwork } from "./network.ts";
import { SimRandom } from "./random.ts";

const seeds = Array.from({ length: 300 }, (_, seed) => seed);

describe("the simulated clock", () => {
  test("runs actions by time, then in the order given", () => {
    const random = new SimRandom(1);
    const scheduler = new Scheduler();
    const planned = seeds.map((order) => ({ order, atMs: random.between(0, 20) }));
    const ran = [];
    for (const item of planned) scheduler.after(item.atMs, () => ran.push(item));
    scheduler.runFor(20);
    expect(ran).toEqual(planned.toSorted((a, b) => a.atMs - b.atMs));
  });

  test("holds actions while paused and forgets them when killed", () => {
    const clock = new SimClock();
    const ran = [];
    clock.after(1, () => ran.push("held"));
    const cancelled = clock.after(2, () => ran.push("cancelled"));
    clock.after(20, () => ran.push("killed"));
    clock.pause();
    clock.scheduler.runFor(10);
    expect(ran).toEqual([]);
    cancelled.cancel();
    clock.resume();
    clock.kill();
    clock.scheduler.runFor(100);
    expect(ran).toEqual(["held"]);
  });
});

describe("the simulated disk", () => {
  function open(seed = 1) {
    const clock = new SimClock();
    const disk = new SimDisk(clock, new SimRandom(seed));
    disk.writeFile("/d/f", "old");
    return { clock, disk, file: disk.open("/d/f", "update") };
  }

  test("keeps synced bytes and any subset of the other sectors through power loss", () => {
    const outcomes = seeds.map((seed) => {
      const { disk, file } = open(seed);
      file.write(Buffer.alloc(3 * 512 - 3, "x"), 3);
      disk.losePower();
      const bytes = disk.readFile("/d/f");
      expect(bytes.toString("latin1", 0, 3)).toBe("old");
      return [3, 512, 1024].map((position) => (bytes[position] ? "x" : "-")).join("");
    });
    expect(new Set(outcomes).size).toBe(8);
  });

  test("what a failed sync covered stays readable, and no later sync saves it unless it is written again", () => {
    const outcomes = (writesAgain) =>
      seeds.map((seed) => {
        const { disk, file } = open(seed);
        file.write(Buffer.from("new"), 0);
        disk.failNextSync = true;
        expect(() => file.fsync()).toThrow("EIO");
        if (writesAgain) file.write(disk.readFile("/d/f"), 0);
        file.fsync();
        disk.losePower();
        return disk.readFile("/d/f").toString();
      });
    expect(new Set(outcomes(false))).toEqual(new Set(["old", "new"]));
    expect(new Set(outcomes(true))).toEqual(new Set(["new"]));
  });

  test("a blocking sync stops the process for its time, and a hung one until the disk answers", () => {
    const { clock, disk, file } = open();
    const ranAt = [];
    const note = () => ranAt.push(clock.monotonicMs());
    Object.assign(disk, { blockingTakesTime: true, syncMs: () => 10 });
    clock.after(1, note);
    file.fsync();
    disk.fsyncDirectory("/d");
    clock.scheduler.runFor(100);
    disk.hang();
    file.fsyncInBackground(note);
    clock.after(50, () => [note(), file.fsync(), clock.defer(note)]);
    clock.scheduler.runFor(900);
    disk.answer();
    clock.scheduler.runFor(100);
    expect(ranAt).toEqual([20, 150, 1000, 1000]);
  });

  test("may undo a rename, whole, until its directory is synced", () => {
    const outcomes = (sync) =>
      seeds.map((seed) => {
        const { disk } = open(seed);
        disk.rename("/d/f", "/d/g");
        if (sync) disk.fsyncDirectory("/d");
        disk.losePower();
        return disk.list("/d").join();
      });
    expect(new Set(outcomes(false))).toEqual(new Set(["f", "g"]));
    expect(new Set(outcomes(true))).toEqual(new Set(["g"]));
  });

  test("a background sync covers only what came before it", () => {
    const { clock, disk, file } = open();
    let done = false;
    file.write(Buffer.from("1"), 3);
    file.fsyncInBackground(() => {
      done = true;
    });
    file.write(Buffer.from("2"), 4);
    expect(clock.scheduler.runUntil(() => done)).toBe(true);
    disk.losePower("nothing");
    expect(disk.readFile("/d/f").toString()).toBe("old1");
  });

  test("holds a terabyte of preallocated zeros", () => {
    const { file } = open();
    file.truncate(2 ** 40);
    file.write(Buffer.alloc(1), 2 ** 40);
    file.write(Buffer.alloc(1), 1);
    const bytes = Buffer.alloc(5, 1);
    expect([file.size(), file.read(bytes, 0), bytes.toString()]).toEqual([2 ** 40 + 1, 5, "o\0d\0\0"]);
  });

  test("fails a sync, fills up and crashes on demand", () => {
    const { disk, file } = open();
    disk.failNextSync = true;
    expect(() => file.fsync()).toThrow("EIO");
    disk.full = true;
    expect(() => file.write(Buffer.from("x"), 3)).toThrow("ENOSPC");
    disk.crashAfter(1);
    file.fsync();
    expect(() => file.fsync()).toThrow(SimulatedCrash);
    expect(() => disk.list("/d")).toThrow(SimulatedCrash);
    disk.restart();
    expect(disk.list("/d")).toEqual(["f"]);
  });
});

describe("the simulated network", () => {
  function connect(seed = 1) {
    const scheduler = new Scheduler();
    const network = new SimNetwork(scheduler, new SimRandom(seed));
    const [a, b] = ["a", "b"].map((name) => network.addHost(name, new SimClock(scheduler)));
    const seen = { lent: [], copies: [], drains: 0, closes: [], dialer: undefined, acceptor: undefined };
    const handler = (side) => ({
      onData: (bytes) => seen.lent.push(bytes) && seen.copies.push(Buffer.from(bytes)),
      onDrain: () => seen.drains++,
      onClose: () => seen.closes.push(side),
    });
    const keep = (side) => (stream) => {
      seen[side] = stream;
      stream.attach(handler(side));
    };
    b.listen(1, keep("acceptor"));
    a.dial({ host: "b", port: 1 }, 100, keep("dialer"));
    scheduler.runFor(10);
    return { scheduler, network, a, b, seen };
  }

  test("delivers in order through splits and back-pressure, and takes lent bytes back", () => {
    const { scheduler, network, seen } = connect();
    network.windowBytes = 100;
    const writes = seeds.map((seed) => new SimRandom(seed).bytes(30));
    expect(writes.map((bytes) => seen.dialer.write(bytes)).indexOf(false)).toBe(3);
    scheduler.runFor(1000);
    seen.dialer.close();
    scheduler.runFor(10);
    expect(Buffer.concat(seen.copies)).toEqual(Buffer.concat(writes));
    expect(new Set(Buffer.concat(seen.lent)).size).toBe(1);
    expect([seen.drains, seen.closes]).toEqual([1, ["acceptor"]]);
  });

  test("a partition holds bytes up and loses none", () => {
    const { scheduler, network, a, b, seen } = connect();
    network.block(a, b);
    seen.dialer.write(Buffer.from("late"));
    scheduler.runFor(1000);
    expect(seen.copies).toEqual([]);
    network.heal();
    scheduler.runFor(10);
    expect(Buffer.concat(seen.copies).toString()).toBe("late");
  });

  test("power loss is silent until the host is back and is written to", () => {
    const { scheduler, b, seen } = connect();
    b.losePower();
    seen.dialer.write(Buffer.from("x"));
    scheduler.runFor(1000);
    expect(seen.closes).toEqual([]);
    b.listen(1, () => {});
    seen.dialer.write(Buffer.from("x"));
    scheduler.runFor(10);
    expect(seen.closes).toEqual(["dialer"]);
  });
});
