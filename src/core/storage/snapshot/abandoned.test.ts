import { describe, expect, test } from "vitest";
import { Line, Rig, THREE_VOTERS } from "../../../../test/support/storage-rig.ts";
import { hexDigits, makeZxid } from "../../../base/zxid.ts";
import type { Config } from "../../config/config.ts";

const SET_ASIDE = "Set aside a snapshot that ZooKeeper did not finish";
const REFUSAL = /snapshot\.\w+: .*(the txn logs do not hold all that it did|there is a gap)/;

/** A killed member of epoch 1 whose log, still padded, ends at 0x100000005. */
function killedMember(overrides: Partial<Config> = {}, line = new Line()) {
  const rig = new Rig({ membership: THREE_VOTERS, ...overrides }).boot();
  rig.commit(line.beginEpoch(1).take(5)).storage.saveCurrentEpoch(1);
  return { line, rig };
}

/** Puts a whole snapshot of `line` into the rig's directory, and returns its name. */
function addSnapshot(rig: Rig, line: Line, zxid = line.tree.lastZxid) {
  const other = new Rig(rig.config).boot().install(line, zxid);
  const name = other.names().find((name) => name.startsWith(`snapshot.${hexDigits(zxid)}`));
  rig.disk.writeFile(rig.path(name), other.read(name));
  return name;
}

function addHalfSnapshot(rig: Rig, line: Line) {
  const name = addSnapshot(rig, line);
  rig.edit(name, (bytes) => bytes.subarray(0, bytes.length >> 1));
  return name;
}

function ahead(line: Line) {
  line.take(3);
  return line;
}

describe("a snapshot that ZooKeeper did not finish, ahead of its log,", () => {
  test.each(["", "gz", "snappy"] as const)("is set aside wherever it ends (%j)", (snapshotCompression) => {
    const outcomes = { setAside: 0, whole: 0 };
    for (let length = 0, isCut = true; isCut; length++) {
      const { line, rig } = killedMember({ snapshotCompression });
      const name = addSnapshot(rig, ahead(line));
      isCut = length < rig.read(name).length;
      rig.edit(name, (bytes) => bytes.subarray(0, length)).boot();
      const outcome = rig.names().includes(name) ? "whole" : "setAside";
      outcomes[outcome]++;
      const zxid = makeZxid(1, outcome === "whole" ? 8 : 5);
      expect([rig.tree.lastZxid, rig.tree.digest]).toEqual([zxid, line.digests.get(zxid)]);
      expect(rig.lines).toEqual(outcome === "whole" ? [] : [SET_ASIDE]);
    }
    // A file that lacks only its trailer is whole.
    expect(outcomes.whole).toBeLessThan(20);
    expect(outcomes.setAside).toBeGreaterThan(200);
  });

  test("is set aside without digests, and the log goes on", () => {
    const line = Object.assign(new Line(), { withDigests: false });
    const { rig } = killedMember({ digestEnabled: false }, line);
    const name = addHalfSnapshot(rig, ahead(line));
    expect(rig.boot().names()).toContain(`damaged-${name}`);
    expect(rig.commit(line.txns.slice(5)).boot().tree.lastZxid).toBe(makeZxid(1, 8));
  });

  test("is set aside when the fuzzy one before it is ahead of the log too", () => {
    const { line, rig } = killedMember();
    addSnapshot(rig, ahead(line), makeZxid(1, 3));
    addHalfSnapshot(rig, ahead(line));
    expect([rig.boot().tree.lastZxid, rig.tree.fuzzy]).toEqual([makeZxid(1, 5), true]);
  });

  test("is set aside after a TRUNC, while the epoch has not risen", () => {
    const { line, rig } = killedMember();
    rig.storage.truncate(makeZxid(1, 3));
    expect(rig.lines.splice(0)).toEqual([expect.stringContaining("Setting aside txns")]);
    addHalfSnapshot(rig, ahead(line.forkAt(makeZxid(1, 3)).beginEpoch(2)));
    expect([rig.boot().tree.lastZxid, rig.storage.currentEpoch, rig.lines]).toEqual([makeZxid(1, 3), 1, [SET_ASIDE]]);
  });

  test("is set aside though the power fails at any step of the start", () => {
    let crashes = 0;
    for (let hasCrashed = true; hasCrashed; crashes++) {
      const { line, rig } = killedMember();
      addHalfSnapshot(rig, ahead(line));
      rig.clock.kill();
      rig.disk.restart();
      rig.disk.crashAfter(crashes);
      try {
        rig.open();
        hasCrashed = false;
      } catch (error) {
        if (!rig.disk.crashed) throw error;
      }
      rig.disk.losePower();
      expect(rig.boot().tree.lastZxid).toBe(makeZxid(1, 5));
    }
    expect(crashes).toBeGreaterThan(3);
  });
});

describe("a snapshot ahead of the log stops the start", () => {
  test.each([1, 2])("if it may have brought the member into its epoch (ending in epoch %i)", (epoch) => {
    const { line, rig } = killedMember();
    addHalfSnapshot(rig, ahead(epoch === 1 ? line : line.beginEpoch(2)));
    rig.storage.saveCurrentEpoch(2);
    expect(() => rig.boot()).toThrow(REFUSAL);
  });

  test("if txns were logged after it", () => {
    const { line, rig } = killedMember();
    rig.install(ahead(line)).commit(line.take(1));
    expect(() => rig.edit("snapshot.100000008", (bytes) => bytes.subarray(0, 100)).boot()).toThrow(REFUSAL);
  });

  test("if Zabra wrote it", () => {
    const { line, rig } = killedMember();
    rig.install(ahead(line)).edit("snapshot.100000008", (bytes) => bytes.subarray(0, 100));
    expect(() => rig.boot()).toThrow(REFUSAL);
  });

  test("if it was finished, and damaged since", () => {
    const { line, rig } = killedMember();
    expect(() => rig.flip(addSnapshot(rig, ahead(line)), 200).boot()).toThrow(REFUSAL);
  });

  test.each(["currentEpoch", "log.100000001"])("if %s is missing", (name) => {
    const { line, rig } = killedMember();
    addHalfSnapshot(rig, ahead(line.beginEpoch(2)));
    rig.disk.remove(rig.path(name));
    expect(() => rig.boot()).toThrow(REFUSAL);
  });

  test("of a standalone server, which has nobody to fetch from", () => {
    const { line, rig } = killedMember();
    addHalfSnapshot(rig, ahead(line));
    expect(() => rig.boot({ membership: undefined })).toThrow(REFUSAL);
  });
});
