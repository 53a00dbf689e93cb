/** Does cost grow faster than the job? Where this file makes the requests itself, it reports the servers' CPU, not rates. */

import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { Op } from "../src/protocol/codes.ts";
import { poll } from "../src/testing/wait.ts";
import { WireClient } from "../test/support/wire.ts";
import { median } from "./results.ts";
import { type Figures, type Rig, type Scenario, SNAP_COUNT, timeMs, withCpu } from "./rig.ts";
import { bigTree } from "./scenarios.ts";
import type { Server } from "./servers.ts";

const IN_FLIGHT = 500;
const EPHEMERAL = 1;
const DATA_CHANGED = 3;
const JOIN_PATIENCE_MS = 600_000;

const open = (server: Server) => WireClient.connect(server.ports.client, { timeoutMs: 40_000 });

/** The path that load.c gives to a key. */
function keyPath(key: number): string {
  const digits = String(key).padStart(8, "0");
  return `/load/${digits.slice(0, 5)}/${digits.slice(5)}`;
}

/** Pipelines `step` for each index in order, and returns the servers' CPU time per step. */
async function cpuUsEach(servers: readonly Server[], count: number, step: (index: number) => Promise<unknown>) {
  let next = 0;
  const worker = async (): Promise<void> => {
    while (next < count) await step(next++);
  };
  const [, cpuUs] = await withCpu(servers, () => Promise.all(Array.from({ length: IN_FLIGHT }, worker)));
  return cpuUs / count;
}

async function create(client: WireClient, path: string, flags = 0): Promise<void> {
  assert.equal(await client.create(path, "", flags), path);
}

async function checkChildCount(client: WireClient, path: string, count: number): Promise<void> {
  await client.sync();
  assert.equal((await client.get(path)).stat.numChildren, count);
}

/** Each figure at a tenth of the size and then at the whole, on fresh servers. */
function atTwoSizes(run: Scenario["run"]): Scenario["run"] {
  return async (rig, size) => {
    const tenth = await run(rig, Math.ceil(size / 10));
    const whole = await run(rig, size);
    return Object.fromEntries(
      Object.entries(whole).flatMap(([name, value]) => [
        [`${name}, at a tenth`, tenth[name] ?? Number.NaN],
        [name, value],
      ]),
    );
  };
}

/** As many snapshots as big-tree takes. At the usual snapCount they would fill the disk. */
function hugeTree(rig: Rig, keys: number): Promise<Figures> {
  return bigTree(rig, keys, Math.max(SNAP_COUNT, Math.ceil(keys / 10)));
}

function manyChildren(rig: Rig, count: number): Promise<Figures> {
  return rig.withEnsemble({ servers: 1 }, async (ensemble) => {
    const { leader: server } = await ensemble.settle();
    const client = await open(server);
    await create(client, "/parent");
    const createUs = await cpuUsEach([server], count, (index) => create(client, `/parent/child-${index}`));
    const rssMib = server.rssMib();
    const listMs = await timeMs(() => client.ok({ op: Op.getChildren, path: "/parent", watch: false }));
    const names = new Set(await client.children("/parent"));
    assert.equal(names.size, count);
    const deleteUs = await cpuUsEach([server], count, (index) => {
      assert.ok(names.has(`child-${index}`));
      return client.delete(`/parent/child-${index}`);
    });
    await checkChildCount(client, "/parent", 0);
    return { "create CPU us/op": createUs, "list ms": listMs, "delete CPU us/op": deleteUs, "RSS MiB": rssMib };
  });
}

function manyWatches(rig: Rig, keys: number): Promise<Figures> {
  return rig.withEnsemble({ servers: 1 }, async (ensemble) => {
    const { leader: server } = await ensemble.settle();
    await rig.load("fill", [server], { keys });
    const [watcher, writer] = [await open(server), await open(server)];
    const watch = async (key: number) => assert.equal((await watcher.get(keyPath(key), true)).stat.dataLength, 100);
    const unwatchedMib = server.rssMib();
    const watchUs = await cpuUsEach([server], keys, watch);
    const watchedMib = server.rssMib();
    const fireUs = await cpuUsEach([server], keys, async (key) => {
      assert.equal((await writer.set(keyPath(key), Buffer.alloc(100))).version, 1);
    });
    await watcher.sync();
    assert.equal(watcher.events.length, keys);
    assert.ok(watcher.events.every(({ type, path }, key) => type === DATA_CHANGED && path === keyPath(key)));
    await cpuUsEach([server], keys, watch);
    const closeMs = await timeMs(() => watcher.ok({ op: Op.closeSession }).then(() => writer.set("/", "after")));
    return {
      "watch CPU us/op": watchUs,
      "set and fire CPU us/op": fireUs,
      "close and next write ms": closeMs,
      "unwatched RSS MiB": unwatchedMib,
      "watched RSS MiB": watchedMib,
    };
  });
}

function manyEphemerals(rig: Rig, count: number): Promise<Figures> {
  return rig.withEnsemble({ servers: 3 }, async (ensemble) => {
    const { leader } = await ensemble.settle();
    const owner = await open(leader);
    const witnesses = await Promise.all(ensemble.members.map(open));
    const checkEverywhere = (count: number) => Promise.all(witnesses.map((each) => checkChildCount(each, "/e", count)));
    await create(owner, "/e");
    const createUs = await cpuUsEach(ensemble.members, count, (index) => create(owner, `/e/${index}`, EPHEMERAL));
    await checkEverywhere(count);
    const rssMib = ensemble.largestRssMib();
    const closeMs = await timeMs(() => owner.ok({ op: Op.closeSession }).then(() => checkEverywhere(0)));
    return { "create CPU us/op": createUs, "close until gone everywhere ms": closeMs, "RSS MiB": rssMib };
  });
}

