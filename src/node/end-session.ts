import { setTimeout as sleep } from "node:timers/promises";
import { hex } from "../base/zxid.ts";
import { clientOf } from "../core/admin/insight/activity.ts";
import type { Replica } from "../core/server/replica.ts";
import { Op } from "../protocol/codes.ts";
import { Reader } from "../protocol/jute.ts";
import { ENDING_TIMEOUT_MS } from "../protocol/txn-header.ts";
import { freezeCommitted } from "./backup-service.ts";
import type { ControlCommand } from "./control-socket.ts";

const POLL_MS = 10;
const PATIENCE_MS = 10_000;

/**
 * Ends a session as an expiry does, through any member and under any leader: with a closeSession that its client did
 * not send. Answers with the number of ephemeral nodes that it had.
 */
export function endSessionCommand(replica: Replica): ControlCommand {
  return async ([id = ""]) => {
    const sessionId = BigInt.asIntN(64, BigInt(id));
    const { clients, ports } = replica;
    // A session that was opened a moment ago on another member must be known here.
    (await freezeCommitted(replica)).close();
    const fields = { session: hex(sessionId), client: clientOf(replica, sessionId) ?? "elsewhere" };
    const ephemerals = replica.tree.store.ephemerals.of(sessionId).length;
    if (clients.localSessions.sessions.delete(sessionId)) {
      clients.admission.attached.get(sessionId)?.connection.close();
    } else if (!replica.tree.sessions.has(sessionId)) {
      throw new Error(`There is no session ${hex(sessionId)}. A local session is known only to its own member`);
    } else if (clients.route.leader) {
      clients.route.leader.submit({ sessionId, cxid: 0, op: Op.closeSession, body: new Reader(), identities: [] });
    } else {
      throw new Error("This member serves no clients. Ask another");
    }
    for (let waitedMs = 0; replica.tree.sessions.has(sessionId); waitedMs += POLL_MS) {
      // A session with very many ephemerals may take longer, once the leader has begun.
      const isUnderWay = replica.tree.sessions.get(sessionId) === ENDING_TIMEOUT_MS && clients.route.leader;
      if (waitedMs > PATIENCE_MS && !isUnderWay) throw new Error("The leader has not ended the session. Try again");
      await sleep(POLL_MS);
    }
    ports.log.warn("An operator ended a session", fields);
    return { text: `${ephemerals}` };
  };
}
