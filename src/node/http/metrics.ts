import type { DiskSpace } from "../../base/ports.ts";
import { Timings } from "../../base/summary.ts";
import { later, makeZxid } from "../../base/zxid.ts";
import { counter, figuresOf, gauge, METRICS, type Metric } from "../../core/admin/metrics.ts";
import { hasQuorum, learnersOf, type Subject } from "../../core/admin/subject.ts";
import type { Replica } from "../../core/server/replica.ts";
import type { LearnerHandler } from "../../core/zab/leader/learner-handler.ts";
import { backupAgeMs } from "../backups.ts";
import { type Handler, send, sendText } from "./exchange.ts";

/** What alerts need and ZooKeeper does not export. */
const OWN_METRICS: readonly Metric[] = [
  gauge("zabra_ready", "1 while serving with a quorum", (replica) => Number(hasQuorum(replica))),
  gauge("zabra_leader", "1 while leading or standalone", ({ writeProcessor }) => Number(writeProcessor !== undefined)),
  gauge("zabra_epoch", "The epoch of the last leader", ({ roster, database }) => roster && database.currentEpoch),
  gauge("zabra_spare", "1 while the quorum would outlast the loss of any one voter", hasSpare),
  gauge("zabra_lag_txns", "Committed txns that a follower has yet to log, by its id", lagOfFollowers),
  counter(
    "zabra_floods_total",
    "Clients dropped for sending too fast or not reading",
    ({ clients }) => clients.stats.counters.flooding,
  ),
  gauge("zabra_disk_free_bytes", "Free on the fuller data disk", (_, subject) => fullerDisk(subject)?.freeBytes),
  gauge("zabra_disk_size_bytes", "The size of that disk", (_, subject) => fullerDisk(subject)?.totalBytes),
  gauge("zabra_backup_age_seconds", "Since the last good backup that this member knows of", ({ config }) =>
    inSeconds(backupAgeMs(config)),
  ),
  gauge("zabra_backup_interval_seconds", "Between scheduled backups", ({ config }) =>
    inSeconds(config.backups?.intervalMs),
  ),
  ...(["member", "authority", "client"] as const).map((kind) =>
    gauge(
      `zabra_${kind}_certificate_expiry_seconds`,
      `When the first ${kind}'s certificate ends, since 1970`,
      (replica) => {
        const endMs = replica.certificateEnds?.()[kind] ?? Infinity;
        return endMs === Infinity ? undefined : endMs / 1000;
      },
    ),
  ),
];

/** Under the names that Prometheus's clients give them. */
const RUNTIME_METRICS: readonly Metric[] = [
  counter("process_cpu_seconds_total", "CPU time, in user and system mode", () => {
    const { user, system } = process.cpuUsage();
    return (user + system) / 1e6;
  }),
  gauge("process_start_time_seconds", "Since 1970", () => Math.round(performance.timeOrigin / 1000)),
  gauge("process_resident_memory_bytes", "Resident memory", () => process.memoryUsage.rss()),
  gauge("process_open_fds", "Open files and sockets", (_, { machine }) => machine.openDescriptors()),
  gauge("process_max_fds", "The limit on files and sockets", (_, { machine }) => machine.maxDescriptors()),
  gauge("nodejs_heap_size_total_bytes", "The size of V8's heap", () => process.memoryUsage().heapTotal),
  gauge("nodejs_heap_size_used_bytes", "What is in use of that heap", () => process.memoryUsage().heapUsed),
  gauge("nodejs_external_memory_bytes", "Buffers, which hold the tree", () => process.memoryUsage().external),
  counter(
    "nodejs_eventloop_active_seconds_total",
    "Time for which the main thread was busy",
    () => performance.eventLoopUtilization().active / 1000,
  ),
];

