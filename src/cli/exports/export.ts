import { type Command, Option } from "commander";
import { FatalError } from "../../base/assert.ts";
import { hex } from "../../base/zxid.ts";
import { GRANTS_PATH } from "../../core/auth/users.ts";
import { readBackup } from "../../core/storage/restore.ts";
import { shutOthersOut } from "../../node/ports/file-access.ts";
import { nameOf, parentOf, pathProblem } from "../../protocol/paths.ts";
import { printAll } from "../common/output.ts";
import { Progress } from "../common/progress.ts";
import { addClientOptions, type ClientOptions, withClient } from "../common/remote.ts";
import { walk } from "../common/walk.ts";
import { ANY_SERVER } from "../data/entries.ts";
import { logAsNotes } from "../data/notes.ts";
import { diskWithProgress } from "../data/progress.ts";
import { endLine, headerLine, nodeLine } from "./format.ts";
import { liveSource, type Source, treeSource } from "./sources.ts";

interface ExportOptions extends ClientOptions {
  readonly server?: string;
  readonly backup?: string;
}

export function define(command: Command): void {
  command
    .argument("<path>", "the top of the subtree")
    .option("--server <host:port,...>", "read it from a running ensemble, Zabra or ZooKeeper")
    .addOption(new Option("--backup <file>", "read it from a file of `zabra backup`").conflicts("server"));
  addClientOptions(command).action(exportSubtree);
}

async function exportSubtree(root: string, { server, backup, ...options }: ExportOptions): Promise<void> {
  const problem = pathProblem(root);
  if (problem) throw new FatalError(problem);
  if (backup !== undefined) {
    const tree = readBackup(diskWithProgress(), backup, ANY_SERVER, logAsNotes(console.error));
    await print(root, withoutSystemNodes(treeSource(tree)), { source: "backup", zxid: hex(tree.lastZxid) });
  } else if (server !== undefined) {
    let hidesKinds = false;
    await withClient(server, options, async (zk) => {
      const live = liveSource(zk, () => (hidesKinds = true));
      const source = server.includes("/") && !server.endsWith("/") ? live : withoutSystemNodes(live);
      await print(root, source, { source: "server", zxid: hex(zk.lastZxid) });
    });
    if (hidesKinds)
      console.error(
        "This server shows containers and TTL nodes as persistent ones. An export from a backup keeps their kind.",
      );
  } else {
    throw new FatalError("Say where to read from, with --server or --backup");
  }
}

/** /zookeeper describes the ensemble, and has no place in another. Its users come with the hashes of passwords. */
function withoutSystemNodes(source: Source): Source {
  return async (path) => {
    if (path === GRANTS_PATH) throw new FatalError("The users are not exported. A backup has them");
    const node = await source(path);
    const left = path === "/" ? "zookeeper" : path === parentOf(GRANTS_PATH) && nameOf(GRANTS_PATH);
    return node && left ? { ...node, names: node.names.filter((name) => name !== left) } : node;
  };
}

async function print(root: string, source: Source, facts: Record<string, string>): Promise<void> {
  const progress = new Progress("Exported");
  shutOthersOut(process.stdout.fd);
  async function* lines(): AsyncGenerator<string> {
    for await (const nodes of walk(root, source)) {
      if (progress.count === 0) yield headerLine(facts);
      yield* nodes.map(nodeLine);
      progress.add(nodes.length);
    }
    if (progress.count === 0) throw new FatalError(`There is no node ${root} in the ${facts.source}`);
    yield endLine(progress.count);
  }
  if (await printAll(lines())) console.error(`Exported ${progress.count} nodes`);
}
