import type { Command } from "commander";
import { FatalError } from "../../base/assert.ts";
import { epochOf, hex, makeZxid } from "../../base/zxid.ts";
import { endSessions } from "../../core/storage/restore.ts";
import { printable } from "../../node/log.ts";
import { loadBackup, namesBackup } from "../data/backup-streams.ts";
import { ANY_SERVER } from "../data/entries.ts";
import { checkData } from "./data.ts";
import type { Findings } from "./findings.ts";
import { checkMachine } from "./machine.ts";
import { checkSettings } from "./settings.ts";

export function define(command: Command): void {
  command
    .argument("<zoo.cfg|backup>", "the config of a Zabra or ZooKeeper server, running or not, or a backup")
    .action((file: string) => (namesBackup(file) ? checkBackup(file) : check(file)));
}

/** Does in memory what a restore does. */
async function checkBackup(source: string): Promise<void> {
  const { tree, name } = await loadBackup(source, ANY_SERVER);
  const zxid = tree.lastZxid;
  endSessions(tree, makeZxid(epochOf(zxid) + 1, 0));
  console.log(printable(`The backup in ${name} restores ${tree.nodeCount} nodes, as of zxid ${hex(zxid)}.`));
}

async function check(configFile: string): Promise<void> {
  const causes: string[] = [];
  let verdict = "This server can be swapped.";
  const print = (label: string, text: string): void => console.log(`${label}: ${printable(text)}`);
  const findings: Findings = {
    fact: (name, value) => print(name, String(value)),
    note: print,
    noWayBack(text) {
      print("No way back", text);
      verdict = "This server can start, but must not be swapped for ZooKeeper or an older Zabra.";
    },
    obstacle(label, text) {
      print(label, text);
      causes.push(text);
    },
  };
  const config = await checkSettings(configFile, findings);
  if (config) await checkMachine(config, findings);
  if (config) checkData(config, findings);
  if (causes[0] === undefined) {
    console.log(verdict);
    return;
  }
  const more = causes.length > 1 ? ` (and ${causes.length - 1} more above)` : "";
  throw new FatalError(`This server cannot be swapped: ${printable(causes[0])}${more}`);
}
