/** Fuzzes one target, in the process that `main.ts` starts. The file `input` always holds what is being tried. */

import { openSync, readFileSync, writeFileSync, writeSync } from "node:fs";
import { Reader, Writer } from "../../src/protocol/jute.ts";
import { SimRandom } from "../sim/random.ts";
import { type Input, mutate } from "./mutate.ts";
import { TARGETS } from "./targets.ts";

const MAX_CPU_MS = 2000;
const MAX_MEMORY_MIB = 1024;
/** A larger input is tried, but would slow all that descend from it. */
const MAX_KEPT_BYTES = 32 * 1024;

/** How often each branch was taken. See `bundle.ts`. */
declare const hits: Uint32Array;

const { name, seed, scale, replay, maxFaults } = JSON.parse(process.argv[2]);
const target = TARGETS[name];
const random = new SimRandom(seed);
const corpus: Input[] = [];
/** For each branch, a bit for each order of magnitude of its count that an input has reached. */
const reached = new Int32Array(hits.length);
const places = new Set<string>();
const file = openSync("input", "w");

async function attempt(input: Input) {
  const bytes = new Writer().vector(input, (out, record) => out.buffer(record)).written();
  writeSync(file, bytes, 0, bytes.length, 0);
  hits.fill(0);
  const started = process.cpuUsage();
  try {
    await target.run(input);
    const { user, system } = process.cpuUsage(started);
    if (user + system > MAX_CPU_MS * 1000) throw new Error(`It took over ${MAX_CPU_MS} ms`);
  } catch (error) {
    const place = error.stack
      .split("\n")
      .filter((line) => line.startsWith("    at "))
      .slice(0, 3)
      .join();
    if (places.has(place)) return;
    writeFileSync(`fault-${places.add(place).size}`, bytes);
    console.log(`${process.cwd()}/fault-${places.size}: ${error.stack}`);
    return;
  }
  // This is the peak so far, so no later input could be judged.
  if (process.resourceUsage().maxRSS > MAX_MEMORY_MIB * 1024) throw new Error(`It took over ${MAX_MEMORY_MIB} MiB`);
  if (bytes.length > MAX_KEPT_BYTES) return;
  let isNew = false;
  for (let branch = 0; branch < hits.length; branch++) {
    const bit = hits[branch] && 1 << (Math.clz32(hits[branch]) >> 1);
    isNew ||= (reached[branch] & bit) !== bit;
    reached[branch] |= bit;
  }
  if (isNew) corpus.push(input);
}

const branches = () => reached.filter(Boolean).length;
for (const input of replay ? [new Reader(readFileSync(replay)).vector((from) => from.buffer())] : target.seeds()) {
  await attempt(input);
}
const atFirst = branches();
let runs = 0;
for (; !replay && runs < target.runs * scale && places.size < maxFaults; runs++) {
  await attempt(mutate(random.pick(corpus), random.pick(corpus), random));
}
console.log(
  `${name}: ${runs} inputs, ${corpus.length} kept, ${atFirst} to ${branches()} branches, ${places.size} faults`,
);
process.exitCode = places.size > 0 ? 2 : 0;
