/** `cons`, `crst`, and the list of clients in `stat`. */

import { hex } from "../../base/zxid.ts";
import { Op } from "../../protocol/codes.ts";
import { javaAddressText } from "../config/hosts.ts";
import type { Connection } from "../frontend/connection.ts";
import { ConnectionTraffic } from "../frontend/stats.ts";
import type { Replica } from "../server/replica.ts";
import { type JsonObject, mapLazily } from "./output.ts";
import { sessionUserOf } from "./views/sessions.ts";

/** From FinalRequestProcessor. Any other is "NA". */
const OP_NAMES: Readonly<Record<number, string>> = {
  [Op.ping]: "PING",
  [Op.createSession]: "SESS",
  [Op.closeSession]: "CLOS",
  [Op.multi]: "MULT",
  [Op.multiRead]: "MLTR",
  [Op.create]: "CREA",
  [Op.create2]: "CREA",
  [Op.createTTL]: "CREA",
  [Op.createContainer]: "CREA",
  [Op.delete]: "DELE",
  [Op.setData]: "SETD",
  [Op.reconfig]: "RECO",
  [Op.setACL]: "SETA",
  [Op.sync]: "SYNC",
  [Op.check]: "CHEC",
  [Op.exists]: "EXIS",
  [Op.getData]: "GETD",
  [Op.setWatches]: "SETW",
  [Op.setWatches2]: "STW2",
  [Op.addWatch]: "ADDW",
  [Op.getACL]: "GETA",
  [Op.getChildren]: "GETC",
  [Op.getChildren2]: "GETC",
  [Op.getAllChildrenNumber]: "GETACN",
  [Op.checkWatches]: "CHKW",
  [Op.removeWatches]: "REMW",
  [Op.whoAmI]: "HOMI",
  [Op.getEphemerals]: "GETE",
};

export type Detail = "brief" | "full";

export function* connectionLines(replica: Replica, detail: Detail): Generator<string> {
  for (const connection of [...replica.clients.connections.all]) {
    const brief = briefFacts(connection);
    let line = ` /${brief.remote_socket_address}[${brief.interest_ops}](queued=${brief.outstanding_requests}`;
    line += `,recved=${brief.packets_received},sent=${brief.packets_sent}`;
    if (detail === "full" && connection.session) {
      const facts = sessionFacts(connection);
      line += `,sid=${hex(facts.session_id)},lop=${facts.last_operation},est=${facts.established}`;
      line += `,to=${facts.session_timeout}${facts.last_cxid < 0 ? "" : `,lcxid=0x${facts.last_cxid.toString(16)}`}`;
      line += `,lzxid=${hex(facts.last_zxid)},lresp=${facts.last_response_time},llat=${facts.last_latency}`;
      line += `,minlat=${facts.min_latency},avglat=${facts.avg_latency},maxlat=${facts.max_latency}`;
      // Only grants bring this field, so no tool that was written for ZooKeeper's ensembles meets it.
      const user = replica.tree.grants && sessionUserOf(replica, facts.session_id);
      if (user) line += `,user=${encodeURIComponent(user)}`;
    }
    yield `${line})\n`;
  }
  yield "\n";
}

export function connectionsJson({ clients }: Replica, detail: Detail): JsonObject {
  const list = (isSecure: boolean) =>
    mapLazily(
      [...clients.connections.all].filter((connection) => connection.isSecure === isSecure),
      (connection) => ({ ...briefFacts(connection), ...(detail === "full" ? sessionFacts(connection) : {}) }),
    );
  return { connections: list(false), secure_connections: list(true) };
}

export function resetConnections({ clients }: Replica): void {
  for (const connection of clients.connections.all) {
    connection.traffic = new ConnectionTraffic();
    connection.traffic.lastOp = Op.error;
  }
}

function briefFacts({ stream, session, traffic }: Connection) {
  return {
    remote_socket_address: javaAddressText(stream.remote),
    // Java's OP_READ, which a connection that has sent a four-letter word no longer has.
    interest_ops: !session && traffic.received > 0 ? 0 : 1,
    outstanding_requests: session?.outstanding ?? 0,
    packets_received: traffic.received,
    packets_sent: traffic.sent,
  };
}

function sessionFacts({ session, openedAtMs, traffic }: Connection) {
  const { latencyMs } = traffic;
  return {
    session_id: session?.sessionId ?? 0n,
    last_operation: OP_NAMES[session ? traffic.lastOp : Op.error] ?? "NA",
    established: openedAtMs,
    session_timeout: session?.timeoutMs ?? 0,
    last_cxid: traffic.lastXid,
    last_zxid: traffic.lastZxid,
    last_response_time: Math.floor(traffic.lastReplyMs),
    last_latency: Math.floor(latencyMs.last),
    min_latency: Math.floor(latencyMs.min),
    avg_latency: Math.floor(latencyMs.mean),
    max_latency: Math.floor(latencyMs.max),
  };
}
