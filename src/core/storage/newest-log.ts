/**
 * A history that has lost its newest logs looks like a shorter one, as when someone has deleted them to make room, or the
 * volume of `dataLogDir` has been replaced. So a note beside the snapshots names the last log that was durable.
 */

import { join } from "node:path";
import { withFile } from "../../base/files.ts";
import { hexDigits, type Zxid } from "../../base/zxid.ts";
import type { DataDirectory } from "./directory.ts";
import { DamageError } from "./errors.ts";
import type { Recovery } from "./recovery.ts";

export const NEWEST_LOG_NOTE = "newestLog";

/** It is not synced: after a power cut an older note, or none, only proves less. */
export function noteNewestLog(directory: DataDirectory, firstZxid: Zxid): void {
  const text = Buffer.from(`${hexDigits(firstZxid)}\n`);
  withFile(directory.disk, pathOf(directory), "create", (file) => file.write(text, 0));
}

/** The first txn of that log. Beside a live server, read it before the logs. */
export function readNewestLog(directory: DataDirectory): Zxid {
  const text = directory.readText(pathOf(directory), 32) ?? "";
  return /^[0-9a-f]{1,16}$/.test(text) ? BigInt(`0x${text}`) : 0n;
}

/** Call it before the history is cut back to `zxid`. */
export function forgetLogsAbove(directory: DataDirectory, zxid: Zxid): void {
  if (directory.disk.exists(pathOf(directory)) && readNewestLog(directory) > zxid)
    directory.removeDurably(pathOf(directory));
}

/** Undefined if the history reaches the noted log, or if there is no history at all. */
export function lossOfLog(
  directory: DataDirectory,
  notedZxid: Zxid,
  { tree, snapshot }: Recovery,
): DamageError | undefined {
  if (!snapshot || tree.lastZxid >= notedZxid) return undefined;
  return new DamageError(
    `${directory.logPath(notedZxid)}: this txn log is missing or empty, and held writes that are in no other file. ` +
      `To give them up, delete ${pathOf(directory)}`,
  );
}

function pathOf(directory: DataDirectory): string {
  return join(directory.snapshotDir, NEWEST_LOG_NOTE);
}
