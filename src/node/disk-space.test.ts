import { expect, test } from "vitest";
import type { Clock } from "../base/ports.ts";
import { watchDiskSpace } from "./disk-space.ts";

const GB = 1024 ** 3;

/** The lines logged as a disk's free space goes through these values. */
function linesFor(totalGb: number, freeGb: number[], treeGb = 0) {
  const lines: string[] = [];
  const note =
    (level: string) =>
    (_: string, fields = {}) =>
      void lines.push(`${level} ${Object.values(fields)}`);
  const log = { debug: note("debug"), info: note("info"), warn: note("warn"), error: note("error") };
  let check = () => {};
  const after: Clock["after"] = (_, action) => {
    check = action;
    return { cancel() {} };
  };
  const diskSpace = () => ({ totalBytes: totalGb * GB, freeBytes: (freeGb.shift() ?? 0) * GB });
  const config = { dataDir: "/d", dataLogDir: "/d", purgeIntervalHours: 0 };
  watchDiskSpace(config, { clock: { after } as Clock, log }, { diskSpace }, () => treeGb * GB);
  while (freeGb.length > 0) check();
  return lines;
}

test("warns once below a tenth, again at each halving, and says when there is room", () => {
  expect(linesFor(100, [50, 11, 9, 8, 11, 9, 4, 3, 30, 30])).toEqual(["warn /d,9216", "warn /d,4096", "info /d,30720"]);
});

test("the reserve suits a huge disk, a small disk and a large tree", () => {
  expect(linesFor(4000, [100, 19])).toEqual(["warn /d,19456"]);
  expect(linesFor(1, [0.9, 0.25])).toEqual(["warn /d,256"]);
  expect(linesFor(100, [16, 14], 5)).toEqual(["warn /d,14336"]);
});
