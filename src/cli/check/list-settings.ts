import type { Command } from "commander";
import { FatalError } from "../../base/assert.ts";
import { findSetting, KNOWN_SETTINGS, type KnownSetting, nearestKey } from "../../core/config/known-settings.ts";
import { tableText } from "../common/table.ts";

export function define(command: Command): void {
  command.argument("[name]", "only the settings with this in their names").action((name = "") => {
    // ZooKeeper's guide has other names for some settings, and a key such as `server.1` is listed as `server.*`.
    const named = findSetting(name);
    const found = KNOWN_SETTINGS.filter(
      (each) => each === named || each.key.toLowerCase().includes(name.toLowerCase()),
    );
    if (found.length === 0) {
      const nearest = nearestKey(name);
      throw new FatalError(`No setting has ${name} in its name${nearest ? `. The nearest is ${nearest}` : ""}`);
    }
    console.log(tableText(["SETTING", "STATUS", "READ FROM", "NOTE"], found.map(row)));
  });
}

function row({ key, support, stops, fileOnly, note }: KnownSetting): string[] {
  const status = support === "not supported" ? `${support}: ${stops ? "stops the start" : "warns"}` : support;
  return [key, status, fileOnly ? "file" : "file, -D", note];
}
