/** `npm run sim:coverage`: which lines of the core the seeds run. Scenarios and other tests do not count. */

import { readdirSync, readFileSync } from "node:fs";
import type { Profiler } from "node:inspector";
import { Session } from "node:inspector/promises";
import { SourceMap } from "node:module";
import { Command } from "commander";
import { wholeNumber } from "./options.ts";

const LEAST_PERCENT = 90;
const CORE = new URL("../../src/core/", import.meta.url);

/** By their files' places in src/core. The first that matches counts. */
const AREAS: Readonly<Record<string, RegExp>> = {
  replication: /^(zab|server\/(database|replica))/,
  sessions: /^(sessions|frontend\/(admission|session|hold|route)|server\/write-processor)/,
  "request handling": /^(frontend|state)/,
  storage: /^storage/,
};

/** A line that only closes a block, or is a comment, is neither run nor missed. */
const NO_CODE = /^(\/[/*]|\*|[\])};,]*$|(} )?else {$|try {$)/;

interface FileCoverage {
  readonly file: string;
  /** Numbers of lines in the TypeScript source. */
  readonly lines: ReadonlySet<number>;
  readonly missed: ReadonlySet<number>;
}

/** Only lines inside functions count, since loading a file runs the rest. A line has run if its first word has. */
function coverageOf(file: string, functions: readonly Profiler.FunctionCoverage[]): FileCoverage {
  const text = readFileSync(new URL(file, CORE), "utf8");
  const map = new SourceMap(JSON.parse(readFileSync(new URL(`${file}.map`, CORE), "utf8")));
  const marks = new Array<"run" | "missed" | undefined>(text.length);
  const ranges = functions
    .slice(1)
    .flatMap(({ functionName, ranges }) => (functionName === "<static_initializer>" ? [] : ranges));
  // Inner ranges overrule the outer ones that hold them.
  ranges.sort((a, b) => a.startOffset - b.startOffset || b.endOffset - a.endOffset);
  for (const { startOffset, endOffset, count } of ranges) marks.fill(count ? "run" : "missed", startOffset, endOffset);
  const coverage = { file: file.replace(/js$/, "ts"), lines: new Set<number>(), missed: new Set<number>() };
  let offset = 0;
  for (const [index, line] of text.split("\n").entries()) {
    const column = line.length - line.trimStart().length;
    const mark = NO_CODE.test(line.trim()) ? undefined : marks[offset + column];
    offset += line.length + 1;
    const origin = map.findEntry(index, column);
    if (!mark || !("originalLine" in origin)) continue;
    coverage.lines.add(origin.originalLine + 1);
    if (mark === "missed") coverage.missed.add(origin.originalLine + 1);
  }
  return coverage;
}

function printMissed({ file, missed }: FileCoverage): void {
  const source = readFileSync(new URL(`../../../src/core/${file}`, import.meta.url), "utf8").split("\n");
  for (const line of missed) console.log(`src/core/${file}:${line}: ${source[line - 1]?.trim()}`);
}

const { seeds, first, missed } = new Command("npm run sim:coverage --")
  .description(`Runs seeds, and fails if they reach less than ${LEAST_PERCENT}% of the lines of any area of the core`)
  .option("--seeds <count>", "how many seeds to run", wholeNumber(1), 500)
  .option("--first <seed>", "the first of them", wholeNumber(0), 1)
  .option("--missed", "list the lines that no seed ran")
  .parse()
  .opts<{ seeds: number; first: number; missed?: boolean }>();

const areaOf = (file: string): string | undefined => Object.keys(AREAS).find((area) => AREAS[area]?.test(file));
const files = readdirSync(CORE, { recursive: true, encoding: "utf8" }).filter(
  (file) => file.endsWith(".js") && areaOf(file),
);
const inspector = new Session();
inspector.connect();
await inspector.post("Profiler.enable");
await inspector.post("Profiler.startPreciseCoverage", { callCount: true, detailed: true });
// The core is loaded only now, and all of it, so that a file that no seed uses counts as missed.
for (const file of files) await import(new URL(file, CORE).href);
const { runSeed } = await import("./run.ts");
for (let seed = first; seed < first + seeds; seed++) {
  const { failure } = await runSeed(seed);
  if (!failure) continue;
  console.log(`seed ${seed} FAILED: ${failure}`);
  process.exitCode = 1;
}
const { result } = await inspector.post("Profiler.takePreciseCoverage");
const scripts = new Map(result.map(({ url, functions }) => [url, functions]));
const coverages = files.sort().map((file) => coverageOf(file, scripts.get(new URL(file, CORE).href) ?? []));

if (missed) coverages.forEach(printMissed);
console.log(`Lines run by ${seeds} seeds`);
for (const area of Object.keys(AREAS)) {
  const own = coverages.filter(({ file }) => areaOf(file) === area);
  const total = own.reduce((sum, { lines }) => sum + lines.size, 0);
  const run = own.reduce((sum, { missed }) => sum - missed.size, total);
  const percent = (100 * run) / total;
  const isEnough = percent >= LEAST_PERCENT;
  console.log(`${percent.toFixed(1).padStart(7)}%  ${area} (${run} of ${total})${isEnough ? "" : ": TOO FEW"}`);
  if (!isEnough) process.exitCode = 1;
}
