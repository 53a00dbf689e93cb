/** The variables of Bitnami's image. */

import { join } from "node:path";
import { FatalError } from "../../base/assert.ts";
import { propertyLine } from "../../core/config/properties.ts";
import { shown } from "../../core/config/settings.ts";
import { type ImagePlan, isYes, type KeyTable, linesOf, type Variables } from "./plan.ts";

const JAAS_FILE = "zoo_jaas.conf";

const KEYS: KeyTable = [
  ["ZOO_DATA_DIR", "dataDir"],
  ["ZOO_DATA_LOG_DIR", "dataLogDir"],
  ["ZOO_PORT_NUMBER", "clientPort", "2181"],
  ["ZOO_TICK_TIME", "tickTime", "2000"],
  ["ZOO_INIT_LIMIT", "initLimit", "10"],
  ["ZOO_SYNC_LIMIT", "syncLimit", "5"],
  ["ZOO_PRE_ALLOC_SIZE", "preAllocSize"],
  ["ZOO_SNAPCOUNT", "snapCount"],
  ["ZOO_MAX_CNXNS", "maxCnxns"],
  ["ZOO_MAX_CLIENT_CNXNS", "maxClientCnxns"],
  ["ZOO_MAX_SESSION_TIMEOUT", "maxSessionTimeout", "40000"],
  ["ZOO_AUTOPURGE_INTERVAL", "autopurge.purgeInterval"],
  ["ZOO_AUTOPURGE_RETAIN_COUNT", "autopurge.snapRetainCount"],
  ["ZOO_4LW_COMMANDS_WHITELIST", "4lw.commands.whitelist", "srvr, mntr"],
  ["ZOO_ADMIN_SERVER_ADDRESS", "admin.serverAddress", "127.0.0.1"],
  ["ZOO_ADMIN_SERVER_PORT_NUMBER", "admin.serverPort", "8080"],
  ["ZOO_PEER_TYPE", "peerType"],
];

/** A variable that says yes or no, and the key that says true or false. */
const SWITCHES = Object.entries({
  ZOO_RECONFIG_ENABLED: "reconfigEnabled",
  ZOO_LISTEN_ALLIPS_ENABLED: "quorumListenOnAllIPs",
  ZOO_ENABLE_ADMIN_SERVER: "admin.enableServer",
  ZOO_FIPS_MODE: "fips-mode",
});

function tlsKeys(side: "CLIENT" | "QUORUM", prefix: string): KeyTable {
  return ["keyStore", "trustStore"].flatMap((store) => {
    const variable = `ZOO_TLS_${side}_${store.toUpperCase()}`;
    return [
      [`${variable}_FILE`, `${prefix}.${store}.location`],
      [`${variable}_TYPE`, `${prefix}.${store}.type`],
      [`${variable}_PASSWORD`, `${prefix}.${store}.password`],
    ] as const;
  });
}

/** What each variable turns on: fixed lines, and keys from further variables. */
const FEATURES: Readonly<Record<string, readonly [lines: readonly string[], keys: KeyTable]>> = {
  ZOO_ENABLE_AUTH: [["authProvider.1=org.apache.zookeeper.server.auth.SASLAuthenticationProvider"], []],
  ZOO_ENABLE_QUORUM_AUTH: [
    ["enableSasl", "learnerRequireSasl", "serverRequireSasl"].map((key) => `quorum.auth.${key}=true`),
    [],
  ],
  ZOO_ENABLE_PROMETHEUS_METRICS: [
    ["metricsProvider.className=org.apache.zookeeper.metrics.prometheus.PrometheusMetricsProvider"],
    [["ZOO_PROMETHEUS_METRICS_PORT_NUMBER", "metricsProvider.httpPort"]],
  ],
  ZOO_TLS_CLIENT_ENABLE: [
    [],
    [
      ["ZOO_TLS_PORT_NUMBER", "secureClientPort", "3181"],
      ["ZOO_TLS_CLIENT_AUTH", "ssl.clientAuth"],
      ...tlsKeys("CLIENT", "ssl"),
    ],
  ],
  ZOO_TLS_QUORUM_ENABLE: [
    ["sslQuorum=true"],
    [["ZOO_TLS_QUORUM_CLIENT_AUTH", "ssl.quorum.clientAuth"], ...tlsKeys("QUORUM", "ssl.quorum")],
  ],
};

/** Ignoring one of these variables would leave the server open. With each is the sign that a zoo.cfg honours it. */
export const BITNAMI_GUARDS: Readonly<Record<string, RegExp>> = {
  ZOO_ENABLE_AUTH: /^authProvider\./,
  ZOO_ENABLE_QUORUM_AUTH: /^quorum\.auth\.enableSasl$/,
  ZOO_TLS_CLIENT_ENABLE: /^secureClientPort$/,
  ZOO_TLS_QUORUM_ENABLE: /^sslQuorum$/,
};

export const BITNAMI_VARIABLES = [
  "ZOO_SERVER_ID",
  ...[...KEYS, ...SWITCHES].map(([name]) => name),
  ...Object.keys(FEATURES),
];

