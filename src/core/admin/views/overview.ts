/** What the dashboard asks for every second. */

import { VERSION } from "../../../base/version.ts";
import { hex } from "../../../base/zxid.ts";
import { shownZxid, uptimeMs } from "../subject.ts";
import { seesAll, userNameOf, type Viewer } from "./access.ts";
import type { Overview } from "./answers.ts";

export function overview(viewer: Viewer, isProxied: boolean): Overview {
  const { replica, caller = [] } = viewer;
  const [name, isOperator] = [userNameOf(replica, caller), seesAll(viewer)];
  const ends = replica.certificateEnds?.();
  const { config, clients, tree } = replica;
  const { readLatencyMs, updateLatencyMs, pingLatencyMs } = clients.stats.counters;
  const { stats } = replica.database;
  return {
    visitor: name === undefined ? undefined : { name, isOperator, mayAct: isOperator && isProxied },
    isLocked: tree.grants !== undefined,
    certificateEndsMs: ends && { member: ends.member, authority: ends.authority },
    expiry: replica.expiry,
    version: VERSION,
    serverId: config.serverId,
    mode: replica.mode,
    uptimeMs: uptimeMs(replica),
    zxid: hex(shownZxid(replica)),
    nodes: tree.nodeCount,
    dataBytes: tree.approximateDataBytes,
    sessions: tree.sessions.size + clients.localSessions.sessions.size,
    connections: clients.connections.all.size,
    watches: clients.watches.count,
    freeDiskBytes: replica.ports.disk.space(config.dataLogDir)?.freeBytes,
    digestMismatches: tree.digestMismatches,
    trouble: replica.trouble,
    txns: stats.loggedTxns,
    // ZooKeeper's figure for reads includes pings.
    reads: { count: readLatencyMs.count - pingLatencyMs.count, totalMs: readLatencyMs.total - pingLatencyMs.total },
    pings: { count: pingLatencyMs.count, totalMs: pingLatencyMs.total },
    writes: { count: updateLatencyMs.count, totalMs: updateLatencyMs.total },
    fsyncs: { count: stats.fsyncMs.count, totalMs: stats.fsyncMs.total },
    elections: replica.elections?.recent.toReversed() ?? [],
  };
}
