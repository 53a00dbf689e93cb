import type { Clock, Log, Timer } from "../../base/ports.ts";
import type { Config } from "../config/config.ts";
import type { DataDirectory } from "./directory.ts";
import { filesToPurge } from "./discard.ts";

const HOUR_MS = 3_600_000;

/** Removing a large file blocks, so clients are served between one and the next. */
const PAUSE_MS = 10;

/** `autopurge.*`: removes old snapshots and logs at the start and at every interval. */
export class Purger {
  private readonly directory: DataDirectory;
  private readonly config: Config;
  private readonly clock: Clock;
  private readonly log: Log;
  private timer: Timer | undefined;
  /** The next to go is last. */
  private doomed: string[] = [];

  constructor(directory: DataDirectory, config: Config, ports: { readonly clock: Clock; readonly log: Log }) {
    this.directory = directory;
    this.config = config;
    this.clock = ports.clock;
    this.log = ports.log;
  }

  start(): void {
    if (this.config.purgeIntervalHours > 0) this.timer ??= this.clock.after(0, this.beginRound);
  }

  /** Ends the round under way, whose choice of files rests on snapshots that are about to go. */
  interrupt(): void {
    this.doomed = [];
  }

  stop(): void {
    this.timer?.cancel();
    this.timer = undefined;
  }

  private readonly beginRound = (): void => {
    this.doomed = filesToPurge(this.directory, this.config.snapRetainCount).reverse();
    if (this.doomed.length > 0) this.log.info("Purging old snapshots and txn logs", { files: this.doomed.length });
    this.removeNext();
  };

  private readonly removeNext = (): void => {
    const path = this.doomed.pop();
    if (path === undefined) {
      this.timer = this.clock.after(this.config.purgeIntervalHours * HOUR_MS, this.beginRound);
      return;
    }
    if (this.directory.disk.exists(path)) this.directory.disk.remove(path);
    this.timer = this.clock.after(PAUSE_MS, this.removeNext);
  };
}
