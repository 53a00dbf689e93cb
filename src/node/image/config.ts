import { existsSync, readFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { FatalError, messageOf } from "../../base/assert.ts";
import { readTextFile, replaceTextFile } from "../../core/config/files.ts";
import type { Environment } from "../../core/config/jvm-flags.ts";
import { parseProperties } from "../../core/config/properties.ts";
import { nodeDisk } from "../ports/disk.ts";
import { BITNAMI_DATA_DIR, BITNAMI_GUARDS, BITNAMI_VARIABLES, bitnamiPlan } from "./bitnami.ts";
import { OFFICIAL_VARIABLES, officialPlan } from "./official.ts";
import { type ImagePlan, isYes, type Variables } from "./plan.ts";

/** In dataDir, from the first start until the root has its ACL. It lists the users, one a line. */
export const ROOT_USERS_FILE = "zabra-root-users";

/** Undefined if no variable of either image is set. */
export function imagePlan(env: Environment): ImagePlan | undefined {
  const value: Variables = (name) => env[name]?.trim() || undefined;
  const isSet = (name: string): boolean => (value(name) ?? value(`${name}_FILE`)) !== undefined;
  const bitnamiSign = BITNAMI_VARIABLES.find((name) => isSet(name) && !OFFICIAL_VARIABLES.includes(name));
  if (!bitnamiSign && !OFFICIAL_VARIABLES.some(value)) return undefined;

  const isOfficial = value("ZOO_MY_ID") !== undefined || value("ZOO_SERVERS")?.includes("=");
  if (isOfficial) {
    // Without its own id, each member would take 1.
    const lostId = value("ZOO_SERVER_ID") && !value("ZOO_MY_ID") && "ZOO_SERVER_ID";
    const stray = lostId || Object.keys(BITNAMI_GUARDS).find((name) => isYes(value(name)));
    if (stray)
      throw new FatalError(`${stray}: Bitnami's variables cannot be mixed with ZOO_MY_ID or server.N= entries`);
    return officialPlan(value);
  }
  const holdsData = (directory: string): boolean => existsSync(join(directory, "version-2"));
  const staysInData = holdsData("/data") && !holdsData(BITNAMI_DATA_DIR);
  const isBitnami =
    bitnamiSign ?? value("ZOO_SERVERS") ?? (!staysInData && (value("ALLOW_ANONYMOUS_LOGIN") ?? hasBitnamiVolume()));
  if (!isBitnami) return officialPlan(value);
  // Our image itself sets the official image's two directories, so they count only if the data is already there.
  const isUnused = (name: string): boolean =>
    (name === "ZOO_DATA_DIR" && value(name) === "/data" && !staysInData) ||
    (name === "ZOO_DATA_LOG_DIR" && value(name) === "/datalog" && !holdsData("/datalog"));
  const bitnamiValue: Variables = (name) =>
    fromFile(value(`${name}_FILE`)) ?? (isUnused(name) ? undefined : value(name));
  return bitnamiPlan(bitnamiValue, Object.keys(env));
}

/** Bitnami's image reads any variable from the file that VARIABLE_FILE names, as for a Docker secret. */
function fromFile(path: string | undefined): string | undefined {
  return path && (readTextFile(nodeDisk, path).trim() || undefined);
}

function hasBitnamiVolume(): boolean {
  const mounts = "/proc/self/mounts";
  return existsSync(mounts) && /^\S+ \/bitnami(\/zookeeper(\/data)?)? /m.test(readFileSync(mounts, "utf8"));
}

/** Writes zoo.cfg and myid where they do not exist. Returns the file to load. A `file` that is given must exist. */
export function prepareImageConfig(file: string | undefined, env: Environment): string | undefined {
  const plan = imagePlan(env);
  if (!plan) return file;
  const configFile = resolve(file ?? join(env.ZOO_CONF_DIR?.trim() || "/conf", "zoo.cfg"));
  const confDir = dirname(configFile);
  const isNew = file === undefined && !existsSync(configFile);
  const text = isNew ? `${plan.lines(confDir).join("\n")}\n` : readTextFile(nodeDisk, configFile);
  const dataDir = parseProperties(text, isNew ? "the zoo.cfg made of the variables" : configFile).get("dataDir");
  if (isNew) {
    for (const [name, secret] of Object.entries(plan.secrets())) writeUnlessPresent(join(confDir, name), secret, 0o600);
    writeUnlessPresent(configFile, text, /password/i.test(text) ? 0o600 : undefined);
  }
  checkImageConfig(configFile, env);
  if (!dataDir) return configFile;
  const isEmpty = !["myid", "version-2"].some((name) => existsSync(resolve(dataDir, name)));
  if (isEmpty && plan.rootUsers.length > 0)
    writeUnlessPresent(resolve(dataDir, ROOT_USERS_FILE), plan.rootUsers.join("\n"));
  writeUnlessPresent(resolve(dataDir, "myid"), `${plan.id}\n`);
  return configFile;
}

/** Throws what a start would for these variables beside this config, and writes nothing. */
export function checkImageConfig(file: string, env: Environment): void {
  if (!imagePlan(env)) return;
  const keys = [...parseProperties(readTextFile(nodeDisk, file), file).keys()];
  for (const [variable, sign] of Object.entries(BITNAMI_GUARDS)) {
    if (isYes(env[variable]?.trim()) && !keys.some((key) => sign.test(key))) {
      throw new FatalError(`${variable}: it has no effect, because ${file} exists already and lacks its settings`);
    }
  }
}

function writeUnlessPresent(path: string, text: string, mode?: number): void {
  if (existsSync(path)) return;
  try {
    nodeDisk.makeDirectory(dirname(path));
  } catch (error) {
    throw new FatalError(`${path}: cannot be written: ${messageOf(error)}`);
  }
  const umask = mode === undefined ? undefined : process.umask(0o777 & ~mode);
  try {
    replaceTextFile(nodeDisk, path, text);
  } finally {
    if (umask !== undefined) process.umask(umask);
  }
}
