/** `zabra restore` on disk. Every member that is given the same backup and epoch ends with the same tree. */

import { FatalError } from "../../base/assert.ts";
import type { Disk, Log } from "../../base/ports.ts";
import { epochOf, makeZxid, type SessionId, type Zxid } from "../../base/zxid.ts";
import { Op } from "../../protocol/codes.ts";
import { Reader, Writer } from "../../protocol/jute.ts";
import type { Config } from "../config/config.ts";
import { TreeLoader } from "../state/tree/loader.ts";
import type { Tree } from "../state/tree/tree.ts";
import { type DataDirectory, withFile } from "./directory.ts";
import { MAX_EPOCH, readEpoch, writeEpoch } from "./epochs.ts";
import { withFatalErrors } from "./errors.ts";
import { endRepair } from "./repair.ts";
import { readSnapshot } from "./snapshot/reader.ts";
import { writeSnapshotNow } from "./snapshot/writer.ts";

/** More elections than the old ensemble can have held since the backup, so that no client has seen a later zxid. */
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
  // Without the setting they pass for ephemerals, and would be dropped.
  const isTtl = (owner: SessionId): boolean => owner >> 56n === -1n && !tree.sessions.has(owner);
  if ([...tree.ephemeralOwners()].some(isTtl)) {
    throw new FatalError(`${path}: it holds TTL nodes, so extendedTypesEnabled must be true`);
  }
  tree.lastZxid = endZxid;
  tree.fuzzy = false;
  return tree;
}

export function refuseUsedDirectory(directory: DataDirectory): void {
  const [file] = directory.all.flatMap((path) => [...directory.snapshots(path), ...directory.logs(path)]);
  if (!file) return;
  throw new FatalError(
    `${file.path}: restore needs a directory without logs or snapshots. Move ${directory.all.join(" and ")} away first`,
  );
}

/** Ends the backup's sessions and makes it the whole history, at the start of `epoch`. */
export function restoreTree(
  directory: DataDirectory,
  config: Config,
  tree: Tree,
  epoch = epochOf(tree.lastZxid) + EPOCH_LEAP,
): void {
  refuseUsedDirectory(directory);
  const least = Math.max(epochOf(tree.lastZxid) + 1, readEpoch(directory, "acceptedEpoch") ?? 0);
  if (epoch < least || epoch >= MAX_EPOCH) {
    throw new FatalError(`The new epoch must be from ${least} to ${MAX_EPOCH - 1}, not ${epoch}. Set it with --epoch`);
  }
  const zxid = makeZxid(epoch, 0);
  for (const session of new Set([...tree.sessions.keys(), ...tree.ephemeralOwners()])) {
    tree.apply(closeSessionTxn(session, zxid));
  }
  tree.lastZxid = zxid;

  directory.prepare();
  if (config.membership) {
    writeEpoch(directory, "acceptedEpoch", epoch);
    writeEpoch(directory, "currentEpoch", epoch);
  }
  writeSnapshotNow(directory, config, tree);
  // If every member waited for a leader that the others follow, there would never be one.
  endRepair(directory);
}

/** With an empty list, the tree finds the session's ephemerals itself. */
function closeSessionTxn(session: SessionId, zxid: Zxid): Reader {
  return new Reader(new Writer().long(session).int(0).long(zxid).long(0n).int(Op.closeSession).int(0).written());
}
