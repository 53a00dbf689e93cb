import { chmodSync, existsSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { FatalError, orFatal } from "../../base/assert.ts";
import { readTextFile, replaceTextFile } from "../../core/config/files.ts";
import type { Environment } from "../../core/config/jvm-flags.ts";
import { parseProperties } from "../../core/config/properties.ts";
import { shown } from "../../core/config/settings.ts";
import { nodeDisk } from "../ports/disk.ts";
import { BITNAMI_GUARDS, BITNAMI_VARIABLES, bitnamiPlan } from "./bitnami.ts";
import { BITNAMI_DATA_DIR, type Directories, DirectoryChoice, nodeVolumes, type Volumes } from "./directories.ts";
import { OFFICIAL_VARIABLES, officialPlan } from "./official.ts";
import { type ImagePlan, isYes, type Variables } from "./plan.ts";

/** In dataDir, from the first start until the root has its ACL. It lists the users, one a line. */
export const ROOT_USERS_FILE = "zabra-root-users";

const ID_VARIABLES = ["ZOO_MY_ID", "ZOO_SERVER_ID"];
/** Our image sets the first, and we read the second with either image's variables. */
const NO_SIGN_OF_OFFICIAL = ["ZOO_CONF_DIR", "ZOO_CFG_EXTRA", "ZOO_SERVERS"];

interface Image extends ImagePlan {
  /** The user and group that the server runs as, and so gives its volumes to. */
  readonly owner: string;
  readonly directories: Directories;
  /** Throws unless a zoo.cfg with these entries keeps the server with its data. */
  refuseMove(entries: ReadonlyMap<string, string>): void;
}

/** Undefined if no variable of either image is set. */
export function imagePlan(env: Environment, volumes: Volumes = nodeVolumes): Image | undefined {
  const value = variablesOf(env);
  if (![...OFFICIAL_VARIABLES, ...BITNAMI_VARIABLES].some(value)) return undefined;
  const choice = new DirectoryChoice(value, volumes);
  const isBitnami = speaksBitnami(value, choice);
  const directories = choice.directories(isBitnami);
  const { dataDir, dataLogDir } = directories;
  const placed: Record<string, string> = { ZOO_DATA_DIR: dataDir, ZOO_DATA_LOG_DIR: dataLogDir };
  const settled: Variables = (name) => placed[name] ?? value(name);
  return {
    ...(isBitnami ? bitnamiPlan(settled, Object.keys(env)) : officialPlan(settled)),
    owner: dataDir === BITNAMI_DATA_DIR || (isBitnami && !choice.isOfficialLayout) ? "1001:0" : "1000:1000",
    directories,
    refuseMove(entries) {
      const data = entries.get("dataDir") || dataDir;
      choice.refuseMove({ dataDir: resolve(data), dataLogDir: resolve(entries.get("dataLogDir") || data) });
    },
  };
}

/** Bitnami's image reads any variable from the file that VARIABLE_FILE names, as for a Docker secret. */
function variablesOf(env: Environment): Variables {
  const plain: Variables = (name) => env[name]?.trim() || undefined;
  return (name) => {
    const file = plain(`${name}_FILE`);
    return (file && readTextFile(nodeDisk, file).trim()) || plain(name);
  };
}

/** Whose names and defaults apply. The surest sign decides, so that a stray variable of the other image does not. */
function speaksBitnami(value: Variables, choice: DirectoryChoice): boolean {
  const guard = Object.keys(BITNAMI_GUARDS).find((name) => isYes(value(name)));
  const listsKeys = value("ZOO_SERVERS")?.includes("=");
  if (listsKeys && guard) throw new FatalError(`${guard}: it has no effect beside server.N= entries in ZOO_SERVERS`);
  if (listsKeys !== undefined) return !listsKeys;
  if (guard || choice.isBitnamiLayout) return true;
  const setsOnly = (own: readonly string[], others: readonly string[]): boolean =>
    own.some((name) => !others.includes(name) && value(name) !== undefined);
  if (setsOnly(OFFICIAL_VARIABLES, [...BITNAMI_VARIABLES, ...NO_SIGN_OF_OFFICIAL])) return false;
  if (setsOnly(BITNAMI_VARIABLES, OFFICIAL_VARIABLES)) return true;
  return value("ALLOW_ANONYMOUS_LOGIN") !== undefined && !choice.isOfficialLayout;
}

/** Either image's variable will do. */
function idOf(value: Variables): { variable: string; id: number } | undefined {
  const [first, second] = ID_VARIABLES.flatMap((variable) => {
    const text = value(variable);
    if (text === undefined) return [];
    if (!/^\d{1,15}$/.test(text)) throw new FatalError(`${variable}: ${shown(text)} is not a server id`);
    return { variable, id: Number(text) };
  });
  if (first && second && first.id !== second.id) {
    throw new FatalError(`${first.variable} is ${first.id}, but ${second.variable} is ${second.id}. Remove one`);
  }
  return first;
}

/** Writes zoo.cfg and myid where they do not exist. Returns the file to load. A `file` that is given must exist. */
export function prepareImageConfig(
  file: string | undefined,
  env: Environment,
  warn: (message: string) => void = () => undefined,
): string | undefined {
  const plan = imagePlan(env);
  if (!plan) return file;
  const configFile = resolve(file ?? join(env.ZOO_CONF_DIR?.trim() || "/conf", "zoo.cfg"));
  const confDir = dirname(configFile);
  const isNew = file === undefined && !existsSync(configFile);
  const text = isNew ? `${plan.lines(confDir).join("\n")}\n` : readTextFile(nodeDisk, configFile);
  const entries = parseProperties(text, isNew ? "the zoo.cfg made of the variables" : configFile);
  const value = variablesOf(env);
  checkEntries(configFile, entries, value, warn);
  if (isNew) {
    plan.refuseMove(entries);
    for (const [name, secret] of Object.entries(plan.secrets())) writeUnlessPresent(join(confDir, name), secret);
    writeUnlessPresent(configFile, text);
    // A health check may run as another user, and needs the client port.
    if (!/password|secret|superDigest/i.test(text)) chmodSync(configFile, 0o644);
  }
  const dataDir = entries.get("dataDir");
  if (!dataDir) return configFile;
  const isEmpty = !["myid", "version-2"].some((name) => existsSync(resolve(dataDir, name)));
  if (isEmpty && plan.rootUsers.length > 0)
    writeUnlessPresent(resolve(dataDir, ROOT_USERS_FILE), plan.rootUsers.join("\n"));
  writeUnlessPresent(resolve(dataDir, "myid"), `${idOf(value)?.id ?? 1}\n`);
  return configFile;
}

/** Throws what a start would for these variables beside this config, and writes nothing. */
export function checkImageConfig(file: string, env: Environment, warn: (message: string) => void): void {
  if (imagePlan(env)) checkEntries(file, parseProperties(readTextFile(nodeDisk, file), file), variablesOf(env), warn);
}

function checkEntries(
  file: string,
  entries: ReadonlyMap<string, string>,
  value: Variables,
  warn: (message: string) => void,
): void {
  const keys = [...entries.keys()];
  for (const [variable, sign] of Object.entries(BITNAMI_GUARDS)) {
    if (isYes(value(variable)) && !keys.some((key) => sign.test(key))) {
      throw new FatalError(`${variable}: it has no effect, because ${file} exists already and lacks its settings`);
    }
  }
  const [asked, dataDir] = [idOf(value), entries.get("dataDir")];
  const idFile = dataDir && resolve(dataDir, "myid");
  if (!asked || !idFile || !existsSync(idFile)) return;
  const [held = ""] = readTextFile(nodeDisk, idFile).trim().split(/\s/, 1);
  if (Number(held) === asked.id) return;
  const complaint = `${asked.variable} is ${asked.id}, but ${idFile} holds ${shown(held)}`;
  const isStandalone =
    keys.filter((key) => /^server\.\d/.test(key)).length <= 1 &&
    !entries.has("dynamicConfigFile") &&
    entries.get("standaloneEnabled")?.toLowerCase() !== "false";
  if (isStandalone) warn(`${complaint}. A standalone server uses neither`);
  else throw new FatalError(`${complaint}. Mount this member's own volume, or correct the one that is wrong`);
}

function writeUnlessPresent(path: string, text: string): void {
  if (existsSync(path)) return;
  orFatal(`${path}: cannot be written`, () => nodeDisk.makeDirectory(dirname(path)));
  replaceTextFile(nodeDisk, path, text);
}
