/** ZooKeeper's metrics, as far as we measure them: for `mntr`, `/commands/monitor` and Prometheus alike. */

import { type Summary, Timings } from "../../base/summary.ts";
import { counterOf, epochOf, type Zxid } from "../../base/zxid.ts";
import type { Replica } from "../server/replica.ts";
import type { LearnerHandler } from "../zab/leader/learner-handler.ts";
import { quotasByNamespace, sumByNamespace, trafficByNamespace } from "./namespace-metrics.ts";
import { rounded } from "./output.ts";
import { proposalSizes } from "./server-stats.ts";
import { FULL_VERSION, leadership, learnersOf, type Subject, uptimeMs } from "./subject.ts";

/** A summary is of times, if it is a `Timings`, or else of sizes. */
export type Figure = number | Summary;

/** Undefined where the figure does not exist, as on a server that does not lead. A map has one for each namespace. */
type Reading<Value> = (replica: Replica, subject: Subject) => Value | ReadonlyMap<string, Value> | undefined;

export interface Metric {
  readonly kind: "gauge" | "counter" | "summary";
  readonly name: string;
  readonly help: string;
  readonly read: Reading<Figure>;
}

const metricOf =
  <Value extends Figure>(kind: Metric["kind"]) =>
  (name: string, help: string, read: Reading<Value>): Metric => ({ kind, name, help, read });
export const gauge = metricOf<number>("gauge");
export const counter = metricOf<number>("counter");
const summary = metricOf<Summary>("summary");

/** Each with its namespace, if it has one. */
export function figuresOf(metric: Metric, subject: Subject): [key: string | undefined, figure: Figure][] {
  const value = metric.read(subject.replica, subject);
  if (value === undefined) return [];
  return typeof value === "object" && "entries" in value ? [...value] : [[undefined, value]];
}

