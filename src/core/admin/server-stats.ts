/** `srvr`, `stat`, `srst`, `conf` and `dirs`. */

import { basename } from "node:path";
import { Summary } from "../../base/summary.ts";
import { hex, hexDigits } from "../../base/zxid.ts";
import { plainClientOf } from "../config/member.ts";
import { Traffic } from "../frontend/stats.ts";
import type { Replica } from "../server/replica.ts";
import { DataDirectory } from "../storage/directory.ts";
import { type JsonObject, meanText, rounded, settingLines } from "./output.ts";
import { FULL_VERSION, type Subject, shownZxid, uptimeMs } from "./subject.ts";

export function* serverLines(replica: Replica, clientLines: Iterable<string> = []): Generator<string> {
  const { mode, clients, tree } = replica;
  const { received, sent, latencyMs } = clients.stats.traffic;
  const sizes = proposalSizes(replica);
  const figures = {
    "Latency min/avg/max": `${Math.floor(latencyMs.min)}/${meanText(latencyMs.mean)}/${Math.floor(latencyMs.max)}`,
    Received: received,
    Sent: sent,
    Connections: clients.connections.all.size,
    Outstanding: clients.throttle.outstanding,
    Zxid: hex(shownZxid(replica)),
    Mode: mode,
    "Node count": tree.nodeCount,
    ...(sizes && { "Proposal sizes last/min/max": Object.values(sizes).join("/") }),
  };
  yield `Zookeeper version: ${FULL_VERSION}\n`;
  if (mode === "read-only") yield "READ-ONLY mode; serving only read-only clients\n";
  yield* clientLines;
  yield* settingLines(figures, ": ");
}

export function serverJson(subject: Subject): JsonObject {
  const { replica } = subject;
  const { mode, clients, tree, database } = replica;
  const { received, sent, latencyMs } = clients.stats.traffic;
  const sizes = directorySizes(subject);
  return {
    version: FULL_VERSION,
    read_only: mode === "read-only",
    server_stats: {
      packets_sent: sent,
      packets_received: received,
      fsync_threshold_exceed_count: database.stats.slowFsyncCount,
      provider_null: false,
      server_state: mode,
      outstanding_requests: clients.throttle.outstanding,
      min_latency: Math.floor(latencyMs.min),
      avg_latency: rounded(latencyMs.mean),
      max_latency: Math.floor(latencyMs.max),
      data_dir_size: sizes.datadir_size,
      log_dir_size: sizes.logdir_size,
      last_processed_zxid: shownZxid(replica),
      num_alive_client_connections: clients.connections.all.size,
      uptime: uptimeMs(replica),
      auth_failed_count: clients.stats.counters.authFailed,
    },
    proposal_stats: proposalSizes(replica),
    node_count: tree.nodeCount,
  };
}

/** Undefined unless this server leads. Each is -1 before the first proposal. */
export function proposalSizes({ mode, writeProcessor }: Replica) {
  if (mode !== "leader" || !writeProcessor) return undefined;
  const { last, min, max } = writeProcessor.proposalBytes;
  return { last_buffer_size: last || -1, min_buffer_size: min || -1, max_buffer_size: max || -1 };
}

export function resetServerStats({ clients, writeProcessor }: Replica): void {
  clients.stats.traffic = new Traffic();
  if (writeProcessor) writeProcessor.proposalBytes = new Summary();
}

export function directorySizes({ replica, machine }: Subject) {
  const { snapshotDir, logDir } = directoriesOf(replica);
  const bytesIn = (directory: string): number => machine.files(directory).reduce((sum, file) => sum + file.bytes, 0);
  const snapshotBytes = bytesIn(snapshotDir);
  return { datadir_size: snapshotBytes, logdir_size: logDir === snapshotDir ? snapshotBytes : bytesIn(logDir) };
}

export function lastSnapshotJson({ replica, machine }: Subject): JsonObject {
  const directories = directoriesOf(replica);
  const snapshot = directories.snapshots().at(-1);
  const file = snapshot && machine.files(directories.snapshotDir).find(({ name }) => name === basename(snapshot.path));
  return { zxid: hexDigits(snapshot?.zxid ?? -1n), timestamp: file ? Math.floor(file.modifiedMs / 1000) : -1 };
}

/** It names each setting that it shows, so that no secret can slip in. */
export function* configurationLines(subject: Subject): Generator<string> {
  const { config, roster } = subject.replica;
  const settings = configurationJson(subject.replica);
  const sizes = directorySizes(subject);
  yield* settingLines({
    clientPort: settings.client_port,
    secureClientPort: config.secureClientAddress?.port ?? -1,
    dataDir: settings.data_dir,
    dataDirSize: sizes.datadir_size,
    dataLogDir: settings.data_log_dir,
    dataLogSize: sizes.logdir_size,
    tickTime: settings.tick_time,
    maxClientCnxns: settings.max_client_cnxns,
    minSessionTimeout: settings.min_session_timeout,
    maxSessionTimeout: settings.max_session_timeout,
    clientPortListenBacklog: settings.client_port_listen_backlog,
    serverId: settings.server_id,
  });
  if (!roster) return;
  yield* settingLines({
    initLimit: config.initLimit,
    syncLimit: config.syncLimit,
    electionAlg: 3,
    electionPort: roster.self.electionPort,
    quorumPort: roster.self.quorumPort,
    peerType: roster.isObserver ? 1 : 0,
  });
  yield `membership: \n${roster.committed.toString()}`;
}

export function configurationJson(replica: Replica) {
  const { config, roster } = replica;
  const { snapshotDir, logDir } = directoriesOf(replica);
  return {
    client_port: (plainClientOf(roster?.self, config.secureClientAddress) ?? config.clientAddress)?.port ?? -1,
    data_dir: snapshotDir,
    data_log_dir: logDir,
    tick_time: config.tickMs,
    max_client_cnxns: config.maxClientConnections,
    min_session_timeout: config.minSessionTimeoutMs,
    max_session_timeout: config.maxSessionTimeoutMs,
    server_id: roster ? config.serverId : 0,
    client_port_listen_backlog: config.clientListenBacklog ?? -1,
  };
}

function directoriesOf({ config, ports }: Replica): DataDirectory {
  return new DataDirectory(config, ports.disk);
}
