/** `npm run sim`. With `--seeds`, each worker thread runs this file too, and is handed one seed at a time. */

import { availableParallelism } from "node:os";
import { isMainThread, parentPort, Worker } from "node:worker_threads";
import { Command, Option } from "commander";
import { wholeNumber } from "./options.ts";
import { type RunResult, runSeed } from "./run.ts";
import { runScenario, SCENARIOS } from "./scenarios/index.ts";
import type { Counts } from "./timeline.ts";

const MAX_FAILURES = 10;
const TIMELINE_TAIL_LINES = 80;
const HEADINGS = { faults: "Faults injected", work: "Work checked", paths: "Rare paths reached" } as const;

interface Options {
  readonly seed?: number;
  readonly seeds: number;
  readonly first: number;
  readonly step: number;
  readonly jobs: number;
  readonly bail?: true | string;
  readonly scenarios?: true | readonly string[];
}

function printCounts(counts: Counts): void {
  for (const [group, heading] of Object.entries(HEADINGS)) {
    console.log(heading);
    const rows = Object.entries(counts[group as keyof Counts]).sort();
    for (const [name, count] of rows) console.log(`${String(count).padStart(11)}  ${name}`);
  }
}

async function replay(seed: number): Promise<boolean> {
  const { timeline, counts, failure, digest } = await runSeed(seed);
  console.log(timeline.join("\n"));
  printCounts(counts);
  if (failure) console.log(failure);
  console.log(`seed ${seed} ${failure ? "FAILED" : "passed"}, digest ${digest}`);
  return !failure;
}

/** All of them, or those with these names. */
async function playScenarios(names: true | readonly string[]): Promise<boolean> {
  let hasPassed = true;
  for (const scenario of SCENARIOS.filter(({ name }) => names === true || names.includes(name))) {
    const { failure, timeline, plays } = await runScenario(scenario);
    if (failure) console.log(timeline.slice(-TIMELINE_TAIL_LINES).join("\n"));
    console.log(`${scenario.name} ${failure ? `FAILED: ${failure}` : `passed ${plays} plays: ${scenario.what}`}`);
    hasPassed &&= !failure;
  }
  return hasPassed;
}

async function runMany({ seeds, first, step, jobs, bail }: Options): Promise<boolean> {
  const total: Counts = { faults: {}, work: {}, paths: {} };
  const failed: RunResult[] = [];
  let started = 0;
  const record = (result: RunResult): void => {
    for (const group of Object.keys(total) as (keyof Counts)[]) {
      for (const [name, count] of Object.entries(result.counts[group]))
        total[group][name] = (total[group][name] ?? 0) + count;
    }
    if (!result.failure) return;
    if (failed.push(result) === 1) console.log(result.timeline.join("\n"));
    console.log(`seed ${result.seed} FAILED: ${result.failure}`);
  };
  const hasSeenEnough = (): boolean =>
    typeof bail === "string"
      ? failed.some(({ failure }) => failure?.startsWith(`${bail}:`))
      : failed.length >= (bail ? 1 : MAX_FAILURES);
  const work = (done: () => void, fail: (error: Error) => void): void => {
    const worker = new Worker(new URL(import.meta.url)).on("error", fail).on("exit", done);
    const handOut = (): void => {
      if (started < seeds && !hasSeenEnough()) worker.postMessage(first + step * started++);
      else void worker.terminate();
    };
    worker.on("message", record).on("message", handOut);
    handOut();
  };
  await Promise.all(Array.from({ length: Math.min(jobs, seeds) }, () => new Promise<void>(work)));
  printCounts(total);
  console.log(
    `${started - failed.length} of ${started} seeds passed, from ${first} to ${first + step * (started - 1)}`,
  );
  if (failed[0]) console.log(`To replay a failure: npm run sim -- --seed ${failed[0].seed}`);
  return failed.length === 0;
}

if (isMainThread) {
  const options = new Command("npm run sim --")
    .description("Runs Zabra's servers and clients under seeded faults, and checks every promise")
    .option("--seeds <count>", "how many seeds to run", wholeNumber(1), 200)
    .option("--first <seed>", "the first of them", wholeNumber(0), 1)
    .option("--step <count>", "how far apart they are", wholeNumber(1), 1)
    .option("--jobs <count>", "how many threads to use", wholeNumber(1), availableParallelism())
    .option("--bail [rule]", `stop at the first failure, or the first of this rule, not after ${MAX_FAILURES}`)
    .addOption(
      new Option("--scenarios [names...]", "play the named scenarios, or all, in place of seeds")
        .choices(SCENARIOS.map(({ name }) => name))
        .conflicts(["seed", "seeds", "first"]),
    )
    .addOption(
      new Option("--seed <seed>", "replay one seed, with its timeline")
        .argParser(wholeNumber(0))
        .conflicts(["seeds", "first"]),
    )
    .parse()
    .opts<Options>();
  const { scenarios, seed } = options;
  const hasPassed = await (scenarios ? playScenarios(scenarios) : seed === undefined ? runMany(options) : replay(seed));
  process.exitCode = hasPassed ? 0 : 1;
} else {
  parentPort?.on("message", async (seed: number) => {
    const result = await runSeed(seed);
    parentPort?.postMessage({ ...result, timeline: result.failure ? result.timeline.slice(-TIMELINE_TAIL_LINES) : [] });
  });
}
