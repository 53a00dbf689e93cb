import { FatalError, messageOf } from "../../src/base/assert.ts";
import type { Log, LogFields } from "../../src/base/ports.ts";
import { NO_CREDENTIALS } from "../../src/core/auth/credentials.ts";
import type { Config } from "../../src/core/config/config.ts";
import { loadConfig } from "../../src/core/config/load.ts";
import { Replica } from "../../src/core/server/replica.ts";
import { Tree } from "../../src/core/state/tree/tree.ts";
import { DataDirectory } from "../../src/core/storage/directory.ts";
import { DamageError } from "../../src/core/storage/errors.ts";
import { beginRepair } from "../../src/core/storage/repair.ts";
import { writeSnapshotNow } from "../../src/core/storage/snapshot/writer.ts";
import { FEATURES_VERSION } from "../../src/core/zab/wire/features.ts";
import { SimClock } from "./clock.ts";
import { SimDisk } from "./disk.ts";
import { checkBlockingSync, checkExitForRoom } from "./disk-faults.ts";
import type { SimHost } from "./network.ts";
import type { SimRandom } from "./random.ts";
import { CLIENT_PORT, ELECTION_PORT, FAULTY_CLIENT, QUORUM_PORT, zooCfg } from "./setup.ts";
import { check, Violation } from "./timeline.ts";
import type { World } from "./world.ts";

export const CONFIG_FILE = "/conf/zoo.cfg";
const HOUR_MS = 3_600_000;

/** Log lines that show a rare path, by a part of their text. */
const PATHS_IN_LOG: readonly (readonly [text: string, path: string])[] = [
  ["In step with the leader by=DIFF", "DIFF"],
  ["In step with the leader by=TRUNC", "TRUNC"],
  ["In step with the leader by=SNAP", "SNAP"],
  ["the snapshot changed on its way", "changed snapshot refused"],
  ["It cannot join: the leader's txn", "undecodable txn refused"],
  ["and the ensemble has a history", "empty member hears of a history"],
  ["A server waits to be added", "server that no list names"],
  ["counter is used up", "rollover"],
  ["Wrote a snapshot", "snapshot"],
  ["Purging old", "purge"],
  ["to keep room on the disk", "old files removed for room"],
  ["no room for a snapshot", "snapshot given up for room"],
  ["Dropped a torn record", "torn record"],
  ["Removed an empty txn log", "empty log"],
  ["passed the lead", "lead passed by reconfig"],
  ["completed a reconfig", "reconfig completed by a leader that it removes"],
  ["Asking the leader for a snapshot", "learner asks for a snapshot"],
  ["does not read its replies", "client dropped for not reading"],
  ["the leader handed over", "handover"],
  ["no quorum connected", "leader that nobody reaches"],
  ["its disk does not answer", "role given up for a hung disk"],
  ["longer than silenceLimitMs", "silent Zabra peer"],
  ["fell too far behind", "learner too far behind"],
];

/** No fault of the simulator's excuses these. */
const FORBIDDEN_IN_LOG = /bad packet|malformed|out of order|wrong session password|does not follow/;

/** One server: its disk, its address, and the process that runs there now, if any. */
export class Machine {
  readonly name: string;
  readonly clock: SimClock;
  readonly disk: SimDisk;
  readonly host: SimHost;
  replica: Replica | undefined;
  isInstalled = false;
  /** It has been in a quorum since it was new, or last lost its data. */
  hasServed = false;
  isStopping = false;
  /** When the disk stops the process at a chosen call, the power goes too. */
  losesPowerAtCrash = false;
  /** Its data has been damaged, so it may refuse to start. */
  mayFindDamage = false;
  /** Whether the checkers follow what its next process logs and applies. */
  isChecked = true;
  /** Errors and forbidden lines that a fault gives it cause to log. */
  readonly excuses: RegExp[] = [];
  onDown: () => void = () => undefined;
  private readonly random: SimRandom;
  private readonly log: Log;
  private knownDiskFailures = 0;

