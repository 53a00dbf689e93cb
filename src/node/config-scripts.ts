/** `zookeeper-env.sh` and `java.env` hold settings too, such as those that keep clients out. They are shell scripts. */

import { spawnSync } from "node:child_process";
import { accessSync, constants, existsSync, readFileSync, realpathSync, statSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { FatalError } from "../base/assert.ts";
import { readTextFile } from "../core/config/files.ts";
import { type LoadedConfig, loadConfig } from "../core/config/load.ts";
import { nodeDisk } from "./ports/disk.ts";

const MOUNTS = "/proc/self/mounts";

const ZK_ENV = fileURLToPath(new URL("../../bin/zkEnv.sh", import.meta.url));
const TIMEOUT_MS = 30_000;
/** What the scripts print must not mix with the answer, so that goes to descriptor 3. */
const PRINT_ENVIRONMENT = `. "$0" --config "$1" && [[ $zabra_sourced ]] || exit 1
for name in $(compgen -e); do printf '%s=%s\\0' "$name" "\${!name}"; done >&3`;

/** The config as a server started on this machine would have it. */
export function loadHostConfig(file: string | undefined): LoadedConfig {
  adoptConfigScripts(file);
  return noteReadOnly(loadConfig(file, process.env, nodeDisk, process.cwd()));
}

export function noteReadOnly(loaded: LoadedConfig): LoadedConfig {
  const { config, warnings } = loaded;
  const cause = config.file && config.membership && config.reconfigEnabled && whyReadOnly(config.file);
  if (!cause) return loaded;
  const warning = `${config.file}: reconfigEnabled: the members cannot be changed, because ${cause}`;
  return { ...loaded, config: Object.freeze({ ...config, whyReadOnly: cause }), warnings: [...warnings, warning] };
}

/** Runs the scripts in ZOOCFGDIR, or else those beside the config, and takes their variables into this process. */
export function adoptConfigScripts(file: string | undefined): void {
  if (file === undefined || !existsSync(file)) return;
  const directory = [process.env.ZOOCFGDIR, dirname(file)].find((each) => each && scriptsIn(each).length > 0);
  if (directory === undefined || realpathSync(directory) === process.env.ZABRA_SOURCED) return;
  const scripts = scriptsIn(directory);
  // Anyone can put a file beside a config in a shared directory.
  const trusted = [0, process.getuid?.(), statSync(file).uid];
  const planted = scripts.find((script) => !trusted.includes(statSync(script).uid));
  if (planted)
    throw new FatalError(`${planted}: it would be run, so it must belong to you, root or the owner of ${file}`);

  const { error, output } = spawnSync("bash", ["-c", PRINT_ENVIRONMENT, ZK_ENV, resolve(directory)], {
    stdio: ["ignore", "ignore", "pipe", "pipe"],
    encoding: "utf8",
    timeout: TIMEOUT_MS,
  });
  const variables = output?.[3];
  // Bash quotes the word that it stumbles on, and a flag's value may be a password.
  const complaints = output?.[2]?.replace(/=\S*/g, "=...");
  if (error || !variables) {
    const cause = error?.message ?? (complaints?.trim() || "it ends the shell");
    throw new FatalError(`${scripts.join(", ")}: the settings cannot be read: ${cause}`);
  }
  process.stderr.write(complaints ?? "");
  for (const [, name = "", value] of variables.matchAll(/([^=\0]+)=([^\0]*)\0/g)) process.env[name] = value;
  process.env.ZABRA_SOURCED = realpathSync(directory);
}

/** Debian's package has a third, whose name alone says too little. */
function scriptsIn(directory: string): string[] {
  return ["environment", "zookeeper-env.sh", "java.env"]
    .map((name) => join(directory, name))
    .filter((path) => statSync(path, { throwIfNoEntry: false })?.isFile())
    .filter((path) => !path.endsWith("environment") || /^ZOOMAIN=/m.test(readTextFile(nodeDisk, path)));
}

/** Why a new zoo.cfg could not be renamed into the place of this one, if it could not. */
function whyReadOnly(file: string): string | undefined {
  const directory = dirname(file);
  try {
    accessSync(directory, constants.W_OK);
  } catch (error) {
    return `${directory} cannot be written (${(error as NodeJS.ErrnoException).code})`;
  }
  // The kernel writes blanks and backslashes in a path in octal.
  const listed = join(realpathSync(directory), basename(file)).replace(
    /[ \t\n\\]/g,
    (character) => `\\${character.charCodeAt(0).toString(8).padStart(3, "0")}`,
  );
  const isMounted = existsSync(MOUNTS) && readFileSync(MOUNTS, "utf8").includes(` ${listed} `);
  return isMounted ? `${file} is mounted as a single file` : undefined;
}
