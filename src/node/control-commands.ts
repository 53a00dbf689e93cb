import type { Socket } from "node:net";
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { hex } from "../base/zxid.ts";
import { measureActivity } from "../core/admin/insight/activity.ts";
import { ownerOf } from "../core/admin/views/access.ts";
import { clientOf } from "../core/admin/views/sessions.ts";
import type { Replica } from "../core/server/replica.ts";
import type { FrozenTree } from "../core/state/tree/tree.ts";
import { snapshotSlices } from "../core/storage/snapshot/format.ts";
import { Op } from "../protocol/codes.ts";
import { Reader } from "../protocol/jute.ts";
import { ENDING_TIMEOUT_MS } from "../protocol/txn-header.ts";
import { noteBackup } from "./backups.ts";
import { type ControlCommand, type ControlCommands, refuseControl, serveControl } from "./control-socket.ts";
import { dataFilesCommand } from "./history/data-files.ts";
import { historyCommand } from "./history/over-network.ts";
import { printable } from "./log.ts";
import { readJournal } from "./session-journal.ts";

const POLL_MS = 10;
const END_SESSION_TIMEOUT_MS = 10_000;
const MAX_REMEMBERED_ENDINGS = 1000;
const TRANSFER_TIMEOUT_MS = 30_000;
/** A frozen tree keeps a copy of each node that changes, so their number is not open-ended. */
const MAX_BACKUPS = 2;

/** These change nothing and show no data, and other commands poll them. */
const UNAUDITED = ["mode", "committed", "busy", "certificate"];
/** The words of any other command may be secret. */
const AUDITED_WITH_WORDS = ["transfer-leader", "end-session", "history"];

/** What an operator may ask of a server. Whoever calls one of these has made sure that the caller is one. */
export function controlCommands(replica: Replica, more: ControlCommands = {}): ControlCommands {
  const commands: ControlCommands = {
    ...more,
    backup: backupCommand(replica),
    "backed-up": () => noteBackup(replica.config.dataDir).then(() => ({ text: "" })),
    "transfer-leader": transferCommand(replica),
    mode: async () => ({ text: replica.mode }),
    committed: committedCommand(replica),
    busy: () =>
      new Promise((resolve) =>
        measureActivity(ownerOf(replica), (activity) => resolve({ text: JSON.stringify(activity) })),
      ),
    "end-session": endSessionCommand(replica),
    history: historyCommand(replica),
    "data-files": dataFilesCommand(replica),
    "session-journal": async () => ({ text: "", body: [Buffer.from(await readJournal(replica.config.dataDir))] }),
  };
  return Object.fromEntries(Object.entries(commands).map(([name, command]) => [name, audited(replica, name, command)]));
}

function audited({ clients: { audit } }: Replica, operation: string, command: ControlCommand): ControlCommand {
  if (!audit || UNAUDITED.includes(operation)) return command;
  return async (words, closed, caller) => {
    const shown = AUDITED_WITH_WORDS.includes(operation) && words.length > 0 && { arguments: words.join(" ") };
    let result = "failure";
    try {
      const answer = await command(words, closed, caller);
      result = "success";
      return answer;
    } finally {
      audit.command(caller.user, caller.ip, { operation, ...shown, result });
    }
  };
}

/** Serves the commands to a connection on a client port, if `subject`, of its certificate, is the super user's. */
export function serveOperator(
  { config, clients, ports }: Replica,
  commands: ControlCommands,
): (socket: Socket, ip: string, subject: string | undefined) => void {
  return (socket, ip, subject) => {
    if (subject !== undefined && subject === config.security.x509SuperUser) {
      serveControl(socket, { user: subject, ip }, commands, ports.log);
      return;
    }
    clients.audit?.command(subject ?? "", ip, { operation: "operatorCommand", result: "failure" });
    const who = subject === undefined ? "A caller without a certificate" : printable(subject);
    refuseControl(socket, `${who} is no operator. That takes the certificate of X509AuthenticationProvider.superUser`);
  };
}

