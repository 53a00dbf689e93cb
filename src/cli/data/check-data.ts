import { FatalError } from "../../base/assert.ts";
import { hex } from "../../base/zxid.ts";
import type { Config } from "../../config/config.ts";
import { DataDirectory, withFile } from "../../storage/directory.ts";
import { readEpoch } from "../../storage/epochs.ts";
import { DamageError } from "../../storage/errors.ts";
import type { History } from "../../storage/history.ts";
import { LogReader } from "../../storage/log-reader.ts";
import { repairMarkerPath } from "../../storage/repair.ts";
import { verifySnapshot } from "../../storage/snapshot-reader.ts";
import type { Findings } from "./findings.ts";
import { readLiveHistory } from "./live-history.ts";
import { logAsNotes } from "./notes.ts";
import { diskWithProgress } from "./progress.ts";

/** Reads the data directory as a start would, and changes nothing. */
export function checkData(config: Config, findings: Findings): void {
  const directory = new DataDirectory(config, diskWithProgress());
  const log = logAsNotes((text) => findings.note("Warning", text));
  findings.fact("Data", directory.all.join(", "));
  try {
    const marker = repairMarkerPath(directory);
    if (directory.disk.exists(marker)) {
      findings.obstacle("Refused", `${marker}: a repair is under way, and ZooKeeper would vote on forgotten history`);
    }
    const history = readLiveHistory(directory, config, log);
    describe(history, config, findings);
    for (const name of config.membership ? (["acceptedEpoch", "currentEpoch"] as const) : []) {
      findings.fact(name, readEpoch(directory, name) ?? "none yet");
    }
    judge(history, directory, findings);
    checkOlderFiles(history, directory, config.snapRetainCount, findings);
  } catch (error) {
    if (!(error instanceof FatalError)) throw error;
    if (error instanceof DamageError) findings.obstacle("Damage", error.withAdvice(config).message);
    else findings.obstacle("Refused", error.message);
  }
}

function describe({ tree, snapshot, replayedTxns }: History, config: Config, findings: Findings): void {
  findings.fact("Snapshot", snapshot?.path ?? "none");
  findings.fact("Txns after it", replayedTxns);
  findings.fact("Nodes", tree.nodeCount);
  findings.fact("Ephemerals", tree.ephemeralCount);
  findings.fact("Sessions", tree.sessions.size);
  findings.fact("Last zxid", hex(tree.lastZxid));
  // In decimal too, as ZooKeeper's `hash` command prints it.
  const digest = tree.digest;
  findings.fact("Digest", config.digestEnabled ? `${digest} (${hex(digest)})` : "off");
}

function judge(history: History, directory: DataDirectory, findings: Findings): void {
  if (!history.snapshot && history.replayedTxns === 0) {
    findings.note("Warning", `${directory.snapshotDir}: there is no data, so the server would start empty`);
  }
  for (const { cause } of history.damagedSnapshots) {
    findings.note("Warning", `${cause}. Unless it is still being written, a start rebuilds its state from older files`);
  }
  for (const { path } of history.abandonedSnapshots) {
    findings.note("Warning", `${path}: ZooKeeper has not finished it. If it stays so, a start sets it aside`);
  }
  for (const { path, isTorn, records, length } of history.logs) {
    if (isTorn) findings.note("Warning", `${path}: the last record, at byte ${length}, is torn. A start drops it`);
    else if (records === 0) findings.note("Warning", `${path}: it holds no txn. A start removes it`);
  }
  if (history.digestDisagrees) {
    findings.obstacle("Damage", `the tree at ${hex(history.tree.lastZxid)} does not match the digest in its history`);
  }
}

/** A start does not read these, but falls back on them if the newest snapshot is damaged one day. */
function checkOlderFiles(history: History, directory: DataDirectory, retainCount: number, findings: Findings): void {
  const snapshots = directory
    .snapshots()
    .filter((file) => history.snapshot && file.zxid < history.snapshot.zxid)
    .slice(1 - retainCount);
  const [oldest] = snapshots;
  if (!oldest) return;
  const logs = directory.logs().filter((file) => file.zxid < (history.logs[0]?.zxid ?? history.tree.lastZxid + 1n));
  const firstLog = logs.findLastIndex((file) => file.zxid <= oldest.zxid + 1n);
  for (const file of [...snapshots, ...logs.slice(Math.max(firstLog, 0))]) {
    try {
      withFile(directory.disk, file.path, "read", (handle) => {
        if (snapshots.includes(file)) verifySnapshot(handle, file.path);
        else for (const reader = new LogReader(handle, file.path); reader.next(); );
      });
    } catch (error) {
      if (!(error instanceof FatalError)) throw error;
      findings.note("Warning", `${error.message}. A start does not need this file`);
    }
  }
}
