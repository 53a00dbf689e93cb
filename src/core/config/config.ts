import type { Address } from "../../base/ports.ts";
import type { Membership } from "./membership.ts";
import { defaultSecurity, type SecuritySettings } from "./security-settings.ts";

export interface AdminSettings {
  readonly enabled: boolean;
  readonly address: Address;
  /** The operator chose the port, so it is an error if it is busy. */
  readonly portIsExplicit: boolean;
  readonly idleTimeoutMs: number;
  /** Starts with a slash and does not end with one: `/commands`. */
  readonly commandUrl: string;
  /** `admin.treeBrowser`, or else whether the port is on loopback. */
  readonly treeBrowser: boolean;
  /** Without the key, the tree is shown only to a page that was itself opened at a loopback name. */
  readonly treeBrowserIsExplicit: boolean;
  /** `admin.pathReports`: whether `dump` and the watch reports, which heed no ACL, answer on this port. */
  readonly pathReports: boolean;
}

export interface MetricsSettings {
  /** `metricsProvider.className` names the Prometheus provider. */
  readonly enabled: boolean;
  readonly address: Address;
  /** `metricsProvider.exportJvmInfo`: the runtime's own figures too. */
  readonly exportRuntimeInfo: boolean;
}

/** Everything a server is told at its start. Paths are absolute. A listening address with host "" is every interface. */
export interface Config {
  readonly file: string | undefined;
  /** Why a change of members could not rewrite the file, if the host has found that it could not. */
  readonly whyReadOnly?: string;
  /** From `myid`. A standalone server makes session ids as server 1, like ZooKeeper's. */
  readonly serverId: number;
  /** Undefined for a standalone server. */
  readonly membership: Membership | undefined;
  /** A change that was accepted but not seen committed. */
  readonly proposedMembership: Membership | undefined;
  readonly dataDir: string;
  readonly dataLogDir: string;
  readonly clientAddress: Address | undefined;
  readonly secureClientAddress: Address | undefined;
  /** Undefined leaves it to the system. */
  readonly clientListenBacklog: number | undefined;
  readonly quorumListenOnAllIps: boolean;

  readonly tickMs: number;
  /** In ticks. */
  readonly initLimit: number;
  readonly syncLimit: number;
  /** How long a Zabra peer may be silent. 0 leaves it to `syncLimit`, which also caps it. */
  readonly silenceLimitMs: number;
  readonly minSessionTimeoutMs: number;
  readonly maxSessionTimeoutMs: number;
  /** For dialling a peer. */
  readonly connectTimeoutMs: number;
  readonly leaderServes: boolean;
  /** How long clients stay connected while there is no leader. 0 closes them at once, as ZooKeeper does. */
  readonly holdMs: number;

  readonly maxPacketBytes: number;
  /** What ZooKeeper would use in its place: the -D flag alone. */
  readonly javaMaxPacketBytes: number;
  /** Per client address; 0 for no limit. */
  readonly maxClientConnections: number;
  /** In all; 0 for no limit. */
  readonly maxConnections: number;
  readonly maxOutstandingRequests: number;
  /** How long a connection may go without a session. */
  readonly handshakeTimeoutMs: number;

  readonly snapCount: number;
  /** 0 for no limit. */
  readonly snapSizeLimitBytes: number;
  readonly preallocateBytes: number;
  readonly forceSync: boolean;
  readonly fsyncWarningMs: number;
  readonly snapshotCompression: "" | "gz" | "snappy";
  readonly trustEmptySnapshot: boolean;
  /** `db.autocreate`: a member with no data votes, even without an `initialize` file. */
  readonly trustEmptyDatabase: boolean;
  /** 0 for never. */
  readonly purgeIntervalHours: number;
  readonly snapRetainCount: number;
  readonly digestEnabled: boolean;

  readonly skipAcl: boolean;
  readonly superDigest: string | undefined;
  readonly sessionSecret: string | undefined;
  readonly auditEnabled: boolean;
  readonly extendedTypesEnabled: boolean;
  readonly containerCheckIntervalMs: number;
  readonly containerMaxPerMinute: number;
  /** 0 keeps a container that never had a child. */
  readonly containerMaxNeverUsedMs: number;
  readonly enforceQuota: boolean;

  readonly reconfigEnabled: boolean;
  readonly standaloneEnabled: boolean;
  readonly readOnlyModeEnabled: boolean;
  readonly localSessionsEnabled: boolean;
  readonly localSessionsUpgradingEnabled: boolean;
  /** May hold "*". Always holds `srvr`, and `isro` in read-only mode. */
  readonly fourLetterWords: ReadonlySet<string>;
  readonly admin: AdminSettings;
  readonly metrics: MetricsSettings;
  readonly security: SecuritySettings;
}

/** ZooKeeper's defaults, and its sample file's values where it has none. Session limits follow `tickMs`. */
export function defaultConfig(overrides: Partial<Config> = {}): Config {
  const tickMs = overrides.tickMs ?? 3000;
  const dataDir = overrides.dataDir ?? "/data";
  return Object.freeze({
    file: undefined,
    serverId: 1,
    membership: undefined,
    proposedMembership: undefined,
    dataDir,
    dataLogDir: dataDir,
    clientAddress: { host: "", port: 2181 },
    secureClientAddress: undefined,
    clientListenBacklog: undefined,
    quorumListenOnAllIps: false,
    tickMs,
    initLimit: 10,
    syncLimit: 5,
    silenceLimitMs: 1000,
    minSessionTimeoutMs: 2 * tickMs,
    maxSessionTimeoutMs: 20 * tickMs,
    connectTimeoutMs: 5000,
    leaderServes: true,
    holdMs: 5000,
    maxPacketBytes: 0xfffff,
    javaMaxPacketBytes: overrides.maxPacketBytes ?? 0xfffff,
    maxClientConnections: 60,
    maxConnections: 0,
    maxOutstandingRequests: 1000,
    handshakeTimeoutMs: 10_000,
    snapCount: 100_000,
    snapSizeLimitBytes: 4 * 1024 ** 3,
    preallocateBytes: 64 * 1024 ** 2,
    forceSync: true,
    fsyncWarningMs: 1000,
    snapshotCompression: "",
    trustEmptySnapshot: false,
    trustEmptyDatabase: true,
    purgeIntervalHours: 0,
    snapRetainCount: 3,
    digestEnabled: true,
    skipAcl: false,
    superDigest: undefined,
    sessionSecret: undefined,
    auditEnabled: false,
    extendedTypesEnabled: false,
    containerCheckIntervalMs: 60_000,
    containerMaxPerMinute: 10_000,
    containerMaxNeverUsedMs: 0,
    enforceQuota: false,
    reconfigEnabled: false,
    standaloneEnabled: true,
    readOnlyModeEnabled: false,
    localSessionsEnabled: false,
    localSessionsUpgradingEnabled: false,
    fourLetterWords: new Set(["srvr"]),
    admin: {
      enabled: true,
      address: { host: "", port: 8080 },
      portIsExplicit: false,
      idleTimeoutMs: 30_000,
      commandUrl: "/commands",
      treeBrowser: false,
      treeBrowserIsExplicit: false,
      pathReports: true,
    },
    metrics: { enabled: false, address: { host: "", port: 7000 }, exportRuntimeInfo: true },
    security: defaultSecurity(),
    ...overrides,
  });
}
