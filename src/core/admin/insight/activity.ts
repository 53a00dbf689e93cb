/** The busiest clients and paths: of one member, from a sample, and of several, by adding theirs up. */

import type { StreamHandler } from "../../../base/ports.ts";
import { background } from "../../../base/turn.ts";
import { hex, type SessionId } from "../../../base/zxid.ts";
import type { WordCall } from "../../frontend/connection.ts";
import type { Replica } from "../../server/replica.ts";
import type { Work } from "../output.ts";
import type { Activity, ClientLoad, Load, PathLoad } from "../views/answers.ts";
import { FirstItems } from "../views/first-items.ts";
import { listablePartOf } from "../views/public-paths.ts";
import { type Count, type Sample, takeSample } from "./sample.ts";

/** By each figure. */
const LEADERS = 50;
const FIGURES = ["requests", "bytes", "watches"] as const;
/** Of the paths that nobody has asked for in the sample, only so many are looked at for their watches. */
const MAX_WATCHED_PATHS = 200_000;
const STEPS_PER_TURN = 2000;

/** The server's owner sees every path. Anyone else sees those that an anonymous client could find. */
export type Audience = "owner" | "anyone";

export function measureActivity(replica: Replica, audience: Audience, done: (activity: Activity) => void): void {
  takeSample(replica, (sample) => background(replica.ports.clock, activityOf(replica, sample, audience), done));
}

/** The word `busy`: a line of JSON, once a sample has been taken. */
export function answerBusy(replica: Replica, { stream, end }: WordCall): Partial<StreamHandler> {
  let isClosed = false;
  // `echo busy | nc -N` ends its half of the stream at once, which must not end the call.
  stream.pause();
  measureActivity(replica, "anyone", (activity) => {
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
    total: members.reduce<Load>((sum, { total }) => plus(sum, total), { requests: 0, bytes: 0, watches: 0 }),
    clients: Leaders.of(members.flatMap(({ clients }) => clients)),
    paths: Leaders.of(merged(members.flatMap(({ paths }) => paths))),
  };
}

export function clientOf({ clients }: Replica, sessionId: SessionId): string | undefined {
  const remote = clients.admission.attached.get(sessionId)?.connection.stream.remote;
  return remote && `${remote.host.includes(":") ? `[${remote.host}]` : remote.host}:${remote.port}`;
}

function* activityOf(replica: Replica, { seconds, counts }: Sample, audience: Audience): Work<Activity> {
  const { watches } = replica.clients;
  const shown = (path: string): string => (audience === "owner" ? path : listablePartOf(replica, path, "reading"));
  const rates = ({ requests, bytes }: Count) => ({
    requests: Math.round(requests / seconds),
    bytes: Math.round(bytes / seconds),
  });
  let steps = 0;
  const mustPause = (): boolean => ++steps % STEPS_PER_TURN === 0;

  const watchesOf = new Map<SessionId, number>();
  for (const [{ sessionId }, count] of watches.countsByWatcher()) {
    watchesOf.set(sessionId, (watchesOf.get(sessionId) ?? 0) + count);
    if (mustPause()) yield "";
  }
  const total = { requests: 0, bytes: 0 };
  const byPath = new Map<string, Count>();
  const clients = new Leaders<Load & { sessionId: SessionId; path: string | undefined }>();
  for (const sessionId of new Set([...counts.keys(), ...watchesOf.keys()])) {
    const sum = { requests: 0, bytes: 0 };
    let favourite: [path: string | undefined, requests: number] = [undefined, 0];
    for (const [path, count] of counts.get(sessionId) ?? []) {
      add(sum, count);
      if (path) byPath.set(path, add(byPath.get(path) ?? { requests: 0, bytes: 0 }, count));
      if (path && count.requests > favourite[1]) favourite = [path, count.requests];
      if (mustPause()) yield "";
    }
    add(total, sum);
    clients.offer({ sessionId, path: favourite[0], ...rates(sum), watches: watchesOf.get(sessionId) ?? 0 });
    if (mustPause()) yield "";
  }

  const paths = new Leaders<PathLoad>();
  for (const [path, count] of byPath) {
    paths.offer({ path, ...rates(count), watches: watches.countAt(path) });
    if (mustPause()) yield "";
  }
  let left = MAX_WATCHED_PATHS;
  for (const path of watches.paths()) {
    if (left-- === 0) break;
    if (path !== undefined && !byPath.has(path))
      paths.offer({ path, requests: 0, bytes: 0, watches: watches.countAt(path) });
    if (mustPause()) yield "";
  }
  const server = replica.config.serverId;
  const clientLoads = clients.all().map(({ sessionId, path, ...load }): ClientLoad => {
    const client = clientOf(replica, sessionId);
    return { server, session: hex(sessionId), client: client ?? "gone", path: path ? shown(path) : null, ...load };
  });
  return {
    seconds,
    total: { ...rates(total), watches: watches.count },
    clients: clientLoads,
    paths: Leaders.of(merged(paths.all().map((load) => ({ ...load, path: shown(load.path) })))),
  };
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
