import { errorOf, hasCode, ignoring } from "../../client/errors.ts";
import { listSubtree } from "../../client/subtree.ts";
import { childOf } from "../../protocol/paths.ts";
import { Progress } from "../common/progress.ts";
import { tableText } from "../common/table.ts";
import { walk } from "../common/walk.ts";
import type { Commands, Invocation } from "./command.ts";
import type { Output } from "./session.ts";
import { CommandError, integerOf } from "./words.ts";

type Listing = ReadonlyMap<string, readonly string[]>;

interface Usage {
  readonly path: string;
  nodes: number;
  bytes: number;
  /** Nodes whose ACL hides their children, so that the figures are too low. */
  unreadable: number;
}

export const SUBTREE_COMMANDS: Commands = {
  tree: {
    usage: "[path]",
    summary: "Draw a subtree",
    operands: [0, 1],
    async run({ shell: { zk }, operands: [path = "/"], signal }) {
      await zk.children(path, { signal });
      const closed = new Set<string>();
      const listing = await listAll(path, (at) =>
        zk.children(at, { signal }).catch((error) => {
          if (hasCode(error, "NoAuth")) closed.add(at);
          return ignoring("NoNode", "NoAuth")(error);
        }),
      );
      const json = { paths: [path, ...pathsBelow(listing, path)], unreadable: [...closed] };
      return { text: drawing(listing, closed, path), json };
    },
  },
  du: {
    usage: "[-c] [-n count] [path]",
    summary: "Count the nodes and bytes under each child, most bytes first: -c most nodes first, -n only this many",
    flags: "c n=",
    operands: [0, 1],
    run: showUsage,
  },
  deleteall: {
    usage: "path [-b batch size] [--dry-run]",
    summary:
      "Delete a node and all below it: --dry-run only lists them. The deletes are pipelined, so -b has no effect",
    flags: "b= dry-run",
    async run({ shell: { zk }, path, flags, signal }) {
      if (!flags.has("dry-run")) {
        await zk.delete(path, { recursive: true, signal });
        return {};
      }
      await zk.children(path, { signal });
      const listing = await listAll(path, (at) => zk.children(at, { signal }).catch(ignoring("NoNode")));
      const paths = [path, ...pathsBelow(listing, path)];
      return { text: paths.join("\n"), note: `Would delete ${paths.length} nodes`, json: { paths } };
    },
  },
};

/** One small read for each node, and few at a time, so the server answers its other clients in between. */
async function showUsage({ shell: { zk }, operands: [root = "/"], flags, signal }: Invocation): Promise<Output> {
  const shown = integerOf(flags.get("n"), "-n");
  if (shown !== undefined && shown < 1) throw new CommandError("-n must be 1 or more");
  const read = async (path: string) => {
    const node = await zk.childrenWithStat(path, { signal }).catch((error) => {
      ignoring(path === root ? "NoNode" : "NoAuth", "NoNode")(error);
      return error.code === "NoAuth" ? { children: [], stat: undefined } : undefined;
    });
    return node && { path, names: node.children, bytes: node.stat?.dataLength };
  };
  const total: Usage = { path: root, nodes: 0, bytes: 0, unreadable: 0 };
  const children: Usage[] = [];
  const progress = new Progress("Counted");
  for await (const nodes of walk(root, read)) {
    for (const { path, bytes } of nodes) {
      const isChild = path !== root && !path.includes("/", root.length + 1);
      if (isChild) children.push({ path, nodes: 0, bytes: 0, unreadable: 0 });
      for (const usage of [total, ...children.slice(-1)]) {
        usage.nodes++;
        usage.bytes += bytes ?? 0;
        if (bytes === undefined) usage.unreadable++;
      }
    }
    progress.add(nodes.length);
  }
  if (total.nodes === 0) throw errorOf("NoNode", { path: root });
  const [first, second] = flags.has("c") ? (["nodes", "bytes"] as const) : (["bytes", "nodes"] as const);
  const largest = children.sort((a, b) => b[first] - a[first] || b[second] - a[second]).slice(0, shown);
  const row = ({ nodes, bytes, unreadable }: Usage, label: string) => [
    nodes,
    bytes,
    unreadable > 0 ? `${label}  (no permission on ${unreadable} of these)` : label,
  ];
  const rows = [...largest.map((usage) => row(usage, usage.path)), row(total, `${root} in all`)];
  return { text: tableText(["NODES", "BYTES", "PATH"], rows), json: { ...total, children: largest } };
}

export async function listAll(
  root: string,
  namesIn: (path: string) => Promise<string[] | undefined>,
): Promise<Listing> {
  const listing = new Map<string, string[]>();
  await listSubtree(root, async (path) => listing.set(path, (await namesIn(path)) ?? []).get(path));
  return listing;
}

/** In zkCli's order: all of a node's children, and then what lies below each. */
export function pathsBelow(listing: Listing, top: string): string[] {
  const groups: string[][] = [];
  const stack = [top];
  for (let path = stack.pop(); path !== undefined; path = stack.pop()) {
    const parent = path;
    const children = (listing.get(parent) ?? []).map((name) => childOf(parent, name));
    groups.push(children);
    for (const child of children.toReversed()) stack.push(child);
  }
  return groups.flat();
}

function drawing(listing: Listing, closed: ReadonlySet<string>, top: string): string {
  const lines: string[] = [];
  const stack = [{ path: top, line: top, indent: "" }];
  for (let branch = stack.pop(); branch; branch = stack.pop()) {
    const { path, line, indent } = branch;
    lines.push(closed.has(path) ? `${line}  (no permission)` : line);
    for (const [index, name] of (listing.get(path) ?? []).toReversed().entries()) {
      const [twig, stem] = index === 0 ? ["└── ", "    "] : ["├── ", "│   "];
      stack.push({ path: childOf(path, name), line: indent + twig + name, indent: indent + stem });
    }
  }
  return lines.join("\n");
}