/** Answers with the zxid of the committed state, and then its snapshot. */
function backupCommand(replica: Replica): ControlCommand {
  const { config, ports } = replica;
  let running = 0;

  async function* slices(state: FrozenTree): AsyncGenerator<Buffer> {
    for (const slice of snapshotSlices(state, config.digestEnabled ? "digest" : "unverified")) {
      yield Buffer.from(slice);
      await nextTurn();
    }
    ports.log.info("Sent a backup", { zxid: hex(state.zxid) });
  }

  return async (_words, closed) => {
    if (running >= MAX_BACKUPS) throw new Error(`${MAX_BACKUPS} other backups are running`);
    running++;
    closed.addEventListener("abort", () => running--);
    const state = await freezeCommitted(replica);
    if (closed.aborted) state.close();
    closed.addEventListener("abort", () => state.close());
    return { text: hex(state.zxid), body: slices(state) };
  };
}

/** Answers with a zxid up to which this member's log is known to be committed. */
function committedCommand(replica: Replica): ControlCommand {
  return async () => {
    const state = await freezeCommitted(replica);
    state.close();
    return { text: hex(state.zxid) };
  };
}

function freezeCommitted(replica: Replica): Promise<FrozenTree> {
  return new Promise((resolve, reject) =>
    replica.freezeCommitted((state) => (state instanceof Error ? reject(state) : resolve(state))),
  );
}

/** `transfer-leader [ID]`. It answers once this member serves under the new leader, or is it. */
function transferCommand(replica: Replica): ControlCommand {
  return async ([id]) => {
    const { peer, hub, ports } = replica;
    if (!peer) throw new Error("the server is standalone");
    const before = peer.leaderId;
    if (before === undefined) throw new Error("the server has no leader");
    const target = id === undefined ? undefined : Number(id);
    if (target !== undefined && !(Number.isSafeInteger(target) && target >= 0)) throw new Error("that is no server id");
    if (target === before) return { text: `Server ${before} leads already` };

    const leader = await new Promise<number>((resolve, reject) => {
      const finish = (result: number | string): void => {
        timeout.cancel();
        stopListening();
        if (typeof result === "number") resolve(result);
        else reject(new Error(result));
      };
      const timeout = ports.clock.after(TRANSFER_TIMEOUT_MS, () =>
        finish(`no new leader after ${TRANSFER_TIMEOUT_MS / 1000} s`),
      );
      const stopListening = hub.listen({ established: finish });
      peer.requestTransfer(target, finish);
    });
    if (leader === before || leader !== (target ?? leader)) {
      throw new Error(`the handover did not go through, and an election chose server ${leader}`);
    }
    return { text: `Server ${leader} leads, in place of server ${before}` };
  };
}

/**
 * Ends a session as an expiry does, through any member and under any leader: with a closeSession that its client did
 * not send. Answers with the number of ephemeral nodes that it had.
 */
function endSessionCommand(replica: Replica): ControlCommand {
  return async ([id = ""], _closed, { user }) => {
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
    const [oldest = 0n] = clients.endedByOperators.set(sessionId, user).keys();
    if (clients.endedByOperators.size > MAX_REMEMBERED_ENDINGS) clients.endedByOperators.delete(oldest);
    for (let waitedMs = 0; replica.tree.sessions.has(sessionId); waitedMs += POLL_MS) {
      // A session with very many ephemerals may take longer, once the leader has begun.
      const isUnderWay = replica.tree.sessions.get(sessionId) === ENDING_TIMEOUT_MS && clients.route.leader;
      if (waitedMs > END_SESSION_TIMEOUT_MS && !isUnderWay)
        throw new Error("The leader has not ended the session. Try again");
      await sleep(POLL_MS);
    }
    ports.log.warn("An operator ended a session", { ...fields, user });
    return { text: `${ephemerals}` };
  };
}
