import type { PlantedFault } from "./fault.ts";

export const STORAGE_FAULTS: readonly PlantedFault[] = [
  {
    name: "a member votes though its logs were deleted",
    scenario: "logs-deleted",
    rule: "committed txns survive",
    edits: [["core/storage/newest-log.js", "tree.lastZxid >= notedZxid", "true"]],
  },
  {
    name: "old files stay until the disk is full",
    scenario: "no-room-at-start",
    rule: "a full disk is cleared first",
    edits: [["core/storage/room.js", "!base || wantedBytes <= 0", "true"]],
  },
  {
    name: "a filling disk calls for no snapshot",
    scenario: "small-disks",
    rule: "the scenario's course",
    edits: [["core/storage/storage.js", "this.room.maxLoggedBytes", "Infinity"]],
  },
  {
    name: "old files make way for a snapshot whose name is not durable",
    scenario: "room-and-power-loss",
    rule: "no crash without a fault",
    edits: [
      [
        "core/storage/storage.js",
        "this.ports.syncer.syncDirectory(this.directory.snapshotDir, () => {",
        "this.rebase(); this.ports.syncer.syncDirectory(this.directory.snapshotDir, () => {",
      ],
    ],
  },
  {
    name: "a start trusts what a failed fsync left in the page cache",
    rule: "no crash without a fault",
    edits: [["core/storage/log/mend.js", "if (isNewest)", "if (false)"]],
  },
  {
    name: "a hole in a batch that was never synced stops the start",
    rule: "no crash without a fault",
    edits: [["core/storage/log/reader.js", "syncedLength === undefined || isSynced ||", "true ||"]],
  },
  {
    name: "a log's checksums are not checked",
    rule: "no error is logged",
    edits: [["core/storage/log/reader.js", '"good" : "bad checksum"', '"good" : "good"']],
  },
  {
    name: "a snapshot's name is synced on the main thread",
    rule: "no fsync blocks a server that serves",
    edits: [
      [
        "core/storage/storage.js",
        "this.isNamingSnapshot = true;",
        "this.isNamingSnapshot = true; this.directory.disk.fsyncDirectory(this.directory.snapshotDir);",
      ],
    ],
  },
  {
    name: "the first leader after a restore ignores the clock",
    rule: "epochs rise",
    edits: [["core/zab/leader/discovery.js", "history.leastNewEpoch", "0"]],
  },
  {
    name: "a new log's txns are acked before its name is durable",
    rule: "committed is durable",
    edits: [["core/storage/log/file.js", "syncer.syncDirectory(this.directory.logDir, finish);", "finish();"]],
  },
];
