import { Timings } from "../../base/summary.ts";

/** Counters since the start, for metrics. */
export class StorageStats {
  loggedTxns = 0;
  loggedBytes = 0;
  readonly fsyncMs = new Timings();
  /** Those that took longer than `fsync.warningthresholdms`. */
  slowFsyncCount = 0;
  readonly snapshotMs = new Timings();
}
