import type { Command } from "commander";
import { FatalError } from "../../base/assert.ts";
import { DataDirectory } from "../../core/storage/directory.ts";
import { beginRepair } from "../../core/storage/repair.ts";
import { loadHostConfig } from "../../node/config-scripts.ts";
import { nodeDisk } from "../../node/ports/disk.ts";
import { refuseIfRunning, withDirectoriesLocked } from "./stopped.ts";

export function define(command: Command): void {
  command.argument("<zoo.cfg>", "the config of the stopped member").action(repair);
}

async function repair(configFile: string): Promise<void> {
  const { config } = loadHostConfig(configFile);
  const { membership, serverId } = config;
  if (!membership) {
    throw new FatalError(`${config.file}: a standalone server has nobody to fetch its data from. Use zabra restore`);
  }
  if (membership.isQuorum([serverId])) {
    throw new FatalError(
      `${config.file}: server ${serverId} is a quorum by itself, so the others may lack its writes. Use zabra restore`,
    );
  }
  await refuseIfRunning(config);

  const setAside = await withDirectoriesLocked(config, () => beginRepair(new DataDirectory(config, nodeDisk)));
  console.log(`Moved any data of server ${serverId} to ${setAside.join(" and ")}`);
  console.log(
    "Start the server. It will not vote until it has synced with a leader that a quorum of the others follows.",
  );
}
