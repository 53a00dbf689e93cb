import type { Clock, Log, Timer } from "../../base/ports.ts";
import { background, type Pause } from "../../base/turn.ts";
import type { Config } from "../config/config.ts";
import type { DataDirectory } from "./directory.ts";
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
    if (this.config.purgeIntervalHours > 0) this.timer ??= background(this.ports.clock, this.rounds());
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

  private *rounds(): Generator<Pause, void> {
    yield 0;
    for (;;) {
      this.round = this.purge();
      for (const ms of this.round) yield ms ?? 0;
      yield this.config.purgeIntervalHours * HOUR_MS;
    }
  }

  /** Yields whenever clients should have a turn, with the milliseconds to wait if there are any. */
  private *purge(): Generator<number | undefined, void> {
    const { directory } = this;
    const doomed = yield* filesToPurge(directory, this.config.snapRetainCount);
    if (doomed.length > 0) this.ports.log.info("Purging old snapshots and txn logs", { files: doomed.length });
    yield* removing(directory, doomed);
  }
}

export function* removing(directory: DataDirectory, paths: readonly string[]): Generator<number, void> {
  for (const path of paths) {
    if (directory.disk.exists(path)) directory.removeWithoutWaiting(path);
    yield PAUSE_MS;
  }
}

/** All that the newest `retainCount` snapshots have no need of, in the order in which to remove it. */
export function* filesToPurge(directory: DataDirectory, retainCount: number): Generator<undefined, string[]> {
  const { disk } = directory;
  const snapshots = directory.snapshots();
  let retained = 0;
  for (const { path, zxid } of snapshots.toReversed()) {
    if (!disk.exists(path) || !(yield* isFinished(disk, path)) || ++retained < retainCount) continue;
    const logs = directory.logs();
    const firstNeeded = logs.findLastIndex((file) => file.zxid <= zxid);
    const unneeded = [...snapshots.filter((file) => file.zxid < zxid), ...logs.slice(0, Math.max(firstNeeded, 0))];
    return unneeded.map((file) => file.path);
  }
  return [];
}
