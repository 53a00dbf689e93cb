import { hex, type Zxid } from "../../../src/base/zxid.ts";
import { EventType, Op } from "../../../src/protocol/codes.ts";
import type { Request, SetWatchesRequest } from "../../../src/protocol/requests.ts";
import { check } from "../timeline.ts";
import type { State, WatchEvent } from "./model.ts";
import type { Entry, Proposals } from "./proposals.ts";

const MISSED = -1n;

/** One session's watches. Before each reply it must have heard exactly the events up to that reply's zxid, in order. */
export class WatchChecks {
  private readonly data = new Set<string>();
  private readonly exist = new Set<string>();
  private readonly child = new Set<string>();
  private readonly persistent = new Set<string>();
  private readonly recursive = new Set<string>();
  private heard: { readonly zxid: Zxid; readonly event: WatchEvent }[] = [];
  /** Undefined until the first reply on a connection. */
  private checkedThrough: number | undefined;

  constructor(
    private readonly who: string,
    private readonly proposals: Proposals,
  ) {}

  /** It must be the first request on each connection. */
  restoreRequest(relativeZxid: Zxid): SetWatchesRequest {
    const { data, exist, child, persistent, recursive } = this;
    return {
      op: Op.setWatches2,
      relativeZxid,
      ...{ data: [...data], exist: [...exist], child: [...child] },
      ...{ persistent: [...persistent], recursive: [...recursive] },
    };
  }

  notified(zxid: Zxid, event: WatchEvent): void {
    const lastZxid = this.heard.at(-1)?.zxid ?? MISSED;
    check(zxid >= lastZxid, "watch order", () => `${this.who} hears of ${hex(zxid)} after ${hex(lastZxid)}`);
    this.heard.push({ zxid, event });
  }

  disconnected(): void {
    for (const { event } of this.heard.splice(0)) this.fire(event);
    this.checkedThrough = undefined;
  }

  answered(request: Request, entry: Entry): void {
    const due = request.op === Op.setWatches2 ? this.missed(request, entry.step) : [];
    for (let index = (this.checkedThrough ?? entry.index) + 1; index <= entry.index; index++) {
      const { zxid, step } = this.proposals.committed[index] as Entry;
      for (const event of step.events) if (this.fire(event)) due.push(`${hex(zxid)} ${event}`);
    }
    this.checkedThrough = entry.index;
    const heard = this.heard.splice(0).map(({ zxid, event }) => `${hex(zxid)} ${event}`);
    check(heard.sort().join() === due.sort().join(), "watch order", () => {
      return `${this.who} heard [${heard.join("; ")}] before a reply at ${hex(entry.zxid)}, not [${due.join("; ")}]`;
    });
    this.add(request, entry.step);
  }

  private add(request: Request, { nodes }: State): void {
    if (request.op === Op.addWatch) (request.mode === 0 ? this.persistent : this.recursive).add(request.path);
    if (!("watch" in request) || !request.watch) return;
    const { op, path } = request;
    if (nodes.has(path)) (op === Op.exists || op === Op.getData ? this.data : this.child).add(path);
    else if (op === Op.exists) this.exist.add(path);
  }

  private missed({ relativeZxid }: SetWatchesRequest, { nodes }: State): string[] {
    const due: string[] = [];
    const sift = (paths: Set<string>, typeOf: (path: string) => number | false): void => {
      for (const path of paths) {
        const type = typeOf(path);
        if (type && paths.delete(path)) due.push(`${hex(MISSED)} ${[type, path]}`);
      }
    };
    const since = (zxid: Zxid | undefined, type: number) =>
      zxid === undefined ? EventType.deleted : zxid > relativeZxid && type;
    sift(this.data, (path) => since(nodes.get(path)?.mzxid, EventType.dataChanged));
    sift(this.exist, (path) => nodes.has(path) && EventType.created);
    sift(this.child, (path) => since(nodes.get(path)?.pzxid, EventType.childrenChanged));
    return due;
  }

  /** Spends the one-shot watches that the event matches. True if any watch did. */
  private fire([type, path]: WatchEvent): boolean {
    const isOfChildren = type === EventType.childrenChanged;
    const matches = [this.persistent.has(path)];
    if (isOfChildren || type === EventType.deleted) matches.push(this.child.delete(path));
    if (!isOfChildren) {
      matches.push(this.data.delete(path), this.exist.delete(path));
      for (const top of this.recursive) matches.push(path === top || path.startsWith(`${top}/`));
    }
    return matches.includes(true);
  }
}
