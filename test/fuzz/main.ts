/** Runs each target's fuzzer in a process of its own, so that a hang or a full heap is a finding like any other. */

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { Argument, Command } from "commander";
import { wholeNumber } from "../sim/options.ts";
import { CHECKOUT } from "../support/run.ts";
import { bundle, type Edit } from "./bundle.ts";
import { TARGETS } from "./targets.ts";

const HANG_MS = 30_000;
/** Of one target. Faults at the same place count as one. */
const MAX_FAULTS = 10;
/** The status with which the loop ends once it has printed its findings. */
const FOUND_FAULTS = 2;

/** A crash, an unclear error, a hang and a want of memory. */
const PLANTED: [target: string, edit: Edit][] = [
  ["client", ["protocol/jute.ts", "if (count > this.end - start) throw", "if (false) throw"]],
  ["export", ["exports/format.ts", "!Array.isArray(acl) || ", ""]],
  [
    "jaas",
    ["auth/jaas.ts", 'take("=", "= after an option\'s name");', 'while (tokens[next]?.kind !== "=") next++; next++;'],
  ],
  ["snapshot", ["tree/loader.ts", "return count;", "Buffer.alloc(count, 1); return count;"]],
];

const command = new Command("npm run test:fuzz --")
  .addArgument(new Argument("[targets...]").choices(Object.keys(TARGETS)).default(Object.keys(TARGETS), "all"))
  .option("--seed <n>", "another seed tries other inputs", wholeNumber(0), 1)
  .option("--percent <n>", "of the usual number of inputs", wholeNumber(1), 100)
  .option("--replay <file>", "try only this input, which a failure has kept")
  .option("--planted", "see each planted fault caught")
  .parse();
const [names] = command.processedArgs;
const { seed, percent, replay, planted } = command.opts();

mkdirSync(join(CHECKOUT, "build"), { recursive: true });
const directory = mkdtempSync(join(CHECKOUT, "build/fuzz-"));
const program = join(directory, "loop.mjs");

async function passes(name: string) {
  const cwd = join(directory, name);
  mkdirSync(cwd);
  const file = replay && resolve(process.env.INIT_CWD ?? "", replay);
  const job = { name, seed, scale: percent / 100, replay: file, maxFaults: planted ? 1 : MAX_FAULTS };
  const child = spawn(process.execPath, [program, JSON.stringify(job)], { cwd, stdio: "inherit" });
  const input = join(cwd, "input");
  const watchdog = setInterval(() => {
    if (Date.now() - statSync(input, { throwIfNoEntry: false })?.mtimeMs > HANG_MS) child.kill("SIGKILL");
  }, 1000);
  const [code] = await once(child, "exit");
  clearInterval(watchdog);
  if (code !== 0 && code !== FOUND_FAULTS) console.log(`${name} ${child.killed ? "hangs" : "has died"} on ${input}`);
  return code === 0;
}

const results: boolean[] = [];
if (planted) {
  for (const [name, edit] of PLANTED.filter(([name]) => names.includes(name))) {
    await bundle(program, [edit]);
    results.push(!(await passes(name)));
    console.log(`The fault planted in ${edit[0]} was ${results.at(-1) ? "caught" : "MISSED"}`);
  }
} else {
  await bundle(program);
  for (const name of names) results.push(await passes(name));
}
const failed = results.filter((hasPassed) => !hasPassed).length;
if (failed === 0) rmSync(directory, { recursive: true });
console.log(`${results.length - failed} passed, ${failed} failed`);
process.exitCode = failed === 0 && results.length > 0 ? 0 : 1;
