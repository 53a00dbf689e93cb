import { hex, type SessionId } from "../../../base/zxid.ts";
import { javaAddressText } from "../../config/hosts.ts";
import type { Replica } from "../../server/replica.ts";
import type { Work } from "../output.ts";
import { FirstItems } from "./first-items.ts";

const PAGE_SESSIONS = 100;
const SCAN_RUN = 4096;

export interface SessionView {
  readonly id: string;
  readonly timeoutMs: number | undefined;
  /** The server that made it, which its id tells. */
  readonly openedOn: number;
  /** Where it is connected now, if that is known. The host adds what other members tell. */
  connection: { readonly server: number; readonly client: string } | undefined;
}

export interface SessionPage {
  readonly sessions: readonly (SessionView & { readonly ephemerals: number })[];
  /** After this page. */
  readonly remaining: number;
}

export function sessionView({ tree, clients, config }: Replica, id: SessionId): SessionView {
  const attached = clients.admission.attached.get(id);
  return {
    id: hex(id),
    timeoutMs: tree.sessions.get(id) ?? clients.localSessions.sessions.get(id)?.timeoutMs,
    openedOn: Number(BigInt.asUintN(64, id) >> 56n),
    connection: attached && { server: config.serverId, client: javaAddressText(attached.connection.stream.remote) },
  };
}

/** The ensemble's sessions and this server's local ones, in order of id. */
export function* sessionPage(replica: Replica, contains: string, after: string): Work<SessionPage> {
  const { tree, clients } = replica;
  const first = new FirstItems<SessionId>(PAGE_SESSIONS);
  let matching = 0;
  const ids = [...tree.sessions.keys(), ...clients.localSessions.sessions.keys()];
  for (const [index, id] of ids.entries()) {
    const text = hex(id);
    if (text > after && text.includes(contains)) {
      matching++;
      first.offer(text, id);
    }
    if (index % SCAN_RUN === SCAN_RUN - 1) yield "";
  }
  const sessions = first
    .sorted()
    .map((id) => ({ ...sessionView(replica, id), ephemerals: tree.store.ephemerals.of(id).length }));
  return { sessions, remaining: matching - sessions.length };
}
