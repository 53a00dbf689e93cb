import { basename } from "node:path";
import type { Command } from "commander";
import { FatalError } from "../../base/assert.ts";
import type { DiskFile } from "../../base/ports.ts";
import { withFatalErrors } from "../../core/storage/errors.ts";
import { LOG_HEADER } from "../../core/storage/log/format.ts";
import { compressionOf } from "../../core/storage/snapshot/compression.ts";
import { SNAPSHOT_HEADER } from "../../core/storage/snapshot/format.ts";
import { printAll } from "../common/output.ts";
import { type Entry, logEntries, snapshotEntries } from "./entries.ts";
import { entryJson, entryText } from "./entry-text.ts";
import { diskWithProgress } from "./progress.ts";

const PROGRESS_EVERY_ENTRIES = 250_000;

export function define(command: Command): void {
  command
    .argument("<file>", "a txn log, a snapshot or a backup")
    .option("--json", "one JSON object a line, with all data")
    .action(inspect);
}

async function inspect(path: string, options: { json?: boolean }): Promise<void> {
  const file = withFatalErrors(diskWithProgress()).open(path, "read");
  const entries = entriesOf(file, path);
  const format = options.json ? entryJson : entryText;
  function* lines(): Generator<string> {
    let count = 0;
    for (const entry of entries) {
      yield `${format(entry)}\n`;
      if (++count % PROGRESS_EVERY_ENTRIES === 0 && !process.stdout.isTTY) console.error(`Printed ${count} entries`);
    }
  }
  await printAll(lines());
}

/** By content; by name only if the content does not tell, so that a damaged file gets the right complaint. */
function entriesOf(file: DiskFile, path: string): Iterable<Entry> {
  const magic = Buffer.alloc(4);
  file.read(magic, 0);
  if (magic.equals(LOG_HEADER.subarray(0, 4))) return logEntries(file, path);
  if (magic.equals(SNAPSHOT_HEADER.subarray(0, 4)) || compressionOf(file) !== "") return snapshotEntries(file, path);
  if (basename(path).startsWith("log.")) return logEntries(file, path);
  throw new FatalError(`${path}: it starts like neither a txn log nor a snapshot`);
}
