import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { availableParallelism, cpus, tmpdir, totalmem } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { isDeepStrictEqual } from "node:util";
import { Command, InvalidArgumentError, Option } from "commander";
import { messageOf } from "../src/base/assert.ts";
import { chartOf } from "./chart.ts";
import { type Choice, contendersOf } from "./contenders.ts";
import { DEPLOYED_SCENARIOS } from "./deployed.ts";
import { GROWTH_SCENARIOS } from "./growth.ts";
import { LEADER_CHANGE } from "./leader-change.ts";
import { PAUSES } from "./pauses.ts";
import { OTHER_REQUESTS } from "./requests.ts";
import { type Run, rowsOf, type ScenarioResult, STOLEN_CPU } from "./results.ts";
import { type Durations, type Figures, Rig, type Scenario, SHORT_WARMUP, warmupOf } from "./rig.ts";
import { SATURATION } from "./saturation.ts";
import { SPEED_SCENARIOS } from "./scenarios.ts";
import { SHARED_WORK } from "./shared-work.ts";
import { markdownOf } from "./table.ts";
import { TOOL_SCENARIOS } from "./tools.ts";
import { OTHER_WORK } from "./workloads.ts";

interface Options extends Durations, Choice {
  readonly rounds: number;
  readonly size?: Readonly<Record<string, number>>;
  readonly json?: boolean;
  readonly out?: string;
  readonly from?: readonly string[];
}

const FAULT_SCENARIOS = { "leader-change": LEADER_CHANGE, saturation: SATURATION };
const GROUPED = {
  speed: { ...SPEED_SCENARIOS, workloads: OTHER_WORK, requests: OTHER_REQUESTS },
  deployed: DEPLOYED_SCENARIOS,
  tools: TOOL_SCENARIOS,
  etcd: { "shared-work": SHARED_WORK },
  growth: { ...GROWTH_SCENARIOS, pauses: PAUSES },
  faults: FAULT_SCENARIOS,
};
const SCENARIOS = new Map<string, Scenario>(Object.values(GROUPED).flatMap((group) => Object.entries(group)));
const GROUPS = new Map(Object.entries(GROUPED).map(([name, group]) => [name, Object.keys(group)]));

const here = (name: string): string => fileURLToPath(new URL(name, import.meta.url));

function upTo(most: number) {
  return (text: string): number => {
    if (/^[1-9]\d*$/.test(text) && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`It must be a whole number from 1 to ${most}.`);
  };
}

function addSize(text: string, sizes: Options["size"]): Options["size"] {
  const [name = "", count = ""] = text.split("=");
  if (!SCENARIOS.get(name)?.size) throw new InvalidArgumentError(`No scenario named ${name} has a size.`);
  return { ...sizes, [name]: upTo(100_000_000)(count) };
}

/** CPU time since boot: all of it, and the part that a hypervisor gave to other machines. */
function machineTicks(): { total: number; stolen: number } {
  const ticks = readFileSync("/proc/stat", "utf8").split(/\s+/, 9).slice(1).map(Number);
  return { total: ticks.reduce((sum, each) => sum + each), stolen: ticks.at(-1) ?? 0 };
}

async function measure(rig: Rig, scenario: Scenario, size: number): Promise<Figures> {
  const before = machineTicks();
  const figures = await scenario.run(rig, size);
  const after = machineTicks();
  return { ...figures, [STOLEN_CPU]: (100 * (after.stolen - before.stolen)) / Math.max(1, after.total - before.total) };
}

async function compare(name: string, scenario: Scenario, rigs: Rig[], options: Options): Promise<ScenarioResult> {
  const size = options.size?.[name] ?? scenario.size?.usual ?? 0;
  const rounds: ScenarioResult["rounds"] = {};
  const failures: ScenarioResult["failures"] = {};
  for (let round = 1; round <= options.rounds; round++) {
    for (const rig of rigs.filter(({ kind }) => !failures[kind] && (kind !== "etcd" || scenario.hasEtcd))) {
      console.error(`${name} on ${rig.kind}, round ${round} of ${options.rounds}`);
      try {
        rounds[rig.kind] = [...(rounds[rig.kind] ?? []), await measure(rig, scenario, size)];
      } catch (error) {
        console.error(`failed: ${messageOf(error)}`);
        failures[rig.kind] = messageOf(error);
        delete rounds[rig.kind];
      }
    }
  }
  return { size: scenario.size && `${size.toLocaleString("en-US")} ${scenario.size.of}`, rounds, failures };
}

function jsonOf(run: Run): string {
  return `${JSON.stringify({ ...run, figures: rowsOf(run) }, null, 2)}\n`;
}

function save(run: Run, directory: string): void {
  mkdirSync(directory, { recursive: true });
  writeFileSync(join(directory, "results.json"), jsonOf(run));
  writeFileSync(join(directory, "results.md"), markdownOf(run));
  const chart = chartOf(run);
  if (chart) writeFileSync(join(directory, "results.svg"), chart);
  else rmSync(join(directory, "results.svg"), { force: true });
}