/** A lost heartbeat fails it: the load's connections would close, or the epoch would change. */
function joinUnderLoad(rig: Rig, keys: number): Promise<Figures> {
  return rig.withEnsemble({ servers: 3 }, async (ensemble) => {
    const { leader, others } = await ensemble.settle();
    const [joiner, follower] = others;
    assert.ok(joiner && follower);
    const serving = [leader, follower];
    const epoch = async () => BigInt(await leader.srvr("Zxid")) >> 32n;
    await joiner.kill();
    rmSync(join(joiner.dataDir, "version-2"), { recursive: true });
    await rig.load("fill", serving, { keys });
    const epochBefore = await epoch();

    let joining = true;
    let slowestMs = 0;
    const rates: number[] = [];
    const keepWriting = async (): Promise<void> => {
      while (joining) {
        const result = await rig.load("ops", serving, {
          keys,
          connections: 32,
          depth: 4,
          seconds: rig.durations.seconds,
        });
        slowestMs = Math.max(slowestMs, result.max_ms);
        rates.push(result.ops_per_second);
      }
    };
    const comeBack = async (): Promise<void> => {
      joiner.spawn();
      const follows = async () => {
        joiner.checkAlive();
        return (await joiner.mode()) === "follower";
      };
      await poll(follows, JOIN_PATIENCE_MS, () => joiner.failure("did not join")).finally(() => {
        joining = false;
      });
    };
    const [, joinMs] = await Promise.all([keepWriting(), timeMs(comeBack)]);
    assert.equal(await epoch(), epochBefore, "there was an election");
    assert.equal(await joiner.srvr("Node count"), await leader.srvr("Node count"));
    return {
      "join ms": joinMs,
      "write ops/s": median(rates),
      "write max ms": slowestMs,
      "leader RSS MiB": leader.rssMib(),
    };
  });
}

/** Names are never reused, and each slice has a session of its own, so whatever is kept for either piles up. */
function churn(rig: Rig, seconds: number): Promise<Figures> {
  return rig.withEnsemble({ servers: 3 }, async (ensemble) => {
    const slices = 50;
    const { leader } = await ensemble.settle();
    await create(await open(leader), "/churn");
    const rssMib: number[] = [];
    let created = 0;
    const start = performance.now();
    for (let slice = 1; slice <= slices; slice++) {
      const client = await open(ensemble.member(1 + (slice % 3)));
      const end = start + (slice * seconds * 1000) / slices;
      const worker = async (): Promise<void> => {
        while (performance.now() < end) {
          const path = `/churn/node-${created++}`;
          await create(client, path, created % 2 ? EPHEMERAL : 0);
          await client.delete(path);
        }
      };
      await Promise.all(Array.from({ length: IN_FLIGHT }, worker));
      await checkChildCount(client, "/churn", 0);
      await client.close();
      rssMib.push(ensemble.largestRssMib());
    }
    const early = median(rssMib.slice(slices / 5, (2 * slices) / 5));
    const late = median(rssMib.slice(-slices / 5));
    return {
      "nodes created and deleted": created,
      "RSS MiB in the second fifth": early,
      "RSS MiB in the last fifth": late,
      "RSS growth, last over second": late / early,
    };
  });
}

async function leaderCpu(rig: Rig, most: number): Promise<Figures> {
  const shapes = [
    [3, 0],
    [5, 0],
    [7, 0],
    [3, 2],
    [3, 4],
  ] as const;
  const figures: Figures = {};
  for (const [servers, observers] of shapes.filter(
    ([servers, observers]) => servers + observers <= Math.max(3, most),
  )) {
    await rig.withEnsemble({ servers, observers }, async (ensemble) => {
      const { leader } = await ensemble.settle();
      const write = (seconds: number) => rig.load("ops", ensemble.members, { connections: 32, depth: 32, seconds });
      await rig.load("fill", ensemble.members);
      await write(rig.durations.warmup);
      const [result, cpuUs] = await withCpu([leader], () => write(rig.durations.seconds));
      const name = observers > 0 ? `${servers} voters and ${observers} observers` : `${servers} voters`;
      figures[`${name}: leader CPU us/write`] = cpuUs / result.ops;
      figures[`${name}: ops/s`] = result.ops_per_second;
    });
  }
  return figures;
}

export const GROWTH_SCENARIOS: Readonly<Record<string, Scenario>> = {
  "huge-tree": { size: { of: "nodes", usual: 10_000_000 }, run: atTwoSizes(hugeTree) },
  children: { size: { of: "children", usual: 1_000_000 }, run: atTwoSizes(manyChildren) },
  watches: { size: { of: "watches", usual: 1_000_000 }, run: atTwoSizes(manyWatches) },
  ephemerals: { size: { of: "ephemerals", usual: 100_000 }, run: atTwoSizes(manyEphemerals) },
  join: { size: { of: "nodes", usual: 1_000_000 }, run: joinUnderLoad },
  churn: { size: { of: "seconds", usual: 600 }, run: churn },
  "leader-cpu": { size: { of: "servers at most", usual: 7 }, run: leaderCpu },
};
