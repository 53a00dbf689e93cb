import { allAtOnce } from "../../../base/turn.ts";
import { epochOf, type Zxid } from "../../../base/zxid.ts";
import type { DataDirectory, DataFile } from "../directory.ts";
import { readEpoch } from "../epochs.ts";
import { isFinished } from "./finished.ts";

interface LogEnd {
  readonly zxid: Zxid;
  /** The last log that holds a txn goes on past its good records. */
  readonly isPadded: boolean;
}

/**
 * Whether a member's unreadable snapshot is one that ZooKeeper was still writing, in place and ahead of its log.
 * No ack may rest on it. A member logs each proposal that it acks, so the only snapshot that one can rest on is the
 * one that brought the member into its current epoch.
 */
export function wasAbandoned(directory: DataDirectory, snapshot: DataFile, end: LogEnd): boolean {
  if (snapshot.zxid <= end.zxid) return false;
  const currentEpoch = readEpoch(directory, "currentEpoch");
  if (currentEpoch === undefined) return false;
  // After a TRUNC, the txns that follow go to a snapshot alone, and only then does the epoch rise.
  const wasSyncing = epochOf(snapshot.zxid) > currentEpoch;
  // ZooKeeper may snapshot committed txns before its own log has them. It leaves its log padded, and Zabra does not.
  const wasServing = epochOf(end.zxid) === currentEpoch && end.isPadded;
  return (wasSyncing || wasServing) && !allAtOnce(isFinished(directory.disk, snapshot.path));
}
