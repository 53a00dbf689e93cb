/** Work of other shapes than the load generator's. This process makes most of it, so the figures are the servers' CPU. */

import assert from "node:assert/strict";
import { CreateMode } from "../src/protocol/codes.ts";
import { WireClient } from "../test/support/wire.ts";
import { type Figures, type Rig, type Scenario, withCpu } from "./rig.ts";
import type { Server } from "./servers.ts";

const CLIENTS = 12;
const LARGE_VALUES = { size: 300_000, keys: 100, connections: 6, depth: 1 };

/** Works for so long, and returns how often it did its work. */
type Workload = (rig: Rig, servers: readonly Server[], seconds: number) => Promise<number>;

/** Each client repeats its step until the time is up. */
async function repeatAtEach(
  servers: readonly Server[],
  seconds: number,
  step: (client: WireClient, port: number) => Promise<void>,
): Promise<number> {
  const endMs = performance.now() + 1000 * seconds;
  let count = 0;
  const work = async (_: unknown, index: number): Promise<void> => {
    const port = servers[index % servers.length]?.ports.client ?? 0;
    const client = await WireClient.connect(port);
    for (; performance.now() < endMs; count++) await step(client, port);
    await client.close();
  };
  await Promise.all(Array.from({ length: CLIENTS }, work));
  return count;
}

const WORKLOADS: Readonly<Record<string, Workload>> = {
  "a short session with an ephemeral": (_, servers, seconds) =>
    repeatAtEach(servers, seconds, async (_, port) => {
      const client = await WireClient.connect(port);
      await client.create(`/members/${client.sessionId}`, "", CreateMode.ephemeral);
      await client.close();
    }),

  "passing on a lock"(_, servers, seconds) {
    let lastHolder = "";
    return repeatAtEach(servers, seconds, async (client) => {
      const path = await client.create("/lock/n-", "", CreateMode.ephemeralSequential);
      for (;;) {
        const ahead = (await client.children("/lock")).map((name) => `/lock/${name}`).filter((other) => other < path);
        const last = ahead.sort().at(-1);
        if (!last) break;
        if (await client.exists(last, true)) await client.nextEvent();
      }
      assert.ok(path > lastHolder, "the lock was taken out of turn");
      lastHolder = path;
      await client.delete(path);
    });
  },

  // It comes last, since its snapshots go on after it.
  "a write of 300 kB": async (rig, servers, seconds) =>
    (await rig.load("ops", servers, { ...LARGE_VALUES, seconds })).ops,
};

function workloads(rig: Rig): Promise<Figures> {
  return rig.withEnsemble({ servers: 3 }, async (ensemble) => {
    const { members } = ensemble;
    const { leader } = await ensemble.settle();
    await rig.load("fill", members, { keys: LARGE_VALUES.keys });
    const client = await WireClient.connect(leader.ports.client);
    for (const path of ["/members", "/lock"]) await client.create(path);
    const figures: Figures = {};
    for (const [name, work] of Object.entries(WORKLOADS)) {
      await work(rig, members, Math.ceil(rig.durations.warmup / 2));
      const [count, cpuUs] = await withCpu(members, () => work(rig, members, rig.durations.seconds));
      figures[`${name}: server CPU us`] = cpuUs / count;
      figures[`${name}: a second`] = count / rig.durations.seconds;
    }
    return figures;
  });
}

export const OTHER_WORK: Scenario = { run: workloads };
