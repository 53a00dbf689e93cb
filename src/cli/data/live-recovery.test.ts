import { expect, test } from "vitest";
import { Line, Rig, SILENT, THREE_VOTERS } from "../../../test/support/storage-rig.ts";
import { DataDirectory } from "../../core/storage/directory.ts";
import { recoverLive } from "./live-recovery.ts";

/** Reads a member's directory, and lets `meanwhile` act each time that a snapshot is about to be opened. */
function readBeside(rig: Rig, meanwhile: () => void) {
  const directory = new DataDirectory(rig.config, rig.disk);
  const { open } = directory.disk;
  directory.disk.open = (path, mode) => {
    if (path.includes("snapshot.")) meanwhile();
    return open(path, mode);
  };
  return recoverLive(directory, rig.config, SILENT);
}

function member() {
  const line = new Line().beginEpoch(1);
  const rig = new Rig({ membership: THREE_VOTERS }).boot().commit(line.take(3));
  const syncBySnapshot = () => {
    line.take(3);
    rig.install(line).commit(line.take(1));
  };
  return { line, rig, syncBySnapshot };
}

test("a snapshot that is installed during the reading is no gap", () => {
  const { line, rig, syncBySnapshot } = member();
  const steps = [syncBySnapshot];
  expect(readBeside(rig, () => steps.pop()?.()).tree.digest).toBe(line.tree.digest);
});

test("a snapshot that is purged during the reading is no failure", () => {
  const { line, rig, syncBySnapshot } = member();
  const steps = [() => rig.disk.remove(rig.path("snapshot.0"))];
  const history = readBeside(rig, () => {
    if (steps.length > 0) syncBySnapshot();
    steps.pop()?.();
  });
  expect(history.tree.digest).toBe(line.tree.digest);
});

test("damage is reported after one reading, or after three if the snapshots keep changing", () => {
  const { rig, syncBySnapshot } = member();
  let readings = 0;
  const syncAgain = () => {
    readings++;
    syncBySnapshot();
  };
  expect(() => readBeside(rig, syncAgain)).toThrow("there is a gap");
  expect(readings).toBe(3);
  rig.flip(
    rig.names().findLast((name) => name.startsWith("log.")),
    40,
  );
  expect(() => readBeside(rig, () => readings++)).toThrow("bad checksum");
  expect(readings).toBe(4);
});
