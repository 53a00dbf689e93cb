import type { Zxid } from "../base/zxid.ts";
import { EventType, Op } from "../protocol/codes.ts";
import { parentOf } from "../protocol/paths.ts";
import type { Request } from "../protocol/requests.ts";
import { type Call, encodeRequest } from "./link.ts";
import type { Ending } from "./session.ts";
import type { NodeEvent, WatchType } from "./types.ts";

/** "exist" is a data watch on a node that was missing. The two differ only in how they are restored. */
export type WatchKind = "data" | "exist" | "child" | "persistent" | "recursive";

export const WATCH_TYPES = { children: 1, data: 2, any: 3, persistent: 4, recursive: 5 } as const;
export const ADD_WATCH_MODES = { persistent: 0, recursive: 1 } as const;

/** Keeps each setWatches request well under `jute.maxbuffer`, at up to three bytes a character. */
const RESTORE_BATCH_CHARACTERS = 64 * 1024;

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
  onEvent(event: NodeEvent): void;
  /** The watch was restored on a new connection. The server does not replay events for a lasting watch. */
  onGap?(): void;
  /** There is no ending when the watch alone was removed. */
  onEnd(ending?: Ending): void;
}

/** The session's watches by server path. The server keeps one for each path and kind, however many listen here. */
export class WatchTable {
  private readonly byPath = new Map<string, Set<Subscriber>>();
  /** Paths where the server may hold a watch that nobody here wants, but others on the path still need theirs. */
  private readonly stale = new Set<string>();
  private readonly submit: (call: Call) => void;

  constructor(submit: (call: Call) => void) {
    this.submit = submit;
  }

  /** Call this before the request is sent, so that no clean-up of the path can remove the watch that it sets. */
  add(subscriber: Subscriber): void {
    this.byPath.set(subscriber.path, (this.byPath.get(subscriber.path) ?? new Set()).add(subscriber));
  }

  /** For a watch that has fired or was never set. */
  forget(subscriber: Subscriber): void {
    const { path } = subscriber;
    const subscribers = this.byPath.get(path);
    if (!subscribers?.delete(subscriber) || subscribers.size > 0) return;
    this.byPath.delete(path);
    // Before 3.9 only the type "any" removes a lasting watch, so this waits until the path has no listener.
    if (this.stale.delete(path)) this.submit(chore({ op: Op.removeWatches, path, mode: WATCH_TYPES.any }));
  }

  /** For a watch that the server may still hold. */
  cancel(subscriber: Subscriber): void {
    if (!this.byPath.get(subscriber.path)?.has(subscriber)) return;
    this.stale.add(subscriber.path);
    this.forget(subscriber);
  }

  /** Before 3.9 a one-time watch replaces a lasting one on its path (ZOOKEEPER-4466), so that is set again. */
  renewLasting(path: string): void {
    const kinds = this.kindsAt(path);
    for (const kind of ["persistent", "recursive"] as const) {
      if (kinds.has(kind)) this.submit(chore({ op: Op.addWatch, path, mode: ADD_WATCH_MODES[kind] }));
    }
  }

  deliver(wireType: number, path: string, zxid: Zxid): void {
    const meaning = EVENTS[wireType];
    if (!meaning) return;
    const event = { type: meaning.type, path, zxid: zxid > 0n ? zxid : undefined };
    const subscribers = this.matching(path, meaning.fires);
    for (let above = path; above !== "/" && meaning.fires.includes("recursive"); ) {
      above = parentOf(above);
      subscribers.push(...this.matching(above, ["recursive"]));
    }
    for (const subscriber of subscribers) {
      if (subscriber.kind !== "persistent" && subscriber.kind !== "recursive") this.forget(subscriber);
      subscriber.onEvent(event);
    }
  }

  /** The server has removed these watches. */
  removed(path: string, type: WatchType): void {
    for (const subscriber of this.matching(path, KINDS_OF_TYPE[type])) {
      this.forget(subscriber);
      subscriber.onEnd();
    }
  }

  /** The requests that set every watch on a new connection, and fire those whose node changed after `relativeZxid`. */
  *restoringCalls(relativeZxid: Zxid): Generator<Call> {
    const paths = [...this.byPath.keys()];
    for (let next = 0; next < paths.length; ) {
      const batch: Record<WatchKind, string[]> = { data: [], exist: [], child: [], persistent: [], recursive: [] };
      for (let size = 0; size < RESTORE_BATCH_CHARACTERS && next < paths.length; ) {
        const path = paths[next++] as string;
        for (const kind of this.kindsAt(path)) {
          batch[kind].push(path);
          size += path.length + 4;
        }
      }
      const op = batch.persistent.length + batch.recursive.length > 0 ? Op.setWatches2 : Op.setWatches;
      yield chore({ op, relativeZxid, ...batch });
    }
  }

  announceGap(): void {
    for (const subscriber of this.confirmed()) subscriber.onGap?.();
  }

  endAll(ending: Ending): void {
    const subscribers = this.confirmed();
    this.byPath.clear();
    this.stale.clear();
    for (const subscriber of subscribers) subscriber.onEnd(ending);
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

/** A request whose outcome nobody waits for. A new connection starts from the table, so it is never repeated. */
function chore(request: Request): Call {
  return { bytes: encodeRequest(request), retries: 0, onReply() {}, onFailure() {} };
}