export const METRICS: readonly Metric[] = [
  gauge("avg_latency", "Mean ms from request to reply", ({ clients }) => rounded(clients.stats.traffic.latencyMs.mean)),
  gauge("max_latency", "Most ms from request to reply", ({ clients }) =>
    Math.floor(clients.stats.traffic.latencyMs.max),
  ),
  gauge("min_latency", "Least ms from request to reply", ({ clients }) =>
    Math.floor(clients.stats.traffic.latencyMs.min),
  ),
  gauge("packets_received", "Packets from clients", ({ clients }) => clients.stats.traffic.received),
  gauge("packets_sent", "Packets to clients", ({ clients }) => clients.stats.traffic.sent),
  gauge("num_alive_connections", "Client connections", ({ clients }) => clients.connections.all.size),
  gauge("outstanding_requests", "Writes and syncs under way", ({ clients }) => clients.throttle.outstanding),
  gauge("uptime", "Ms since the server started", uptimeMs),
  gauge("znode_count", "Nodes", ({ tree }) => tree.nodeCount),
  gauge("watch_count", "Watches on this server", ({ clients }) => clients.watches.count),
  gauge("ephemerals_count", "Ephemeral nodes", ({ tree }) => tree.ephemeralCount),
  gauge("approximate_data_size", "Bytes of all paths and data", ({ tree }) => tree.approximateDataBytes),
  gauge("global_sessions", "Sessions in the ensemble", ({ tree }) => tree.sessions.size),
  gauge("local_sessions", "Sessions local to this server", ({ clients }) => clients.localSessions.sessions.size),
  gauge("open_file_descriptor_count", "Open files and sockets", (_, { machine }) => machine.openDescriptors()),
  gauge("max_file_descriptor_count", "The limit on files and sockets", (_, { machine }) => machine.maxDescriptors()),
  counter("dropped_log_lines", "Log and audit lines that were never written", (_, { machine }) =>
    machine.droppedLogLines?.(),
  ),
  gauge("auth_failed_count", "Failed authentications", ({ clients }) => clients.stats.counters.authFailed),
  gauge("quorum_size", "Voting members", ({ roster }) => roster?.committed.voters.length),

  gauge("learners", "Servers linked to this leader", (replica) => learnersOf(replica)?.length),
  gauge("synced_followers", "Followers in step", (replica) => countLearners(replica, (link) => link.isInStep)),
  gauge("synced_non_voting_followers", "Followers in step that wait to be added", (replica) =>
    countLearners(replica, (link) => link.isInStep && !replica.roster?.committed.isVoter(link.id)),
  ),
  gauge("synced_observers", "Observers in step", (replica) => countLearners(replica, isSyncedObserver)),
  gauge("pending_syncs", "Sync requests of learners that wait", (replica) =>
    learnersOf(replica)?.reduce((sum, link) => sum + link.syncs.length, 0),
  ),
  gauge("leader_uptime", "Ms since this server began to lead", (replica) => {
    const election = leadership(replica) && replica.elections?.recent.at(-1);
    return election && replica.ports.clock.wallMs() - election.atMs;
  }),
  gauge("last_proposal_size", "Bytes of the last txn", (replica) => proposalSizes(replica)?.last_buffer_size),
  gauge("max_proposal_size", "Bytes of the largest txn", (replica) => proposalSizes(replica)?.max_buffer_size),
  gauge("min_proposal_size", "Bytes of the smallest txn", (replica) => proposalSizes(replica)?.min_buffer_size),
  counter("proposal_count", "Txns proposed in this leadership", (replica) =>
    txnsLed(replica, replica.database.loggedZxid),
  ),
  counter("commit_count", "Txns committed in this leadership", (replica) => txnsLed(replica, replica.tree.lastZxid)),

  counter("looking_count", "Times that this server looked for a leader", ({ elections }) => elections?.lookingCount),
  counter(
    "diff_count",
    "Learners brought in step with txns",
    ({ elections }) => elections && elections.catchUpsLed.DIFF + elections.catchUpsLed.TRUNC,
  ),
  counter("snap_count", "Learners brought in step with a snapshot", ({ elections }) => elections?.catchUpsLed.SNAP),
  counter(
    "digest_mismatches_count",
    "Txns after which the tree differed from the leader's",
    ({ tree }) => tree.digestMismatches,
  ),
  counter(
    "stale_sessions_expired",
    "Sessions that timed out",
    ({ writeProcessor, clients }) => (writeProcessor?.tracker.expiredCount ?? 0) + clients.localSessions.expiredCount,
  ),
  counter("connection_rejected", "Connections refused for a limit", ({ clients }) => clients.stats.counters.rejected),
  counter("bytes_received_count", "Bytes from clients", ({ clients }) => clients.stats.counters.bytesReceived),
  counter("response_bytes", "Bytes to clients", ({ clients }) => clients.stats.counters.bytesSent),
  counter("connection_request_count", "Handshakes from clients", ({ clients }) => clients.stats.counters.handshakes),
  counter(
    "connection_drop_count",
    "Connections that ended from the client's side",
    ({ clients }) => clients.stats.counters.dropped,
  ),
  // ZooKeeper counts these as it shuts down. Here the first ends the process, so one that answers has had none.
  counter("unrecoverable_error_count", "Always 0, since such an error ends the process", () => 0),

  counter(
    "quota_exceeded_error_per_namespace",
    "Writes that a hard quota refused in this leadership, by the first name of their path",
    (replica, subject) => sumByNamespace(subject, replica.writeProcessor?.quotaRefusals ?? []),
  ),
  ...(["count", "bytes"] as const).flatMap((unit) =>
    (["limit", "usage"] as const).map((kind) =>
      gauge(`quota_${unit}_${kind}_per_namespace`, `The ${kind} of quotas on ${unit}, by first name`, (_, subject) =>
        quotasByNamespace(subject, unit, kind),
      ),
    ),
  ),
  summary("read_per_namespace", "Bytes per read, by first name", (_, subject) => trafficByNamespace(subject, "reads")),
  summary("write_per_namespace", "Bytes per write, by first name", (_, subject) =>
    trafficByNamespace(subject, "writes"),
  ),

  gauge("disk_stalled_ms", "Ms that the oldest fsync under way has waited", ({ database }) =>
    Math.floor(database.diskStalledMs),
  ),
  summary("readlatency", "Ms per read or ping", ({ clients }) => clients.stats.counters.readLatencyMs),
  summary("updatelatency", "Ms per write or sync", ({ clients }) => clients.stats.counters.updateLatencyMs),
  summary("fsynctime", "Ms per fsync of the txn log", ({ database }) => database.stats.fsyncMs),
  summary("snapshottime", "Ms per snapshot", ({ database }) => database.stats.snapshotMs),
  summary("election_time", "Ms until a leader was chosen", ({ elections }) => elections?.electionMs),
  summary("client_hold_time", "Ms that clients were held, per election", ({ elections }) => elections?.heldMs),
  counter(
    "held_writes_answered",
    "Held writes that a new leader's history answered",
    ({ elections }) => elections?.answeredWrites,
  ),
  counter(
    "held_writes_resent",
    "Held writes that were sent to a new leader",
    ({ elections }) => elections?.resentWrites,
  ),
  summary("unavailable_time", "Ms without serving, per election", ({ elections }) => elections?.outageMs),
  summary("leader_unavailable_time", "The same, per election won", ({ elections }) => elections?.leaderOutageMs),
  summary("follower_sync_time", "Ms per sync as a follower", ({ elections }) => elections?.syncMs.follower),
  summary("observer_sync_time", "Ms per sync as an observer", ({ elections }) => elections?.syncMs.observer),
  summary("quorum_ack_latency", "Ms from a proposal to its commit", ({ elections }) => elections?.quorumAckMs),
];

