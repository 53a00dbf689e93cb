/**
 * `zabra repair` on disk. The marker says that this member has forgotten history that it may have acknowledged.
 * While files are being moved it also names where to, so that whoever comes next can finish the move.
 */

import { join } from "node:path";
import { readTextFile } from "../config/files.ts";
import type { DataDirectory } from "./directory.ts";
import { readEpoch } from "./epochs.ts";
import { DamageError } from "./errors.ts";
import { NOTE_NAMES, type NoteName } from "./notes.ts";

const HISTORY_NAME = /^(log\.|snapshot\.|damaged-|currentEpoch)/;
/** With one of these, the member's epoch is not its ensemble's. It may be so far ahead that no leader would take it in. */
const FOREIGN_EPOCH_NOTES: readonly NoteName[] = ["refused", "restored", "recovering"];
const RESYNC_NAME = "diverged";
const MOVING = /^moving to (set-aside-\d+|diverged)$/;

export function repairMarkerPath(directory: DataDirectory): string {
  return join(directory.snapshotDir, "repairing");
}

/** Marks the member, and moves its history out of the way. Returns the directories that now hold it. */
export function beginRepair(directory: DataDirectory): string[] {
  for (const path of directory.all) directory.disk.makeDirectory(path);
  const name = unfinishedMove(directory) ?? unusedName(directory);
  directory.writeText(repairMarkerPath(directory), `moving to ${name}\n`);
  return setAside(directory, name);
}

/** A repair that the server begins by itself. Nobody may be there to clean up, so it keeps only the last history. */
export function beginResync(directory: DataDirectory): string[] {
  const { disk } = directory;
  for (const old of directory.all.map((path) => join(path, RESYNC_NAME))) {
    for (const file of disk.exists(old) ? disk.list(old) : []) disk.remove(join(old, file));
  }
  directory.writeText(repairMarkerPath(directory), `moving to ${RESYNC_NAME}\n`);
  return setAside(directory, RESYNC_NAME);
}

/** Finishes a move that a crash cut short. Returns whether the member is marked. */
export function resumeRepair(directory: DataDirectory): boolean {
  const name = unfinishedMove(directory);
  if (name) setAside(directory, name);
  return directory.disk.exists(repairMarkerPath(directory));
}

export function markAwaitingSync(directory: DataDirectory): void {
  directory.writeText(repairMarkerPath(directory), "waiting for a sync with the leader\n");
}

export function endRepair(directory: DataDirectory): void {
  const marker = repairMarkerPath(directory);
  if (directory.disk.exists(marker)) directory.removeDurably(marker);
}

function unfinishedMove(directory: DataDirectory): string | undefined {
  const marker = repairMarkerPath(directory);
  return directory.disk.exists(marker) ? MOVING.exec(readTextFile(directory.disk, marker).trim())?.[1] : undefined;
}

function unusedName(directory: DataDirectory): string {
  for (let number = 1; ; number++) {
    const name = `set-aside-${number}`;
    if (!directory.all.some((path) => directory.disk.exists(join(path, name)))) return name;
  }
}

function setAside(directory: DataDirectory, name: string): string[] {
  const { disk } = directory;
  // A move that was cut short may have taken the note already.
  const hasNote = (note: NoteName): boolean =>
    ["", name].some((place) => disk.exists(join(directory.snapshotDir, place, note)));
  const keepsAccepted = hasReadableAcceptedEpoch(directory) && !FOREIGN_EPOCH_NOTES.some(hasNote);
  const isHistory = (file: string): boolean =>
    HISTORY_NAME.test(file) || NOTE_NAMES.some((note) => note === file) || (file === "acceptedEpoch" && !keepsAccepted);
  const targets = directory.all.map((source) => {
    const target = join(source, name);
    disk.makeDirectory(target);
    directory.setAside(source, disk.list(source).filter(isHistory), `${name}/`);
    return target;
  });
  markAwaitingSync(directory);
  return targets;
}

function hasReadableAcceptedEpoch(directory: DataDirectory): boolean {
  try {
    readEpoch(directory, "acceptedEpoch");
    return true;
  } catch (error) {
    if (error instanceof DamageError) return false;
    throw error;
  }
}
