import type { Command } from "commander";
import { FatalError } from "../../base/assert.ts";
import { printable } from "../../node/log.ts";
import { checkData } from "./data.ts";
import type { Findings } from "./findings.ts";
import { checkMachine } from "./machine.ts";
import { checkSettings } from "./settings.ts";

export function define(command: Command): void {
  command.argument("<zoo.cfg>", "the config of a Zabra or ZooKeeper server, running or not").action(check);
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
