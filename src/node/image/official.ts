/** The variables of ZooKeeper's official image. */

import { FatalError } from "../../base/assert.ts";
import { shown } from "../../core/config/settings.ts";
import { type ImagePlan, type KeyTable, linesOf, type Variables } from "./plan.ts";

const KEYS: KeyTable = [
  ["ZOO_DATA_DIR", "dataDir"],
  ["ZOO_DATA_LOG_DIR", "dataLogDir"],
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

export const OFFICIAL_VARIABLES = [
  ...KEYS.map(([name]) => name),
  "ZOO_CONF_DIR",
  "ZOO_MY_ID",
  "ZOO_SERVERS",
  "ZOO_CFG_EXTRA",
];

export function officialPlan(value: Variables): ImagePlan {
  const words = (variable: string, usual = ""): string[] => (value(variable) ?? usual).match(/\S+/g) ?? [];
  return {
    lines() {
      const extra = words("ZOO_CFG_EXTRA");
      const listsFirst = extra.some((line) => line.startsWith("server.1="));
      const servers = words("ZOO_SERVERS", listsFirst ? "" : "server.1=localhost:2888:3888;2181");
      // Such a line would be an unknown key, and each member would run standalone.
      const odd = servers.find((line) => !/^[A-Za-z][\w.]*=/.test(line));
      if (odd) throw new FatalError(`ZOO_SERVERS: ${shown(odd)} is not of the form server.N=host:2888:3888;2181`);
      return [...linesOf(KEYS, value), ...servers, ...extra];
    },
    secrets: () => ({}),
    rootUsers: [],
  };
}
