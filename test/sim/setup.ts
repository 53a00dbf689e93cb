import { MAX_COUNTER, type Zxid } from "../../src/base/zxid.ts";
import type { ClientLimits } from "../../src/core/frontend/limits.ts";
import type { Tuning } from "../../src/core/zab/context.ts";
import { FEATURES_VERSION } from "../../src/core/zab/wire/features.ts";
import { digestOf, SUPER_USER } from "./checks/access.ts";
import type { SimRandom } from "./random.ts";

export const CLIENT_PORT = 2181;
export const QUORUM_PORT = 2888;
export const ELECTION_PORT = 3888;
export const SYNC_LIMIT = 4;

/** The one host whose packets a server may complain of. */
export const FAULTY_CLIENT = "192.0.2.99";

export type Role = "participant" | "observer";

/** What stays the same through one run. Servers are numbered from 1: voters, then observers, then spares. */
export interface Setup {
  readonly isStandalone: boolean;
  readonly voters: number;
  readonly observers: number;
  /** Machines that a reconfig may add. */
  readonly spares: number;
  /** `group.N` and `weight.N` lines. */
  readonly hierarchy: readonly string[];
  readonly tickMs: number;
  readonly reconfig: boolean;
  /** Beside ZooKeeper an edited list counts at once, and can lose writes. So only where all speak today's dialect. */
  readonly editsLists: boolean;
  /** Needs three voters of equal weight at all times, or the others might have no quorum. */
  readonly repairs: boolean;
  readonly readOnlyMode: boolean;
  readonly localSessions: boolean;
  readonly skipAcl: boolean;
  readonly enforceQuota: boolean;
  /** A member that is down may be started as ZooKeeper for a moment, which snapshots txns that are not committed. */
  readonly runsZooKeeper: boolean;
  /** Of each server in turn: 0 speaks only ZooKeeper's dialect, 1 that of Zabra 0.2, and so on. The rest speak today's. */
  readonly featuresVersions: readonly number[];
  /** 0 for never. zoo.cfg cannot ask for less than an hour. */
  readonly purgeEveryMs: number;
  /** More lines for zoo.cfg. */
  readonly settings: Readonly<Record<string, string | number | boolean>>;
  readonly tuning: Partial<Tuning & ClientLimits>;
  /** Of a snapshot that the first members start from, as if a standalone server had left it. 0 for none. */
  readonly startZxid: Zxid;
}

export const PLAIN_SETUP: Setup = {
  isStandalone: false,
  voters: 3,
  observers: 0,
  spares: 0,
  hierarchy: [],
  tickMs: 100,
  reconfig: false,
  editsLists: false,
  repairs: false,
  readOnlyMode: false,
  localSessions: false,
  skipAcl: false,
  enforceQuota: false,
  runsZooKeeper: false,
  featuresVersions: [],
  purgeEveryMs: 0,
  settings: {},
  tuning: { windowBytes: 65_536 },
  startZxid: 0n,
};

