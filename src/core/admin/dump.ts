/** `dump`: sessions by the time of their expiry, their ephemerals, and connections. */

import { hex, type SessionId } from "../../base/zxid.ts";
import { javaAddressText } from "../config/hosts.ts";
import type { Replica } from "../server/replica.ts";
import type { SessionTracker } from "../sessions/tracker.ts";
import type { Tree } from "../state/tree/tree.ts";
import { type JsonObject, LazyObject, mapLazily, oneLine } from "./output.ts";
import type { Viewer } from "./views/access.ts";
import { reportedPaths } from "./views/public-paths.ts";

/** Items with their deadlines, by the monotonic clock. */
type Deadlines<Item> = readonly (readonly [item: Item, deadlineMs: number])[];

export function* dumpLines(viewer: Viewer): Generator<string> {
  const { replica } = viewer;
  const { clients, writeProcessor, config, tree } = replica;
  yield "SessionTracker dump:\n";
  if (config.localSessionsEnabled && replica.roster) {
    yield* expiryLines(replica, "Local Session", deadlinesOf(clients.localSessions), hex);
    if (writeProcessor) yield "Global ";
  }
  if (writeProcessor) {
    yield* expiryLines(replica, "Session", deadlinesOf(writeProcessor.tracker), hex);
  } else {
    const sessions = [...tree.sessions].sort(([a], [b]) => (a < b ? -1 : 1));
    yield `Global Sessions(${sessions.length}):\n`;
    for (const [id, timeoutMs] of sessions) yield `${hex(id)}\t${timeoutMs}ms\n`;
  }

  const owners = [...tree.ephemeralOwners()];
  yield `ephemeral nodes dump:\nSessions with Ephemerals (${owners.length}):\n`;
  for (const owner of owners) {
    yield `${hex(owner)}:\n`;
    for (const path of reportedPaths(viewer, ephemeralPaths(tree, owner)))
      yield path === undefined ? "" : `\t${oneLine(path)}\n`;
  }

  yield "Connections dump:\n";
  const connections = [...clients.connections.all].map((each) => [each, each.idleDeadlineMs] as const);
  yield* expiryLines(replica, "Connections", connections, ({ stream, session }) => {
    return `ip: /${javaAddressText(stream.remote)} sessionId: ${hex(session?.sessionId ?? 0n)}`;
  });
}

export function dumpJson(viewer: Viewer): JsonObject {
  const { writeProcessor, config, tree } = viewer.replica;
  const ephemerals = mapLazily(
    [...tree.ephemeralOwners()],
    (owner) => [owner, reportedPaths(viewer, ephemeralPaths(tree, owner))] as const,
  );
  return {
    expiry_time_to_session_ids: new LazyObject(
      writeProcessor ? byTick(deadlinesOf(writeProcessor.tracker), config.tickMs) : [],
    ),
    session_id_to_ephemeral_paths: new LazyObject(ephemerals),
  };
}

/** Txns are applied between slices, and may delete a node or give its id to another. It is then undefined. */
export function* ephemeralPaths({ store }: Tree, owner: SessionId): Generator<string | undefined> {
  const { nodes } = store;
  for (const node of store.ephemerals.of(owner)) {
    yield nodes.records.isInUse(node) && nodes.stat(node).owner === owner ? store.pathText(node) : undefined;
  }
}

function deadlinesOf(tracker: SessionTracker): Deadlines<SessionId> {
  return [...tracker.sessions].map(([id, { deadlineMs }]) => [id, deadlineMs]);
}

function* expiryLines<Item>(
  { config, ports: { clock } }: Replica,
  title: string,
  deadlines: Deadlines<Item>,
  describe: (item: Item) => string,
): Generator<string> {
  const sets = byTick(deadlines, config.tickMs);
  const toWallMs = clock.wallMs() - clock.monotonicMs();
  yield `${title} Sets (${sets.length})/(${deadlines.length}):\n`;
  for (const [atMs, items] of sets) {
    yield `${items.length} expire at ${javaDate(atMs + toWallMs)}:\n`;
    for (const item of items) yield `\t${describe(item)}\n`;
  }
}

/** Earliest first. */
function byTick<Item>(deadlines: Deadlines<Item>, tickMs: number): [atMs: number, items: Item[]][] {
  const sets = new Map<number, Item[]>();
  for (const [item, deadlineMs] of deadlines) {
    const atMs = Math.ceil(deadlineMs / tickMs) * tickMs;
    const items = sets.get(atMs);
    if (items) items.push(item);
    else sets.set(atMs, [item]);
  }
  return [...sets].sort(([a], [b]) => a - b);
}

/** Fri Dec 25 20:51:12 UTC 2026 */
function javaDate(wallMs: number): string {
  const [weekday, day, month, year, time] = new Date(wallMs).toUTCString().split(/,? /);
  return `${weekday} ${month} ${day} ${time} UTC ${year}`;
}
