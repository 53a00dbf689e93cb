import { earlier, type Zxid } from "../base/zxid.ts";
import { Code, EventType, Op } from "../protocol/codes.ts";
import { parentOf } from "../protocol/paths.ts";
import { encodeReplay, type Replayed, readReplayed } from "../protocol/resumption.ts";
import { type Ending, errorCodeOf } from "./errors.ts";
import { type Call, chore, encodeRequest, type Link } from "./link.ts";
import type { NodeEvent, WatchType } from "./types.ts";
import { WatchPlace } from "./watch-place.ts";

/** "exist" is a data watch on a node that was missing. The two differ only in how they are restored. */
export type WatchKind = "data" | "exist" | "child" | "persistent" | "recursive";

export const WATCH_TYPES = { children: 1, data: 2, any: 3, persistent: 4, recursive: 5 } as const;
export const ADD_WATCH_MODES = { persistent: 0, recursive: 1 } as const;

/** Keeps each request that lists watches well under `jute.maxbuffer`, at up to three bytes a character. */
const RESTORE_BATCH_CHARACTERS = 64 * 1024;

/** A replay that is lost with this many connections in a row may be too long for the network, and all calls wait for it. */
const MAX_LOST_REPLAYS = 3;

const EVENTS: Readonly<Record<number, { type: NodeEvent["type"]; fires: readonly WatchKind[] }>> = {
  [EventType.created]: { type: "created", fires: ["data", "exist", "persistent", "recursive"] },
  [EventType.dataChanged]: { type: "changed", fires: ["data", "exist", "persistent", "recursive"] },
  [EventType.deleted]: { type: "deleted", fires: ["data", "exist", "child", "persistent", "recursive"] },
  [EventType.childrenChanged]: { type: "children", fires: ["child", "persistent"] },
};

const KINDS_OF_TYPE: Readonly<Record<WatchType, readonly WatchKind[]>> = {
  children: ["child"],
  data: ["data", "exist"],
  persistent: ["persistent"],
  recursive: ["recursive"],
  any: ["data", "exist", "child", "persistent", "recursive"],
};

export interface Subscriber {
  readonly path: string;
  /** Undefined until the server has confirmed the watch. */
  kind: WatchKind | undefined;
  /** The kind that a lasting watch has asked for. */
  readonly lasting?: keyof typeof ADD_WATCH_MODES;
  /** A lasting watch wants the events of the txns after this one, even those that are past. */
  afterZxid?: Zxid;
  /** Of a lasting watch, if the server that it last heard from says which txn each event is of. */
  place?: WatchPlace;
  onEvent(event: NodeEvent): void;
  /** A lasting watch may have missed events, and the server cannot replay them. */
  onGap?(): void;
  /** A lasting watch is set later than a write that was called after it, and must not miss what that write led to. */
  readonly onOvertaken?: Call["onOvertaken"];
  /** There is no ending when the watch alone was removed. */
  onEnd(ending?: Ending): void;
}

/** The session's watches by server path. The server keeps one for each path and kind, however many listen here. */
export class WatchTable {
  private readonly byPath = new Map<string, Set<Subscriber>>();
  /** Paths where the server may hold a watch that nobody here wants, but others on the path still need theirs. */
  private readonly stale = new Set<string>();
  /** Lasting watches that have yet to be told what they missed. */
  private readonly behind = new Set<Subscriber>();
  private lostReplays = new Map<Subscriber, number>();
  private link: Link | undefined;

  constructor(private readonly submit: (call: Call) => void) {}

  /** Call this before the request is sent, so that no clean-up of the path can remove the watch that it sets. */
  add(subscriber: Subscriber): void {
    this.byPath.set(subscriber.path, (this.byPath.get(subscriber.path) ?? new Set()).add(subscriber));
  }

  /** For a watch that has fired or was never set. */
  forget(subscriber: Subscriber): void {
    const { path } = subscriber;
    const subscribers = this.byPath.get(path);
    this.behind.delete(subscriber);
    if (!subscribers?.delete(subscriber) || subscribers.size > 0) return;
    this.byPath.delete(path);
    // Before 3.9 only the type "any" removes a lasting watch, so this waits until the path has no listener.
    if (this.stale.delete(path))
      this.submit(chore(encodeRequest({ op: Op.removeWatches, path, mode: WATCH_TYPES.any })));
  }

  /** For a watch that the server may still hold. */
  cancel(subscriber: Subscriber): void {
    if (!this.byPath.get(subscriber.path)?.has(subscriber)) return;
    this.stale.add(subscriber.path);
    this.forget(subscriber);
  }

  /** Before 3.9 a one-time watch replaces a lasting one on its path (ZOOKEEPER-4466), so that is set again. */
  renewLasting(path: string): void {
    const kinds = new Set(Array.from(this.byPath.get(path) ?? [], ({ lasting }) => lasting));
    for (const kind of ["persistent", "recursive"] as const) if (kinds.has(kind)) this.submit(addWatch(path, kind));
  }

