import { cpSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { CHECKOUT, run, scratchDirectory } from "../support/run.ts";
import { PLANTED_FAULTS } from "./planted-faults.ts";

/** The same seeds pass without a planted fault, in seeds.test.ts. */
const SEEDS = ["--seeds", "300", "--jobs", "1"];

test.for(PLANTED_FAULTS.filter(({ scenario }) => scenario))("a scenario catches it when $name", expectCaught);
test.for(PLANTED_FAULTS.filter(({ scenario }) => !scenario))("a seed catches it when $name", expectCaught);

async function expectCaught({ edits, scenario, step = 1, rule }) {
  const copy = scratchDirectory();
  for (const name of ["build", "package.json"]) cpSync(join(CHECKOUT, name), join(copy, name), { recursive: true });
  symlinkSync(join(CHECKOUT, "node_modules"), join(copy, "node_modules"));
  for (const [name, right, wrong] of edits) {
    const file = join(copy, "build/src", name);
    writeFileSync(file, readFileSync(file, "utf8").split(right).join(wrong));
  }
  const choice = scenario
    ? ["--scenarios", scenario]
    : [...SEEDS, "--first", `${step}`, "--step", `${step}`, "--bail", rule];
  const { code, stdout } = await run(process.execPath, [join(copy, "build/test/sim/main.js"), ...choice]);
  expect(stdout, "the edit names what the code no longer has").not.toMatch(/is not (defined|a function)/);
  // One mistake can break several rules, and which is first depends on the seed.
  expect(stdout.match(/^.* FAILED: .*/gm)?.at(-1)).toContain(`FAILED: ${rule}:`);
  expect(code).toBe(1);
}
