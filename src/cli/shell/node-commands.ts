import { isUtf8 } from "node:buffer";
import type { Client } from "../../client/client.ts";
import { errorOf, ignoring } from "../../client/errors.ts";
import { NULL_DATA } from "../../client/operations.ts";
import { listSubtree } from "../../client/subtree.ts";
import { childOf } from "../../protocol/paths.ts";
import { parseAcl } from "./acl-commands.ts";
import { type Commands, type Invocation, withStat } from "./command.ts";
import { hexDump, listText, statText } from "./format.ts";
import { CommandError, integerOf } from "./words.ts";

type Listing = ReadonlyMap<string, readonly string[]>;

export const NODE_COMMANDS: Commands = {
  create: {
    usage: "[-s] [-e] [-c] [-t ttl] path [data] [acl]",
    summary: "Make a node: -s sequential, -e ephemeral, -c a container, -t with a TTL in ms",
    flags: "s e c t=",
    operands: [1, 3],
    async run({ shell, path, flags, operands: [, data = null, acl], signal }) {
      const created = await shell.zk.create(path, data, {
        sequential: flags.has("s"),
        ephemeral: flags.has("e"),
        container: flags.has("c"),
        ttlMs: integerOf(flags.get("t"), "-t"),
        acl: acl === undefined ? undefined : parseAcl(acl),
        signal,
      });
      return { note: `Created ${created.path}`, json: created };
    },
  },
  get: {
    usage: "[-s] [-w] [-b] [-x] path",
    summary: "Print a node's data: -s with its Stat, -w and watch it, -b as base64, -x as a hex dump",
    flags: "s w b x",
    operands: [1, 2],
    async run(call) {
      const { shell, path, flags } = call;
      const { data, stat } = await shell.read("data", path, watches(call), (options) => shell.zk.get(path, options));
      const bytes = data === NULL_DATA ? Buffer.from("null") : data;
      const text = flags.has("x") ? hexDump(bytes) : bytes.toString(flags.has("b") ? "base64" : "utf8");
      const encoding = flags.has("b") || !isUtf8(data) ? "base64" : "utf8";
      const json = { data: data === NULL_DATA ? null : data.toString(encoding), encoding, stat };
      return { text: withStat(call, text, stat), json };
    },
  },
  set: {
    usage: "path data [-s] [-v version] [-b]",
    summary: "Replace a node's data: -s and print its Stat, -v only at this version, -b from base64",
    flags: "s v= b",
    operands: [2, 2],
    async run(call) {
      const { shell, path, flags, signal } = call;
      const [, text = ""] = call.operands;
      // Node would skip what is not base64, and store the rest.
      if (
        flags.has("b") &&
        Buffer.from(text, "base64").toString("base64").replace(/=+$/, "") !== text.replace(/=+$/, "")
      ) {
        throw new CommandError("The data is not base64");
      }
      const data = Buffer.from(text, flags.has("b") ? "base64" : "utf8");
      const stat = await shell.zk.set(path, data, { version: integerOf(flags.get("v"), "-v"), signal });
      return { text: withStat(call, undefined, stat), json: { stat } };
    },
  },
  stat: {
    usage: "[-w] path",
    summary: "Print a node's Stat: -w and watch it, even if it does not exist",
    flags: "w",
    operands: [1, 2],
    async run(call) {
      const { shell, path } = call;
      const stat = await shell.read("data", path, watches(call), (options) => shell.zk.exists(path, options));
      if (!stat) throw errorOf("NoNode", { path });
      return { text: statText(stat), json: { stat } };
    },
  },
  ls: {
    usage: "[-s] [-w] [-R] path",
    summary: "List a node's children: -s with its Stat, -w and watch them, -R every path below",
    flags: "s w R",
    operands: [1, 2],
    async run(call) {
      const { shell, path, flags } = call;
      const list = (at: string) =>
        shell.read("children", at, watches(call), (options) => shell.zk.childrenWithStat(at, options));
      const top = await list(path);
      if (!flags.has("R")) return { text: withStat(call, listText(top.children), top.stat), json: top };
      const listing = await listAll(path, async (at) => (await list(at).catch(ignoring("NoNode")))?.children);
      const paths = [path, ...pathsBelow(listing, path)];
      return { text: paths.join("\n"), json: { paths } };
    },
  },
  tree: {
    usage: "[path]",
    summary: "Draw a subtree",
    operands: [0, 1],
    async run({ shell: { zk }, operands: [path = "/"], signal }) {
      await zk.children(path, { signal });
      const closed = new Set<string>();
      const listing = await listAll(path, (at) => childrenIfAllowed(zk, at, closed, signal));
      const json = { paths: [path, ...pathsBelow(listing, path)], unreadable: [...closed] };
      return { text: [path, ...branches(listing, closed, path, "")].join("\n"), json };
    },
  },
  delete: {
    usage: "[-v version] path",
    summary: "Delete a node that has no children: -v only at this version",
    flags: "v=",
    operands: [1, 2],
    async run({ shell, path, flags, operands, signal }) {
      await shell.zk.delete(path, { version: integerOf(flags.get("v") ?? operands[1], "The version"), signal });
      return {};
    },
  },
  deleteall: {
    usage: "path [-b batch size]",
    summary: "Delete a node and all below it. The deletes are pipelined, so -b has no effect",
    flags: "b=",
    operands: [1, 1],
    async run({ shell, path, signal }) {
      await shell.zk.delete(path, { recursive: true, signal });
      return {};
    },
  },
  sync: {
    usage: "path",
    summary: "Wait until this server has caught up with the leader",
    operands: [1, 1],
    async run({ shell, path, signal }) {
      await shell.zk.sync(path, { signal });
      return { text: "Sync is OK" };
    },
  },
  getEphemerals: {
    usage: "path",
    summary: "List this session's ephemeral nodes that start with the path",
    operands: [0, 1],
    async run({ shell, operands: [prefix], signal }) {
      const paths = await shell.zk.ephemerals(prefix, { signal });
      return { text: listText(paths), json: { paths } };
    },
  },
  getAllChildrenNumber: {
    usage: "path",
    summary: "Count the nodes below a path",
    operands: [1, 1],
    async run({ shell, path, signal }) {
      const count = await shell.zk.countDescendants(path, { signal });
      return { text: `${count}`, json: { count } };
    },
  },
};

