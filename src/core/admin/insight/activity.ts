/** The busiest clients and paths: of one member, from a sample, and of several, by adding theirs up. */

import type { StreamHandler } from "../../../base/ports.ts";
import { background } from "../../../base/turn.ts";
import { hex, type SessionId } from "../../../base/zxid.ts";
import { parentOf } from "../../../protocol/paths.ts";
import { Level } from "../../auth/grants.ts";
import type { WordCall } from "../../frontend/connection.ts";
import type { Replica } from "../../server/replica.ts";
import { NO_NODE } from "../../state/tree/records.ts";
import type { Work } from "../output.ts";
import { levelAt, type Viewer } from "../views/access.ts";
import type { Activity, ClientLoad, Load, PathLoad } from "../views/answers.ts";
import { FirstItems } from "../views/first-items.ts";
import { sequenceOf } from "../views/lock-line.ts";
import { listablePartOf } from "../views/public-paths.ts";
import { isOwn } from "../views/sessions.ts";
import { type Count, type Sample, type Sender, senderOf, takeSample } from "./sample.ts";

/** By each figure. */
const LEADERS = 50;
const FIGURES = ["requests", "bytes", "watches"] as const;
/** Of the paths that nobody has asked for in the sample, only so many are looked at for their watches. */
const MAX_WATCHED_PATHS = 200_000;
const NO_LOAD: Load = { requests: 0, bytes: 0, watches: 0 };
const STEPS_PER_TURN = 1000;

export function measureActivity(viewer: Viewer, done: (activity: Activity) => void): void {
  const { replica } = viewer;
  takeSample(replica, (sample) => background(replica.ports.clock, activityOf(viewer, sample), done));
}

/** The word `busy`: a line of JSON, once a sample has been taken. */
export function answerBusy(viewer: Viewer, { stream, end }: WordCall): Partial<StreamHandler> {
  let isClosed = false;
  // `echo busy | nc -N` ends its half of the stream at once, which must not end the call.
  stream.pause();
  measureActivity(viewer, (activity) => {
    if (isClosed) return;
    stream.write(Buffer.from(`${JSON.stringify(activity)}\n`));
    end();
  });
  return { onClose: () => (isClosed = true) };
}

/** A path that is no leader on some member lacks that member's share. */
export function addUp(members: readonly Activity[]): Activity {
  return {
    seconds: Math.max(0, ...members.map(({ seconds }) => seconds)),
    total: members.reduce<Load>((sum, { total }) => plus(sum, total), NO_LOAD),
    clients: Leaders.of(members.flatMap(({ clients }) => clients)),
    paths: Leaders.of(merged(members.flatMap(({ paths }) => paths))),
  };
}

/** What a user of a locked ensemble may see of it: its own clients, and the load on its paths. */
export function confinedTo(viewer: Viewer, whole: Activity): Activity {
  const clients = whole.clients.filter((load) => isOwn(viewer, load));
  const paths = whole.paths.filter(({ path }) => levelAt(viewer, path) >= Level.read);
  return { ...whole, total: clients.reduce<Load>(plus, NO_LOAD), clients, paths };
}

/** One line of the list of clients. */
interface Row {
  readonly sessions: Set<SessionId>;
  readonly counts: Map<string, Count>;
  last: Pick<ClientLoad, "client" | "user" | "hasLeft"> & { readonly sessionId: SessionId };
  watches: number;
}

