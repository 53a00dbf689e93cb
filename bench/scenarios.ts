/** The scenarios that have targets. */

import { setTimeout as sleep } from "node:timers/promises";
import { Probe } from "./probe.ts";
import { median } from "./results.ts";
import { type Ensemble, type Figures, type LoadOptions, type Rig, type Scenario, timeMs, withCpu } from "./rig.ts";

const IDLE_MS = 5000;

/** Fills three servers, warms them up and measures this load. */
export async function rates(rig: Rig, ensemble: Ensemble, shape: LoadOptions): Promise<Figures> {
  const { members } = ensemble;
  const { warmup, seconds } = rig.durations;
  await ensemble.settle();
  await rig.load("fill", members, { size: shape.size ?? 100 });
  await rig.load("ops", members, { ...shape, seconds: warmup });
  const [result, cpuUs] = await withCpu(members, () => rig.load("ops", members, { ...shape, seconds }));
  return {
    "ops/s": result.ops_per_second,
    "server CPU us/op": cpuUs / result.ops,
    "generator CPU us/op": (result.generator_cpu_seconds * 1e6) / result.ops,
    "p50 ms": result.p50_ms,
    "p99 ms": result.p99_ms,
    "p99.9 ms": result.p999_ms,
    "max ms": result.max_ms,
    "RSS MiB": ensemble.largestRssMib(),
  };
}

function throughput(shape: LoadOptions): Scenario {
  return { run: (rig) => rig.withEnsemble({ servers: 3 }, (ensemble) => rates(rig, ensemble, shape)) };
}

function latency(rig: Rig): Promise<Figures> {
  return rig.withEnsemble({ servers: 3 }, async (ensemble) => {
    const { members } = ensemble;
    const { warmup, seconds } = rig.durations;
    const { leader, others } = await ensemble.settle();
    await rig.load("fill", members);
    // A lone client would need many minutes to make the code hot.
    await rig.load("ops", members, { connections: 32, depth: 1, "read-percent": 50, seconds: warmup });
    const follower = others.slice(0, 1);
    const cases = [
      ["write at follower", follower, 0],
      ["write at leader", [leader], 0],
      ["read", follower, 100],
    ] as const;
    const figures: Figures = {};
    for (const [name, at, reads] of cases) {
      const alone = (seconds: number) =>
        rig.load("ops", at, { connections: 1, depth: 1, "read-percent": reads, seconds });
      await alone(Math.min(2, warmup));
      const [result, cpuUs] = await withCpu(members, () => alone(Math.ceil(seconds / 3)));
      figures[`${name} p50 ms`] = result.p50_ms;
      figures[`${name} p99 ms`] = result.p99_ms;
      figures[`${name} CPU us/op`] = cpuUs / result.ops;
    }
    const watch = (rounds: number) => rig.load("fanout", [leader, ...follower], { connections: 1, depth: 1, rounds });
    await watch(100 * Math.min(2, warmup));
    return { ...figures, "watch p50 ms": (await watch(100 * seconds)).p50_ms };
  });
}

function failover(rig: Rig): Promise<Figures> {
  return rig.withEnsemble({ servers: 3 }, async (ensemble) => {
    await ensemble.settle();
    await rig.load("fill", ensemble.members);
    const outages: number[] = [];
    while (outages.length < rig.durations.repeats) {
      const { leader, others } = await ensemble.settle();
      await rig.load("ops", ensemble.members, { connections: 6, depth: 1, seconds: 2 });
      const probe = new Probe();
      await probe.write(others);
      outages.push(await timeMs(() => leader.kill().then(() => probe.write(others))));
      leader.spawn();
    }
    return { "median ms": median(outages), "max ms": Math.max(...outages) };
  });
}

