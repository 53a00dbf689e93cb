import type { Clock, Log, Timer } from "../../base/ports.ts";
import type { Config } from "../config/config.ts";
import type { DataDirectory, DataFile } from "./directory.ts";
import { isFinished } from "./snapshot/finished.ts";

const HOUR_MS = 3_600_000;

/** Freeing a large file keeps the disk busy, so the log gets its turn between one and the next. */
const PAUSE_MS = 10;

/** `autopurge.*`: removes old snapshots and logs at the start and at every interval. */
export class Purger {
  private timer: Timer | undefined;
  private round: Generator<number | undefined, void> | undefined;

  constructor(
    private readonly directory: DataDirectory,
    private readonly config: Config,
    private readonly ports: { readonly clock: Clock; readonly log: Log },
  ) {}

  start(): void {
    if (this.config.purgeIntervalHours > 0) this.timer ??= this.ports.clock.after(0, this.step);
  }

  /** Ends the round under way, whose choice of files rests on snapshots that are about to go. */
  interrupt(): void {
    this.round?.return();
  }

  stop(): void {
    this.interrupt();
    this.timer?.cancel();
    this.timer = undefined;
  }

  private readonly step = (): void => {
    this.round ??= this.purge();
    const { done, value } = this.round.next();
    if (done) this.round = undefined;
    this.timer = this.ports.clock.after(done ? this.config.purgeIntervalHours * HOUR_MS : (value ?? 0), this.step);
  };

  /** Yields whenever clients should have a turn, with the milliseconds to wait if there are any. */
  private *purge(): Generator<number | undefined, void> {
    const { directory } = this;
    const { disk } = directory;
    const oldest = yield* this.oldestToKeep();
    if (!oldest) return;
    const logs = directory.logs();
    const firstNeeded = logs.findLastIndex(({ zxid }) => zxid <= oldest.zxid);
    const snapshots = directory.snapshots().filter(({ zxid }) => zxid < oldest.zxid);
    const doomed = [...snapshots, ...logs.slice(0, Math.max(firstNeeded, 0))];
    if (doomed.length > 0) this.ports.log.info("Purging old snapshots and txn logs", { files: doomed.length });
    for (const { path } of doomed) {
      if (disk.exists(path)) directory.removeWithoutWaiting(path);
      yield PAUSE_MS;
    }
  }

  private *oldestToKeep(): Generator<undefined, DataFile | undefined> {
    const { directory, config } = this;
    let kept = 0;
    for (const snapshot of directory.snapshots().reverse()) {
      if (!directory.disk.exists(snapshot.path)) continue;
      if ((yield* isFinished(directory.disk, snapshot.path)) && ++kept === config.snapRetainCount) return snapshot;
    }
    return undefined;
  }
}