/** The summaries for which ZooKeeper's `mntr` has percentiles. */
const WITH_PERCENTILES = new Set(["readlatency", "updatelatency", "quorum_ack_latency"]);
const PERCENTILES = Object.entries({ p50: 0.5, p95: 0.95, p99: 0.99, p999: 0.999 });

const PEER_STATES = {
  leader: "leading - broadcast",
  follower: "following - broadcast",
  observer: "observing - broadcast",
  looking: "looking",
  "read-only": undefined,
  standalone: undefined,
} as const;

/** The keys of `monitor`, which `mntr` prints with the prefix `zk_`. */
export function monitorValues(subject: Subject): Record<string, string | number | undefined> {
  const { replica } = subject;
  const values: Record<string, string | number | undefined> = {
    version: FULL_VERSION,
    server_state: replica.mode,
    peer_state: PEER_STATES[replica.mode],
  };
  for (const metric of METRICS) {
    for (const [key, figure] of figuresOf(metric, subject)) {
      const name = key === undefined ? metric.name : `${key}_${metric.name}`;
      Object.assign(values, typeof figure === "number" ? { [name]: figure } : summaryValues(name, figure));
    }
  }
  return values;
}

function summaryValues(name: string, summary: Summary): Record<string, number> {
  const values = {
    [`avg_${name}`]: rounded(summary.mean),
    [`min_${name}`]: Math.floor(summary.min),
    [`max_${name}`]: Math.floor(summary.max),
    [`cnt_${name}`]: summary.count,
    [`sum_${name}`]: Math.floor(summary.total),
  };
  if (!(summary instanceof Timings && WITH_PERCENTILES.has(name))) return values;
  for (const [prefix, fraction] of PERCENTILES)
    values[`${prefix}_${name}`] = Math.round(summary.quantile(fraction)) || 0;
  return values;
}

export function isSyncedObserver(link: LearnerHandler): boolean {
  return link.isObserver && link.step === "upToDate";
}

function countLearners(replica: Replica, test: (link: LearnerHandler) => boolean): number | undefined {
  return learnersOf(replica)?.filter(test).length;
}

/** A leader numbers its txns from 1, so the zxid counts them. */
function txnsLed(replica: Replica, zxid: Zxid): number | undefined {
  if (!replica.peer) return undefined;
  return leadership(replica) && epochOf(zxid) === replica.database.currentEpoch ? counterOf(zxid) : 0;
}