  constructor(
    private readonly world: World,
    readonly id: number,
  ) {
    this.name = `s${id}`;
    this.random = world.random.fork();
    this.clock = new SimClock(world.scheduler);
    this.clock.onError = (error) => this.threw(error);
    this.disk = new SimDisk(this.clock, world.random.fork());
    this.disk.onBlockingSync = (path) => checkBlockingSync(this, path);
    this.disk.isServerRunning = () => this.replica !== undefined;
    this.host = world.network.addHost(this.name, this.clock);
    const note = (message: string, fields?: LogFields): void => this.logged(message, fields);
    const error = (message: string, fields?: LogFields): void => {
      check(this.isExcused(message), "no error is logged", () => `${this.name}: ${message}`);
      note(message, fields);
    };
    this.log = { debug: () => undefined, info: note, warn: note, error };
  }

  get mode(): Replica["mode"] | "down" {
    return this.replica?.mode ?? "down";
  }

  get featuresVersion(): number {
    return this.world.setup.featuresVersions[this.id - 1] ?? FEATURES_VERSION;
  }

  /** Older dialects vote also when they are empty. So does a spare beside them, which their leaders sync unasked. */
  get trustsEmptyVolume(): boolean {
    const { featuresVersions, voters, observers } = this.world.setup;
    return this.featuresVersion < 2 || (featuresVersions.length > 0 && this.id > voters + observers);
  }

  get isInQuorum(): boolean {
    return !["down", "looking", "read-only"].includes(this.mode) && !this.isStopping;
  }

  /** Writes zoo.cfg, and on the first call `myid`. */
  install(memberLines: readonly string[]): void {
    if (!this.isInstalled) this.disk.writeFile("/data/myid", `${this.id}\n`);
    this.disk.writeFile(CONFIG_FILE, zooCfg(this.world.setup, memberLines));
    this.isInstalled = true;
  }

  /** Gives it an empty tree at this zxid. */
  seedData(zxid: bigint): void {
    const config = this.readConfig();
    const directory = new DataDirectory(config, this.disk);
    directory.prepare();
    writeSnapshotNow(directory, config, Object.assign(new Tree(config, this.log), { lastZxid: zxid }));
  }

  readConfig(): Config {
    const { config } = loadConfig(CONFIG_FILE, {}, this.disk, "/");
    return { ...config, purgeIntervalHours: this.world.setup.purgeEveryMs / HOUR_MS };
  }

  start(config?: Config): void {
    const { clock, random, log, disk, host, world } = this;
    world.timeline.note(this.name, "starts");
    world.durability.starts(this);
    clock.run(() => {
      const tuning = { featuresVersion: this.featuresVersion, ...world.setup.tuning };
      const options = { credentials: NO_CREDENTIALS, systemUser: "zabra", tuning };
      const replica = new Replica(config ?? this.readConfig(), { clock, random, log, disk, network: host }, options);
      this.replica = replica;
      if (this.trustsEmptyVolume) Object.defineProperty(replica.database, "isEmpty", { value: false });
      replica.hub.listen({
        serving: () => {
          this.hasServed = true;
        },
        roleEnded: () => world.replicas.wrongTrees.has(replica.tree) && world.durability.maySetAside(this),
        loaded: () => {
          const isIntact = ![...host.streams].some((stream) => stream.peer.hasChangedSnapshot);
          check(isIntact, "integrity", () => `${this.name} installs a snapshot that changed on its way`);
        },
      });
      world.visits.watch(this, replica);
      if (this.isChecked) world.replicas.watch(this.name, replica);
      host.listen(CLIENT_PORT, (stream) => replica.clients.accept(stream, false));
      host.listen(QUORUM_PORT, (stream) => replica.peer?.quorumPort.accept(stream));
      host.listen(ELECTION_PORT, (stream) => replica.peer?.election.accept(stream));
      replica.start();
      if (replica.database.isEmpty || replica.database.repairing) this.hasServed = false;
      if (world.setup.runsZooKeeper && this.isChecked) this.snapshotAsZooKeeper(replica);
    });
  }

