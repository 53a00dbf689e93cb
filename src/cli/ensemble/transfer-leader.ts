import type { Command } from "commander";
import { FatalError, messageOf } from "../../base/assert.ts";
import { loadHostConfig } from "../../node/config-scripts.ts";
import { askControl } from "../../node/control-socket.ts";

export function define(command: Command): void {
  command
    .argument("<zoo.cfg>", "the config of any member that runs on this host")
    .argument("[id]", "the member that is to lead; without it, the follower that is ready first")
    .action(transferLeader);
}

async function transferLeader(configFile: string, id: string | undefined): Promise<void> {
  if (id !== undefined && !/^\d{1,15}$/.test(id)) throw new FatalError("The id must be the N of a server.N line");
  const { config } = loadHostConfig(configFile);
  try {
    console.log(await askControl(config.dataDir, id === undefined ? ["transfer-leader"] : ["transfer-leader", id]));
  } catch (error) {
    throw new FatalError(`The lead was not transferred: ${messageOf(error)}`);
  }
}