/** `names` are those of all variables: ZOO_CFG_a_b sets the key a.b. */
export function bitnamiPlan(value: Variables, names: readonly string[]): ImagePlan {
  const isOn = (variable: string): boolean => {
    const text = value(variable) ?? "no";
    if (!isYes(text) && !/^(no|false|0)$/i.test(text))
      throw new FatalError(`${variable}: ${shown(text)} is neither yes nor no`);
    return isYes(text);
  };
  if (!isYes(value("ALLOW_ANONYMOUS_LOGIN") ?? "yes") && !isOn("ZOO_ENABLE_AUTH")) {
    throw new FatalError("ALLOW_ANONYMOUS_LOGIN: it keeps nobody out without ZOO_ENABLE_AUTH=yes");
  }
  const jaas = [
    ...(isOn("ZOO_ENABLE_AUTH")
      ? [login("Client", "ZOO_CLIENT", value), accounts("ZOO_ENABLE_AUTH", "Server", "ZOO_SERVER", value)]
      : []),
    ...(isOn("ZOO_ENABLE_QUORUM_AUTH")
      ? [
          login("QuorumLearner", "ZOO_QUORUM_LEARNER", value),
          accounts("ZOO_ENABLE_QUORUM_AUTH", "QuorumServer", "ZOO_QUORUM_SERVER", value),
        ]
      : []),
  ].join("");
  return {
    lines: (confDir) => [
      ...linesOf(KEYS, value),
      ...SWITCHES.map(([variable, key]) => `${key}=${isOn(variable)}`),
      ...serverLines(value),
      ...Object.entries(FEATURES).flatMap(([name, [lines, keys]]) =>
        isOn(name) ? [...lines, ...linesOf(keys, value)] : [],
      ),
      ...(jaas ? [propertyLine("java.security.auth.login.config", join(confDir, JAAS_FILE))] : []),
      ...linesOf(
        names
          .filter((name) => name.startsWith("ZOO_CFG_") && name !== "ZOO_CFG_EXTRA")
          .map((name) => [name, name.slice("ZOO_CFG_".length).replaceAll("_", ".")]),
        value,
      ),
      ...(value("ZOO_CFG_EXTRA")?.split(/\s+/) ?? []),
    ],
    // With this flag, zkCli.sh in the container logs in as ZOO_CLIENT_USER.
    secrets: (): Record<string, string> =>
      jaas
        ? {
            [JAAS_FILE]: jaas,
            "java.env": `CLIENT_JVMFLAGS="-Djava.security.auth.login.config=$ZOOCFGDIR/${JAAS_FILE} $CLIENT_JVMFLAGS"\n`,
          }
        : {},
    rootUsers: isOn("ZOO_ENABLE_AUTH") ? itemsOf(value("ZOO_SERVER_USERS")) : [],
  };
}

function itemsOf(text = ""): string[] {
  return text.match(/[^\s,;]+/g) ?? [];
}

/** The ids count from 1 unless each entry ends in `::id`. One entry alone is a standalone server. */
function serverLines(value: Variables): string[] {
  const servers = itemsOf(value("ZOO_SERVERS"));
  const lines = servers.map((server, index) => {
    const [, address, id] = /^([^=]+?:\d+:\d+(?::observer|:participant)?)(?:::(\d+))?$/.exec(server) ?? [];
    if (address === undefined || (id === undefined) === /::\d+$/.test(servers[0] ?? "")) {
      throw new FatalError(
        `ZOO_SERVERS: ${shown(server)}: write each as host:2888:3888, or each as host:2888:3888::id`,
      );
    }
    return `server.${id ?? index + 1}=${address};${value("ZOO_PORT_NUMBER") ?? 2181}`;
  });
  return lines.length > 1 ? lines : [];
}

function login(name: string, prefix: string, value: Variables): string {
  const [username, password = ""] = [value(`${prefix}_USER`), value(`${prefix}_PASSWORD`)];
  return username === undefined ? "" : section(name, Object.entries({ username, password }));
}

function accounts(guard: string, name: string, prefix: string, value: Variables): string {
  const [users, passwords] = [itemsOf(value(`${prefix}_USERS`)), itemsOf(value(`${prefix}_PASSWORDS`))];
  if (users.length === 0) {
    throw new FatalError(`${guard}: there are no accounts. List them in ${prefix}_USERS and ${prefix}_PASSWORDS`);
  }
  if (users.length !== passwords.length) {
    throw new FatalError(`${prefix}_USERS and ${prefix}_PASSWORDS must list as many users as passwords`);
  }
  return section(
    name,
    users.map((user, index) => [`user_${user}`, passwords[index] ?? ""]),
  );
}

function section(name: string, options: readonly (readonly [string, string])[]): string {
  const lines = options.map(([key, text]) => `\n  ${JSON.stringify(key)}=${JSON.stringify(text)}`);
  return `${name} {\n  org.apache.zookeeper.server.auth.DigestLoginModule required${lines.join("")};\n};\n`;
}