  deliver(wireType: number, path: string, zxid: Zxid): void {
    for (const subscriber of this.audience(wireType, path)) {
      if (!isLasting(subscriber)) this.forget(subscriber);
      // The replay that it waits for will have this event too.
      else if (this.behind.has(subscriber)) continue;
      this.tell(subscriber, wireType, path, zxid);
    }
    // Before 3.9 an event has no zxid, and a recursive watch keeps all others on its path from hearing of children.
    const isOfChild = path !== "/" && (wireType === EventType.created || wireType === EventType.deleted);
    if (isOfChild && zxid <= 0n && !this.link?.grant && this.kindsAt(parentOf(path)).has("recursive")) {
      this.deliver(EventType.childrenChanged, parentOf(path), zxid);
    }
  }

  /** The server has set a lasting watch. */
  begin(subscriber: Subscriber): void {
    const { link } = this;
    const { afterZxid } = subscriber;
    if (link?.grant) subscriber.place = new WatchPlace(afterZxid ?? 0n);
    else if (link && subscriber.kind === "persistent") this.renewRecursive(link, subscriber.path);
    if (link && afterZxid !== undefined) this.catchUp(link, [subscriber]);
  }

  /** The link is lost. Each lasting watch that was up to date on it notes how far it has got. */
  suspend(link: Link): void {
    this.link = undefined;
    this.lostReplays = new Map([...this.behind].map((each) => [each, (this.lostReplays.get(each) ?? 0) + 1]));
    for (const [subscriber, count] of this.lostReplays) if (count >= MAX_LOST_REPLAYS) subscriber.place = undefined;
    for (const subscriber of this.confirmed().filter(isLasting)) {
      if (this.behind.has(subscriber)) continue;
      this.behind.add(subscriber);
      if (link.grant) subscriber.place?.reach(link.throughZxid);
    }
  }

  /** Whether a watch needs events from before this zxid. */
  isBehind(zxid: Zxid): boolean {
    return [...this.behind].some(({ place }) => place && place.afterZxid < zxid);
  }

  /** Sets every watch on a new link. One-time watches fire if their node changed after `relativeZxid`. */
  restore(link: Link, relativeZxid: Zxid): void {
    this.link = link;
    const canReplay = ({ place }: Subscriber): boolean => Boolean(link.grant && place);
    const unplaced = [...this.behind].filter((subscriber) => !canReplay(subscriber));
    const batches = [...inBatches([...this.byPath.keys()], (path) => (path.length + 4) * this.kindsAt(path).size)];
    for (const paths of batches) {
      const batch: Record<WatchKind, string[]> = { data: [], exist: [], child: [], persistent: [], recursive: [] };
      for (const path of paths) for (const kind of this.kindsAt(path)) batch[kind].push(path);
      const op = batch.persistent.length + batch.recursive.length > 0 ? Op.setWatches2 : Op.setWatches;
      const onReply = (code: number): void => {
        if (code !== Code.Ok) this.refused(paths, code);
        // Until the last reply, an event may be an old one that a one-time watch missed, and is not for these.
        if (paths !== batches.at(-1)) return;
        for (const subscriber of unplaced) if (this.behind.delete(subscriber)) this.startAfresh(link, subscriber);
      };
      link.send(chore(encodeRequest({ op, relativeZxid, ...batch }), onReply));
    }
    this.catchUp(link, [...this.behind].filter(canReplay));
  }

  /** The server has removed these watches. */
  removed(path: string, type: WatchType): void {
    for (const subscriber of this.matching(path, KINDS_OF_TYPE[type])) {
      this.forget(subscriber);
      subscriber.onEnd();
    }
  }

  endAll(ending: Ending): void {
    const subscribers = this.confirmed();
    this.byPath.clear();
    this.stale.clear();
    this.behind.clear();
    this.link = undefined;
    for (const subscriber of subscribers) subscriber.onEnd(ending);
  }

  /** The server has not restored all the watches on these paths, and does not say which. None may wait in vain. */
  private refused(paths: readonly string[], code: number): void {
    for (const subscriber of paths.flatMap((path) => this.matching(path, KINDS_OF_TYPE.any))) {
      this.cancel(subscriber);
      subscriber.onEnd({ code: errorCodeOf(code), reason: "the server refused to restore the watch" });
    }
  }

  /** Before 3.9 a plain watch replaces a recursive one on its path. Set last, the recursive one serves them both. */
  private renewRecursive(link: Link, path: string): void {
    const displaced = this.matching(path, ["recursive"]);
    const onReply = (): void => {
      for (const subscriber of displaced) this.startAfresh(link, subscriber);
    };
    if (displaced.length > 0) link.send({ ...addWatch(path, "recursive"), onReply });
  }

