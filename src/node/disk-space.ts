import type { Ports, Timer } from "../base/ports.ts";
import { repeat } from "../base/turn.ts";
import type { Machine } from "../core/admin/subject.ts";
import type { Config } from "../core/config/config.ts";

const CHECK_INTERVAL_MS = 10_000;
const MEGABYTE = 1024 ** 2;

/** A tenth of the disk is the reserve, within these bounds. The lower is a few seconds of the heaviest writing. */
const MIN_RESERVE_BYTES = 512 * MEGABYTE;
const MAX_RESERVE_BYTES = 20 * 1024 * MEGABYTE;

/** Warns when free space falls below the reserve, again each time that it halves, and says when it is back. */
export function watchDiskSpace(
  config: Pick<Config, "dataDir" | "dataLogDir" | "purgeIntervalHours">,
  { clock, log }: Pick<Ports, "clock" | "log">,
  machine: Pick<Machine, "diskSpace">,
  treeBytes: () => number,
): Timer {
  const advice = config.purgeIntervalHours === 0 ? "Set autopurge.purgeInterval=1, or add space" : "Add space";
  const freeAtWarning = new Map<string, number>();
  const check = (): void => {
    for (const directory of new Set([config.dataDir, config.dataLogDir])) {
      const space = machine.diskSpace(directory);
      if (!space) continue;
      const { freeBytes, totalBytes } = space;
      const tenth = Math.min(totalBytes / 10, MAX_RESERVE_BYTES);
      // There must also be room for the next snapshots.
      const reserveBytes = Math.max(tenth, Math.min(MIN_RESERVE_BYTES, totalBytes / 2), 3 * treeBytes());
      const fields = { directory, freeMB: Math.floor(freeBytes / MEGABYTE) };
      if (freeBytes < reserveBytes && freeBytes < (freeAtWarning.get(directory) ?? Infinity) / 2) {
        freeAtWarning.set(directory, freeBytes);
        log.warn(`The disk is filling up, and the server stops when it is full. ${advice}`, fields);
      } else if (freeBytes > 1.25 * reserveBytes && freeAtWarning.delete(directory)) {
        log.info("The disk has room again", fields);
      }
    }
  };
  check();
  return repeat(clock, CHECK_INTERVAL_MS, check);
}