async function runAll(names: readonly string[], options: Options, directory: string): Promise<Run> {
  const scenarios = [...SCENARIOS].filter(([name]) => names.includes(name));
  const hasEtcd = scenarios.some(([, scenario]) => scenario.hasEtcd);
  const contenders = contendersOf({ ...options, etcd: options.etcd && hasEtcd });
  const scratch = mkdtempSync(join(tmpdir(), "zabra-bench-"));
  process.on("exit", () => rmSync(scratch, { recursive: true, force: true }));
  for (const name of ["load", "delay"]) {
    execFileSync("cc", ["-O2", "-o", join(scratch, name), here(`${name}.c`), "-lssl", "-lcrypto"], {
      stdio: "inherit",
    });
  }

  const { rounds, warmup, seconds, repeats } = options;
  const entries = contenders.map(({ kind, makeServer, describe }) => ({
    rig: new Rig(kind, makeServer, scratch, { warmup: warmupOf(kind, warmup), seconds, repeats }),
    describe,
  }));
  const rigs = entries.map(({ rig }) => rig);
  let interrupted = false;
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
    process.on(signal, async () => {
      interrupted = true;
      await Promise.all(rigs.map((rig) => rig.interrupt()));
      console.error(`Cut short. The scenarios that finished are in ${directory}`);
      process.exit(130);
    });
  }

  const servers: Run["setup"]["servers"] = {};
  for (const { rig, describe } of entries) servers[rig.kind] = await describe(rig);
  const machine = `${availableParallelism()} cores of ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB`;
  const run: Run = { setup: { machine, servers, rounds, warmup, seconds, repeats }, scenarios: {} };
  for (const [name, scenario] of scenarios) {
    const result = await compare(name, scenario, rigs, options);
    if (interrupted) break;
    run.scenarios[name] = result;
    save(run, directory);
  }
  return run;
}

/** A scenario that is in several files is taken from the last. */
function merge(files: readonly string[]): Run {
  const runs: Run[] = files.map((file) => JSON.parse(readFileSync(file, "utf8")));
  const joined = runs.reduce((merged, { setup, scenarios }) => {
    // Only some runs have etcd.
    const ours = { ...merged.setup, servers: { ...setup.servers, ...merged.setup.servers } };
    const theirs = { ...setup, servers: { ...merged.setup.servers, ...setup.servers } };
    if (!isDeepStrictEqual(ours, theirs)) throw new Error("These runs differ in machine, versions or durations");
    if (ours.servers.zookeeper && ours.servers.baseline) throw new Error("Only some of these runs have a baseline");
    return { setup: ours, scenarios: { ...merged.scenarios, ...scenarios } };
  });
  const order = [...SCENARIOS.keys()];
  const sorted = Object.entries(joined.scenarios).sort(([a], [b]) => order.indexOf(a) - order.indexOf(b));
  return { ...joined, scenarios: Object.fromEntries(sorted) };
}

const sizes = [...SCENARIOS].flatMap(([name, { size }]) => (size ? `  ${name}=${size.usual} ${size.of}` : []));
const program: Command = new Command("npm run bench --")
  .description("Measures Apache ZooKeeper and Zabra in turn, on loopback, with fsync on")
  .argument("[scenarios...]", [...GROUPS].map(([group, names]) => `${group} (${names.join(", ")})`).join("; "), [
    "speed",
  ])
  .option("--rounds <n>", "turns for each server; medians are shown", upTo(100), 1)
  .option("--warmup <seconds>", `load before measuring; at most ${SHORT_WARMUP} except for ZooKeeper`, upTo(600), 60)
  .option("--seconds <seconds>", "measured load", upTo(3600), 15)
  .option("--repeats <n>", "failovers or starts in each round", upTo(100), 5)
  .option("--size <scenario=n>", "another size for a scenario; may be repeated", addSize)
  .option("--candidate-only", "measure this build of Zabra alone")
  .addOption(
    new Option("--baseline <main.js>", "another build of Zabra, in place of ZooKeeper and etcd").conflicts(
      "candidateOnly",
    ),
  )
  .option("--no-etcd", "leave etcd out of the scenarios that have it")
  .option("--json", "print JSON, with each round's figures, in place of the tables")
  .option(
    "--out <directory>",
    "for results.json, .md and .svg, written after each scenario (default: bench/results/TIME)",
  )
  .option("--from <files...>", "measure nothing: join these results.json files and draw them")
  .addHelpText(
    "after",
    `\nSizes:\n${sizes.join("\n")}\n\nZK_CLASSPATH chooses the ZooKeeper (default: the newest 3.9), ZK_JVM_FLAGS its flags (default: -Xmx2g).` +
      "\nETCD chooses the etcd program (default: the one on PATH)." +
      "\nData goes under TMPDIR, which should be a real disk with tens of gigabytes free.",
  )
  .parse();

const options = program.opts<Options>();
const names = (program.processedArgs[0] as string[]).flatMap((name) => GROUPS.get(name) ?? name);
const unknown = names.find((name) => !SCENARIOS.has(name));
if (unknown) program.error(`There is no scenario named ${unknown}. See --help`);
const directory = options.out ?? here(`results/${new Date().toISOString().slice(0, 19).replaceAll(":", "-")}`);
try {
  const run = options.from ? merge(options.from) : await runAll(names, options, directory);
  save(run, directory);
  console.error(`Results are in ${directory}`);
  const failed = Object.values(run.scenarios).some(({ failures }) => Object.keys(failures).length > 0);
  process.stdout.write(options.json ? jsonOf(run) : markdownOf(run));
  process.exitCode = failed ? 1 : 0;
} catch (error) {
  program.error(messageOf(error));
}
