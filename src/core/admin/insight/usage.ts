import { NO_NODE, type NodeId, ROOT } from "../../state/tree/records.ts";
import type { Work } from "../output.ts";
import { absenceOf, isConfined, isReadable, type Viewer } from "../views/access.ts";
import type { Usage } from "../views/answers.ts";
import { FirstItems } from "../views/first-items.ts";

const SHOWN_CHILDREN = 100;
/** About a millisecond. */
const STEPS_PER_TURN = 10_000;

/** Judging a node by grants takes its path. */
const STEPS_PER_PATH = 20;

interface Tally {
  readonly child: NodeId;
  nodes: number;
  bytes: number;
}

/**
 * What fills a subtree, as the viewer would find it. Undefined if the node cannot be shown. It goes through
 * the nodes by id, so that the txns applied in its pauses cannot make it lose its place. They do blur its figures.
 */
export function* usageView(viewer: Viewer, path: string): Work<Usage | undefined> {
  if (absenceOf(viewer, path)) return undefined;
  const { store } = viewer.replica.tree;
  const { nodes } = store;
  const top = store.find(path);
  const total = { nodes: 1, bytes: nodes.dataLength(top), children: 0, hidden: 0 };
  const ownBytes = total.bytes;
  const largest = [
    new FirstItems<Tally>(SHOWN_CHILDREN, (a, b) => b.bytes - a.bytes || b.nodes - a.nodes),
    new FirstItems<Tally>(SHOWN_CHILDREN, (a, b) => b.nodes - a.nodes || b.bytes - a.bytes),
  ];
  const branches = new Map<NodeId, Tally>();
  let steps = 0;
  for (let node = ROOT, { limit } = nodes.records; node < limit; node++) {
    if (++steps > STEPS_PER_TURN) {
      steps = 0;
      yield "";
    }
    if (!nodes.records.isInUse(node)) continue;
    let child = node;
    for (; child !== NO_NODE && nodes.parent(child) !== top; steps++) child = nodes.parent(child);
    if (child === NO_NODE) continue;
    let above = node;
    if (isConfined(viewer)) steps += STEPS_PER_PATH;
    while (above !== top && isReadable(viewer, above)) above = nodes.parent(above);
    if (above !== top) {
      total.hidden++;
      continue;
    }
    const tally = branches.get(child) ?? { child, nodes: 0, bytes: 0 };
    if (tally.nodes++ === 0) total.children++;
    tally.bytes += nodes.dataLength(node);
    total.nodes++;
    total.bytes += nodes.dataLength(node);
    if (tally.nodes > 1) continue;
    if (nodes.childCount(child) > 0) branches.set(child, tally);
    else for (const list of largest) list.offer(tally);
    steps += 4;
  }
  for (const tally of branches.values()) {
    for (const list of largest) list.offer(tally);
    if (++steps % STEPS_PER_TURN === 0) yield "";
  }
  if (absenceOf(viewer, path)) return undefined;

  const isStillShown = ({ child }: Tally) =>
    nodes.records.isInUse(child) && nodes.parent(child) === store.find(path) && isReadable(viewer, child);
  const children = [...new Set(largest.flatMap((list) => list.sorted()))]
    .filter(isStillShown)
    .map(({ child, ...size }) => ({ name: nodes.name(child).toString(), ...size }));
  const shown = (figure: "nodes" | "bytes") => children.reduce((sum, child) => sum + child[figure], 0);
  const rest = {
    children: total.children - children.length,
    nodes: total.nodes - 1 - shown("nodes"),
    bytes: total.bytes - ownBytes - shown("bytes"),
  };
  return { path, nodes: total.nodes, bytes: total.bytes, ownBytes, children, rest, hidden: total.hidden };
}
