import { hex, type Zxid } from "../../../src/base/zxid.ts";
import { Code, codeName, EventType, Op, Permission } from "../../../src/protocol/codes.ts";
import type { Request, SetWatchesRequest, WatchRequest } from "../../../src/protocol/requests.ts";
import { check, type Timeline } from "../timeline.ts";
import { allows, type Caller } from "./access.ts";
import { isGranted } from "./grants.ts";
import type { WatchEvent } from "./model.ts";
import type { Entry, Proposals } from "./proposals.ts";
import type { Call, Reply } from "./replies.ts";

const MISSED = -1n;

type Notice = Pick<WatchEvent, "type" | "path">;

function describe(zxid: Zxid, { type, path }: Notice): string {
  return `${hex(zxid)} ${type},${path}`;
}

/** One session's watches. Before each reply it must have heard exactly the events up to that reply's zxid, in order. */
export class WatchChecks {
  private readonly data = new Set<string>();
  private readonly exist = new Set<string>();
  private readonly child = new Set<string>();
  private readonly persistent = new Set<string>();
  private readonly recursive = new Set<string>();
  private heard: { readonly zxid: Zxid; readonly event: Notice }[] = [];
  /** The last reply on this connection: its place in the history, and who the client was by then. */
  private checked: { readonly index: number; readonly caller: Caller } | undefined;

  constructor(
    private readonly who: string,
    private readonly proposals: Proposals,
    private readonly timeline: Timeline,
  ) {}

  get hasAny(): boolean {
    return [this.data, this.exist, this.child, this.persistent, this.recursive].some(({ size }) => size > 0);
  }

  /** It must be the first request on each connection, after any auth. Old clients know only the first form. */
  restoreRequest(relativeZxid: Zxid): SetWatchesRequest {
    const { data, exist, child, persistent, recursive } = this;
    return {
      op: persistent.size + recursive.size > 0 ? Op.setWatches2 : Op.setWatches,
      relativeZxid,
      ...{ data: [...data], exist: [...exist], child: [...child] },
      ...{ persistent: [...persistent], recursive: [...recursive] },
    };
  }

  notified(zxid: Zxid, event: Notice): void {
    const lastZxid = this.heard.at(-1)?.zxid ?? MISSED;
    check(zxid >= lastZxid, "watch order", () => `${this.who} hears of ${hex(zxid)} after ${hex(lastZxid)}`);
    this.heard.push({ zxid, event });
  }

  disconnected(): void {
    for (const { event } of this.heard.splice(0)) this.fire(event);
    this.checked = undefined;
  }

  answered({ request, caller }: Call, { entry, code }: Reply): void {
    const due = "relativeZxid" in request ? this.missed(request, entry, caller) : [];
    const before = this.checked ?? { index: entry.index, caller };
    const heard = this.heard.splice(0).map(({ zxid, event }) => describe(zxid, event));
    for (let index = before.index + 1; index <= entry.index; index++) {
      const { zxid, step } = this.proposals.committed[index] as Entry;
      for (const event of step.events) {
        if (!this.fire(event)) continue;
        const text = describe(zxid, event);
        const count = (texts: string[]): number => texts.filter((other) => other === text).length;
        // The event may have come before or after an auth that lies between the two replies.
        const mayRead = (who: Caller) =>
          allows(event.acl, Permission.read, who) && isGranted(step.nodes, who, event.path, "r");
        if (mayRead(before.caller) || (mayRead(caller) && count(heard) > count(due))) due.push(text);
        else this.timeline.count("paths", "event withheld by an ACL");
      }
    }
    this.checked = { index: entry.index, caller };
    check(heard.sort().join() === due.sort().join(), "watch order", () => {
      return `${this.who} heard [${heard.join("; ")}] before a reply at ${hex(entry.zxid)}, not [${due.join("; ")}]`;
    });
    if (request.op === Op.checkWatches || request.op === Op.removeWatches) this.lookUp(request, code);
    else this.add(request, code);
  }

  private add(request: Request, code: number): void {
    if (request.op === Op.addWatch && code === Code.Ok)
      (request.mode === 0 ? this.persistent : this.recursive).add(request.path);
    if (!("watch" in request) || !request.watch) return;
    const { op, path } = request;
    if (code === Code.Ok) (op === Op.exists || op === Op.getData ? this.data : this.child).add(path);
    else if (code === Code.NoNode && op === Op.exists) this.exist.add(path);
  }

  private lookUp({ op, path, mode }: WatchRequest, code: number): void {
    const { data, exist, child, persistent, recursive } = this;
    const byMode = [[], [child], [data, exist], [data, exist, child, persistent, recursive], [persistent], [recursive]];
    const found = byMode[mode]?.filter((paths) => (op === Op.checkWatches ? paths.has(path) : paths.delete(path)));
    const due = found?.length ? Code.Ok : Code.NoWatcher;
    check(code === due, "model", () => `${this.who} got ${codeName(code)} for its watch of kind ${mode} on ${path}`);
  }

  private missed({ relativeZxid }: SetWatchesRequest, { step: { nodes }, index }: Entry, caller: Caller): string[] {
    const due: string[] = [];
    const sift = (paths: Set<string>, typeOf: (path: string) => number | false): void => {
      for (const path of paths) {
        const type = isGranted(nodes, caller, path, "r") && typeOf(path);
        if (!type) continue;
        paths.delete(path);
        const acl = nodes.get(path)?.acl;
        if (!acl || allows(acl, Permission.read, caller)) due.push(describe(MISSED, { type, path }));
      }
    };
    const since = (zxid: Zxid | undefined, type: number) =>
      zxid === undefined ? EventType.deleted : zxid > relativeZxid && type;
    sift(this.data, (path) => since(nodes.get(path)?.mzxid, EventType.dataChanged));
    // A server may tell of a node that came and went, but only while its journal reaches back that far.
    const cameAndWent = (path: string): boolean =>
      this.heard.some(
        ({ zxid, event }) => zxid === MISSED && event.path === path && event.type === EventType.created,
      ) &&
      this.proposals.committed
        .slice(0, index + 1)
        .some(
          ({ zxid, step }) =>
            zxid > relativeZxid && step.events.some((event) => event.path === path && event.type === EventType.created),
        );
    sift(this.exist, (path) => (nodes.has(path) || cameAndWent(path)) && EventType.created);
    sift(this.child, (path) => since(nodes.get(path)?.pzxid, EventType.childrenChanged));
    return due;
  }

  /** Spends the one-shot watches that the event matches. True if any watch did. */
  private fire({ type, path }: Notice): boolean {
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
