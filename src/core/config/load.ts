import { join, resolve } from "node:path";
import type { Disk } from "../../base/ports.ts";
import { type AdminSettings, type Config, defaultConfig, type MetricsSettings } from "./config.ts";
import { readTextFile } from "./files.ts";
import { isLoopback, listeningAddress } from "./hosts.ts";
import { jvmFlags } from "./jvm-flags.ts";
import { parseProperties } from "./properties.ts";
import { type ClientAddresses, readClientAddresses, readEnsemble, wildcardHazard } from "./read-ensemble.ts";
import { readSecurity } from "./read-security.ts";
import { type Environment, Settings, shown } from "./settings.ts";

export interface LoadedConfig {
  readonly config: Config;
  /** To be logged at the start. */
  readonly warnings: string[];
  /** One line for each setting that has no meaning here, and so deserves no warning. */
  readonly ignored: string[];
}

const USUAL = defaultConfig();
const KIB = 1024;
const NAME_WITHOUT_A_FILE = "the default configuration";
const WITHOUT_A_FILE = new Map([
  ["clientPort", "2181"],
  ["clientPortAddress", "127.0.0.1"],
  ["dataDir", "zabra-data/standalone"],
]);
const PROMETHEUS_PROVIDER = "org.apache.zookeeper.metrics.prometheus.PrometheusMetricsProvider";
const SILENT_PROVIDER = /^org\.apache\.zookeeper\.metrics\.impl\.(Default|Null)MetricsProvider$/;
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

  const storage = readStorage(settings, env, disk);
  const config: Config = Object.freeze({
    file,
    ...storage,
    ...readEnsemble(settings, disk, name, storage.dataDir),
    ...readTiming(settings),
    ...readLimits(settings),
    ...readFeatures(settings),
    admin: readAdmin(settings, file === undefined ? "127.0.0.1" : ""),
    metrics: readMetrics(settings),
    security: readSecurity(settings, cwd),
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
  settings.addFile(file === undefined ? WITHOUT_A_FILE : parseProperties(readTextFile(disk, file)));
  return settings;
}

/** ZooKeeper raises a value that is too low instead of refusing it. */
function atLeast(settings: Settings, key: string, least: number): number | undefined {
  const value = settings.integer(key);
  if (value === undefined || value >= least) return value;
  settings.warn(key, `${value} is too low, so ${least} is used`);
  return least;
}

/** For limits where anything below 1 means none. */
function limit(settings: Settings, key: string, most?: number): number | undefined {
  const value = settings.integer(key, undefined, most);
  return value === undefined ? undefined : Math.max(0, value);
}

function readDataDir(settings: Settings): string {
  return settings.path("dataDir") ?? settings.missing("dataDir");
}

function readStorage(settings: Settings, env: Environment, disk: Disk) {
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
  const forceSync = settings.yesOrNo("forceSync", "yes");
  if (!forceSync) settings.warn("forceSync", "is no, so a power cut can lose writes that were acknowledged");
  const snapSizeLimitKb = limit(settings, "snapSizeLimitInKb", 2 ** 43) ?? USUAL.snapSizeLimitBytes / KIB;
  return {
    dataDir,
    dataLogDir,
    forceSync,
    snapCount: atLeast(settings, "snapCount", 2) ?? USUAL.snapCount,
    snapSizeLimitBytes: snapSizeLimitKb * KIB,
    preallocateBytes: (atLeast(settings, "preAllocSize", 1) ?? USUAL.preallocateBytes / KIB) * KIB,
    fsyncWarningMs: settings.integer("fsync.warningthresholdms", 0) ?? USUAL.fsyncWarningMs,
    snapshotCompression: settings.choice("snapshot.compression.method", ["gz", "snappy"]) ?? ("" as const),
    trustEmptyDatabase: settings.boolean("db.autocreate") ?? USUAL.trustEmptyDatabase,
    trustEmptySnapshot: settings.boolean("snapshot.trust.empty") ?? USUAL.trustEmptySnapshot,
    purgeIntervalHours: limit(settings, "autopurge.purgeInterval") ?? USUAL.purgeIntervalHours,
    snapRetainCount: atLeast(settings, "autopurge.snapRetainCount", 3) ?? USUAL.snapRetainCount,
    digestEnabled: settings.boolean("digest.enabled") ?? USUAL.digestEnabled,
  };
}

function readTiming(settings: Settings) {
  const tickMs = settings.integer("tickTime", 1, 100_000_000) ?? USUAL.tickMs;
  const sessionLimit = (key: string, ticks: number): number => {
    const value = settings.integer(key, -1) ?? -1;
    return value === -1 ? ticks * tickMs : value;
  };
  const minSessionTimeoutMs = sessionLimit("minSessionTimeout", 2);
  const maxSessionTimeoutMs = sessionLimit("maxSessionTimeout", 20);
  if (minSessionTimeoutMs > maxSessionTimeoutMs) {
    settings.fail("minSessionTimeout", `${minSessionTimeoutMs} is above maxSessionTimeout, ${maxSessionTimeoutMs}`);
  }
  if ((settings.integer("electionAlg") ?? 3) !== 3)
    settings.fail("electionAlg", "only 3 is supported, as in ZooKeeper");
  const silenceLimitMs = settings.integer("silenceLimitMs", 0) ?? USUAL.silenceLimitMs;
  if (silenceLimitMs > 0 && silenceLimitMs < 100) settings.fail("silenceLimitMs", "it must be 0, or at least 100 ms");
  // A timer holds 31 bits of milliseconds, as does Java's product of the two.
  const mostTicks = Math.floor((2 ** 31 - 1) / tickMs);
  return {
    tickMs,
    minSessionTimeoutMs,
    maxSessionTimeoutMs,
    initLimit: settings.integer("initLimit", 1, mostTicks) ?? USUAL.initLimit,
    syncLimit: settings.integer("syncLimit", 1, mostTicks) ?? USUAL.syncLimit,
    silenceLimitMs,
    connectTimeoutMs: settings.integer("cnxTimeout", 1) ?? USUAL.connectTimeoutMs,
    handshakeTimeoutMs: settings.integer("nio.sessionlessCnxnTimeout", 1) ?? USUAL.handshakeTimeoutMs,
  };
}

function readLimits(settings: Settings) {
  return {
    clientListenBacklog: limit(settings, "clientPortListenBacklog") || undefined,
    maxPacketBytes: settings.integer("jute.maxbuffer", 1) ?? USUAL.maxPacketBytes,
    javaMaxPacketBytes: Math.max(0, Number(settings.flag("jute.maxbuffer"))) || USUAL.maxPacketBytes,
    maxClientConnections: limit(settings, "maxClientCnxns") ?? USUAL.maxClientConnections,
    maxConnections: limit(settings, "maxCnxns") ?? USUAL.maxConnections,
    maxOutstandingRequests: atLeast(settings, "globalOutstandingLimit", 1) ?? USUAL.maxOutstandingRequests,
    containerCheckIntervalMs: settings.integer("znode.container.checkIntervalMs", 1) ?? USUAL.containerCheckIntervalMs,
    containerMaxPerMinute: settings.integer("znode.container.maxPerMinute", 1) ?? USUAL.containerMaxPerMinute,
    containerMaxNeverUsedMs:
      limit(settings, "znode.container.maxNeverUsedIntervalMs", 2 ** 53) ?? USUAL.containerMaxNeverUsedMs,
  };
}

function readFeatures(settings: Settings) {
  const isOn = (key: string): boolean => settings.boolean(key) ?? false;
  const readOnlyModeEnabled = isOn("readonlymode.enabled");
  const skipAcl = settings.yesOrNo("skipACL", "no");
  if (skipAcl) settings.warn("skipACL", "is yes, so every client may read and change every node");
  const words = settings.list("4lw.commands.whitelist");
  for (const word of words.filter((word) => !/^(\*|[a-z]{4})$/.test(word))) {
    settings.warn("4lw.commands.whitelist", `${shown(word)} is no four-letter word; separate words with commas`);
  }
  return {
    quorumListenOnAllIps: isOn("quorumListenOnAllIPs"),
    leaderServes: settings.yesOrNo("leaderServes", "yes"),
    holdMs: settings.integer("clientHoldTime", 0) ?? USUAL.holdMs,
    skipAcl,
    superDigest: settings.text("DigestAuthenticationProvider.superDigest"),
    sessionSecret: settings.has("sessionSecret")
      ? (settings.text("sessionSecret") ?? settings.fail("sessionSecret", "is empty"))
      : undefined,
    auditEnabled: isOn("audit.enable"),
    extendedTypesEnabled: isOn("extendedTypesEnabled"),
    enforceQuota: isOn("enforceQuota"),
    reconfigEnabled: isOn("reconfigEnabled"),
    readOnlyModeEnabled,
    localSessionsEnabled: isOn("localSessionsEnabled"),
    localSessionsUpgradingEnabled: isOn("localSessionsUpgradingEnabled"),
    fourLetterWords: new Set([...words, "srvr", ...(readOnlyModeEnabled ? ["isro"] : [])]),
  };
}

function readAdmin(settings: Settings, usualHost: string): AdminSettings {
  const host = settings.host("admin.serverAddress") ?? usualHost;
  const port = settings.port("admin.serverPort");
  const treeBrowser = settings.boolean("admin.treeBrowser");
  const url = settings.text("admin.commandURL") ?? USUAL.admin.commandUrl;
  const [, urlPath] = /^\/?([\w.~-]+(?:\/[\w.~-]+)*)\/?$/.exec(url) ?? [];
  if (urlPath === undefined) settings.fail("admin.commandURL", `${shown(url)} is not a path such as /commands`);
  return {
    enabled: settings.boolean("admin.enableServer") ?? USUAL.admin.enabled,
    address: listeningAddress({ host, port: port ?? USUAL.admin.address.port }),
    portIsExplicit: port !== undefined,
    idleTimeoutMs: settings.integer("admin.idleTimeout", 0) ?? USUAL.admin.idleTimeoutMs,
    commandUrl: `/${urlPath}`,
    treeBrowser: treeBrowser ?? isLoopback(host),
    treeBrowserIsExplicit: treeBrowser !== undefined,
    pathReports: settings.boolean("admin.pathReports") ?? treeBrowser !== false,
  };
}

function readMetrics(settings: Settings): MetricsSettings {
  const provider = settings.text("metricsProvider.className");
  if (provider !== undefined && provider !== PROMETHEUS_PROVIDER && !SILENT_PROVIDER.test(provider)) {
    settings.warn(
      "metricsProvider.className",
      `${shown(provider)} is ignored; only ${PROMETHEUS_PROVIDER} is built in`,
    );
  }
  return {
    enabled: provider === PROMETHEUS_PROVIDER,
    address: listeningAddress({
      host: settings.host("metricsProvider.httpHost") ?? "",
      port: settings.port("metricsProvider.httpPort") ?? USUAL.metrics.address.port,
    }),
    exportRuntimeInfo: settings.boolean("metricsProvider.exportJvmInfo") ?? USUAL.metrics.exportRuntimeInfo,
  };
}
