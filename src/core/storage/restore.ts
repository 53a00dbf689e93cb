/** `zabra restore` on disk. Every member that is given the same backup and epoch ends with the same tree. */

import { createHash } from "node:crypto";
import { FatalError } from "../../base/assert.ts";
import { withFile } from "../../base/files.ts";
import type { Disk, Log } from "../../base/ports.ts";
import { epochOf, makeZxid, type SessionId, type Zxid } from "../../base/zxid.ts";
import { Op } from "../../protocol/codes.ts";
import { Reader, Writer } from "../../protocol/jute.ts";
import type { Config } from "../config/config.ts";
import { type EnsembleId, ensembleIdText } from "../config/ensemble-id.ts";
import { KEYED_AT_ONCE } from "../sessions/passwords.ts";
import { TreeLoader } from "../state/tree/loader.ts";
import type { Tree } from "../state/tree/tree.ts";
import { clockEpoch, FIRST_CLOCK_EPOCH } from "./clock-epoch.ts";
import type { DataDirectory } from "./directory.ts";
import { epochPath, MAX_EPOCH, readEpoch, writeEpoch } from "./epochs.ts";
import { withFatalErrors } from "./errors.ts";
import { Notes } from "./notes.ts";
import { endRepair } from "./repair.ts";
import { readSnapshot } from "./snapshot/reader.ts";
import { writeSnapshotNow } from "./snapshot/writer.ts";

/** More epochs than can have passed since the backup. It is used where no clock helps, as when ZooKeeper leads first. */
export const EPOCH_LEAP = 1_000_000;

/** A backup is an exact snapshot whose trailer holds its zxid. */
export function readBackup(disk: Disk, path: string, config: Config, log: Log): Tree {
  const snapshot = withFile(withFatalErrors(disk), path, "read", (file) =>
    readSnapshot(file, path, new TreeLoader(config, log)),
  );
  const { body: tree, digest, endZxid } = snapshot;
  if (endZxid === undefined) throw new FatalError(`${path}: it is not a whole backup, for it does not end with a zxid`);
  if (config.digestEnabled && digest && digest.value !== tree.digest) {
    throw new FatalError(`${path}: its tree does not match its digest. A fuzzy snapshot is no backup without its logs`);
  }
  refuseUnknownTtlNodes(tree, path);
  tree.lastZxid = endZxid;
  tree.fuzzy = false;
  return tree;
}

export function refuseUnknownTtlNodes(tree: Tree, path: string): void {
  // Without the setting they pass for ephemerals, and would be dropped.
  const isTtl = (owner: SessionId): boolean => owner >> 56n === -1n && !tree.sessions.has(owner);
  if ([...tree.ephemeralOwners()].some(isTtl)) {
    throw new FatalError(`${path}: it holds TTL nodes, so extendedTypesEnabled must be true`);
  }
}

export function refuseUsedDirectory(directory: DataDirectory): void {
  const [file] = directory.all.flatMap((path) => [...directory.snapshots(path), ...directory.logs(path)]);
  if (!file) return;
  throw new FatalError(
    `${file.path}: restore needs a directory without logs or snapshots. Move ${directory.all.join(" and ")} away first`,
  );
}

/**
 * Ends the backup's sessions and makes it the whole history, at the start of an epoch. Members must agree on that epoch,
 * or the one restored last would outrank the others and all that they have written since. So it follows from the backup
 * alone, and it is their first leader that goes by the clock.
 */
export function restoreTree(
  directory: DataDirectory,
  config: Config,
  tree: Tree,
  wallMs: number,
  chosenEpoch?: number,
): void {
  refuseUsedDirectory(directory);
  const backupEpoch = epochOf(tree.lastZxid);
  const accepted = readEpoch(directory, "acceptedEpoch") ?? 0;
  // An epoch that came from the clock is not raised by the leap. It would get ahead of the clock, and so of the next
  // restore's epoch.
  const next = backupEpoch + (backupEpoch < FIRST_CLOCK_EPOCH ? EPOCH_LEAP : 1);
  const epoch = chosenEpoch ?? (config.membership ? next : Math.max(next, clockEpoch(wallMs)));
  const least = Math.max(backupEpoch + 1, chosenEpoch === undefined ? 0 : accepted);
  if (epoch < least || epoch >= MAX_EPOCH) {
    throw new FatalError(`The new epoch must be from ${least} to ${MAX_EPOCH - 1}, not ${epoch}. Set it with --epoch`);
  }
  const id = idOf(tree, epoch);
  endSessions(tree, makeZxid(epoch, 0));

  directory.prepare();
  const notes = new Notes(directory);
  notes.clear();
  notes.set("sessionPasswords", KEYED_AT_ONCE);
  if (config.membership) {
    notes.set("ensembleId", ensembleIdText(id));
    notes.set("restored", "has the data of a backup, and has not served it yet");
    writeEpoch(directory, "acceptedEpoch", Math.max(accepted, epoch));
    writeEpoch(directory, "currentEpoch", epoch);
    const marker = epochPath(directory, "restoredEpoch");
    if (chosenEpoch === undefined) writeEpoch(directory, "restoredEpoch", epoch);
    else if (directory.disk.exists(marker)) directory.removeDurably(marker);
  }
  writeSnapshotNow(directory, config, tree);
  // If every member waited for a leader that the others follow, there would never be one.
  endRepair(directory);
}

/**
 * Members that are given the same backup and epoch are of one ensemble, and any other data is foreign to them. So
 * neither overwrites the other. The digest is left out, because one member's config may turn it off.
 */
function idOf({ lastZxid, nodeCount, approximateDataBytes }: Tree, epoch: number): EnsembleId {
  const hash = createHash("sha256").update(`${lastZxid} ${nodeCount} ${approximateDataBytes} ${epoch}`);
  return { token: hash.digest("hex").slice(0, 16), epoch, witnesses: [] };
}

/** Moves the tree on to `zxid`, where it has no sessions. */
export function endSessions(tree: Tree, zxid: Zxid): void {
  for (const session of new Set([...tree.sessions.keys(), ...tree.ephemeralOwners()])) {
    tree.apply(closeSessionTxn(session, zxid));
  }
  tree.lastZxid = zxid;
}

/** With an empty list, the tree finds the session's ephemerals itself. */
function closeSessionTxn(session: SessionId, zxid: Zxid): Reader {
  return new Reader(new Writer().long(session).int(0).long(zxid).long(0n).int(Op.closeSession).int(0).written());
}
