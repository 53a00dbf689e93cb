/** Checks each recipe's promise while servers and workers are killed and paused. */

import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { openCounter, openQueue, watchService } from "../../src/client/recipes/index.ts";
import { retrying } from "../../src/client/retrying.ts";
import { countFrom } from "./faults.ts";
import { CHECKOUT, launch } from "./run.ts";
import { type Kind, startServers } from "./servers.ts";
import { clientForTest } from "./subtrees.ts";
import { waitFor } from "./wait.ts";

const JOBS = countFrom("RECIPE_JOBS", 2500);
const JOBS_PER_FAULT = Math.min(10_000, Math.ceil(JOBS / 5));
const [WORKERS, SHARDS, RATE] = [3, 6, 40];
const PATIENCE = { timeout: 120_000, interval: 200 };

export function testRecipesUnderFaults(kind: Kind) {
  const title = `on ${kind}, ${JOBS} jobs finish once each under faults, and every other recipe keeps its promise`;
  test(title, { timeout: 240_000 + JOBS * 10 }, async () => {
    const ensemble = await startServers({
      servers: [kind, kind, kind],
      settings: { syncLimit: 10, silenceLimitMs: undefined },
    });
    onTestFinished(() => ensemble.stop());
    const open = () => clientForTest(ensemble.connectString, { sessionTimeoutMs: 30_000 });
    const [zk, other] = [await open(), await open()];
    const fresh = <T>(read: () => Promise<T>) => retrying(() => zk.sync().then(read));
    for (const path of ["/done", "/log", "/value"]) await zk.create(path, "0");
    const [queue, service] = [await openQueue(zk, "/queue"), await watchService(zk, "/services/worker")];

    const workers: ReturnType<typeof launch>[] = [];
    const said = new Map<number, string>();
    const startWorker = async () => {
      const script = join(CHECKOUT, "test/support/recipe-worker.mjs");
      const worker = launch(process.execPath, [script, ensemble.connectString, `${SHARDS}`, `${RATE}`]);
      const { pid, stdout } = worker.child;
      onTestFinished(() => void worker.child.kill("SIGKILL"));
      stdout.on("data", (text) => said.set(pid, (said.get(pid) ?? "") + text));
      workers.push(worker);
      await worker.printed(/"value"/);
    };
    const heard = (wanted: string, pids = [...said.keys()]): number[] =>
      pids
        .flatMap((pid) => said.get(pid).split("\n").slice(0, -1))
        .map((line) => JSON.parse(line))
        .flatMap(([what, value]) => (what === wanted ? value : []));
    const isListed = (pid: number) => service.value.some(({ address }) => address === `${pid}`);
    await Promise.all(Array.from({ length: WORKERS }, startWorker));

    let isOver = false;
    const counting = Promise.all(
      [zk, other].map(async (client) => {
        const [counter, values] = [await openCounter(client, "/counter"), [] as bigint[]];
        while (!isOver) values.push(await counter.add());
        return values;
      }),
    );

    const endWorker = async (signal: NodeJS.Signals) => {
      const { child, ended } = workers.shift();
      child.kill(signal);
      expect(await ended).toMatchObject({ code: signal === "SIGTERM" ? 0 : null, stderr: "" });
      await startWorker();
    };
    const faults = [
      () => endWorker("SIGKILL"),
      async () => {
        const leader = await ensemble.waitForLeader();
        await leader.kill();
        await leader.start();
      },
      async () => {
        const { child } = workers[0];
        await waitFor(() => isListed(child.pid));
        child.kill("SIGSTOP");
        await waitFor(() => !isListed(child.pid), "the paused worker's session to expire", PATIENCE.timeout);
        child.kill("SIGCONT");
      },
      async () => {
        const leader = await ensemble.waitForLeader();
        await leader.pause();
        await ensemble.waitForLeader();
        leader.resume();
      },
      () => endWorker("SIGTERM"),
    ];
    let rounds = 0;
    for (let first = 0; first < JOBS; first += JOBS_PER_FAULT) {
      const count = Math.min(JOBS_PER_FAULT, JOBS - first);
      const pushes = Promise.all(Array.from({ length: count }, (_, index) => queue.push(`${first + index}`)));
      // The fault strikes at some point of the pushes, or of the work on them.
      await delay(Math.random() * 100);
      await Promise.all([faults[rounds++ % faults.length](), pushes]);
      await ensemble.waitForLeader(ensemble.members);
      await retrying(() => zk.set("/value", `${rounds}`));
    }
    isOver = true;

    const values = (await counting).flat();
    const total = await (await openCounter(zk, "/counter")).get();
    expect([new Set(values).size, Number(total)]).toEqual([values.length, values.length]);

    for (let left = await queue.size(); left > 0; left = await queue.size()) {
      await expect.poll(() => queue.size(), { timeout: 60_000, interval: 500 }).toBeLessThan(left);
    }
    const done = (await fresh(() => zk.children("/done"))).map((name) => Number.parseInt(name, 10));
    expect([done.length, new Set(done).size, await zk.children("/queue/failed")]).toEqual([JOBS, JOBS, []]);

    const pids = workers.map(({ child }) => child.pid).sort();
    await expect.poll(() => service.value.map(({ address }) => Number(address)).sort(), PATIENCE).toEqual(pids);
    await expect.poll(() => pids.map((pid) => heard("value", [pid]).at(-1)), PATIENCE).toEqual(pids.map(() => rounds));

    const log = async () =>
      (await fresh(() => zk.children("/log")))
        .map((name) => name.split("_"))
        .map(([index, token, pid, place]) => ({ index, token: BigInt(token), pid: Number(pid), place: Number(place) }))
        .sort((a, b) => a.place - b.place);
    const lastOwners = async () => [...new Map((await log()).map(({ index, pid }) => [index, pid])).values()].sort();
    await expect.poll(lastOwners, PATIENCE).toEqual(pids.flatMap((pid) => Array(SHARDS / WORKERS).fill(pid)));
    const tokens = new Map<string, bigint>();
    for (const { index, token } of await log()) {
      expect(token).toBeGreaterThanOrEqual(tokens.get(index) ?? 0n);
      tokens.set(index, token);
    }

    const ids = heard("id");
    expect([ids.length > SHARDS, new Set(ids).size]).toEqual([true, ids.length]);

    // A call that a pause delays after its `take` is late by no fault of the limit: one for each shard.
    const excess = heard("call")
      .sort()
      .map((atMs, index) => index - (atMs * RATE) / 1000);
    let least = Infinity;
    for (const each of excess) {
      least = Math.min(least, each);
      expect(each - least).toBeLessThanOrEqual(1.1 * RATE + SHARDS);
    }
    console.info(`${kind}: ${rounds} faults, ${JOBS} jobs, ${total} additions, ${ids.length} ids and limited calls`);
  });
}