  /** The watch reports a gap and forgets its place, which may be in another history. */
  private startAfresh(link: Link, subscriber: Subscriber): void {
    subscriber.place = link.grant && new WatchPlace(0n);
    subscriber.onGap?.();
  }

  /** The watches must already be set, or be on their way, so that a replay ends where their own events begin. */
  private catchUp(link: Link, subscribers: readonly Subscriber[]): void {
    // A zxid that the program gave may be of another history, so the server is asked about that very one.
    const groups = new Map<Zxid | undefined, Map<Subscriber, WatchPlace>>();
    for (const subscriber of subscribers) {
      const { place, afterZxid } = subscriber;
      if (link.grant && place) {
        const given = place.afterZxid === afterZxid ? afterZxid : undefined;
        this.behind.add(subscriber);
        groups.set(given, (groups.get(given) ?? new Map()).set(subscriber, place));
      } else this.startAfresh(link, subscriber);
    }
    for (const placed of groups.values()) this.askForReplay(link, placed);
  }

  private askForReplay(link: Link, placed: ReadonlyMap<Subscriber, WatchPlace>): void {
    // A zxid that was read elsewhere may be ahead of this server. If it still is after a sync, it is of no txn.
    const isAhead = [...placed.values()].some(({ afterZxid }) => afterZxid > link.throughZxid);
    if (isAhead) link.send(chore(encodeRequest({ op: Op.sync, path: "/" })));
    for (const batch of inBatches([...placed], ([{ path }]) => path.length + 4)) {
      const afterZxid = batch.map(([, place]) => place.afterZxid).reduce(earlier);
      const pathsOf = (wanted: WatchKind) => batch.flatMap(([{ kind, path }]) => (kind === wanted ? path : []));
      const bytes = encodeReplay({ afterZxid, persistent: pathsOf("persistent"), recursive: pathsOf("recursive") });
      link.send(
        chore(bytes, (code, body) => this.replay(link, batch, code === Code.Ok ? readReplayed(body) : undefined)),
      );
    }
  }

  private replay(link: Link, batch: readonly (readonly [Subscriber, WatchPlace])[], past: Replayed | undefined): void {
    this.lostReplays.clear();
    const filters = new Map<Subscriber, (zxid: Zxid) => boolean>();
    for (const [subscriber, place] of batch) {
      if (!this.behind.delete(subscriber)) continue;
      const isCovered = past && place.afterZxid >= past.afterZxid && place.afterZxid <= link.throughZxid;
      if (isCovered) filters.set(subscriber, place.newsFilter());
      else this.startAfresh(link, subscriber);
    }
    for (const { type, path, zxid } of past?.events ?? []) {
      for (const subscriber of this.audience(type, path)) {
        if (filters.get(subscriber)?.(zxid)) this.tell(subscriber, type, path, zxid);
      }
    }
  }

  private audience(wireType: number, path: string): Subscriber[] {
    const fires = EVENTS[wireType]?.fires ?? [];
    const subscribers = this.matching(path, fires);
    for (let above = path; above !== "/" && fires.includes("recursive"); ) {
      above = parentOf(above);
      subscribers.push(...this.matching(above, ["recursive"]));
    }
    return subscribers;
  }

  private tell(subscriber: Subscriber, wireType: number, path: string, zxid: Zxid): void {
    const type = EVENTS[wireType]?.type;
    if (!type) return;
    subscriber.place?.pass(zxid);
    subscriber.onEvent({ type, path, zxid: zxid > 0n ? zxid : undefined });
  }

  private confirmed(): Subscriber[] {
    return [...this.byPath.values()].flatMap((subscribers) => [...subscribers].filter(({ kind }) => kind));
  }

  private matching(path: string, kinds: readonly WatchKind[]): Subscriber[] {
    return [...(this.byPath.get(path) ?? [])].filter(({ kind }) => kind && kinds.includes(kind));
  }

  private kindsAt(path: string): Set<WatchKind> {
    return new Set([...(this.byPath.get(path) ?? [])].flatMap(({ kind }) => kind ?? []));
  }
}

function isLasting({ kind }: Subscriber): boolean {
  return kind === "persistent" || kind === "recursive";
}

function* inBatches<Item>(items: readonly Item[], charactersOf: (item: Item) => number): Generator<Item[]> {
  for (let next = 0; next < items.length; ) {
    const start = next;
    for (let size = 0; size < RESTORE_BATCH_CHARACTERS && next < items.length; ) {
      size += charactersOf(items[next++] as Item);
    }
    yield items.slice(start, next);
  }
}

function addWatch(path: string, kind: keyof typeof ADD_WATCH_MODES): Call {
  return chore(encodeRequest({ op: Op.addWatch, path, mode: ADD_WATCH_MODES[kind] }));
}
