import { hex, type SessionId } from "../../../base/zxid.ts";
import { ANYONE } from "../../auth/users.ts";
import { javaAddressText } from "../../config/hosts.ts";
import type { Replica } from "../../server/replica.ts";
import type { Work } from "../output.ts";
import { isConfined, isListable, userNameOf, type Viewer } from "./access.ts";
import type { ConnectionView, EphemeralPage, SessionPage, SessionRow, SessionView } from "./answers.ts";
import { PAGE_ROWS, PagePicker } from "./pages.ts";

const SCAN_RUN = 1024;

/** The connections of other members, by session id. */
export type Elsewhere = ReadonlyMap<string, ConnectionView>;

export function clientOf({ clients }: Replica, sessionId: SessionId): string | undefined {
  const remote = clients.admission.attached.get(sessionId)?.connection.stream.remote;
  return remote && `${remote.host.includes(":") ? `[${remote.host}]` : remote.host}:${remote.port}`;
}

/** On a locked ensemble, for a session that is connected here. */
export function sessionUserOf(replica: Replica, sessionId: SessionId): string | undefined {
  const identities = replica.clients.admission.attached.get(sessionId)?.auth.identities;
  return replica.tree.grants && identities && userNameOf(replica, identities);
}

/** A session that has ended, or never was, has no timeout. */
export function sessionView(replica: Replica, id: SessionId): SessionView {
  const { tree, clients, config } = replica;
  const attached = clients.admission.attached.get(id);
  return {
    id: hex(id),
    timeoutMs: tree.sessions.get(id) ?? clients.localSessions.sessions.get(id)?.timeoutMs,
    openedOn: Number(BigInt.asUintN(64, id) >> 56n),
    connection: attached && {
      server: config.serverId,
      client: javaAddressText(attached.connection.stream.remote),
      user: sessionUserOf(replica, id),
    },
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
export function* sessionPage(viewer: Viewer, filter: string, after: string, elsewhere: Elsewhere): Work<SessionPage> {
  const { replica } = viewer;
  const { tree, clients } = replica;
  const matches = matcher(replica, filter, elsewhere);
  const picker = new PagePicker<readonly [text: string, id: SessionId]>(
    [after, 0n],
    ([a], [b]) => (a > b ? 1 : a === b ? 0 : -1),
    ([text]) => text,
  );
  const ids = [...tree.sessions.keys(), ...clients.localSessions.sessions.keys()];
  for (const [index, id] of ids.entries()) {
    if (matches(id) && isSessionInSight(viewer, id, elsewhere)) picker.offer([hex(id), id]);
    if (index % SCAN_RUN === SCAN_RUN - 1) yield "";
  }
  const { items, ...page } = picker.page();
  const sessions = items.map(([text, id]) => {
    const row = sessionRow(replica, id);
    return { ...row, connection: row.connection ?? elsewhere.get(text) };
  });
  return { ...page, sessions };
}

/** Only the member that a session is connected to knows its user. */
export function isSessionInSight(viewer: Viewer, id: SessionId, elsewhere: Elsewhere): boolean {
  return !isConfined(viewer) || isOwn(viewer, sessionView(viewer.replica, id).connection ?? elsewhere.get(hex(id)));
}

export function isOwn({ replica, caller = [] }: Viewer, connection: ConnectionView | undefined): boolean {
  return (
    connection?.user !== undefined && connection.user !== ANYONE && connection.user === userNameOf(replica, caller)
  );
}

export function ephemeralPage(viewer: Viewer, session: SessionId, skipped: number): EphemeralPage {
  const { store } = viewer.replica.tree;
  const all = store.ephemerals.of(session);
  const listable = all.filter((node) => isListable(viewer, node));
  const start = skipped < listable.length ? skipped : Math.max(0, listable.length - PAGE_ROWS);
  return {
    paths: listable.slice(start, start + PAGE_ROWS).map((node) => store.pathText(node)),
    remaining: Math.max(0, listable.length - start - PAGE_ROWS),
    next: `${start + PAGE_ROWS}`,
    previous: start === 0 ? undefined : `${Math.max(0, start - PAGE_ROWS) || ""}`,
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
    const client = at
      ? `${at.user?.toLowerCase() ?? ""} ${at.client} at server ${at.server}`
      : `opened on server ${session.openedOn}`;
    return id === wholeId || session.id.includes(part) || client.includes(part);
  };
}
