/** The tree browser's view of the tree, which is no more than an anonymous client's. Each yield is a whole turn. */

import { hex, type SessionId } from "../../../base/zxid.ts";
import { Permission } from "../../../protocol/codes.ts";
import { childOf, pathProblem } from "../../../protocol/paths.ts";
import type { Acl, Stat } from "../../../protocol/records.ts";
import { isAllowed } from "../../auth/acl.ts";
import { userOf } from "../../auth/schemes.ts";
import type { Config } from "../../config/config.ts";
import type { Replica } from "../../server/replica.ts";
import { NO_NODE } from "../../state/tree/records.ts";
import type { Tree } from "../../state/tree/tree.ts";
import type { Work } from "../output.ts";
import { FirstItems } from "./first-items.ts";
import { type SessionView, sessionView } from "./sessions.ts";

const PAGE_CHILDREN = 100;
const MAX_SHOWN_BYTES = 64 * 1024;
const MAX_SHOWN_EPHEMERALS = 100;
const SCAN_RUN = 4096;
const SEQUENCE = /\d{10}$/;

export interface ChildView {
  readonly name: string;
  readonly dataLength: number;
  readonly numChildren: number;
  readonly owner: SessionView | undefined;
}

export interface ChildPage {
  readonly children: readonly ChildView[];
  /** After this page. */
  readonly remaining: number;
  /** Of all the children, whatever the filter, so that the filter tells nothing of their names. */
  readonly hidden: number;
}

export interface NodeView extends ChildPage {
  readonly path: string;
  /** The start of the data. */
  readonly base64: string | null;
  readonly stat: { readonly [Field in keyof Stat]: Stat[Field] extends bigint ? string : number };
  readonly acl: readonly Acl[];
  readonly owner: SessionView | undefined;
}

/** False if every client must prove who it is, by a login or a certificate. */
export function admitsAnonymous({ security, clientAddress }: Config): boolean {
  return (
    security.requiredSchemes.length === 0 && (clientAddress !== undefined || security.clientTls.clientAuth !== "need")
  );
}

/** Undefined alike for a node that is missing and for one that is protected. */
export function* nodeView(replica: Replica, path: string, contains: string, after: string): Work<NodeView | undefined> {
  if (pathProblem(path) !== undefined) return undefined;
  let page: ChildPage | undefined;
  while (!page && isReadable(replica, path)) page = yield* childPage(replica, path, contains, after);
  const { tree } = replica;
  const stat = tree.stat(path);
  if (!page || !stat || !isReadable(replica, path)) return undefined;
  const { czxid, mzxid, pzxid, ephemeralOwner } = stat;
  return {
    ...page,
    path,
    base64: tree.data(path)?.toString("base64", 0, MAX_SHOWN_BYTES) ?? null,
    stat: { ...stat, czxid: hex(czxid), mzxid: hex(mzxid), pzxid: hex(pzxid), ephemeralOwner: hex(ephemeralOwner) },
    acl: (tree.acl(path) ?? []).map(withoutHash),
    owner: ownerOf(replica, stat),
  };
}

export function readableEphemerals(replica: Replica, session: SessionId): string[] {
  const { store } = replica.tree;
  const readable = store.ephemerals.of(session).filter((node) => allowsReading(replica, store.acl(node).entries));
  return readable.slice(0, MAX_SHOWN_EPHEMERALS).map((node) => store.pathText(node));
}

/** Undefined if the scan lost its place, and must begin again. */
function* childPage(replica: Replica, path: string, contains: string, after: string): Work<ChildPage | undefined> {
  const first = new FirstItems<string>(PAGE_CHILDREN);
  const afterKey = sortKey(after);
  let matching = 0;
  let hidden = 0;
  const isWhole = yield* scanChildren(replica.tree, path, (name, acl) => {
    const key = sortKey(name);
    if (!allowsReading(replica, acl)) {
      hidden++;
    } else if (key > afterKey && name.includes(contains)) {
      matching++;
      first.offer(key, name);
    }
  });
  if (!isWhole) return undefined;
  const names = first.sorted();
  const children = names.flatMap((name) => {
    const stat = isReadable(replica, childOf(path, name)) && replica.tree.stat(childOf(path, name));
    return stat
      ? { name, dataLength: stat.dataLength, numChildren: stat.numChildren, owner: ownerOf(replica, stat) }
      : [];
  });
  return { children, remaining: matching - names.length, hidden };
}

/**
 * Txns are applied in the pauses, and node ids do not outlive them. New children go to the end, so the scan takes up
 * after the last one seen that is still there. Returns false if none of the last run is.
 */
function* scanChildren(tree: Tree, path: string, visit: (name: string, acl: readonly Acl[]) => void): Work<boolean> {
  const { store } = tree;
  const { nodes } = store;
  const parent = store.find(path);
  let left = nodes.childCount(parent);
  for (let node = nodes.firstChild(parent); ; ) {
    const names: string[] = [];
    for (; node !== NO_NODE && left > 0 && names.length < SCAN_RUN; node = nodes.nextSibling(node), left--) {
      const name = nodes.name(node).toString();
      names.push(name);
      visit(name, store.acl(node).entries);
    }
    if (node === NO_NODE || left === 0) return true;
    const { lastZxid } = tree;
    yield "";
    const last = names.findLast((name) => (tree.stat(childOf(path, name))?.czxid ?? Infinity) <= lastZxid);
    if (last === undefined) return false;
    node = nodes.nextSibling(store.find(childOf(path, last)));
  }
}

/** Sequential nodes come last, in the order of their numbers, which is their order in a lock's line. */
function sortKey(name: string): string {
  return SEQUENCE.test(name) ? `1${name.slice(-10)}${name}` : `0${name}`;
}

function isReadable(replica: Replica, path: string): boolean {
  const acl = replica.tree.acl(path);
  return acl !== undefined && allowsReading(replica, acl);
}

/** With no identity at all, so that no `ip` entry matches. */
function allowsReading({ config }: Replica, acl: readonly Acl[]): boolean {
  return config.skipAcl || isAllowed(acl, Permission.read, []);
}

function withoutHash(entry: Acl): Acl {
  return entry.scheme === "digest" ? { ...entry, id: `${userOf(entry)}:x` } : entry;
}

function ownerOf(replica: Replica, { ephemeralOwner }: Stat): SessionView | undefined {
  return ephemeralOwner === 0n ? undefined : sessionView(replica, ephemeralOwner);
}