export function pickSetup(random: SimRandom): Setup {
  const isStandalone = random.chance(0.05);
  const voters = isStandalone ? 1 : random.pick([1, 3, 3, 3, 3, 3, 3, 5, 5, 5]);
  const reconfig = !isStandalone && random.chance(0.5);
  const hierarchy = voters > 1 && random.chance(0.15) ? pickHierarchy(random, voters) : [];
  const startsNearRollover = random.chance(isStandalone ? 0.5 : 0.05);
  const featuresVersions = !isStandalone && random.chance(0.25) ? pickFeaturesVersions(random) : [];
  const editsLists = !isStandalone && !reconfig && featuresVersions.length === 0 && random.chance(0.5);
  return {
    isStandalone,
    editsLists,
    voters,
    observers: isStandalone ? 0 : random.pick([0, 0, 0, 1, 1, 2]),
    spares: reconfig || editsLists ? random.between(0, voters === 5 ? 1 : 2) : 0,
    hierarchy,
    tickMs: random.pick([100, 100, 200]),
    reconfig,
    repairs: voters > 1 && hierarchy.length === 0 && random.chance(0.4),
    readOnlyMode: random.chance(0.2),
    localSessions: random.chance(0.25),
    skipAcl: random.chance(0.05),
    enforceQuota: random.chance(0.7),
    runsZooKeeper: !isStandalone && random.chance(0.3),
    featuresVersions,
    purgeEveryMs: random.pick([0, 700]),
    settings: {
      snapCount: random.pick([2, 10, 30, 100, 100_000]),
      // The default is above these ticks' syncLimit. A short limit means more pings, so few seeds have one.
      silenceLimitMs: random.pick(["", "", "", 250]),
      globalOutstandingLimit: random.pick([2, 1000, 1000]),
      "snapshot.compression.method": random.chance(0.06) ? random.pick(["gz", "snappy"]) : "",
      dataLogDir: random.pick(["/data", "/data", "/log"]),
      clientHoldTime: random.chance(0.15) ? 0 : "",
      "audit.enable": random.chance(0.05),
      "digest.enabled": random.chance(0.9),
    },
    tuning: {
      windowBytes: random.pick([256, 2048, 16_384, 262_144]),
      ...(random.chance(0.15) && { rolloverCounter: random.between(20, 120) }),
      ...(random.chance(0.6) && {
        congestedBytes: random.pick([64, 1024]),
        budgetBytes: random.pick([24_000, 65_536]),
      }),
      ...(random.chance(0.3) && { maxWaitingReads: 6, maxWaitingReadBytes: 128, maxReadsBeforeWrite: 3 }),
      ...(random.chance(0.3) && { namesPerTurn: 1 }),
      ...(random.chance(0.3) && { maxClosedNodes: 1 }),
      ...(random.chance(0.15) && { maxUnsyncedBytes: 512 }),
      ...(random.chance(0.15) && { maxLagBytes: random.pick([4096, 16_384]) }),
    },
    startZxid: startsNearRollover ? BigInt(MAX_COUNTER - random.between(1, 60)) : 0n,
  };
}

/** A migration from ZooKeeper, an upgrade, or both at once. There is one for each machine that a setup can have. */
function pickFeaturesVersions(random: SimRandom): number[] {
  const versions = [...random.pick([[0], [0], [1], [0, 1], [2]]), FEATURES_VERSION];
  return Array.from({ length: 8 }, () => random.pick(versions));
}

function pickHierarchy(random: SimRandom, voters: number): string[] {
  const ids = Array.from({ length: voters }, (_, index) => index + 1);
  if (voters === 5 && random.chance(0.5)) return ["group.1=1:2:3", "group.2=4", "group.3=5"];
  const weighty = random.pick(ids);
  const weights = ids.map((id) => `weight.${id}=${random.between(id === weighty ? 1 : 0, 3)}`);
  return [`group.1=${ids.join(":")}`, ...weights];
}

export function memberLine(id: number, role: Role): string {
  return `server.${id}=s${id}:${QUORUM_PORT}:${ELECTION_PORT}:${role};${CLIENT_PORT}`;
}

export function firstMemberLines({ isStandalone, voters, observers, hierarchy }: Setup): string[] {
  if (isStandalone) return [`clientPort=${CLIENT_PORT}`];
  const roleOf = (index: number): Role => (index < voters ? "participant" : "observer");
  const members = Array.from({ length: voters + observers }, (_, index) => memberLine(index + 1, roleOf(index)));
  return [...members, ...hierarchy];
}

export function zooCfg(setup: Setup, memberLines: readonly string[]): string {
  const settings = {
    dataDir: "/data",
    tickTime: setup.tickMs,
    initLimit: 10,
    syncLimit: SYNC_LIMIT,
    cnxTimeout: 500,
    preAllocSize: 2,
    standaloneEnabled: setup.isStandalone,
    reconfigEnabled: setup.reconfig,
    skipACL: setup.skipAcl ? "yes" : "no",
    "DigestAuthenticationProvider.superDigest": digestOf(SUPER_USER),
    enforceQuota: setup.enforceQuota,
    extendedTypesEnabled: true,
    "znode.container.checkIntervalMs": 500,
    "readonlymode.enabled": setup.readOnlyMode,
    localSessionsEnabled: setup.localSessions,
    localSessionsUpgradingEnabled: setup.localSessions,
    // A member with no history cannot know that one which it has never met lacks the key to its sessions' passwords.
    sessionSecret: setup.featuresVersions.length > 0 ? "shared" : "",
    ...setup.settings,
  };
  const lines = Object.entries(settings).flatMap(([key, value]) => (value === "" ? [] : `${key}=${value}`));
  return [...lines, ...memberLines, ""].join("\n");
}
