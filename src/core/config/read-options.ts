/** Reads the plain settings. Each has ZooKeeper's default beside it, or its sample file's value where it has none. */

import { DEFAULT_MAX_PACKET_BYTES } from "../../protocol/codes.ts";
import { isLoopback, listeningAddress } from "./hosts.ts";
import { type Settings, shown } from "./settings.ts";

const KIB = 1024;
const PROMETHEUS_PROVIDER = "org.apache.zookeeper.metrics.prometheus.PrometheusMetricsProvider";
const SILENT_PROVIDER = /^org\.apache\.zookeeper\.metrics\.impl\.(Default|Null)MetricsProvider$/;

/** A setting is declared once, where it is read. */
export type Options = Readonly<ReturnType<typeof readStorage> & ReturnType<typeof readOptions>>;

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

export function readStorage(settings: Settings) {
  const forceSync = settings.yesOrNo("forceSync", "yes");
  if (!forceSync) settings.warn("forceSync", "is no, so a power cut can lose writes that were acknowledged");
  const snapSizeLimitKb = limit(settings, "snapSizeLimitInKb", 2 ** 43) ?? 4 * KIB ** 2;
  return {
    forceSync,
    snapCount: atLeast(settings, "snapCount", 2) ?? 100_000,
    /** 0 for no limit. */
    snapSizeLimitBytes: snapSizeLimitKb * KIB,
    preallocateBytes: (atLeast(settings, "preAllocSize", 1) ?? 64 * KIB) * KIB,
    fsyncWarningMs: settings.integer("fsync.warningthresholdms", 0) ?? 1000,
    snapshotCompression: settings.choice("snapshot.compression.method", ["gz", "snappy"]) ?? ("" as const),
    /** `db.autocreate`: a member with no data votes, even without an `initialize` file. */
    trustEmptyDatabase: settings.boolean("db.autocreate") ?? true,
    trustEmptySnapshot: settings.boolean("snapshot.trust.empty") ?? false,
    /** 0 for never. */
    purgeIntervalHours: limit(settings, "autopurge.purgeInterval") ?? 0,
    snapRetainCount: atLeast(settings, "autopurge.snapRetainCount", 3) ?? 3,
    digestEnabled: settings.boolean("digest.enabled") ?? true,
  };
}

/** All but storage. `adminHost` is where the admin port listens unless it is told otherwise. */
export function readOptions(settings: Settings, adminHost: string) {
  return {
    ...readTiming(settings),
    ...readLimits(settings),
    ...readFeatures(settings),
    admin: readAdmin(settings, adminHost),
    metrics: readMetrics(settings),
  };
}

function readTiming(settings: Settings) {
  const tickMs = settings.integer("tickTime", 1, 100_000_000) ?? 3000;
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
  const silenceLimitMs = settings.integer("silenceLimitMs", 0) ?? 1000;
  if (silenceLimitMs > 0 && silenceLimitMs < 100) settings.fail("silenceLimitMs", "it must be 0, or at least 100 ms");
  // A timer holds 31 bits of milliseconds, as does Java's product of the two.
  const mostTicks = Math.floor((2 ** 31 - 1) / tickMs);
  return {
    tickMs,
    minSessionTimeoutMs,
    maxSessionTimeoutMs,
    /** This and the next are in ticks. */
    initLimit: settings.integer("initLimit", 1, mostTicks) ?? 10,
    syncLimit: settings.integer("syncLimit", 1, mostTicks) ?? 5,
    /** How long a Zabra peer may be silent. 0 leaves it to `syncLimit`, which also caps it. */
    silenceLimitMs,
    /** For dialling a peer. */
    connectTimeoutMs: settings.integer("cnxTimeout", 1) ?? 5000,
    /** How long a connection may go without a session. */
    handshakeTimeoutMs: settings.integer("nio.sessionlessCnxnTimeout", 1) ?? 10_000,
  };
}

