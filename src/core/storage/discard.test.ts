import { writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { scratchDirectory } from "../../../test/support/run.ts";
import { nodeDisk } from "../../node/ports/disk.ts";
import { DataDirectory } from "./directory.ts";
import { DiscardPile } from "./discard.ts";

test("only the last ten piles are kept", () => {
  const dataDir = scratchDirectory();
  const directory = new DataDirectory({ dataDir, dataLogDir: dataDir }, nodeDisk);
  directory.prepare();
  for (let count = 0; count < 12; count++) {
    writeFileSync(directory.logPath(1n), "");
    new DiscardPile(directory, { debug() {}, info() {}, warn() {}, error() {} }).move(directory.logPath(1n));
  }
  const kept = Array.from({ length: 10 }, (_, index) => `discarded-${index + 3}-log.1`);
  expect(nodeDisk.list(directory.logDir)).toEqual(kept.sort());
});