async function startup(rig: Rig): Promise<Figures> {
  const firstWriteMs = async (servers: number): Promise<number> => {
    const times: number[] = [];
    while (times.length < rig.durations.repeats) {
      await rig.withEnsemble({ servers }, async (ensemble) => {
        await new Probe().write(ensemble.members);
        times.push(performance.now() - ensemble.startedAtMs);
      });
    }
    return median(times);
  };
  return { "1 server ms": await firstWriteMs(1), "3 servers ms": await firstWriteMs(3) };
}

async function idleMemory(rig: Rig): Promise<Figures> {
  const rssMib = (servers: number): Promise<number> =>
    rig.withEnsemble({ servers }, async (ensemble) => {
      await ensemble.settle();
      await new Probe().write(ensemble.members);
      await sleep(IDLE_MS);
      return ensemble.largestRssMib();
    });
  return { "standalone RSS MiB": await rssMib(1), "member of 3 RSS MiB": await rssMib(3) };
}

export function bigTree(rig: Rig, keys: number, snapCount?: number): Promise<Figures> {
  return rig.withEnsemble({ servers: 1, settings: snapCount ? { snapCount } : {} }, async (ensemble) => {
    const { leader: server } = await ensemble.settle();
    const [fill, fillCpuUs] = await withCpu([server], () => rig.load("fill", [server], { keys }));
    const filledMib = server.rssMib();
    const nodes = await server.srvr("Node count");

    const snapshotsBefore = server.snapshots().length;
    const seconds = 2 * rig.durations.seconds;
    const writes = await rig.load("ops", [server], { keys, connections: 32, depth: 4, seconds });
    const snapshots = server.snapshots().length - snapshotsBefore;
    const loadedMib = server.rssMib();

    await server.kill();
    const restartMs = await timeMs(() => {
      server.spawn();
      return new Probe().write([server]);
    });
    const restartedMib = server.rssMib();
    const nodesAfter = await server.srvr("Node count");
    if (nodesAfter !== nodes) throw new Error(`${nodes} nodes became ${nodesAfter} in a restart`);
    await rig.load("ops", [server], { keys, "read-percent": 100, seconds: Math.min(2, seconds) });
    return {
      "creates/s": fill.ops_per_second,
      "create CPU us/op": fillCpuUs / fill.ops,
      "filled RSS MiB": filledMib,
      "write ops/s": writes.ops_per_second,
      "write p99.9 ms": writes.p999_ms,
      "write max ms": writes.max_ms,
      "snapshots meanwhile": snapshots,
      "loaded RSS MiB": loadedMib,
      "restart ms": restartMs,
      "restarted RSS MiB": restartedMib,
    };
  });
}

function fanout(rig: Rig, connections: number): Promise<Figures> {
  return rig.withEnsemble({ servers: 3 }, async (ensemble) => {
    await ensemble.settle();
    await rig.load("fill", ensemble.members);
    await rig.load("fanout", ensemble.members, { connections, depth: 1, rounds: rig.durations.warmup });
    const result = await rig.load("fanout", ensemble.members, { connections, depth: 1, rounds: 21 });
    return { "median ms": result.p50_ms, "max ms": result.max_ms, "RSS MiB": ensemble.largestRssMib() };
  });
}

export const PIPELINED = { connections: 32, depth: 32 };
export const ONE_AT_A_TIME = { connections: 64, depth: 1 };

export const SPEED_SCENARIOS: Readonly<Record<string, Scenario>> = {
  write: throughput(PIPELINED),
  "write-1k": throughput({ ...PIPELINED, size: 1024 }),
  read: throughput({ ...PIPELINED, "read-percent": 100 }),
  mixed: throughput({ ...PIPELINED, "read-percent": 90 }),
  "write-sync": throughput(ONE_AT_A_TIME),
  "read-sync": throughput({ ...ONE_AT_A_TIME, "read-percent": 100 }),
  latency: { run: latency },
  failover: { run: failover },
  startup: { run: startup },
  "idle-memory": { run: idleMemory },
  "big-tree": { size: { of: "nodes", usual: 1_000_000 }, run: bigTree },
  fanout: { size: { of: "watchers", usual: 5000 }, run: fanout },
};