function readLimits(settings: Settings) {
  return {
    /** Undefined leaves it to the system. */
    clientListenBacklog: limit(settings, "clientPortListenBacklog") || undefined,
    maxPacketBytes: settings.integer("jute.maxbuffer", 1) ?? DEFAULT_MAX_PACKET_BYTES,
    /** What ZooKeeper would use in its place: the -D flag alone. */
    javaMaxPacketBytes: Math.max(0, Number(settings.flag("jute.maxbuffer"))) || DEFAULT_MAX_PACKET_BYTES,
    /** Per client address; 0 for no limit. */
    maxClientConnections: limit(settings, "maxClientCnxns") ?? 60,
    /** In all; 0 for no limit. */
    maxConnections: limit(settings, "maxCnxns") ?? 0,
    maxOutstandingRequests: atLeast(settings, "globalOutstandingLimit", 1) ?? 1000,
    containerCheckIntervalMs: settings.integer("znode.container.checkIntervalMs", 1) ?? 60_000,
    containerMaxPerMinute: settings.integer("znode.container.maxPerMinute", 1) ?? 10_000,
    /** 0 keeps a container that never had a child. */
    containerMaxNeverUsedMs: limit(settings, "znode.container.maxNeverUsedIntervalMs", 2 ** 53) ?? 0,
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
    /** How long clients stay connected while there is no leader. 0 closes them at once, as ZooKeeper does. */
    holdMs: settings.integer("clientHoldTime", 0) ?? 5000,
    skipAcl,
    superDigest: settings.text("DigestAuthenticationProvider.superDigest"),
    sessionSecret: settings.has("sessionSecret")
      ? (settings.text("sessionSecret") ?? settings.fail("sessionSecret", "is empty"))
      : undefined,
    backups: readBackups(settings),
    auditEnabled: isOn("audit.enable"),
    extendedTypesEnabled: isOn("extendedTypesEnabled"),
    enforceQuota: isOn("enforceQuota"),
    reconfigEnabled: isOn("reconfigEnabled"),
    pathsFromThisFile: isOn("pathsFromThisFile"),
    readOnlyModeEnabled,
    localSessionsEnabled: isOn("localSessionsEnabled"),
    localSessionsUpgradingEnabled: isOn("localSessionsUpgradingEnabled"),
    /** May hold "*". Always holds `srvr`, and `isro` in read-only mode. */
    fourLetterWords: new Set([...words, "srvr", ...(readOnlyModeEnabled ? ["isro"] : [])]) as ReadonlySet<string>,
  };
}

function readBackups(settings: Settings) {
  const directory = settings.path("backup.dir");
  for (const key of ["backup.intervalMinutes", "backup.keep"]) {
    if (directory === undefined && settings.has(key)) settings.fail(key, "no backup is taken without backup.dir");
  }
  const intervalMs = 60_000 * (settings.integer("backup.intervalMinutes", 1) ?? 60);
  return directory === undefined
    ? undefined
    : { directory, intervalMs, keep: settings.integer("backup.keep", 1) ?? 24 };
}

function readAdmin(settings: Settings, usualHost: string) {
  const host = settings.host("admin.serverAddress") ?? usualHost;
  const port = settings.port("admin.serverPort");
  const treeBrowser = settings.boolean("admin.treeBrowser");
  const pathReports = settings.boolean("admin.pathReports");
  const url = settings.text("admin.commandURL") ?? "/commands";
  const [, urlPath] = /^\/?([\w.~-]+(?:\/[\w.~-]+)*)\/?$/.exec(url) ?? [];
  if (urlPath === undefined) settings.fail("admin.commandURL", `${shown(url)} is not a path such as /commands`);
  return {
    enabled: settings.boolean("admin.enableServer") ?? true,
    address: listeningAddress({ host, port: port ?? 8080 }),
    /** The operator chose the port, so it is an error if it is busy. */
    portIsExplicit: port !== undefined,
    idleTimeoutMs: settings.integer("admin.idleTimeout", 0) ?? 30_000,
    /** Starts with a slash and does not end with one: `/commands`. */
    commandUrl: `/${urlPath}`,
    /** `admin.treeBrowser`, or else whether the port is on loopback. */
    treeBrowser: treeBrowser ?? isLoopback(host),
    /** Without the key, the tree is shown only to a page that was itself opened at a loopback name. */
    treeBrowserIsExplicit: treeBrowser !== undefined,
    /** `admin.pathReports`: what `dump` and the watch reports print. As four-letter words they are never closed. */
    pathReports: pathReports ? "whole" : (pathReports ?? treeBrowser) === false ? "closed" : "listable",
  } as const;
}

function readMetrics(settings: Settings) {
  const provider = settings.text("metricsProvider.className");
  if (provider !== undefined && provider !== PROMETHEUS_PROVIDER && !SILENT_PROVIDER.test(provider)) {
    settings.warn(
      "metricsProvider.className",
      `${shown(provider)} is ignored; only ${PROMETHEUS_PROVIDER} is built in`,
    );
  }
  return {
    /** `metricsProvider.className` names the Prometheus provider. */
    enabled: provider === PROMETHEUS_PROVIDER,
    address: listeningAddress({
      host: settings.host("metricsProvider.httpHost") ?? "",
      port: settings.port("metricsProvider.httpPort") ?? 7000,
    }),
    /** `metricsProvider.exportJvmInfo`: the runtime's own figures too. */
    exportRuntimeInfo: settings.boolean("metricsProvider.exportJvmInfo") ?? true,
  };
}
