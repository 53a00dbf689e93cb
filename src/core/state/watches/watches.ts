import type { Clock } from "../../../base/ports.ts";
import { background, type Pause } from "../../../base/turn.ts";
import type { SessionId, Zxid } from "../../../base/zxid.ts";
import { Code, EventType, Permission, Xid } from "../../../protocol/codes.ts";
import { Reader, Writer } from "../../../protocol/jute.ts";
import { parentOf } from "../../../protocol/paths.ts";
import type { Acl, Identity } from "../../../protocol/records.ts";
import { Span } from "../../../protocol/span.ts";
import { type AclRules, isAllowed, isPublic } from "../../auth/acl.ts";
import { type Grants, Level } from "../../auth/grants.ts";
import { WatchTable, weightOf } from "./table.ts";

export interface Watcher {
  readonly sessionId: SessionId;
  readonly identities: readonly Identity[];
  /** Its handshake was that of Zabra's own client. */
  readonly isZabraClient?: boolean;
  /** Asked before each new watch. False at its user's limit. */
  mayAddWatch?(weight: number, isRestored: boolean): boolean;
  /**
   * Lends a whole length-prefixed notification, which all its watchers share: copy it and leave its offset alone.
   * Of the methods of `Watches`, only `removeAll` may be called from here.
   */
  notify(frame: Reader): void;
}

export type WatchKind = "data" | "child" | "persistent" | "recursive";

/** What checkWatches and removeWatches ask about. */
export const WatcherType = { children: 1, data: 2, any: 3, persistent: 4, recursive: 5 } as const;

export interface WatchLimits {
  readonly watches: number;
  /** Of all watches' paths together. */
  readonly pathCharacters: number;
}

/** For one server. They keep the tables below V8's limits on the size of a Map and of the heap. */
export const WATCH_LIMITS: WatchLimits = { watches: 10_000_000, pathCharacters: 2 ** 30 };

/** A few milliseconds. */
const SWEPT_PER_TURN = 2048;
const STATE_CONNECTED = 3;
const NO_ZXID = -1n;

type Table = WatchTable<Watcher>;
type Audience = Watcher[] | undefined;

/** The watches of one server's clients. A watcher hears an event once, however many of its watches match. */
export class Watches {
  private readonly data: Table = new WatchTable();
  private readonly child: Table = new WatchTable();
  private readonly persistent: Table = new WatchTable();
  private readonly recursive: Table = new WatchTable();
  private readonly all = [this.data, this.child, this.persistent, this.recursive];
  /** ZooKeeper's reports leave out child watches (DataTree.dumpWatches). */
  private readonly reported = [this.data, this.persistent, this.recursive];
  private readonly encoded = new Writer();
  private readonly frame = new Reader();
  private isSweeping = false;

  constructor(
    private readonly config: { readonly skipAcl: boolean; readonly security: AclRules },
    private readonly clock: Clock,
    private readonly limits = WATCH_LIMITS,
  ) {}

  get count(): number {
    return this.data.count + this.child.count + this.persistent.count + this.recursive.count;
  }

  /** For wchs. */
  get watcherCount(): number {
    return distinct(this.reported.map((table) => table.watchers())).length;
  }

  get hasWatches(): boolean {
    return this.count > 0;
  }

  /** Returns false, and adds nothing, past the limits. */
  add(path: string, kind: WatchKind, watcher: Watcher, isRestored = false): boolean {
    const table = this[kind];
    if (table.has(path, watcher)) return true;
    if (watcher.mayAddWatch?.(weightOf(path), isRestored) === false) return false;
    while (!this.hasRoomFor(path)) if (!this.sweepOne()) return false;
    table.add(path, watcher);
    return true;
  }

  has(path: string, watcherType: number, watcher: Watcher): boolean {
    return this.tablesOf(watcherType).some((table) => table.has(path, watcher));
  }

  remove(path: string, watcherType: number, watcher: Watcher): boolean {
    return this.tablesOf(watcherType).filter((table) => table.remove(path, watcher)).length > 0;
  }

  /** They end at once. Their memory is freed over the next turns. */
  removeAll(watcher: Watcher): void {
    for (const table of this.all) table.removeWatcher(watcher);
    if (this.isSweeping || this.all.every((table) => table.storedCount === table.count)) return;
    background(this.clock, this.sweep());
  }

  /** A watcher that may not read the node hears nothing, and its one-shot watch is spent all the same. */
  nodeChanged(type: number, path: string, acl: readonly Acl[], zxid: Zxid, grants?: Grants): void {
    const audience = this.takeAudience(type, path);
    if (audience === undefined) return;
    const frame = this.encode(type, path, zxid);
    const isForAll = this.config.skipAcl || isPublic(acl, Permission.read);
    const span = grants && Span.of(path);
    for (const watcher of audience) {
      if (span && grants.levelOf(watcher.identities, span) < Level.read) continue;
      if (isForAll || isAllowed(acl, Permission.read, watcher.identities, this.config.security)) watcher.notify(frame);
    }
  }

