/** One kind of server, and the means to start it and put load on it. */

import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { LocalEnsemble, type Settings } from "../src/testing/local-ensemble.ts";
import type { MemberPlan } from "../src/testing/member.ts";
import type { Server } from "./servers.ts";

/** "baseline" is another build of Zabra. */
export type Kind = "zookeeper" | "baseline" | "etcd" | "zabra";
export type MakeServer = (plan: MemberPlan, members: readonly Server[]) => Server;
export type Figures = Record<string, number>;

/** Only Java needs a long time to compile its hot code. */
export const SHORT_WARMUP = 10;

export function warmupOf(kind: Kind, seconds: number): number {
  return kind === "zookeeper" ? seconds : Math.min(seconds, SHORT_WARMUP);
}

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
  /** It runs on etcd too, so it speaks ZooKeeper's protocol only through `Rig.load`, or not there. */
  readonly hasEtcd?: boolean;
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
  /** A PEM file with a client's key and certificate. */
  readonly tls?: string;
  /** The ports that sessions move to, with commas between them. */
  readonly to?: string;
}

type Latency = "p50_ms" | "p99_ms" | "p999_ms" | "max_ms";
export type LoadResult = Readonly<
  Record<"ops" | "ops_per_second" | Latency | "redials" | "generator_cpu_seconds", number>
>;

export interface Shape {
  readonly servers: number;
  readonly observers?: number;
  readonly settings?: Settings;
  settingsOf?(member: Server, members: readonly Server[]): Settings;
}

export const SNAP_COUNT = 100_000;
const SETTINGS: Settings = {
  forceSync: "yes",
  snapCount: SNAP_COUNT,
  maxClientCnxns: 0,
  "admin.enableServer": false,
  "4lw.commands.whitelist": "srvr",
};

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
  /** The directory of the compiled C programs. */
  readonly programs: string;
  readonly #makeServer: MakeServer;
  readonly #interruption = new AbortController();
  #ensemble: Ensemble | undefined;

  constructor(kind: Kind, makeServer: MakeServer, programs: string, durations: Durations) {
    this.kind = kind;
    this.durations = durations;
    this.programs = programs;
    this.#makeServer = makeServer;
  }

  /** Runs `use` as soon as the processes are spawned, on fresh directories, and leaves nothing behind. */
  async withEnsemble<T>(
    { servers, observers = 0, settings, settingsOf }: Shape,
    use: (ensemble: Ensemble) => Promise<T>,
  ): Promise<T> {
    const makeMember = (plan: MemberPlan): Server => this.#makeServer(plan, ensemble.members);
    const ensemble: Ensemble = new Ensemble({ servers, observers, makeMember });
    this.#ensemble = ensemble;
    try {
      await ensemble.prepare((member) => ({ ...SETTINGS, ...settings, ...settingsOf?.(member, ensemble.members) }));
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
    mode: "fill" | "ops" | "synced" | "fanout" | "changes" | "reconnect",
    servers: readonly Server[],
    options: LoadOptions = {},
  ): Promise<LoadResult> {
    const ports = servers.map((server) => server.ports[options.tls && !options.to ? "secure" : "client"]).join(",");
    const all = { ports, etcd: Number(this.kind === "etcd"), ...options };
    const flags = Object.entries(all).flatMap(([name, value]) => [`--${name}`, String(value)]);
    try {
      const { signal } = this.#interruption;
      const { stdout } = await promisify(execFile)(join(this.programs, "load"), [mode, ...flags], { signal });
      return JSON.parse(stdout);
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
