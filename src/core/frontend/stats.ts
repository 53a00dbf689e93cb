import { Summary, Timings } from "../../base/summary.ts";
import type { Zxid } from "../../base/zxid.ts";
import { Op } from "../../protocol/codes.ts";

/** The traffic of one connection or of a whole server. To reset it, make a new one. */
export class Traffic {
  received = 0;
  sent = 0;
  /** From a request's arrival until its reply is ready. */
  readonly latencyMs = new Summary();
}

/** Adds the latest request that was answered, for `cons`. */
export class ConnectionTraffic extends Traffic {
  lastOp: number = Op.createSession;
  lastXid = -1;
  lastZxid: Zxid = -1n;
  lastReplyMs = 0;
}

export class ClientStats {
  traffic = new Traffic();
  readonly counters = new ClientCounters();
}

/** Since the server started. They are never reset. */
export class ClientCounters {
  readonly readLatencyMs = new Timings();
  /** They are among the reads too. */
  readonly pingLatencyMs = new Summary();
  readonly updateLatencyMs = new Timings();
  accepted = 0;
  /** For `maxClientCnxns` or `maxCnxns`. */
  rejected = 0;
  /** Closed for making the server hold too much. */
  flooding = 0;
  /** Closed for a malformed or oversized packet. */
  malformed = 0;
  /** Closed by the client, or by the network, and not after a closeSession or a four-letter word. */
  dropped = 0;
  handshakes = 0;
  authFailed = 0;
  bytesReceived = 0;
  bytesSent = 0;
}
