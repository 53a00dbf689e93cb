/**
 * Each client's program reads orders, `recipe path sessions callers seconds`, and answers each with its operations a
 * second. The three programs define the same operations, which docs/performance.md lists. Each deals its sessions out to
 * a follower, the leader and the other follower in turn, since a session's server decides much of its speed.
 */

import { spawn } from "node:child_process";
import { copyFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { apacheClasspath, CURATOR_VERSION, curatorClasspath } from "../../test/support/java.ts";
import { projectWith } from "../packed.ts";
import { numberText } from "../results.ts";
import { type LoadOptions, type MakeServer, Rig } from "../rig.ts";
import { type Server, tiedLaunch, ZabraServer, ZooKeeperServer } from "../servers.ts";

const KAZOO_VERSION = "2.11.0";
/** For opening and closing the sessions of one run. */
const PATIENCE_MS = 40_000;

/** Sessions, and callers on each. */
type Load = readonly [number, number];
const CALLERS: readonly Load[] = [
  [2, 1],
  [2, 8],
  [32, 4],
];
const MEMBERS: readonly Load[] = [
  [2, 1],
  [32, 1],
];

interface Recipe {
  readonly title: string;
  readonly loads: readonly Load[];
  readonly missingIn?: string[];
  /** The rate of load.c, which costs next to nothing, with the least traffic that would do. No client can beat it. */
  floor?(load: Load): Promise<number>;
}

const RECIPES: Record<string, Recipe> = {
  queue: { title: "Jobs", loads: CALLERS },
  counter: {
    title: "Additions",
    loads: CALLERS,
    // A write needs the outcome of the one before it, and serves the callers of one session.
    async floor([, callers]) {
      const aloneAt = (index: number) => bareRate("ops", { connections: 1, depth: 1 }, servers.slice(index));
      return callers * Math.max(await aloneAt(0), await aloneAt(1));
    },
  },
  ids: { title: "Ids", loads: CALLERS },
  fence: {
    title: "Fenced writes",
    loads: CALLERS,
    floor: ([connections, depth]) => bareRate("ops", { connections, depth }),
  },
  rate: { title: "Limited calls", loads: CALLERS, missingIn: ["Curator", "kazoo"] },
  value: {
    title: "Changes of a value",
    loads: MEMBERS,
    floor: ([connections]) => bareRate("changes", { connections, "read-percent": 100 }),
  },
  discovery: {
    title: "Changes of a service",
    loads: MEMBERS,
    // An instance that leaves need not be read.
    floor: ([connections]) => bareRate("changes", { connections, "read-percent": 50 }),
  },
  shards: { title: "Rebalances", loads: MEMBERS, missingIn: ["Curator"] },
};

const { values: options, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    seconds: { type: "string", default: "3" },
    warmup: { type: "string", default: "3" },
    load: { type: "string", multiple: true },
    zookeeper: { type: "boolean", default: false },
  },
});
const [seconds, warmup] = [Number(options.seconds), Number(options.warmup)];
if (!(seconds > 0 && warmup >= 0) || positionals.some((name) => !Object.hasOwn(RECIPES, name))) {
  console.error(
    `Usage: [${Object.keys(RECIPES).join("|")}]... [--load 2x1]... [--seconds 3] [--warmup 3] [--zookeeper]`,
  );
  process.exit(1);
}

/** In the order in which sessions take them. */
let servers: Server[] = [];
const here = (name: string): string => fileURLToPath(new URL(name, import.meta.url));
const { scratch, run } = projectWith();

/** Returns each client's command. */
function install(): Record<string, string[]> {
  run("pip3", "install", "--quiet", "--quiet", "--target", ".", `kazoo==${KAZOO_VERSION}`);
  for (const name of ["with-zabra.mjs", "with_kazoo.py"]) copyFileSync(here(name), join(scratch, name));
  run("cc", "-O2", "-o", "load", here("../load.c"), "-lssl", "-lcrypto");
  const classpath = curatorClasspath([`org.apache.curator:curator-x-discovery:${CURATOR_VERSION}`]);
  return {
    Curator: ["java", "-Dorg.slf4j.simpleLogger.defaultLogLevel=off", "-cp", classpath, here("WithCurator.java")],
    kazoo: ["python3", "with_kazoo.py"],
    Zabra: [process.execPath, "with-zabra.mjs"],
  };
}