  /** ZooKeeper snapshots all that it has logged, committed or not (ZOOKEEPER-1549). Zabra then starts on that. */
  private snapshotAsZooKeeper({ config, tree, database }: Replica): void {
    const { proposals, timeline } = this.world;
    if (proposals.isCommitted(proposals.entryOf(tree.lastZxid, this.name))) return;
    if (database.snapshotZxid === tree.lastZxid) return;
    timeline.note(this.name, "runs as ZooKeeper, and takes a snapshot");
    // From here on the process is ZooKeeper's, which does not make room on a full disk.
    this.replica = undefined;
    writeSnapshotNow(new DataDirectory(config, this.disk), config, tree);
    this.kill();
  }

  /** As SIGTERM. */
  stop(): void {
    const { replica, clock } = this;
    if (!replica || this.isStopping) return;
    this.isStopping = true;
    clock.after(0, () => {
      this.host.stopListening();
      replica.stop(() => clock.after(0, () => this.end("has stopped", () => this.exit())));
    });
  }

  /** As SIGKILL. */
  kill(): void {
    this.end("is killed", () => this.exit());
  }

  losePower(keep: "some" | "nothing" = "some"): void {
    this.end("loses power", () => {
      this.host.losePower();
      this.disk.losePower(keep);
    });
  }

  /** The volume of a server that is down is replaced by an empty one. */
  wipe(): void {
    const { disk } = this;
    this.world.timeline.note(this.name, "gets an empty volume");
    this.hasServed = false;
    for (const folder of ["/data/version-2", "/log/version-2"].filter((path) => disk.exists(path))) {
      for (const name of disk.list(folder)) if (!/^(set-aside|diverged)/.test(name)) disk.remove(`${folder}/${name}`);
      disk.fsyncDirectory(folder);
    }
  }

  /** `zabra repair`, on a server that is down. */
  repair(): void {
    const { settings } = this.world.setup;
    const directories = { dataDir: "/data", dataLogDir: String(settings.dataLogDir ?? "/data") };
    this.world.timeline.note(this.name, "is repaired");
    this.clock.run(() => beginRepair(new DataDirectory(directories, this.disk)));
  }

  private exit(): void {
    this.host.closeAll();
    this.disk.restart();
  }

  private end(how: string, letGo: () => void): void {
    this.world.timeline.note(this.name, how);
    this.clock.kill();
    this.replica = undefined;
    this.isStopping = false;
    letGo();
    this.world.durability.wentDown(this);
    this.onDown();
  }

  /** Only a fault of the disk may stop a server. */
  private threw(error: unknown): void {
    const { disk, world } = this;
    if (error instanceof Violation) throw error;
    if (error instanceof FatalError && error.cause instanceof Violation) throw error.cause;
    const hasFailed = error instanceof FatalError && disk.failures > this.knownDiskFailures;
    if (!disk.crashed && !hasFailed && !(this.mayFindDamage && error instanceof DamageError)) {
      throw new Violation(`no crash without a fault: ${this.name}: ${messageOf(error)}`, { cause: error });
    }
    if (!disk.crashed) checkExitForRoom(this, error);
    this.knownDiskFailures = disk.failures;
    world.timeline.note(this.name, messageOf(error));
    world.timeline.count("paths", disk.crashed ? "crash inside a disk call" : "exit on a disk error");
    if (disk.crashed && this.losesPowerAtCrash) this.losePower();
    else this.kill();
  }

  private isExcused(text: string): boolean {
    if (text.includes("bad packet") && this.world.byteChanges.explainsBadPacket(this)) return true;
    return this.excuses.some((excuse) => excuse.test(text));
  }

  private logged(message: string, fields: LogFields = {}): void {
    const { timeline } = this.world;
    const text = [message, ...Object.entries(fields).map(([key, value]) => `${key}=${value}`)].join(" ");
    timeline.note(this.name, text);
    check(
      !FORBIDDEN_IN_LOG.test(text) || text.includes(FAULTY_CLIENT) || this.isExcused(text),
      "peers understand each other",
      () => `${this.name}: ${text}`,
    );
    for (const [part, path] of PATHS_IN_LOG) if (text.includes(part)) timeline.count("paths", path);
  }
}
