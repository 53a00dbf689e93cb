/** What bin/zkCli.sh runs: the shell, with the manners of ZooKeeper's. */

import { Command } from "commander";
import { FatalError } from "../base/assert.ts";
import { runToEnd } from "./common/exit-status.ts";
import { define } from "./shell/cli.ts";
import { LIKE_ZOOKEEPER } from "./shell/manners.ts";

const command = new Command("zkCli.sh");
define(command, LIKE_ZOOKEEPER, process.argv.slice(2));
runToEnd(
  command.parseAsync().catch((error) => {
    console.error(error instanceof FatalError ? error.message : error);
    process.exit(1);
  }),
);
