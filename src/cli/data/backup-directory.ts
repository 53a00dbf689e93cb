/** A directory of backups that are named by time. */

import { readdirSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { FatalError, messageOf, orFatal } from "../../base/assert.ts";
import type { Zxid } from "../../base/zxid.ts";
import { DamageError, withFatalErrors } from "../../core/storage/errors.ts";
import { TIMED_NAME } from "../../node/backups.ts";
import { nodeDisk } from "../../node/ports/disk.ts";
import { whyNotLater, zxidOf } from "./backup-history.ts";

export function isDirectory(path: string): boolean {
  return orFatal(path, () => statSync(path, { throwIfNoEntry: false })?.isDirectory() ?? false);
}

/** Oldest first. */
export function backupsIn(directory: string): string[] {
  const entries = orFatal(directory, () => readdirSync(directory, { withFileTypes: true }));
  return entries
    .filter((entry) => entry.isFile() && TIMED_NAME.test(entry.name))
    .map(({ name }) => join(directory, name))
    .sort();
}

/**
 * The newest by name, if it continues all the others. It may be of an ensemble that has started again empty, or be
 * named by a wrong clock, and then only the operator can choose.
 */
export function newestBackupIn(directory: string): string {
  const disk = withFatalErrors(nodeDisk);
  const [newest, ...others] = backupsIn(directory).reverse();
  if (newest === undefined) throw new FatalError(`${directory} holds no backup`);
  const zxid = zxidOf(disk, newest) ?? -1n;
  for (const other of others) {
    if (!whyNotLater(disk, other, newest, zxid) || !isWhole(other)) continue;
    throw new FatalError(
      `${newest} is the newest, but does not continue the history of ${other}. Name the file that you want, ` +
        "or move the unwanted ones away. zabra check FILE tells what each holds",
    );
  }
  return newest;
}

function isWhole(path: string): boolean {
  try {
    return zxidOf(nodeDisk, path) !== undefined;
  } catch (error) {
    if (error instanceof DamageError) return false;
    throw error;
  }
}

/**
 * Keeps `fresh`, which has just been verified, and the newest of the others, `keep` in all. An older one goes only if a
 * later one continues its history, so the backups of an emptied ensemble never push out the last good one.
 */
export function removeOldBackups(fresh: string, freshZxid: Zxid, keep: number): void {
  const others = backupsIn(dirname(fresh)).filter((path) => path !== fresh);
  for (const [index, path] of others.slice(0, Math.max(0, others.length + 1 - keep)).entries()) {
    try {
      const next = others[index + 1];
      const cause = whyNotLater(nodeDisk, path, fresh, freshZxid);
      if (cause && (!next || whyNotLater(nodeDisk, path, next, zxidOf(nodeDisk, next) ?? -1n))) throw new Error(cause);
      nodeDisk.remove(path);
    } catch (error) {
      console.error(`Warning: ${path} is kept: ${messageOf(error)}`);
    }
  }
}
