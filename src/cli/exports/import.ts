import { type FileHandle, mkdtemp, open, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Command } from "commander";
import { FatalError, messageOf } from "../../base/assert.ts";
import { counted } from "../../base/counted.ts";
import { type ErrorCode, ZooKeeperError } from "../../client/errors.ts";
import { DEFAULT_MAX_PACKET_BYTES } from "../../protocol/codes.ts";
import { pathProblem } from "../../protocol/paths.ts";
import { INCOMPLETE } from "../common/exit-status.ts";
import { Progress } from "../common/progress.ts";
import { addClientOptions, type ClientOptions, connectOptionsOf, serversOf, withClient } from "../common/remote.ts";
import { wholeNumberFrom } from "../common/whole-number.ts";
import { jsonLine, printable } from "../shell/format.ts";
import type { ExportedNode } from "./format.ts";
import { type Difference, Importer } from "./importer.ts";
import { readExport } from "./reader.ts";
import { RequestSizes } from "./request-sizes.ts";

/** A step writes about 150 bytes to every member's log. */
const DEFAULT_MAX_SEQUENCE_STEPS = 10_000_000;

const ADVICE: Partial<Record<ErrorCode, string>> = {
  NoAuth: "Give an identity with --auth, and run",
  Unimplemented: "For TTL nodes, set extendedTypesEnabled=true on the servers, and run",
};

interface ImportOptions extends ClientOptions {
  readonly server: string;
  readonly to?: string;
  readonly dryRun?: boolean;
  readonly overwrite?: boolean;
  readonly maxSequenceSteps: number;
  readonly json?: boolean;
}

export function define(command: Command): void {
  command
    .argument("<file>", "a file from `zabra export`, or - for standard input")
    .option("--server <host:port,...>", "the ensemble to write to, Zabra or ZooKeeper")
    .option("--to <path>", "where the top of the subtree goes (default: where it was)")
    .option("--dry-run", "show the differences, and write nothing")
    .option("--overwrite", "replace the data and ACLs of nodes that exist and differ")
    .option(
      "--max-sequence-steps <count>",
      "how far a parent's sequence counter is raised",
      wholeNumberFrom(0),
      DEFAULT_MAX_SEQUENCE_STEPS,
    )
    .option("--json", "a line of JSON for each difference, and one for the summary");
  addClientOptions(command).action(importFile);
}

async function importFile(path: string, options: ImportOptions): Promise<void> {
  if (!options.server) throw new FatalError("Say where to write to, with --server or --profile");
  const problem = options.to === undefined ? undefined : pathProblem(options.to);
  if (problem) throw new FatalError(`--to: ${problem}`);
  const name = path === "-" ? "standard input" : path;
  const file = await openForTwoReadings(path).catch((error) => {
    throw new FatalError(`Cannot read ${name}: ${messageOf(error)}`);
  });
  const batches = () => movedTo(options.to, readExport(file.createReadStream({ start: 0, autoClose: false }), name));
  const { maxRequestBytes = DEFAULT_MAX_PACKET_BYTES } = await connectOptionsOf(options);
  const sizes = new RequestSizes(maxRequestBytes, serversOf(options.server).chroot);
  // The whole file is checked before the first write.
  const checked = new Progress("Checked");
  for await (const nodes of batches()) {
    const tooLarge = nodes.find((node) => sizes.toSet(node) > sizes.limit);
    if (tooLarge) {
      throw new FatalError(
        `${printable(tooLarge.path)} needs a request of ${sizes.toSet(tooLarge)} bytes, and the limit is ${sizes.limit}. ` +
          "Raise jute.maxbuffer on the servers, and here with CLIENT_JVMFLAGS=-Djute.maxbuffer=BYTES",
      );
    }
    checked.add(nodes.length);
  }

  const { dryRun = false, overwrite = false, maxSequenceSteps, json } = options;
  // A reader that has had enough, as `head` has, must not leave the import half done.
  process.stdout.on("error", () => undefined);
  const report = (difference: Difference) =>
    console.log(json ? jsonLine(difference) : printable(differenceText(difference)));
  const counts = await withClient(options.server, options, async (zk) => {
    const importer = new Importer(zk, { dryRun, overwrite, maxSequenceSteps, sizes }, report);
    await feed(importer, batches(), new Progress(dryRun ? "Compared" : "Imported", checked.count));
    return importer.counts;
  });
  await file.close();
  console.log(json ? jsonLine({ summary: counts, dryRun }) : summaryText(counts, dryRun, overwrite));
  const skipped = overwrite ? counts.kept + counts.unreadable : 0;
  if (skipped > 0) console.error(`zabra: ${counted(skipped, "node")} could not be overwritten`);
  if (skipped > 0 || counts.unraised > 0) process.exitCode = INCOMPLETE;
  if (counts.unraised > 0) {
    console.error(
      `zabra: The sequence counters of ${counts.unraised} parents are too low, so new sequential nodes may collide with ` +
        "earlier ones. Run it again with a higher --max-sequence-steps",
    );
  }
}

