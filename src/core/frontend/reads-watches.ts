/** The requests that only add, find or remove watches. */

import { Code, EventType, Op } from "../../protocol/codes.ts";
import type { Writer } from "../../protocol/jute.ts";
import { parentOf, pathProblem } from "../../protocol/paths.ts";
import type { SetWatchesRequest, WatchRequest } from "../../protocol/requests.ts";
import { Span } from "../../protocol/span.ts";
import { Level } from "../auth/grants.ts";
import { NO_NODE } from "../state/tree/records.ts";
import type { Tree } from "../state/tree/tree.ts";
import { type Watcher, WatcherType, type Watches, type WatchKind } from "../state/watches/watches.ts";
import { type MayRead, pastEvents } from "./write-outcomes.ts";

export type Missed = (type: number, path: string) => void;

/** The answer past the server's limit on watches. ZooKeeper has no such limit, so no code of its own for it. */
export const TOO_MANY_WATCHES = Code.QuotaExceeded;

/** By addWatch's mode. */
const LASTING_KINDS: readonly WatchKind[] = ["persistent", "recursive"];

/**
 * A one-shot watch whose node changed while its client was away fires at once. The rest are set again, and so is each
 * that lies outside the client's grants, whatever became of its node.
 */
export function restoreWatches(
  tree: Tree,
  watches: Watches,
  request: SetWatchesRequest,
  watcher: Watcher,
  mayRead: MayRead,
  missed: Missed,
): number {
  const { store } = tree;
  let code: number = Code.Ok;
  const watch = (path: string, kind: WatchKind) => {
    if (!watches.add(path, kind, watcher, true)) code = TOO_MANY_WATCHES;
  };
  const fire = (type: number, path: string) => {
    const node = store.find(path);
    // As for a live event, the watch is spent even if the ACL withholds it. ZooKeeper checks this since 3.9.6.
    if (node === NO_NODE || mayRead(path, store.acl(node).entries)) missed(type, path);
  };
  for (const path of request.data) {
    const node = store.find(path);
    if (!mayRead(path)) watch(path, "data");
    else if (node === NO_NODE) fire(EventType.deleted, path);
    else if (store.nodes.stat(node).mzxid > request.relativeZxid) fire(EventType.dataChanged, path);
    else watch(path, "data");
  }
  const passing = cameAndWent(tree, request, mayRead);
  for (const path of request.exist) {
    if (mayRead(path) && (store.find(path) !== NO_NODE || passing.has(path))) fire(EventType.created, path);
    else watch(path, "data");
  }
  for (const path of request.child) {
    const node = store.find(path);
    if (!mayRead(path)) watch(path, "child");
    else if (node === NO_NODE) fire(EventType.deleted, path);
    else if (store.nodes.stat(node).pzxid > request.relativeZxid) fire(EventType.childrenChanged, path);
    else watch(path, "child");
  }
  for (const path of request.persistent) watch(path, "persistent");
  for (const path of request.recursive) watch(path, "recursive");
  return code;
}

/** The awaited nodes that were made and deleted again. ZooKeeper keeps no history, and so misses these. */
function cameAndWent({ store, journal }: Tree, request: SetWatchesRequest, mayRead: MayRead): Set<string> {
  const afterZxid = request.relativeZxid;
  // Creating and deleting a node changes its parent's pzxid, so most requests need no search.
  const suspects = request.exist.filter((path) => {
    if (pathProblem(path) || store.find(path) !== NO_NODE) return false;
    const parent = store.find(parentOf(path));
    return parent === NO_NODE || store.nodes.stat(parent).pzxid > afterZxid;
  });
  if (!journal || suspects.length === 0) return new Set();
  const { events } = pastEvents(journal, { afterZxid, persistent: suspects, recursive: [] }, mayRead);
  return new Set(events.map(({ path }) => path));
}

export function changeWatch(
  { grants }: Tree,
  watches: Watches,
  { op, path, mode }: WatchRequest,
  watcher: Watcher,
  out: Writer,
): number {
  if (op === Op.addWatch) {
    const kind = LASTING_KINDS[mode];
    if (kind === undefined) return Code.MarshallingError;
    // A recursive watch may stand above a grant. It hears only of what the grant covers.
    const needed = kind === "recursive" ? Level.way : Level.read;
    if (grants && grants.levelOf(watcher.identities, Span.of(path)) < needed) return Code.NoAuth;
    if (!watches.add(path, kind, watcher)) return TOO_MANY_WATCHES;
    // Java's client reads a body here, and reconnects for ever without one.
    out.int(Code.Ok);
    return Code.Ok;
  }
  if (mode < WatcherType.children || mode > WatcherType.recursive) return Code.MarshallingError;
  const found = op === Op.checkWatches ? watches.has(path, mode, watcher) : watches.remove(path, mode, watcher);
  return found ? Code.Ok : Code.NoWatcher;
}
