/** `wchs`, `wchc` and `wchp`. Watches come and go while a long report is written, so it is not of one instant. */

import { hex, type SessionId } from "../../base/zxid.ts";
import type { Replica } from "../server/replica.ts";
import { mapLazily, oneLine, type Work } from "./output.ts";

export function* watchSummary(
  replica: Replica,
): Work<Record<"num_connections" | "num_paths" | "num_total_watches", number>> {
  const summary = { num_connections: replica.clients.watches.watcherCount, num_paths: 0, num_total_watches: 0 };
  for (const [, sessions] of watchesByPath(replica)) {
    summary.num_paths++;
    summary.num_total_watches += sessions.length;
    yield "";
  }
  return summary;
}

export function* watchesByPath({ clients: { watches } }: Replica): Generator<[string, SessionId[]]> {
  // A watch that is set again goes to the end of the table, which a slow reader might never reach.
  let left = watches.count;
  for (const [path, watchers] of watches.byPath()) {
    if (left-- === 0) return;
    yield [path, watchers.map((watcher) => watcher.sessionId)];
  }
}

export function watchesBySession({ clients }: Replica): Iterable<[SessionId, string[]]> {
  return mapLazily(clients.watches.byWatcher(), ([watcher, paths]) => [watcher.sessionId, paths]);
}

export function* summaryLines(replica: Replica): Generator<string> {
  const summary = yield* watchSummary(replica);
  yield `${summary.num_connections} connections watching ${summary.num_paths} paths\n`;
  yield `Total watches:${summary.num_total_watches}\n`;
}

export function* byPathLines(replica: Replica): Generator<string> {
  for (const [path, sessions] of watchesByPath(replica)) {
    yield `${oneLine(path)}\n`;
    for (const session of sessions) yield `\t${hex(session)}\n`;
  }
  yield "\n";
}

export function* bySessionLines(replica: Replica): Generator<string> {
  for (const [session, paths] of watchesBySession(replica)) {
    yield `${hex(session)}\n`;
    for (const path of paths) yield `\t${oneLine(path)}\n`;
  }
  yield "\n";
}
