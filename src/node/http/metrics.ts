import { Counter, collectDefaultMetrics, Gauge, Registry } from "prom-client";
import type { DiskSpace } from "../../base/ports.ts";
import { gauge, METRICS, type Metric } from "../../core/admin/metrics.ts";
import { hasQuorum, type Subject } from "../../core/admin/subject.ts";
import { type Handler, send, sendText } from "./exchange.ts";
import { RecentSummary } from "./recent-summary.ts";

/** What alerts need and ZooKeeper does not export. */
const OWN_METRICS: readonly Metric[] = [
  gauge("zabra_ready", "1 while serving with a quorum", (replica) => Number(hasQuorum(replica))),
  gauge("zabra_leader", "1 while leading or standalone", ({ writeProcessor }) => Number(writeProcessor !== undefined)),
  gauge("zabra_epoch", "The epoch of the last leader", ({ roster, database }) => roster && database.currentEpoch),
  gauge("zabra_disk_free_bytes", "Free on the fuller data disk", (_, subject) => fullerDisk(subject)?.freeBytes),
  gauge("zabra_disk_size_bytes", "The size of that disk", (_, subject) => fullerDisk(subject)?.totalBytes),
];

export function metricsHandler(subject: Subject): Handler {
  const { replica } = subject;
  const registry = new Registry();
  const register = (kind: "gauge" | "counter", name: string, help: string, read: () => number | undefined): void => {
    function collect(this: Gauge | Counter): void {
      const value = read();
      this.remove();
      if (value !== undefined) this.inc(value);
    }
    const settings = { name, help, registers: [registry], collect };
    if (kind === "gauge") new Gauge(settings);
    else new Counter(settings);
  };
  const summaries: (() => string)[] = [];
  for (const metric of [...METRICS, ...OWN_METRICS]) {
    const { name, help } = metric;
    if (metric.kind === "summary") {
      const recent = new RecentSummary(name, help);
      summaries.push(() => recent.text(metric.read(replica, subject), replica.ports.clock.monotonicMs()));
    } else if (metric.kind === "counters") {
      new Counter({
        name,
        help,
        labelNames: ["key"],
        registers: [registry],
        collect() {
          this.reset();
          for (const [key, count] of metric.read(replica, subject) ?? []) this.inc({ key }, count);
        },
      });
    } else {
      register(metric.kind, name, help, () => metric.read(replica, subject));
    }
  }
  if (replica.config.metrics.exportRuntimeInfo) collectDefaultMetrics({ register: registry });

  return async (url, _request, response) => {
    if (url.pathname !== "/metrics") return sendText(response, 404, "Not found. The metrics are at /metrics");
    const text = (await registry.metrics()) + summaries.map((summary) => summary()).join("");
    send(response, 200, registry.contentType, text);
  };
}

function fullerDisk({ replica: { config, ports } }: Subject): DiskSpace | undefined {
  const disks = [config.dataDir, config.dataLogDir].flatMap((directory) => ports.disk.space(directory) ?? []);
  return disks.sort((a, b) => a.freeBytes / a.totalBytes - b.freeBytes / b.totalBytes)[0];
}
