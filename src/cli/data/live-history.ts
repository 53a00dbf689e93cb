import { FatalError } from "../../base/assert.ts";
import type { Log } from "../../base/ports.ts";
import type { Config } from "../../config/config.ts";
import type { DataDirectory } from "../../storage/directory.ts";
import { type History, readHistory } from "../../storage/history.ts";

const MAX_READINGS = 3;

/** A running server can install a snapshot or purge one in the middle of a reading, which then looks like damage. */
export function readLiveHistory(directory: DataDirectory, config: Config, log: Log): History {
  const listSnapshots = (): string => String(directory.snapshots().map((file) => file.path));
  for (let reading = 1; ; reading++) {
    const before = listSnapshots();
    try {
      return readHistory(directory, config, log, () => undefined);
    } catch (error) {
      if (!(error instanceof FatalError) || reading === MAX_READINGS || listSnapshots() === before) throw error;
    }
  }
}