/** Any word after the path is the old way to ask for a watch. */
function watches({ flags, operands }: Invocation): boolean {
  return flags.has("w") || operands.length > 1;
}

async function listAll(root: string, namesIn: (path: string) => Promise<string[] | undefined>): Promise<Listing> {
  const listing = new Map<string, string[]>();
  await listSubtree(root, async (path) => listing.set(path, (await namesIn(path)) ?? []).get(path));
  return listing;
}

async function childrenIfAllowed(
  zk: Client,
  path: string,
  closed: Set<string>,
  signal: AbortSignal,
): Promise<string[]> {
  const names = await zk
    .children(path, { signal })
    .catch(ignoring("NoNode"))
    .catch((error) => {
      ignoring("NoAuth")(error);
      closed.add(path);
    });
  return names ?? [];
}

/** In zkCli's order: all of a node's children, and then what lies below each. */
function pathsBelow(listing: Listing, path: string): string[] {
  const children = (listing.get(path) ?? []).map((name) => childOf(path, name));
  return children.concat(children.flatMap((child) => pathsBelow(listing, child)));
}

function branches(listing: Listing, closed: ReadonlySet<string>, path: string, indent: string): string[] {
  return (listing.get(path) ?? []).flatMap((name, index, names) => {
    const child = childOf(path, name);
    const [twig, stem] = index === names.length - 1 ? ["└── ", "    "] : ["├── ", "│   "];
    const line = `${indent}${twig}${name}${closed.has(child) ? "  (no permission)" : ""}`;
    return [line, ...branches(listing, closed, child, indent + stem)];
  });
}