function* activityOf(viewer: Viewer, { seconds, slots }: Sample): Work<Activity> {
  const { replica } = viewer;
  const { watches, admission } = replica.clients;
  const perSecond = (sum: number): number => Number((sum / seconds).toFixed(sum < 10 * seconds ? 2 : 0));
  const rates = ({ requests, bytes }: Count) => ({ requests: perSecond(requests), bytes: perSecond(bytes) });
  let steps = 0;
  const mustPause = (): boolean => ++steps % STEPS_PER_TURN === 0;

  // A program that connects for each request is one client, though none of its sessions is busy.
  const rows = new Map<SessionId | string, Row>();
  const rowOf = (sessionId: SessionId, { client, user }: Sender): Row => {
    const last = { sessionId, client, user, hasLeft: !admission.attached.has(sessionId) };
    const key = last.hasLeft ? `${user} ${client.replace(/:\d+$/, "")}` : sessionId;
    const row = rows.get(key) ?? { sessions: new Set(), counts: new Map(), last, watches: 0 };
    rows.set(key, row);
    row.sessions.add(sessionId);
    row.last = last;
    return row;
  };
  const total = { requests: 0, bytes: 0 };
  const byPath = new Map<string, Count>();
  for (const { senders } of slots) {
    for (const [sessionId, sender] of senders) {
      const { counts } = rowOf(sessionId, sender);
      for (const [path, count] of sender.counts) {
        add(total, count);
        addUnder(counts, path, count);
        if (path) addUnder(byPath, path, count);
        if (mustPause()) yield "";
      }
    }
  }
  for (const [{ sessionId }, count] of watches.countsByWatcher()) {
    rowOf(sessionId, senderOf(replica, sessionId)).watches += count;
    if (mustPause()) yield "";
  }

  const groups = new Map<string, PathLoad>();
  const groupOf = new Map<string, string>();
  for (const [path, count] of byPath) {
    const shown = listablePartOf(viewer, path, "reading");
    const group = shown === path ? withoutSequence(replica, path) : shown;
    const load = { ...count, watches: watches.countAt(path) };
    const known = groups.get(group);
    // A node that is alone in its group keeps its name.
    groups.set(group, known ? { path: group, ...plus(known, load) } : { path: shown, ...load });
    groupOf.set(path, group);
    if (mustPause()) yield "";
  }
  const paths = new Leaders<PathLoad>();
  for (const load of groups.values()) paths.offer({ ...load, ...rates(load) });
  const watched = new Leaders<PathLoad>();
  let left = MAX_WATCHED_PATHS;
  for (const path of watches.paths()) {
    if (left-- === 0) break;
    if (path !== undefined && !byPath.has(path))
      watched.offer({ path, requests: 0, bytes: 0, watches: watches.countAt(path) });
    if (mustPause()) yield "";
  }
  const watchedPaths = watched.all().map((load) => ({ ...load, path: listablePartOf(viewer, load.path, "reading") }));

  const clients = new Leaders<ClientLoad>();
  for (const { sessions, counts, last, watches } of rows.values()) {
    const sum = { requests: 0, bytes: 0 };
    const byGroup = new Map<string, Count>();
    let favourite = { group: "", requests: 0 };
    for (const [path, count] of counts) {
      add(sum, count);
      const group = groupOf.get(path);
      const requests = group ? addUnder(byGroup, group, count).requests : 0;
      if (group && requests > favourite.requests) favourite = { group, requests };
      if (mustPause()) yield "";
    }
    const { sessionId, ...from } = last;
    const who = { server: replica.config.serverId, session: hex(sessionId), ...from, sessions: sessions.size };
    clients.offer({ ...who, path: groups.get(favourite.group)?.path ?? null, ...rates(sum), watches });
    if (mustPause()) yield "";
  }
  return {
    seconds,
    total: { ...rates(total), watches: watches.count },
    clients: clients.all(),
    paths: Leaders.of(merged([...paths.all(), ...watchedPaths])),
  };
}

/** The nodes of a queue or a lock count as one. */
function withoutSequence({ tree: { store } }: Replica, path: string): string {
  const parent = /^\/.*\d{10}$/.test(path) ? store.find(parentOf(path)) : NO_NODE;
  const isSequential = parent !== NO_NODE && sequenceOf(path, store.nodes.stat(parent).cversion) !== undefined;
  return isSequential ? path.replace(/\d{10}$/, "*") : path;
}

function merged(loads: readonly PathLoad[]): PathLoad[] {
  const byPath = new Map<string, PathLoad>();
  for (const load of loads) {
    const known = byPath.get(load.path);
    byPath.set(load.path, known ? { path: load.path, ...plus(known, load) } : load);
  }
  return [...byPath.values()];
}

function plus(a: Load, b: Load): Load {
  return { requests: a.requests + b.requests, bytes: a.bytes + b.bytes, watches: a.watches + b.watches };
}

function add(sum: Count, { requests, bytes }: Count): Count {
  sum.requests += requests;
  sum.bytes += bytes;
  return sum;
}

function addUnder(sums: Map<string, Count>, key: string, count: Count): Count {
  const sum = add(sums.get(key) ?? { requests: 0, bytes: 0 }, count);
  sums.set(key, sum);
  return sum;
}

/** Those that are among the first by any of the figures. */
class Leaders<Item extends Load> {
  private readonly lists = FIGURES.map((figure) => new FirstItems<Item>(LEADERS, (a, b) => b[figure] - a[figure]));

  static of<Item extends Load>(items: readonly Item[]): Item[] {
    const leaders = new Leaders<Item>();
    for (const item of items) leaders.offer(item);
    return leaders.all();
  }

  offer(item: Item): void {
    for (const list of this.lists) list.offer(item);
  }

  all(): Item[] {
    return [...new Set(this.lists.flatMap((list) => list.sorted()))].sort(
      (a, b) => b.requests - a.requests || b.watches - a.watches,
    );
  }
}
