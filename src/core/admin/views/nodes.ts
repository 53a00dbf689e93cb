/** The tree browser's view of a node. Each yield is a whole turn. */

import { hex } from "../../../base/zxid.ts";
import { childOf } from "../../../protocol/paths.ts";
import type { Stat } from "../../../protocol/records.ts";
import { withoutHash } from "../../auth/schemes.ts";
import type { Replica } from "../../server/replica.ts";
import { NO_NODE, type NodeId } from "../../state/tree/records.ts";
import { Kind } from "../../state/tree/stat.ts";
import type { Work } from "../output.ts";
import { absenceOf, isReadable, type Viewer } from "./access.ts";
import type { ChildPage, NodeView, SessionView } from "./answers.ts";
import { LockLine, sequenceOf } from "./lock-line.ts";
import { PagePicker } from "./pages.ts";
import { sessionView } from "./sessions.ts";
import { rightsAt } from "./users.ts";

const MAX_SHOWN_BYTES = 64 * 1024;
const SCAN_RUN = 4096;

/** Sequential nodes come last, in the order of their numbers, which is their order in a lock's line. */
interface Position {
  readonly name: string;
  readonly sequence: number | undefined;
}

/** Undefined for a node that cannot be shown. `absenceOf` tells why. */
export function* nodeView(viewer: Viewer, path: string, contains: string, after: string): Work<NodeView | undefined> {
  const { replica } = viewer;
  let page: ChildPage | undefined;
  while (!page && !absenceOf(viewer, path)) page = yield* childPage(viewer, path, contains, after);
  const { tree } = replica;
  const stat = absenceOf(viewer, path) ? undefined : tree.stat(path);
  if (!page || !stat) return undefined;
  const { czxid, mzxid, pzxid, ephemeralOwner } = stat;
  return {
    ...page,
    path,
    base64: tree.data(path)?.toString("base64", 0, MAX_SHOWN_BYTES) ?? null,
    stat: { ...stat, czxid: hex(czxid), mzxid: hex(mzxid), pzxid: hex(pzxid), ephemeralOwner: hex(ephemeralOwner) },
    acl: (tree.acl(path) ?? []).map(withoutHash),
    rights: rightsAt(viewer, path),
    owner: ownerOf(replica, stat),
  };
}

/** Undefined if the scan lost its place, and must begin again. */
function* childPage(viewer: Viewer, path: string, contains: string, after: string): Work<ChildPage | undefined> {
  const { replica } = viewer;
  const { store } = replica.tree;
  const created = store.nodes.stat(store.find(path)).cversion;
  const start = { name: after, sequence: sequenceOf(after, created) };
  const picker = new PagePicker<Position>(start, compare, ({ name }) => name);
  const line = new LockLine();
  let hidden = 0;
  const isWhole = yield* scanChildren(replica, path, (name, node) => {
    const child = { name, sequence: sequenceOf(name, created) };
    if (child.sequence !== undefined) line.add(name, child.sequence, store.nodes.stat(node).kind === Kind.ephemeral);
    if (!isReadable(viewer, node)) hidden++;
    else if (name.includes(contains)) picker.offer(child);
  });
  if (!isWhole) return undefined;
  const { items, ...page } = picker.page();
  const children = items.flatMap(({ name, sequence }) => {
    const stat = replica.tree.stat(childOf(path, name));
    if (!stat || !isReadable(viewer, store.find(childOf(path, name)))) return [];
    const { dataLength, numChildren } = stat;
    return { name, dataLength, numChildren, owner: ownerOf(replica, stat), turn: line.turnOf(name, sequence) };
  });
  return { ...page, children, hidden };
}

/**
 * Txns are applied in the pauses, and node ids do not outlive them. New children go to the end, so the scan takes up
 * after the last one seen that is still there. Returns false if none of the last run is, or if a leader's snapshot
 * has replaced the tree.
 */
function* scanChildren(replica: Replica, path: string, visit: (name: string, node: NodeId) => void): Work<boolean> {
  const { tree } = replica;
  const { store } = tree;
  const { nodes } = store;
  const parent = store.find(path);
  let left = nodes.childCount(parent);
  for (let node = nodes.firstChild(parent); ; ) {
    const names: string[] = [];
    for (; node !== NO_NODE && left > 0 && names.length < SCAN_RUN; node = nodes.nextSibling(node), left--) {
      const name = nodes.name(node).toString();
      names.push(name);
      visit(name, node);
    }
    if (node === NO_NODE || left === 0) return true;
    const { lastZxid } = tree;
    yield "";
    const last = names.findLast((name) => (tree.stat(childOf(path, name))?.czxid ?? Infinity) <= lastZxid);
    if (last === undefined || replica.tree !== tree) return false;
    node = nodes.nextSibling(store.find(childOf(path, last)));
  }
}

function compare(a: Position, b: Position): number {
  return (a.sequence ?? -1) - (b.sequence ?? -1) || (a.name > b.name ? 1 : a.name === b.name ? 0 : -1);
}

function ownerOf(replica: Replica, { ephemeralOwner }: Stat): SessionView | undefined {
  return ephemeralOwner === 0n ? undefined : sessionView(replica, ephemeralOwner);
}
