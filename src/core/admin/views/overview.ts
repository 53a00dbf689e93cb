/** What the dashboard asks for every second. Zxids and session ids are hex text, as a browser's JSON has no longs. */

import { VERSION } from "../../../base/version.ts";
import { hex } from "../../../base/zxid.ts";
import type { ElectionRecord } from "../../server/election-stats.ts";
import type { Mode, Replica } from "../../server/replica.ts";
import { type Subject, shownZxid, uptimeMs } from "../subject.ts";

/** Since the server started. */
export interface Tally {
  readonly count: number;
  readonly totalMs: number;
}

export interface Overview {
  readonly version: string;
  readonly serverId: number;
  readonly mode: Mode;
  readonly uptimeMs: number;
  readonly zxid: string;
  readonly nodes: number;
  readonly dataBytes: number;
  readonly sessions: number;
  readonly connections: number;
  readonly watches: number;
  readonly freeDiskBytes: number | undefined;
  readonly digestMismatches: number;
  /** Of the whole ensemble. */
  readonly txns: number;
  readonly reads: Tally;
  readonly writes: Tally;
  readonly fsyncs: Tally;
  /** Newest first. */
  readonly elections: readonly ElectionRecord[];
}

export function overview({ replica, machine }: Subject): Overview {
  const { config, clients, tree } = replica;
  const { readLatencyMs, updateLatencyMs } = clients.stats.counters;
  const { stats } = replica.database.storage;
  return {
    version: VERSION,
    serverId: config.serverId,
    mode: replica.mode,
    uptimeMs: uptimeMs(replica),
    zxid: hex(shownZxid(replica)),
    nodes: tree.nodeCount,
    dataBytes: tree.approximateDataBytes,
    sessions: sessionCount(replica),
    connections: clients.connections.all.size,
    watches: clients.watches.count,
    freeDiskBytes: machine.diskSpace(config.dataLogDir)?.freeBytes,
    digestMismatches: tree.digestMismatches,
    txns: stats.loggedTxns,
    reads: { count: readLatencyMs.count, totalMs: readLatencyMs.total },
    writes: { count: updateLatencyMs.count, totalMs: updateLatencyMs.total },
    fsyncs: { count: stats.fsyncCount, totalMs: stats.fsyncTotalMs },
    elections: replica.elections?.recent.toReversed() ?? [],
  };
}

function sessionCount({ tree, clients }: Replica): number {
  return tree.sessions.size + clients.localSessions.sessions.size;
}
