import { setTimeout as sleep } from "node:timers/promises";
import type { Command } from "commander";
import { FatalError } from "../../base/assert.ts";
import { epochOf, hex } from "../../base/zxid.ts";
import { DataDirectory } from "../../core/storage/directory.ts";
import { refuseUsedDirectory, restoreTree } from "../../core/storage/restore.ts";
import { loadHostConfig } from "../../node/config-scripts.ts";
import { nodeDisk } from "../../node/ports/disk.ts";
import { formatAddress } from "../../node/ports/network.ts";
import { wholeNumberFrom } from "../common/whole-number.ts";
import { loadBackup } from "./backup-streams.ts";
import { firstThatAnswers, memberAddresses, ownAddresses, withDirectoriesLocked } from "./stopped.ts";

export function define(command: Command): void {
  command
    .argument("<file>", "a backup, a directory to take the newest from, or - for standard input")
    .argument("<zoo.cfg>", "the config of this member")
    .option(
      "--epoch <number>",
      "the new epoch, the same on every member (default: one above all that were used, by the clock)",
      wholeNumberFrom(0),
    )
    .action(restore);
}

async function restore(file: string, configFile: string, options: { epoch?: number }): Promise<void> {
  const { config } = loadHostConfig(configFile);
  const members = [config.membership, config.proposedMembership].flatMap((known) => [
    ...(known?.members.values() ?? []),
  ]);
  const running = await firstThatAnswers([...ownAddresses(config), ...members.flatMap(memberAddresses)]);
  if (running) {
    throw new FatalError(
      `A server answers on ${formatAddress(running)}. A restore replaces the whole ensemble's data, ` +
        "so stop every member first. To mend one member of a running ensemble, use zabra repair",
    );
  }
  const directory = new DataDirectory(config, nodeDisk);
  refuseUsedDirectory(directory);
  const { tree, name } = await loadBackup(file, config);
  const backupZxid = tree.lastZxid;
  await withDirectoriesLocked(config, () => restoreTree(directory, config, tree, Date.now(), options.epoch));
  // Epochs count seconds, so the next restore must not fall in this one.
  await sleep(1000 - (Date.now() % 1000));
  console.log(
    `Restored ${tree.nodeCount} nodes as of zxid ${hex(backupZxid)}, in epoch ${epochOf(tree.lastZxid)}, from ${name}`,
  );
  if (tree.grants?.users.length) {
    console.log(
      "The users are as they were then, so remove again any that were removed since. Under a new authority, each " +
        "that has a certificate needs a new one: zabra user set NAME --out FILE",
    );
  }
  if (config.membership) console.log("Run zabra repair on each member that you do not restore. Then start them all.");
}
