import type { Address } from "../../base/ports.ts";
import type { Member } from "./member.ts";
import type { Membership } from "./membership.ts";
import { type AdminSettings, type MetricsSettings, readOptions, readStorage } from "./read-options.ts";
import { defaultSecurity } from "./read-security.ts";
import type { SecuritySettings } from "./security-settings.ts";
import { Settings } from "./settings.ts";

/** Everything a server is told at its start. Paths are absolute. A listening address with host "" is every interface. */
export interface Config {
  readonly file: string | undefined;
  /** Why a change of members could not rewrite the file, if the host has found that it could not. */
  readonly whyReadOnly?: string;
  /** From `myid`. A standalone server makes session ids as server 1, like ZooKeeper's. */
  readonly serverId: number;
  /** The one `server.N` line of a standalone server, if it has one. */
  readonly soleMember?: Member;
  /** As the config lists it. Undefined for a standalone server. */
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

const NOTHING = new Settings("", "/");
const USUAL = { ...readStorage(NOTHING), ...readOptions(NOTHING, ""), security: defaultSecurity() };

/** A standalone server's config with nothing set. Session limits follow `tickMs`. */
export function defaultConfig(overrides: Partial<Config> = {}): Config {
  const { dataDir = "/data", tickMs = USUAL.tickMs, maxPacketBytes = USUAL.maxPacketBytes } = overrides;
  return Object.freeze({
    ...USUAL,
    file: undefined,
    serverId: 1,
    membership: undefined,
    proposedMembership: undefined,
    standaloneEnabled: true,
    dataDir,
    dataLogDir: dataDir,
    clientAddress: { host: "", port: 2181 },
    secureClientAddress: undefined,
    minSessionTimeoutMs: 2 * tickMs,
    maxSessionTimeoutMs: 20 * tickMs,
    javaMaxPacketBytes: maxPacketBytes,
    ...overrides,
  });
}
