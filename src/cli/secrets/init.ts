import { existsSync, readdirSync } from "node:fs";
import { join, resolve } from "node:path";
import type { Command } from "commander";
import { FatalError, orFatal } from "../../base/assert.ts";
import { AUTHORITY_FILE, OPERATOR_PROFILE, writeEnsemble } from "../../node/issuing/ensemble-files.ts";
import { type Place, parsePlace } from "../../node/issuing/member-folder.ts";
import { MAX_MEMBERS } from "../../testing/local-ensemble.ts";
import { shellWord } from "../common/shell-word.ts";
import { authorityOption, daysOption, type IssuingOptions, ownAuthority } from "./options.ts";

export function define(command: Command): void {
  command
    .argument("<directory>", "a new or empty directory")
    .requiredOption("--members <host,...>", "each member's host, or host:port to use that port and the four after it")
    .addOption(authorityOption())
    .addOption(daysOption())
    .action(init);
}

function init(directory: string, options: IssuingOptions & { readonly members: string }): void {
  const places = options.members.split(",").map((text, index) => parsePlace(index + 1, text));
  if (places.length > MAX_MEMBERS) throw new FatalError(`--members takes at most ${MAX_MEMBERS}`);
  if (existsSync(directory) && orFatal(directory, () => readdirSync(directory)).length > 0) {
    throw new FatalError(`${directory} is not empty, and an ensemble's keys are never overwritten`);
  }
  const folderOf = ({ id, host }: Place): string => {
    // scp would take what comes before a colon for a host.
    const name = host.replaceAll(":", "_");
    return places.some((other) => other.id !== id && other.host === host) ? `${name}-${id}` : name;
  };
  const folders = new Map(places.map((place) => [folderOf(place), place]));
  writeEnsemble(directory, folders, ownAuthority(options), options.days);
  console.log(
    [
      "Copy each member's folder to its host, and start it there:",
      ...[...folders.keys()].map((name) => `  zabra server ${shellWord(join(directory, name, "zoo.cfg"))}`),
      `Keep ${OPERATOR_PROFILE} and ${AUTHORITY_FILE} together, secret, and off the members. To operate the ensemble:`,
      `  export ZABRA_PROFILE=${shellWord(resolve(directory, OPERATOR_PROFILE))}`,
      "  zabra status",
    ].join("\n"),
  );
}