/** Each batch waits for the next, whose first node the importer needs. */
async function feed(importer: Importer, batches: AsyncIterable<ExportedNode[]>, progress: Progress): Promise<void> {
  let waiting: ExportedNode[] = [];
  try {
    for await (const nodes of batches) {
      if (nodes.length === 0) continue;
      await importer.add(waiting, nodes[0]);
      progress.add(waiting.length);
      waiting = nodes;
    }
    await importer.add(waiting, undefined);
  } catch (error) {
    if (!(error instanceof ZooKeeperError)) throw error;
    const advice = ADVICE[error.code] ?? "Run";
    throw new FatalError(
      `${error.message}. ${importer.counts.created} nodes were made. ${advice} the import again to go on`,
    );
  }
}

async function* movedTo(
  top: string | undefined,
  batches: AsyncIterable<ExportedNode[]>,
): AsyncGenerator<ExportedNode[]> {
  let oldTop: string | undefined;
  for await (const nodes of batches) {
    yield nodes.map((node) => {
      oldTop ??= node.path;
      if (top === undefined) return node;
      const below = node.path === oldTop ? "" : node.path.slice(oldTop === "/" ? 0 : oldTop.length);
      return { ...node, path: top === "/" ? below || top : top + below };
    });
  }
}

/** A pipe can be read only once, so it is copied to a file that has no name, and so goes with the process. */
async function openForTwoReadings(path: string): Promise<FileHandle> {
  const file = path === "-" ? undefined : await open(path);
  if (file && (await file.stat()).isFile()) return file;
  const directory = await mkdtemp(join(tmpdir(), "zabra-import-"));
  const copy = await open(join(directory, "export"), "wx+", 0o600);
  await rm(directory, { recursive: true });
  for await (const chunk of file?.createReadStream() ?? process.stdin) await copy.appendFile(chunk);
  return copy;
}

function differenceText(difference: Difference): string {
  const start = `${difference.change.padEnd(10)} ${difference.path}`;
  switch (difference.change) {
    case "create":
      return difference.nodes > 1 ? `${start}  (${difference.nodes} nodes)` : start;
    case "overwrite":
    case "keep":
      return `${start}  (differs in ${difference.differs.join(" and ")})`;
    case "unreadable":
      return `${start}  (it exists, and its ACL keeps it from being compared)`;
    case "sequence":
      return `${start}  (the counter ${difference.isRaised ? "goes" : "is NOT raised"} from ${difference.from} to ${difference.to})`;
  }
}

function summaryText(
  { created, same, overwritten, kept, unreadable, ephemeral }: Importer["counts"],
  dryRun: boolean,
  overwrite: boolean,
): string {
  const others = Object.entries({
    overwritten,
    "already the same": same,
    [`different and kept${overwrite ? "" : " (--overwrite replaces them)"}`]: kept,
    unreadable,
    "ephemeral and left out": ephemeral,
  }).flatMap(([label, count]) => (count > 0 ? `, ${count} ${label}` : []));
  return `${dryRun ? "Nothing was written. Without --dry-run: " : ""}${created} nodes created${others.join("")}`;
}
