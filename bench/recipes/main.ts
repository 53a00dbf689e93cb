/**
 * Each client's program reads orders, `recipe path sessions callers seconds`, and answers each with its operations a
 * second. The three programs define the same operations, which docs/performance.md lists.
 */

import { execFileSync, spawn } from "node:child_process";
import { copyFileSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { LocalEnsemble } from "../../src/testing/local-ensemble.ts";
import { apacheClasspath, CURATOR_VERSION, curatorClasspath } from "../../test/support/java.ts";
import { numberText } from "../results.ts";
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
const RECIPES: Record<string, { title: string; loads: readonly Load[]; missingIn?: string[] }> = {
  queue: { title: "Jobs", loads: CALLERS },
  counter: { title: "Additions", loads: CALLERS },
  ids: { title: "Ids", loads: CALLERS },
  fence: { title: "Fenced writes", loads: CALLERS },
  rate: { title: "Limited calls", loads: CALLERS, missingIn: ["Curator", "kazoo"] },
  value: { title: "Changes of a value", loads: MEMBERS },
  discovery: { title: "Changes of a service", loads: MEMBERS },
  shards: { title: "Rebalances", loads: MEMBERS, missingIn: ["Curator"] },
};

const { values: options, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    seconds: { type: "string", default: "3" },
    warmup: { type: "string", default: "3" },
    zookeeper: { type: "boolean", default: false },
  },
});
const [seconds, warmup] = [Number(options.seconds), Number(options.warmup)];
if (!(seconds > 0 && warmup >= 0) || positionals.some((name) => !Object.hasOwn(RECIPES, name))) {
  console.error(`Usage: [${Object.keys(RECIPES).join("|")}]... [--seconds 3] [--warmup 3] [--zookeeper]`);
  process.exit(1);
}

const here = (name: string): string => fileURLToPath(new URL(name, import.meta.url));
const scratch = mkdtempSync(join(tmpdir(), "zabra-bench-"));
process.on("exit", () => rmSync(scratch, { recursive: true, force: true }));

/** Returns each client's command. Ours runs on the packed package, as a user's program would. */
function install(): Record<string, string[]> {
  const run = (command: string, ...args: string[]) => execFileSync(command, args, { cwd: scratch, encoding: "utf8" });
  writeFileSync(join(scratch, "package.json"), "{}");
  const tarball = run("npm", "pack", "--silent", "--ignore-scripts", here("../..")).trim().split("\n").at(-1);
  run("npm", "install", "--silent", "--prefer-offline", "--no-audit", "--omit=optional", `./${tarball}`);
  run("pip3", "install", "--quiet", "--quiet", "--target", ".", `kazoo==${KAZOO_VERSION}`);
  for (const name of ["with-zabra.mjs", "with_kazoo.py"]) copyFileSync(here(name), join(scratch, name));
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

const commands = install();
const ensemble = new LocalEnsemble<Server>({
  servers: 3,
  observers: 0,
  makeMember: (plan) => (options.zookeeper ? new ZooKeeperServer(plan, apacheClasspath()) : new ZabraServer(plan)),
});
await ensemble.prepare(() => ({ maxClientCnxns: 0, "admin.enableServer": false }));
const clients = Object.entries(commands).map(([name, words]) => startClient(name, [...words, ensemble.connectString]));
try {
  await ensemble.start();
  console.log(
    `| A second | Sessions × callers | Curator ${CURATOR_VERSION} | kazoo ${KAZOO_VERSION} | Zabra | Ratio |`,
  );
  console.log("| --- | --- | ---: | ---: | ---: | ---: |");
  for (const [recipe, { title, loads, missingIn }] of Object.entries(RECIPES)) {
    if (positionals.length > 0 && !positionals.includes(recipe)) continue;
    const able = clients.filter(({ name }) => !missingIn?.includes(name));
    if (warmup > 0) for (const client of able) await client.measure(recipe, [4, 4], warmup);
    for (const load of loads) {
      const rates: (number | undefined)[] = [];
      for (const client of clients)
        rates.push(able.includes(client) ? await client.measure(recipe, load, seconds) : undefined);
      const best = Math.max(...rates.slice(0, -1).map((rate) => rate ?? 0));
      const figures = [...rates, best > 0 ? (rates.at(-1) as number) / best : undefined];
      const cells = figures.map((figure) =>
        figure === undefined ? "" : Number.isNaN(figure) ? "failed" : numberText(figure),
      );
      console.log(`| ${[load === loads[0] ? title : "", load.join(" × "), ...cells].join(" | ")} |`);
    }
  }
} finally {
  for (const client of clients) client.stop();
  await ensemble.stop();
}
