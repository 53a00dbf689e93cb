/** The work that ZooKeeper, Zabra and etcd all do, on one ensemble. Their failover is in leader-change.ts. */

import { type Figures, type LoadOptions, type Rig, type Scenario, withCpu } from "./rig.ts";
import { ONE_AT_A_TIME, PIPELINED } from "./scenarios.ts";

const WATCH_ROUNDS_A_SECOND = 200;

function sharedWork(rig: Rig, keys: number): Promise<Figures> {
  return rig.withEnsemble({ servers: 3 }, async (ensemble) => {
    const { members } = ensemble;
    await ensemble.settle();
    const figures: Figures = { "empty RSS MiB": ensemble.largestRssMib() };
    await rig.load("fill", members, { keys });
    figures["filled RSS MiB"] = ensemble.largestRssMib();

    // Each of the four loads has a quarter of the warm-up.
    const warmup = Math.ceil(rig.durations.warmup / 4);
    const { seconds } = rig.durations;
    const cases: [string, "ops" | "synced", LoadOptions][] = [
      ["pipelined writes", "ops", PIPELINED],
      ["blocking writes", "ops", ONE_AT_A_TIME],
      ["fresh reads", "synced", ONE_AT_A_TIME],
    ];
    for (const [name, mode, shape] of cases) {
      await rig.load(mode, members, { ...shape, keys, seconds: warmup });
      const [result, cpuUs] = await withCpu(members, () => rig.load(mode, members, { ...shape, keys, seconds }));
      figures[`${name}: ops/s`] = result.ops_per_second;
      figures[`${name}: p99 ms`] = result.p99_ms;
      figures[`${name}: server CPU us/op`] = cpuUs / result.ops;
      figures[`${name}: generator CPU us/op`] = (result.generator_cpu_seconds * 1e6) / result.ops;
    }

    const { leader, others } = await ensemble.settle();
    const watch = (seconds: number) =>
      rig.load("fanout", [leader, ...others], { connections: 1, depth: 1, rounds: WATCH_ROUNDS_A_SECOND * seconds });
    await watch(warmup);
    const { p50_ms, p99_ms } = await watch(seconds);
    return { ...figures, "watch p50 ms": p50_ms, "watch p99 ms": p99_ms, "loaded RSS MiB": ensemble.largestRssMib() };
  });
}

export const SHARED_WORK: Scenario = { size: { of: "keys", usual: 100_000 }, hasEtcd: true, run: sharedWork };
