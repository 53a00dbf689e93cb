/** With `db.autocreate=false`, a file named `initialize` tells a new member from one that has lost its data. */

import { dirname, join } from "node:path";
import type { Config } from "../config/config.ts";
import type { DataDirectory } from "./directory.ts";

export function mayStartEmpty(directory: DataDirectory, config: Config): boolean {
  return !config.membership || config.trustEmptyDatabase || initializeFiles(directory).length > 0;
}

/** The file is good for one start. */
export function removeInitializeFiles(directory: DataDirectory): void {
  for (const path of initializeFiles(directory)) directory.removeDurably(path);
}

/** ZooKeeper looks in dataLogDir, though its own script writes the file to dataDir. */
function initializeFiles({ all, disk }: DataDirectory): string[] {
  return all.map((path) => join(dirname(path), "initialize")).filter((path) => disk.exists(path));
}