/** One process serves every order, so that its code stays compiled. If it fails or hangs, the figure is NaN. */
function startClient(name: string, words: string[]) {
  const { command, args, env } = tiedLaunch(words);
  const start = () => {
    const child = spawn(command, args, { cwd: scratch, env, stdio: ["pipe", "pipe", "inherit"] });
    return { child, answers: createInterface(child.stdout)[Symbol.asyncIterator]() };
  };
  let running = start();
  let runs = 0;
  const stop = () => running.child.kill("SIGKILL");
  const measure = async (recipe: string, load: Load, duration: number): Promise<number> => {
    const deadline = setTimeout(stop, duration * 1000 + PATIENCE_MS);
    running.child.stdin.write(`${recipe} /${name}-${++runs} ${load.join(" ")} ${duration}\n`);
    const rate = Number((await running.answers.next()).value);
    clearTimeout(deadline);
    if (Number.isNaN(rate)) {
      process.exitCode = 1;
      running = start();
    }
    return rate;
  };
  return { name, measure, stop };
}

async function bareRate(mode: "ops" | "changes", load: LoadOptions, among = servers): Promise<number> {
  return (await rig.load(mode, among, { ...load, seconds: Math.ceil(seconds) })).ops_per_second;
}

const commands = install();
const makeMember: MakeServer = (plan) =>
  options.zookeeper ? new ZooKeeperServer(plan, apacheClasspath()) : new ZabraServer(plan);
const rig = new Rig(options.zookeeper ? "zookeeper" : "zabra", makeMember, scratch, { warmup, seconds, repeats: 1 });

await rig.withEnsemble({ servers: 3 }, async (ensemble) => {
  const { leader, others } = await ensemble.settle();
  servers = others.toSpliced(1, 0, leader);
  const addresses = servers.map(({ address }) => address).join();
  const clients = Object.entries(commands).map(([name, words]) => startClient(name, [...words, addresses]));
  try {
    await rig.load("fill", servers);
    const names = [`Curator ${CURATOR_VERSION}`, `kazoo ${KAZOO_VERSION}`, "Zabra", "Ratio", "Floor", "Its ratio"];
    console.log(`| A second | Sessions × callers | ${names.join(" | ")} |`);
    console.log(`| --- | --- |${" ---: |".repeat(names.length)}`);
    for (const [recipe, { title, loads: all, missingIn, floor }] of Object.entries(RECIPES)) {
      const loads = all.filter((load) => options.load?.includes(load.join("x")) ?? true);
      if (loads.length === 0 || (positionals.length > 0 && !positionals.includes(recipe))) continue;
      const able = clients.filter(({ name }) => !missingIn?.includes(name));
      if (warmup > 0) for (const client of able) await client.measure(recipe, [4, 4], warmup);
      for (const load of loads) {
        const rates: (number | undefined)[] = [];
        for (const client of clients)
          rates.push(able.includes(client) ? await client.measure(recipe, load, seconds) : undefined);
        const best = Math.max(...rates.slice(0, -1).map((rate) => rate ?? 0));
        const ratioOf = (rate: number | undefined) => (rate !== undefined && best > 0 ? rate / best : undefined);
        const bare = await floor?.(load);
        const cells = [...rates, ratioOf(rates.at(-1)), bare, ratioOf(bare)].map((figure) =>
          figure === undefined ? "" : Number.isNaN(figure) ? "failed" : numberText(figure),
        );
        console.log(`| ${[load === loads[0] ? title : "", load.join(" × "), ...cells].join(" | ")} |`);
      }
    }
  } finally {
    for (const client of clients) client.stop();
  }
});
