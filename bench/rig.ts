/** One kind of server, and the means to start it and put load on it. Linux only: figures come from /proc. */

import { execFile } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { parseSrvr } from "../src/node/ask-word.ts";
import { LocalEnsemble, type Settings } from "../src/testing/local-ensemble.ts";
import { type Launch, Member, type MemberPlan } from "../src/testing/member.ts";
import { apacheClasspath } from "../test/support/java.ts";

export type Kind = "zookeeper" | "zabra";
export type Figures = Record<string, number>;

export interface Durations {
  /** Seconds of load before measuring. */
  readonly warmup: number;
  readonly seconds: number;
  /** How often a failover or a start is timed within a round. */
  readonly repeats: number;
}

export interface Scenario {
  /** What `--size` sets, and its usual value. */
  readonly size?: { readonly of: string; readonly usual: number };
  run(rig: Rig, size: number): Promise<Figures>;
}

export interface LoadOptions {
  readonly connections?: number;
  readonly depth?: number;
  readonly "read-percent"?: number;
  readonly size?: number;
  readonly keys?: number;
  readonly seconds?: number;
  readonly rounds?: number;
}

export type LoadResult = Readonly<
  Record<"ops" | "ops_per_second" | "p50_ms" | "p99_ms" | "p999_ms" | "max_ms" | "generator_cpu_seconds", number>
>;

export interface Shape {
  readonly servers: number;
  readonly observers?: number;
  readonly settings?: Settings;
}

export const JVM_FLAGS = (process.env.ZK_JVM_FLAGS ?? "-Xmx2g").match(/\S+/g) ?? [];
export const SNAP_COUNT = 100_000;
const TICKS_PER_SECOND = 100;
const SETTINGS: Settings = {
  forceSync: "yes",
  snapCount: SNAP_COUNT,
  maxClientCnxns: 0,
  "admin.enableServer": false,
  "4lw.commands.whitelist": "srvr",
};

export class Server extends Member {
  readonly #launch: Launch;

  constructor(plan: MemberPlan, classpath: string | undefined) {
    super(plan);
    // These would reach Zabra alone. Node parses extra certificates at every start, needed or not.
    const env = { ...process.env, SERVER_JVMFLAGS: "", JVMFLAGS: "", NODE_EXTRA_CA_CERTS: undefined };
    const java = ["java", ...JVM_FLAGS, "-XX:+ExitOnOutOfMemoryError", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"];
    const main = ["org.apache.zookeeper.server.quorum.QuorumPeerMain", this.configFile];
    this.#launch = classpath
      ? { command: "setpriv", args: ["--pdeathsig", "KILL", ...java, "-cp", classpath, ...main], env }
      : { ...super.launch(), env };
  }

  protected override launch(): Launch {
    return this.#launch;
  }

  checkAlive(): void {
    if (!this.running) throw this.failure("has ended");
  }

  cpuSeconds(): number {
    const fields = this.#proc("stat").split(") ").at(-1)?.split(" ") ?? [];
    return (Number(fields[11]) + Number(fields[12])) / TICKS_PER_SECOND;
  }

  rssMib(): number {
    return Number(/VmRSS:\s*(\d+)/.exec(this.#proc("status"))?.[1]) / 1024;
  }

  snapshots(): string[] {
    return readdirSync(join(this.dataDir, "version-2")).filter((name) => /^snapshot\.[\da-f]+$/.test(name));
  }

  async srvr(line: string): Promise<string> {
    return parseSrvr(await this.word("srvr", 60_000)).get(line) ?? "";
  }

  #proc(file: string): string {
    this.checkAlive();
    return readFileSync(`/proc/${this.pid}/${file}`, "utf8");
  }
}

export class Ensemble extends LocalEnsemble<Server> {
  startedAtMs = 0;

  /** Waits until every server serves. A standalone server is its own leader. */
  async settle(): Promise<{ leader: Server; others: Server[] }> {
    const leader = await this.waitForLeader(this.members);
    return { leader, others: this.members.filter((member) => member !== leader) };
  }

  largestRssMib(): number {
    return Math.max(...this.members.map((member) => member.rssMib()));
  }
}

export class Rig {
  readonly kind: Kind;
  readonly durations: Durations;
  readonly #generator: string;
  readonly #classpath: string | undefined;
  readonly #interruption = new AbortController();
  #ensemble: Ensemble | undefined;

  constructor(kind: Kind, generator: string, durations: Durations) {
    this.kind = kind;
    this.durations = durations;
    this.#generator = generator;
    this.#classpath = kind === "zookeeper" ? apacheClasspath() : undefined;
  }

  /** Runs `use` as soon as the processes are spawned, on fresh directories, and leaves nothing behind. */
  async withEnsemble<T>(
    { servers, observers = 0, settings }: Shape,
    use: (ensemble: Ensemble) => Promise<T>,
  ): Promise<T> {
    const ensemble = new Ensemble({ servers, observers, makeMember: (plan) => new Server(plan, this.#classpath) });
    this.#ensemble = ensemble;
    try {
      await ensemble.prepare(() => ({ ...SETTINGS, ...settings }));
      this.#interruption.signal.throwIfAborted();
      ensemble.startedAtMs = performance.now();
      for (const member of ensemble.members) member.spawn();
      return await use(ensemble);
    } finally {
      await ensemble.stop();
    }
  }

  /** Runs load.c, which fails if any reply is out of order, an error or wrong. */
  async load(
    mode: "fill" | "ops" | "fanout",
    servers: readonly Server[],
    options: LoadOptions = {},
  ): Promise<LoadResult> {
    const ports = servers.map((server) => server.ports.client).join(",");
    const flags = Object.entries({ ports, ...options }).flatMap(([name, value]) => [`--${name}`, String(value)]);
    try {
      const { signal } = this.#interruption;
      return JSON.parse((await promisify(execFile)(this.#generator, [mode, ...flags], { signal })).stdout);
    } catch (error) {
      for (const server of servers) server.checkAlive();
      throw new Error((error as { stderr?: string }).stderr?.trim() || String(error));
    }
  }

  async interrupt(): Promise<void> {
    this.#interruption.abort();
    await this.#ensemble?.stop();
  }
}

/** The result of `work`, and the CPU time in microseconds that these servers used meanwhile. */
export async function withCpu<T>(servers: readonly Server[], work: () => Promise<T>): Promise<[T, number]> {
  const total = () => servers.reduce((sum, server) => sum + server.cpuSeconds(), 0);
  const before = total();
  const result = await work();
  return [result, (total() - before) * 1e6];
}

export async function timeMs(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}
