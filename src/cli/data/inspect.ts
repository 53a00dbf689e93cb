import { basename } from "node:path";
import type { Command } from "commander";
import { FatalError } from "../../base/assert.ts";
import type { DiskFile } from "../../base/ports.ts";
import { safeJson } from "../../base/safe-text.ts";
import { withFatalErrors } from "../../core/storage/errors.ts";
import { LOG_HEADER } from "../../core/storage/log/format.ts";
import { compressionOf } from "../../core/storage/snapshot/compression.ts";
import { SNAPSHOT_HEADER } from "../../core/storage/snapshot/format.ts";
import { printable } from "../../node/log.ts";
import { printAll } from "../common/output.ts";
import { type Entry, type Fields, logEntries, snapshotEntries, type Value } from "./entries.ts";
import { diskWithProgress } from "./progress.ts";

const SHOWN_DATA_CHARACTERS = 100;
const NEEDS_QUOTES = /^$|[\s"=\\,[\]{}]/;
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
  const format = options.json ? (entry: Entry) => safeJson(JSON.stringify(entry)) : entryText;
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

/** One line, with only the start of long data. */
function entryText(entry: Entry): string {
  return printable(entry.type + fieldsText(entry));
}

/** Each field comes after a blank. */
function fieldsText(fields: Fields): string {
  let text = "";
  for (const name in fields) {
    const value = fields[name];
    if (value === undefined || name === "type") continue;
    text += ` ${name}=${valueText(name.startsWith("data") ? shortened(value) : value)}`;
  }
  return text;
}

function shortened(value: Value): Value {
  const isLong = typeof value === "string" && value.length > SHOWN_DATA_CHARACTERS;
  return isLong ? `${value.slice(0, SHOWN_DATA_CHARACTERS)}...` : value;
}

function valueText(value: Value): string {
  if (Array.isArray(value)) return `[${value.map(valueText).join(", ")}]`;
  if (typeof value === "object" && value !== null) return `{${fieldsText(value as Fields).slice(1)}}`;
  return typeof value === "string" && NEEDS_QUOTES.test(value) ? JSON.stringify(value) : String(value);
}
