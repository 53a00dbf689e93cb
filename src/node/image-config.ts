/** The ZOO_* variables of ZooKeeper's official container image. */

import { existsSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { FatalError, messageOf } from "../base/assert.ts";
import { readTextFile, replaceTextFile } from "../core/config/files.ts";
import { parseProperties, propertyLine } from "../core/config/properties.ts";
import { type Environment, shown } from "../core/config/settings.ts";
import { nodeDisk } from "./ports/disk.ts";

/** Variable, key and the image's default, in the order in which the image writes them. */
const KEYS: readonly (readonly [string, string, string?])[] = [
  ["ZOO_DATA_DIR", "dataDir", "/data"],
  ["ZOO_DATA_LOG_DIR", "dataLogDir", "/datalog"],
  ["ZOO_TICK_TIME", "tickTime", "2000"],
  ["ZOO_INIT_LIMIT", "initLimit", "5"],
  ["ZOO_SYNC_LIMIT", "syncLimit", "2"],
  ["ZOO_AUTOPURGE_SNAPRETAINCOUNT", "autopurge.snapRetainCount", "3"],
  ["ZOO_AUTOPURGE_PURGEINTERVAL", "autopurge.purgeInterval", "0"],
  ["ZOO_MAX_CLIENT_CNXNS", "maxClientCnxns", "60"],
  ["ZOO_STANDALONE_ENABLED", "standaloneEnabled", "true"],
  ["ZOO_ADMINSERVER_ENABLED", "admin.enableServer", "true"],
  ["ZOO_4LW_COMMANDS_WHITELIST", "4lw.commands.whitelist"],
];
const VARIABLES = [...KEYS.map(([variable]) => variable), "ZOO_CONF_DIR", "ZOO_MY_ID", "ZOO_SERVERS", "ZOO_CFG_EXTRA"];

/** Bitnami's image turns on authentication and TLS with these. Ignoring them would leave the server open. */
const FOREIGN_GUARDS = ["ZOO_ENABLE_AUTH", "ZOO_ENABLE_QUORUM_AUTH", "ZOO_TLS_CLIENT_ENABLE", "ZOO_TLS_QUORUM_ENABLE"];

/** Writes zoo.cfg and myid where they do not exist. Returns the file to load. A `file` that is given must exist. */
export function prepareImageConfig(file: string | undefined, env: Environment): string | undefined {
  const value = (variable: string): string | undefined => env[variable]?.trim() || undefined;
  const guard = FOREIGN_GUARDS.find((variable) => /^(yes|true|1)$/i.test(value(variable) ?? ""));
  if (guard) throw new FatalError(`${guard}: Bitnami's variables are not read; set ZooKeeper's keys in ZOO_CFG_EXTRA`);
  if (!VARIABLES.some(value)) return file;

  const id = value("ZOO_MY_ID");
  if (id !== undefined && !/^\d+$/.test(id)) throw new FatalError(`ZOO_MY_ID: ${shown(id)} is not a server id`);
  // Falling back on 1 would give every member the same id.
  if (id === undefined && value("ZOO_SERVER_ID")) {
    throw new FatalError("ZOO_SERVER_ID: Bitnami's variables are not read; set ZOO_MY_ID");
  }
  const configFile = resolve(file ?? join(value("ZOO_CONF_DIR") ?? "/conf", "zoo.cfg"));
  const text = file !== undefined || existsSync(configFile) ? readTextFile(nodeDisk, configFile) : configText(value);
  const dataDir = parseProperties(text).get("dataDir");
  writeUnlessPresent(configFile, text);
  if (dataDir) writeUnlessPresent(resolve(dataDir, "myid"), `${id ?? 1}\n`);
  return configFile;
}

function configText(value: (variable: string) => string | undefined): string {
  const linesOf = (variable: string, usual = ""): string[] => (value(variable) ?? usual).match(/\S+/g) ?? [];
  const servers = linesOf("ZOO_SERVERS", "server.1=localhost:2888:3888;2181");
  // Such a line would be an unknown key, and each member would run standalone.
  const odd = servers.find((line) => !/^[A-Za-z][\w.]*=/.test(line));
  if (odd) throw new FatalError(`ZOO_SERVERS: ${shown(odd)} is not of the form server.N=host:2888:3888;2181`);
  const settings = KEYS.flatMap(([variable, key, usual]) => {
    const text = value(variable) ?? usual;
    return text === undefined ? [] : [propertyLine(key, text)];
  });
  return [...settings, ...servers, ...linesOf("ZOO_CFG_EXTRA"), ""].join("\n");
}

function writeUnlessPresent(path: string, text: string): void {
  if (existsSync(path)) return;
  try {
    nodeDisk.makeDirectory(dirname(path));
  } catch (error) {
    throw new FatalError(`${path}: cannot be written: ${messageOf(error)}`);
  }
  replaceTextFile(nodeDisk, path, text);
}
