/** What a run records, and the medians, ratios and verdicts that follow from it. */

import type { Durations, Figures, Kind } from "./rig.ts";

export interface ScenarioResult {
  /** Such as "5,000 watchers". */
  readonly size?: string;
  /** Each round's figures. A server that failed any round has none. */
  readonly rounds: Partial<Record<Kind, Figures[]>>;
  readonly failures: Partial<Record<Kind, string>>;
}

export interface Run {
  readonly setup: Durations & {
    readonly rounds: number;
    readonly machine: string;
    readonly servers: Partial<Record<Kind, string>>;
  };
  readonly scenarios: Record<string, ScenarioResult>;
}

export interface Summary {
  readonly median: number;
  readonly least: number;
  readonly most: number;
}

/** A bound on Zabra's figure divided by ZooKeeper's. */
export interface Target {
  readonly is: "at least" | "at most";
  readonly ratio: number;
}

export interface Row extends Readonly<Record<Kind, Summary | undefined>> {
  readonly scenario: string;
  readonly size: string | undefined;
  readonly figure: string;
  /** Zabra's figure over ZooKeeper's, or over that of the baseline in its place. */
  readonly ratio: number | undefined;
  readonly target: Target | undefined;
  readonly met: boolean | undefined;
}

export const STOLEN_CPU = "CPU stolen by the host %";

const atLeast = (ratio: number): Target => ({ is: "at least", ratio });
const atMost = (ratio: number): Target => ({ is: "at most", ratio });

const TARGETS: Readonly<Record<string, Readonly<Record<string, Target>>>> = {
  write: { "ops/s": atLeast(6) },
  "write-1k": { "ops/s": atLeast(4) },
  read: { "ops/s": atLeast(8) },
  mixed: { "ops/s": atLeast(5) },
  "write-sync": { "ops/s": atLeast(1.5) },
  "read-sync": { "ops/s": atLeast(1.5) },
  latency: {
    "write at follower p50 ms": atMost(0.7),
    "write at follower p99 ms": atMost(0.8),
    "watch p50 ms": atMost(0.7),
  },
  failover: { "median ms": atMost(0.25) },
  startup: { "3 servers ms": atMost(0.25) },
  "idle-memory": { "member of 3 RSS MiB": atMost(1) },
  "big-tree": { "filled RSS MiB": atMost(0.22), "write max ms": atMost(0.2), "restart ms": atMost(0.2) },
  fanout: { "median ms": atMost(0.5) },
  "write-tls": { "ops/s": atLeast(3) },
  "read-tls": { "ops/s": atLeast(8) },
  reconnect: { "all served ms": atMost(0.15) },
  shell: { "one command ms": atMost(0.15) },
  "write-delay": { "ops/s": atLeast(2.2), "lone write at follower p50 ms": atMost(0.55) },
  workloads: {
    "a short session with an ephemeral: server CPU us": atMost(0.4),
    "passing on a lock: server CPU us": atMost(0.4),
    "a write of 300 kB: server CPU us": atMost(0.4),
  },
};

export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] ?? Number.NaN) + (sorted[Math.ceil(middle)] ?? Number.NaN)) / 2;
}

export function rowsOf(run: Run): Row[] {
  return Object.entries(run.scenarios).flatMap(([scenario, { size, rounds }]) =>
    Object.keys(rounds.zabra?.[0] ?? Object.values(rounds)[0]?.[0] ?? {}).map((figure) => {
      const zookeeper = spreadOf(rounds.zookeeper, figure);
      const zabra = spreadOf(rounds.zabra, figure);
      const baseline = spreadOf(rounds.baseline, figure);
      const etcd = spreadOf(rounds.etcd, figure);
      const rival = zookeeper ?? baseline;
      const ratio = zabra && rival?.median && figure !== STOLEN_CPU ? zabra.median / rival.median : undefined;
      const target = run.setup.servers.baseline ? undefined : TARGETS[scenario]?.[figure];
      const met = target && ratio !== undefined ? meets(ratio, target) : undefined;
      return { scenario, size, figure, zookeeper, baseline, etcd, zabra, ratio, target, met };
    }),
  );
}

function meets(ratio: number, target: Target): boolean {
  return target.is === "at least" ? ratio >= target.ratio : ratio <= target.ratio;
}

function spreadOf(rounds: readonly Figures[] = [], figure: string): Summary | undefined {
  const values = rounds.flatMap((round) => round[figure] ?? []);
  if (values.length === 0) return undefined;
  return { median: median(values), least: Math.min(...values), most: Math.max(...values) };
}

/** Three significant digits, but no digit of a whole number is dropped. */
export function numberText(value: number): string {
  return value.toLocaleString("en-US", value >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 });
}
