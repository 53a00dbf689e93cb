/** Records histories of real clients on real servers under faults, and has Porcupine judge them. */

import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Command, InvalidArgumentError, Option } from "commander";
import { CHECKOUT } from "../support/run.ts";
import { withClient } from "../support/writers.ts";
import { Clients, NODES } from "./clients.ts";
import { Ensemble, idsOf } from "./ensemble.ts";
import { FAULTS, type Fault } from "./faults.ts";
import { History, now } from "./history.ts";
import { shuffled } from "./pace.ts";
import { PLANTED, plant } from "./planted.ts";
import { javaClient, zabraClient } from "./sessions.ts";

const SHORT_RUN: Fault[] = [
  "kill the leader",
  "pause the leader",
  "cut off the leader",
  "empty a volume",
  "replace the leader in the list",
];
const RECONFIG: Fault = "reconfig at random, with a kill";
const EDITED_LISTS: Fault[] = [
  ...(Object.keys(FAULTS) as Fault[]).filter((name) => name !== RECONFIG),
  "edit the list at random, with kills",
];
/** Such an ensemble has no links to cut. */
const RECONFIGS: Fault[] = [
  ...Array(5).fill(RECONFIG),
  "kill the leader",
  "kill all",
  "pause the leader",
  "empty a volume",
];
/** Starting servers is most of the cost, so a long run leaves time between its faults. */
const CALM_MS = 12_000;
/** A planted fault needs some luck to show. */
const PLANTED_TRIES = 5;
/** Each keeps its files. */
const MAX_FAILURES = 5;

const options = new Command("npm run test:linearizable --")
  .description("Judges one short history, unless an option asks for more.")
  .option("--minutes <n>", "judge histories with every kind of fault for this long", (text) => {
    if (!(Number(text) > 0 && Number(text) < Infinity)) throw new InvalidArgumentError("It must be a number above 0.");
    return Number(text);
  })
  .addOption(
    new Option("--planted [name]", "see each planted fault caught, or those with this in their name").conflicts(
      "minutes",
    ),
  )
  .parse()
  .opts();

const java = javaClient();
const scratch = () => mkdtempSync(join(tmpdir(), "zabra-linearizable-"));

/** One history on a new ensemble. It is judged even if the run broke off, with `trouble` for the cause. */
async function record(dist: string, faults: Fault[], calmMs = 0) {
  const directory = scratch();
  const history = new History();
  const ensemble = new Ensemble(dist, directory, faults.includes(RECONFIG));
  let clients: Clients | undefined;
  let trouble: unknown;
  try {
    await ensemble.start();
    for (const path of NODES) {
      await withClient(ensemble.voters[0], (client) => client.create(path, "")).catch((error) => {
        if (error.code !== "NodeExists") throw error;
      });
    }
    const addresses = () => ensemble.voters.map(({ address }) => address);
    clients = new Clients(await zabraClient(dist), java, addresses, history);
    await clients.tryEverything();
    for (const name of faults) {
      await clients.idle(calmMs);
      const leader = await ensemble.leaderOf(ensemble.voters);
      const followers = shuffled(ensemble.voters.filter((server) => server !== leader));
      await clients.hurry();
      const fault = { name: `${name} (${leader.id} leads ${idsOf(followers)})`, start: now(), end: now() };
      history.faults.push(fault);
      await FAULTS[name]({ ensemble, clients, leader, followers });
      await ensemble.recover();
      fault.end = now();
      await clients.spread();
    }
    await clients.tryEverything();
  } catch (error) {
    trouble = error;
  }
  await clients?.stop().catch((error) => (trouble ??= error));
  await ensemble.stop();
  return { directory, history, trouble, objections: await history.judge(directory) };
}

type Outcome = Awaited<ReturnType<typeof record>>;

function report({ directory, history: { calls, faults }, trouble, objections }: Outcome) {
  const unanswered = calls.filter(({ output }) => !output).length;
  const verdict = objections.map(([object, word]) => `${word}: ${join(directory, object)}.html`).join(", ");
  const counts = `${calls.length} calls, ${unanswered} without an answer, ${faults.length} faults`;
  console.log(`${new Date().toISOString()} ${counts}: ${verdict || "linearizable"}`);
  if (trouble) console.log(`The run broke off after "${faults.at(-1)?.name ?? "the start"}":`, trouble);
}

async function judge(faults: Fault[], calmMs?: number) {
  const outcome = await record(join(CHECKOUT, "dist"), faults, calmMs);
  report(outcome);
  const hasPassed = !outcome.trouble && outcome.objections.length === 0;
  if (hasPassed) rmSync(outcome.directory, { recursive: true });
  else console.log(`FAILED. The history, the servers' logs and their data are in ${outcome.directory}`);
  return hasPassed;
}

/** Only Porcupine's "Illegal" counts as a catch. Its picture is kept. */
async function isCaught(planted: (typeof PLANTED)[number]) {
  console.log(`Planted: ${planted.name}`);
  const copy = scratch();
  try {
    const dist = plant(planted, copy);
    for (let tries = 0; tries < PLANTED_TRIES; tries++) {
      const outcome = await record(dist, planted.faults);
      report(outcome);
      if (outcome.objections.some(([, verdict]) => verdict === "Illegal")) return true;
      rmSync(outcome.directory, { recursive: true });
    }
    console.log("FAILED. The judge did not catch it");
    return false;
  } finally {
    rmSync(copy, { recursive: true });
  }
}

const results: boolean[] = [];
if (options.planted) {
  const chosen = PLANTED.filter(({ name }) => options.planted === true || name.includes(options.planted));
  for (const planted of chosen) results.push(await isCaught(planted));
} else if (options.minutes) {
  const deadline = performance.now() + options.minutes * 60_000;
  const failures = () => results.filter((hasPassed) => !hasPassed).length;
  while (performance.now() < deadline && failures() < MAX_FAILURES) {
    results.push(await judge(shuffled(results.length % 3 === 0 ? RECONFIGS : EDITED_LISTS), CALM_MS));
  }
} else {
  results.push(await judge(SHORT_RUN));
}
const passed = results.filter(Boolean).length;
console.log(`${passed} passed, ${results.length - passed} failed`);
process.exit(passed > 0 && passed === results.length ? 0 : 1);
