import { FatalError } from "../../base/assert.ts";
import { withFile } from "../../base/files.ts";
import { epochOf, hex } from "../../base/zxid.ts";
import { GRANTS_PATH } from "../../core/auth/users.ts";
import type { Config } from "../../core/config/config.ts";
import { membersInForce } from "../../core/config/kept-members.ts";
import { refuseIfKeyIsLost } from "../../core/sessions/passwords.ts";
import { DataDirectory } from "../../core/storage/directory.ts";
import { readEpoch } from "../../core/storage/epochs.ts";
import { DamageError } from "../../core/storage/errors.ts";
import { LogReader } from "../../core/storage/log/reader.ts";
import { Notes } from "../../core/storage/notes.ts";
import type { Recovery } from "../../core/storage/recovery.ts";
import { repairMarkerPath } from "../../core/storage/repair.ts";
import { verifySnapshot } from "../../core/storage/snapshot/reader.ts";
import { recoverLive } from "../data/live-recovery.ts";
import { logAsNotes } from "../data/notes.ts";
import { diskWithProgress } from "../data/progress.ts";
import type { Findings } from "./findings.ts";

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
    const recovery = recoverLive(directory, config, log);
    describe(recovery, config, findings);
    for (const name of config.membership ? (["acceptedEpoch", "currentEpoch"] as const) : []) {
      findings.fact(name, readEpoch(directory, name) ?? "none yet");
    }
    const notes = new Notes(directory);
    if (recovery.snapshot) notes.load();
    const currentEpoch = config.membership ? readEpoch(directory, "currentEpoch") : undefined;
    membersInForce(config, notes.get("members"), currentEpoch ?? epochOf(recovery.tree.lastZxid));
    if ((config.membership?.members.size ?? 1) > 1) refuseIfKeyIsLost({ notes, tree: recovery.tree });
    judge(recovery, directory, findings);
    if (recovery.tree.grants) {
      const wayBack = `delete ${GRANTS_PATH} as an operator, and remove requireGrants`;
      findings.noWayBack(
        `ZooKeeper and Zabra 0.2 would ignore the grants, and open every subtree. To open it yourself, ${wayBack}`,
      );
    }
    checkOlderFiles(recovery, directory, config.snapRetainCount, findings);
  } catch (error) {
    if (!(error instanceof FatalError)) throw error;
    if (error instanceof DamageError) findings.obstacle("Damage", error.withAdvice(config).message);
    else findings.obstacle("Refused", error.message);
  }
}

function describe({ tree, snapshot, replayedTxns }: Recovery, config: Config, findings: Findings): void {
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

function judge(recovery: Recovery, directory: DataDirectory, findings: Findings): void {
  if (!recovery.snapshot && recovery.replayedTxns === 0) {
    findings.note("Warning", `${directory.snapshotDir}: there is no data, so the server would start empty`);
  }
  for (const { cause } of recovery.damagedSnapshots) {
    findings.note("Warning", `${cause}. Unless it is still being written, a start rebuilds its state from older files`);
  }
  for (const { path } of recovery.abandonedSnapshots) {
    findings.note("Warning", `${path}: ZooKeeper has not finished it. If it stays so, a start sets it aside`);
  }
  for (const { path, isTorn, records, length } of recovery.logs) {
    if (isTorn) findings.note("Warning", `${path}: the last record, at byte ${length}, is torn. A start drops it`);
    else if (records === 0) findings.note("Warning", `${path}: it holds no txn. A start removes it`);
  }
  if (recovery.digestDisagrees) {
    findings.obstacle("Damage", `the tree at ${hex(recovery.tree.lastZxid)} does not match the digest in its history`);
  }
}

/** A start does not read these, but falls back on them if the newest snapshot is damaged one day. */
function checkOlderFiles(recovery: Recovery, directory: DataDirectory, retainCount: number, findings: Findings): void {
  const snapshots = directory
    .snapshots()
    .filter((file) => recovery.snapshot && file.zxid < recovery.snapshot.zxid)
    .slice(1 - retainCount);
  const [oldest] = snapshots;
  if (!oldest) return;
  const logs = directory.logs().filter((file) => file.zxid < (recovery.logs[0]?.zxid ?? recovery.tree.lastZxid + 1n));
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
