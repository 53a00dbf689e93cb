/** What bin/zkCleanup.sh and bin/zkServer-initialize.sh do: `node zk-data.js VERB zoo.cfg ARGUMENTS`. */

import { existsSync, rmSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { Command } from "commander";
import { FatalError, messageOf } from "../base/assert.ts";
import { allAtOnce } from "../base/turn.ts";
import { replaceTextFile } from "../core/config/files.ts";
import { loadDirectories } from "../core/config/load.ts";
import { DataDirectory } from "../core/storage/directory.ts";
import { filesToPurge } from "../core/storage/purger.ts";
import { nodeDisk } from "../node/ports/disk.ts";
import { runToEnd } from "./common/exit-status.ts";
import { wholeNumberFrom } from "./common/whole-number.ts";
import { withDirectoriesLocked } from "./data/stopped.ts";

const LEAST_SNAPSHOTS_KEPT = 3;

const [verb, usualConfig = "", ...args] = process.argv.slice(2);
const command =
  verb === "cleanup"
    ? new Command("zkCleanup.sh")
        .argument("[snapDir]", "the directory that holds the snapshots' version-2, if not dataDir")
        .requiredOption("-n <count>", "how many snapshots to keep", wholeNumberFrom(LEAST_SNAPSHOTS_KEPT))
        .action(cleanUp)
    : new Command("zkServer-initialize.sh")
        .option("--configfile <zoo.cfg>", "the server's config", usualConfig)
        .option("--myid <id>", "the server's id", wholeNumberFrom(0))
        .option("--force", "delete the data that is there")
        .action(initialize);
runToEnd(
  command.parseAsync(args, { from: "user" }).catch((error) => {
    console.error(messageOf(error));
    process.exitCode = 1;
  }),
);

/** This takes no lock: it runs beside a server, and removes only what the newest snapshots have replaced. */
function cleanUp(snapDir: string | undefined, options: { n: number }): void {
  const { dataDir, dataLogDir } = loadDirectories(usualConfig, nodeDisk, process.cwd());
  const directory = new DataDirectory({ dataDir: resolve(snapDir ?? dataDir), dataLogDir }, nodeDisk);
  for (const path of allAtOnce(filesToPurge(directory, options.n))) {
    const modified = statSync(path, { throwIfNoEntry: false })?.mtime;
    if (modified) console.log(`Removing file: ${modified.toISOString()}\t${path}`);
    rmSync(path, { force: true });
  }
}

async function initialize(options: { configfile: string; myid?: number; force?: boolean }): Promise<void> {
  const paths = loadDirectories(options.configfile, nodeDisk, process.cwd());
  const directory = new DataDirectory(paths, nodeDisk);
  const present = directory.all.find(existsSync);
  if (options.force) {
    console.log("Force enabled, data/txnlog directories will be re-initialized");
  } else if (present) {
    // Packages look for these words on standard output, to tell this from a failure.
    const kind = present === directory.snapshotDir ? "data" : "txnlog";
    console.log(`ZooKeeper ${kind} directory already exists at ${resolve(present, "..")}`);
    throw new FatalError("Nothing was changed. With --force, the data would be deleted.");
  }
  const idFile = join(paths.dataDir, "myid");
  await withDirectoriesLocked(paths, () => {
    for (const path of [idFile, ...directory.all]) rmSync(path, { recursive: true, force: true });
    directory.prepare();
    if (options.myid !== undefined) replaceTextFile(nodeDisk, idFile, `${options.myid}\n`);
    replaceTextFile(nodeDisk, join(paths.dataDir, "initialize"), "");
  });
  if (options.myid !== undefined) console.log(`Using myid of ${options.myid}`);
  else console.log(`No myid provided. A member of an ensemble needs its id in ${idFile}`);
}
