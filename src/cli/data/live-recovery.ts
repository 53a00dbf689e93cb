import { FatalError } from "../../base/assert.ts";
import type { Log } from "../../base/ports.ts";
import type { Config } from "../../core/config/config.ts";
import type { DataDirectory } from "../../core/storage/directory.ts";
import { lossOfLog, readNewestLog } from "../../core/storage/newest-log.ts";
import { type Recovery, recover } from "../../core/storage/recovery.ts";

const MAX_READINGS = 3;

/** A running server can install a snapshot or purge one in the middle of a reading, which then looks like damage. */
export function recoverLive(directory: DataDirectory, config: Config, log: Log): Recovery {
  const listSnapshots = (): string => String(directory.snapshots().map((file) => file.path));
  for (let reading = 1; ; reading++) {
    const before = listSnapshots();
    try {
      const notedZxid = readNewestLog(directory);
      const recovery = recover(directory, config, log, () => undefined);
      const loss = lossOfLog(directory, notedZxid, recovery);
      if (loss) throw loss;
      return recovery;
    } catch (error) {
      if (!(error instanceof FatalError) || reading === MAX_READINGS || listSnapshots() === before) throw error;
    }
  }
}
