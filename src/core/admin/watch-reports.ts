/** `wchs`, `wchc` and `wchp`. Watches come and go while a long report is written, so it is not of one instant. */

import { hex, type SessionId } from "../../base/zxid.ts";
import type { Replica } from "../server/replica.ts";
import { mapLazily, oneLine, type Work } from "./output.ts";
import type { Viewer } from "./views/access.ts";
import { reportedPath, reportedPaths } from "./views/public-paths.ts";

export function* watchSummary(
  replica: Replica,
): Work<Record<"num_connections" | "num_paths" | "num_total_watches", number>> {
  const { paths, watches } = yield* replica.clients.watches.totals();
  return { num_connections: replica.clients.watches.watcherCount, num_paths: paths, num_total_watches: watches };
}

/** Paths that are cut to the same text make one entry, at the end. */
export function* watchesByPath(viewer: Viewer): Generator<[string, Iterable<SessionId>] | undefined> {
  const cut = new Map<string, Set<SessionId>>();
  for (const entry of viewer.replica.clients.watches.byPath()) {
    const path = entry && reportedPath(viewer, entry[0]);
    const sessions = entry?.[1].map((each) => each.sessionId) ?? [];
    if (path?.endsWith("/*")) {
      const all = cut.get(path) ?? new Set();
      for (const session of sessions) all.add(session);
      cut.set(path, all);
      yield undefined;
    } else {
      yield path === undefined ? undefined : [path, sessions];
    }
  }
  yield* cut;
}

export function watchesBySession(viewer: Viewer): Iterable<[SessionId, Iterable<string | undefined>]> {
  return mapLazily(viewer.replica.clients.watches.byWatcher(), ([watcher, paths]) => [
    watcher.sessionId,
    reportedPaths(viewer, paths),
  ]);
}

export function* summaryLines(replica: Replica): Generator<string> {
  const summary = yield* watchSummary(replica);
  yield `${summary.num_connections} connections watching ${summary.num_paths} paths\n`;
  yield `Total watches:${summary.num_total_watches}\n`;
}

export function* byPathLines(viewer: Viewer): Generator<string> {
  for (const entry of watchesByPath(viewer)) {
    yield entry ? `${oneLine(entry[0])}\n` : "";
    for (const session of entry?.[1] ?? []) yield `\t${hex(session)}\n`;
  }
  yield "\n";
}

export function* bySessionLines(viewer: Viewer): Generator<string> {
  for (const [session, paths] of watchesBySession(viewer)) {
    yield `${hex(session)}\n`;
    for (const path of paths) yield path === undefined ? "" : `\t${oneLine(path)}\n`;
  }
  yield "\n";
}
