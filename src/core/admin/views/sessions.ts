import { hex, type SessionId } from "../../../base/zxid.ts";
import { javaAddressText } from "../../config/hosts.ts";
import type { Replica } from "../../server/replica.ts";
import type { Work } from "../output.ts";
import { isListable } from "./access.ts";
import type { ConnectionView, EphemeralPage, SessionPage, SessionRow, SessionView } from "./answers.ts";
import { FirstItems } from "./first-items.ts";

const PAGE_ROWS = 100;
const SCAN_RUN = 1024;

/** The connections of other members, by session id. */
export type Elsewhere = ReadonlyMap<string, ConnectionView>;

/** A session that has ended, or never was, has no timeout. */
export function sessionView({ tree, clients, config }: Replica, id: SessionId): SessionView {
  const attached = clients.admission.attached.get(id);
  return {
    id: hex(id),
    timeoutMs: tree.sessions.get(id) ?? clients.localSessions.sessions.get(id)?.timeoutMs,
    openedOn: Number(BigInt.asUintN(64, id) >> 56n),
    connection: attached && { server: config.serverId, client: javaAddressText(attached.connection.stream.remote) },
  };
}

export function sessionRow(replica: Replica, id: SessionId): SessionRow {
  return { ...sessionView(replica, id), ephemerals: replica.tree.store.ephemerals.of(id).length };
}

/** In hex, as logs have it, or in decimal, as Stats and the JSON commands have it. */
export function parseSessionId(text: string): SessionId | undefined {
  const digits = text.trim();
  return /^(?:0x[\da-f]{1,16}|-?\d{1,20})$/i.test(digits) ? BigInt.asIntN(64, BigInt(digits)) : undefined;
}

/** The ensemble's sessions and this server's local ones, in order of id. */
export function* sessionPage(replica: Replica, filter: string, after: string, elsewhere: Elsewhere): Work<SessionPage> {
  const { tree, clients } = replica;
  const matches = matcher(replica, filter, elsewhere);
  const first = new FirstItems<readonly [string, SessionId]>(PAGE_ROWS, ([a], [b]) => (a < b ? -1 : 1));
  let matching = 0;
  const ids = [...tree.sessions.keys(), ...clients.localSessions.sessions.keys()];
  for (const [index, id] of ids.entries()) {
    const text = hex(id);
    if (text > after && matches(id)) {
      matching++;
      first.offer([text, id]);
    }
    if (index % SCAN_RUN === SCAN_RUN - 1) yield "";
  }
  const sessions = first.sorted().map(([text, id]) => {
    const row = sessionRow(replica, id);
    return { ...row, connection: row.connection ?? elsewhere.get(text) };
  });
  return { sessions, remaining: matching - sessions.length };
}

export function ephemeralPage(replica: Replica, session: SessionId, skipped: number): EphemeralPage {
  const { store } = replica.tree;
  const all = store.ephemerals.of(session);
  const listable = all.filter((node) => isListable(replica, node));
  return {
    paths: listable.slice(skipped, skipped + PAGE_ROWS).map((node) => store.pathText(node)),
    remaining: Math.max(0, listable.length - skipped - PAGE_ROWS),
    hidden: all.length - listable.length,
  };
}

/** A whole id in any form, or a part of the id or the client as the page shows them. */
function matcher(replica: Replica, filter: string, elsewhere: Elsewhere): (id: SessionId) => boolean {
  // Java writes a slash before an address.
  const part = filter.trim().toLowerCase().replace(/^\//, "");
  if (part === "") return () => true;
  const wholeId = parseSessionId(part);
  return (id) => {
    const session = sessionView(replica, id);
    const at = session.connection ?? elsewhere.get(session.id);
    const client = at ? `${at.client} at server ${at.server}` : `opened on server ${session.openedOn}`;
    return id === wholeId || session.id.includes(part) || client.includes(part);
  };
}
