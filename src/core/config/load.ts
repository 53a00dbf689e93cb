import { join, resolve } from "node:path";
import type { Disk } from "../../base/ports.ts";
import type { Config } from "./config.ts";
import { readTextFile } from "./files.ts";
import { type Environment, jvmFlags } from "./jvm-flags.ts";
import { parseProperties } from "./properties.ts";
import { type ClientAddresses, readClientAddresses, readEnsemble, wildcardHazard } from "./read-ensemble.ts";
import { readOptions, readStorage } from "./read-options.ts";
import { readSecurity } from "./read-security.ts";
import { Settings } from "./settings.ts";

export interface LoadedConfig {
  readonly config: Config;
  /** To be logged at the start. */
  readonly warnings: string[];
  /** One line for each setting that has no meaning here, and so deserves no warning. */
  readonly ignored: string[];
}

const NAME_WITHOUT_A_FILE = "the default configuration";
const WITHOUT_A_FILE = new Map([
  ["clientPort", "2181"],
  ["clientPortAddress", "127.0.0.1"],
  ["dataDir", "zabra-data/standalone"],
]);
/** The byte that marks a TTL node's owner is the server id's place in a session id. */
const MAX_ID_WITH_TTL_NODES = 254;

/** Reads zoo.cfg, the files it leads to and the -D flags. It writes nothing, and throws FatalError at the first fault. */
export function loadConfig(
  path: string | undefined,
  env: Environment,
  disk: Disk,
  cwd: string,
  withoutKeys: readonly string[] = [],
): LoadedConfig {
  const file = path === undefined ? undefined : resolve(cwd, path);
  const name = file ?? NAME_WITHOUT_A_FILE;
  const settings: Settings = readSettings(file, env, disk, cwd);
  for (const key of withoutKeys) settings.forget(key);
  settings.review();

  const directories = readDirectories(settings, env, disk);
  const config: Config = Object.freeze({
    file,
    ...directories,
    ...readStorage(settings),
    ...readEnsemble(settings, disk, name, directories.dataDir),
    ...readOptions(settings, file === undefined ? "127.0.0.1" : ""),
    security: readSecurity(settings),
  });
  if (config.extendedTypesEnabled && config.serverId > MAX_ID_WITH_TTL_NODES) {
    settings.fail("extendedTypesEnabled", `needs a myid of at most ${MAX_ID_WITH_TTL_NODES}`);
  }
  const hazard = wildcardHazard(config);
  if (hazard) settings.warnings.push(hazard);
  return { config, warnings: settings.warnings, ignored: settings.ignored };
}

/** Enough to find a server's data, even if the rest of its config would not start one. */
export function loadDirectories(path: string, disk: Disk, cwd: string): Pick<Config, "dataDir" | "dataLogDir"> {
  const settings = readSettings(resolve(cwd, path), {}, disk, cwd);
  const dataDir = readDataDir(settings);
  return { dataDir, dataLogDir: settings.path("dataLogDir") ?? dataDir };
}

/** Enough to ask a running server, for a user who may not be able to read its data or its secrets. */
export function loadClientAddresses(path: string, disk: Disk, cwd: string): ClientAddresses {
  const file = resolve(cwd, path);
  const settings = readSettings(file, {}, disk, cwd);
  try {
    return readEnsemble(settings, disk, file, readDataDir(settings));
  } catch (error) {
    // `myid` is needed only to find the client address in this server's server.N line.
    if (!settings.has("clientPort") && !settings.has("secureClientPort")) throw error;
    return readClientAddresses(settings, undefined);
  }
}

function readSettings(file: string | undefined, env: Environment, disk: Disk, cwd: string): Settings {
  const settings = new Settings(file ?? NAME_WITHOUT_A_FILE, cwd);
  // Kafka's script starts ZooKeeper on a file of this name. Elsewhere its variables may be meant for the broker.
  const kafka = file?.endsWith("zookeeper.properties") ? ["KAFKA_OPTS"] : [];
  const read = (path: string): string => readTextFile(disk, resolve(cwd, path));
  settings.addFlags(jvmFlags(env, [...kafka, "SERVER_JVMFLAGS", "JVMFLAGS"], read));
  settings.addFile(file === undefined ? WITHOUT_A_FILE : parseProperties(readTextFile(disk, file), file));
  return settings;
}

function readDataDir(settings: Settings): string {
  return settings.path("dataDir") ?? settings.missing("dataDir");
}

function readDirectories(settings: Settings, env: Environment, disk: Disk) {
  const dataDir = readDataDir(settings);
  const dataLogDir = settings.path("dataLogDir") ?? dataDir;
  // An unmounted volume leaves an empty directory, so it is version-2 that must be there.
  if (settings.boolean("datadir.autocreate") === false || env.ZOO_DATADIR_AUTOCREATE_DISABLE) {
    const cause = env.ZOO_DATADIR_AUTOCREATE_DISABLE
      ? "ZOO_DATADIR_AUTOCREATE_DISABLE is set"
      : "datadir.autocreate is false";
    for (const [key, directory] of Object.entries({ dataDir, dataLogDir })) {
      const missing = [directory, join(directory, "version-2")].find((path) => !disk.exists(path));
      if (missing)
        settings.fail(key, `${missing} does not exist, and ${cause}. Mount it, or run zkServer-initialize.sh`);
    }
  }
  return { dataDir, dataLogDir };
}