  /** Tells one watcher what it missed while it was away. */
  notifyOne(watcher: Watcher, type: number, path: string): void {
    watcher.notify(this.encode(type, path, NO_ZXID));
  }

  /** For wchs. The data watches, which are the many, are counted already. The others add what those lack. */
  *totals(): Generator<"", { paths: number; watches: number }> {
    const { data } = this;
    let [paths, watches] = [0, 0];
    for (const path of watchedPaths([this.persistent, this.recursive])) {
      if (path !== undefined) {
        const counted = data.countAt(path);
        if (counted === 0) paths++;
        watches += this.reportedAt(path).length - counted;
      }
      yield "";
    }
    while (data.sweepOne()) yield "";
    return { paths: paths + data.storedPathCount, watches: watches + data.count };
  }

  /**
   * For wchp. The listings are lazy, so that a long report can run in slices while watches come and go. They give
   * undefined for each entry that they pass over, so that no step is long.
   */
  *byPath(): Generator<[path: string, watchers: Watcher[]] | undefined> {
    for (const path of watchedPaths(this.reported)) yield path === undefined ? path : [path, this.reportedAt(path)];
  }

  /** For wchc. As in ZooKeeper, a watcher whose watches have all fired is listed with no paths. */
  *byWatcher(): Generator<[watcher: Watcher, paths: Iterable<string | undefined>]> {
    for (const watcher of distinct(this.reported.map((table) => table.watchers()))) {
      yield [watcher, pathsWatchedBy(watcher, this.reported)];
    }
  }

  /** This and the next three count every kind of watch. A watcher comes once for each kind that it has used. */
  *countsByWatcher(): Generator<[watcher: Watcher, count: number]> {
    for (const table of this.all) for (const watcher of table.watchers()) yield [watcher, table.countOf(watcher)];
  }

  weightHeldBy(watcher: Watcher): number {
    return this.all.reduce((sum, table) => sum + table.weightHeldBy(watcher), 0);
  }

  countAt(path: string): number {
    return this.all.reduce((sum, table) => sum + table.countAt(path), 0);
  }

  paths(): Iterable<string | undefined> {
    return watchedPaths(this.all);
  }

  private reportedAt(path: string): Watcher[] {
    return (
      join(join(this.data.watchersOf(path), this.persistent.watchersOf(path)), this.recursive.watchersOf(path)) ?? []
    );
  }

  private hasRoomFor(path: string): boolean {
    let count = 1;
    let characters = path.length;
    for (const table of this.all) {
      count += table.storedCount;
      characters += table.storedCharacters;
    }
    return count <= this.limits.watches && characters <= this.limits.pathCharacters;
  }

  private sweepOne(): boolean {
    return this.all.some((table) => table.sweepOne());
  }

  private *sweep(): Generator<Pause, void> {
    this.isSweeping = true;
    yield;
    for (let swept = 1; this.sweepOne(); swept++) if (swept % SWEPT_PER_TURN === 0) yield;
    this.isSweeping = false;
  }

  private takeAudience(type: number, path: string): Audience {
    let audience = this.persistent.watchersOf(path);
    if (type === EventType.childrenChanged) return join(audience, this.child.take(path));
    audience = join(audience, this.data.take(path));
    if (type === EventType.deleted) audience = join(audience, this.child.take(path));
    if (this.recursive.count === 0) return audience;
    for (let above = path; above.length > 1; above = parentOf(above)) {
      audience = join(audience, this.recursive.watchersOf(above));
    }
    return join(audience, this.recursive.watchersOf("/"));
  }

  private encode(type: number, path: string, zxid: Zxid): Reader {
    const out = this.encoded;
    out.length = 0;
    const start = out.beginSized();
    out.int(Xid.notification).long(zxid).int(Code.Ok).int(type).int(STATE_CONNECTED).string(path).endSized(start);
    return this.frame.point(out, 0, out.length);
  }

  private tablesOf(watcherType: number): readonly Table[] {
    switch (watcherType) {
      case WatcherType.children:
        return [this.child];
      case WatcherType.data:
        return [this.data];
      case WatcherType.persistent:
        return [this.persistent];
      case WatcherType.recursive:
        return [this.recursive];
      case WatcherType.any:
        return this.all;
      default:
        return [];
    }
  }
}

function* watchedPaths(tables: readonly Table[]): Generator<string | undefined> {
  for (const table of tables) {
    for (const path of table.storedPaths()) {
      yield tables.find((each) => each.watchersOf(path)) === table ? path : undefined;
    }
  }
}

function* pathsWatchedBy(watcher: Watcher, tables: readonly Table[]): Generator<string | undefined> {
  for (const [index, table] of tables.entries()) {
    const earlier = tables.slice(0, index);
    for (const path of table.pathsOf(watcher)) yield earlier.some((each) => each.has(path, watcher)) ? undefined : path;
  }
}

function join(first: Audience, second: Audience): Audience {
  return first && second ? distinct([first, second]) : (first ?? second);
}

function distinct<Item>(groups: readonly Iterable<Item>[]): Item[] {
  const items = new Set<Item>();
  for (const group of groups) for (const item of group) items.add(item);
  return [...items];
}