export function metricsHandler(subject: Subject): Handler {
  const { exportRuntimeInfo } = subject.replica.config.metrics;
  const metrics = [...METRICS, ...OWN_METRICS, ...(exportRuntimeInfo ? RUNTIME_METRICS : [])];
  const windows = new Map(metrics.map((metric) => [metric, new RecentSummary()]));
  return async (url, _request, response, visit) => {
    if (url.pathname !== "/metrics") return sendText(response, 404, "Not found. The metrics are at /metrics");
    const lines = [...windows].flatMap(([metric, recent]) => [...linesOf(metric, visit, recent)]);
    send(response, 200, "text/plain; version=0.0.4; charset=utf-8", `${lines.join("\n")}\n`);
  };
}

/** In Prometheus's text format. */
function* linesOf(metric: Metric, subject: Subject, recent: RecentSummary): Generator<string> {
  const { name } = metric;
  yield `# HELP ${name} ${metric.help}\n# TYPE ${name} ${metric.kind}`;
  for (const [key, figure] of figuresOf(metric, subject)) {
    const label = key === undefined ? "" : `{key="${key.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"}`;
    if (typeof figure === "number") {
      yield `${name}${label} ${figure}`;
      continue;
    }
    const nowMs = subject.replica.ports.clock.monotonicMs();
    for (const [fraction, ms] of figure instanceof Timings ? recent.quantiles(figure, nowMs) : []) {
      yield `${name}{quantile="${fraction}"} ${ms}`;
    }
    yield `${name}_sum${label} ${figure.total}\n${name}_count${label} ${figure.count}`;
  }
}

/** Only a leader knows. Undefined too where the voters are too few ever to have a spare. */
function hasSpare(replica: Replica): number | undefined {
  const { roster } = replica;
  const followers = learnersOf(replica)?.filter((link) => link.isInStep);
  if (!roster || !followers) return undefined;
  const canLoseAny = (ids: readonly number[]): boolean =>
    ids.every((lost) => roster.isQuorum(ids.filter((id) => id !== lost)));
  return canLoseAny(roster.voters) ? Number(canLoseAny([roster.selfId, ...followers.map(({ id }) => id)])) : undefined;
}

function lagOfFollowers(replica: Replica): Map<string, number> {
  // A follower in step has all of the earlier epochs.
  const start = makeZxid(replica.database.currentEpoch, 0);
  const lagOf = ({ ackedZxid, catchUp }: LearnerHandler): number =>
    Math.max(0, Number(replica.tree.lastZxid - later(later(ackedZxid, start), catchUp?.endZxid ?? start)));
  return new Map(learnersOf(replica)?.flatMap((link) => (link.isInStep ? [[`${link.id}`, lagOf(link)]] : [])));
}

function inSeconds(ms: number | undefined): number | undefined {
  return ms && Math.round(ms / 1000);
}

function fullerDisk({ replica: { config, ports } }: Subject): DiskSpace | undefined {
  const disks = [config.dataDir, config.dataLogDir].flatMap((directory) => ports.disk.space(directory) ?? []);
  return disks.sort((a, b) => a.freeBytes / a.totalBytes - b.freeBytes / b.totalBytes)[0];
}

const QUANTILES = [0.5, 0.9, 0.99];
/** As in ZooKeeper's Prometheus client, which keeps ten minutes in five steps. */
const WINDOW_MS = 10 * 60_000;
const STEP_MS = WINDOW_MS / 5;

/** The quantiles of about the last ten minutes. The scrapes keep the window, so recording needs no clock. */
export class RecentSummary {
  /** Oldest first. The first is where the window begins, and until it has aged out that is the server's start. */
  private readonly marks: { atMs: number; buckets: Float64Array | undefined }[] = [
    { atMs: Number.NEGATIVE_INFINITY, buckets: undefined },
  ];

  quantiles(timings: Timings, nowMs: number): [fraction: number, ms: number][] {
    const { marks } = this;
    while (marks[1] && marks[1].atMs <= nowMs - WINDOW_MS) marks.shift();
    if (nowMs - (marks.at(-1)?.atMs ?? nowMs) >= STEP_MS) marks.push({ atMs: nowMs, buckets: timings.buckets.slice() });
    return QUANTILES.map((fraction) => [fraction, timings.quantile(fraction, marks[0]?.buckets)]);
  }
}
