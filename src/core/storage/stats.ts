/** Counters since the start, for metrics. */
export class StorageStats {
  loggedTxns = 0;
  loggedBytes = 0;
  fsyncCount = 0;
  fsyncTotalMs = 0;
  fsyncMaxMs = 0;
  /** Those that took longer than `fsync.warningthresholdms`. */
  slowFsyncCount = 0;
  snapshotCount = 0;
  snapshotTotalMs = 0;
  snapshotMaxMs = 0;
  /** Of the latest recovery. */
  recoveryMs = 0;
  replayedTxns = 0;
}
