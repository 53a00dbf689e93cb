/** Members that are far apart, where the network and not the CPU sets the pace. */

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { LOOPBACK } from "../src/testing/free-ports.ts";
import type { Settings } from "../src/testing/local-ensemble.ts";
import { WireClient } from "../test/support/wire.ts";
import { median } from "./results.ts";
import { type Ensemble, type Figures, type Rig, type Scenario, timeMs } from "./rig.ts";
import { ONE_AT_A_TIME, rates } from "./scenarios.ts";
import type { Server } from "./servers.ts";

const NEAR_MS = 1;
/** So long that all else is lost in it. */
const FAR_MS = 50;

/** Each member finds the others' quorum ports behind delay.c, which listens on their spare ports. */
function withDelay(rig: Rig, oneWayMs: number, use: (ensemble: Ensemble) => Promise<Figures>): Promise<Figures> {
  const settingsOf = (member: Server, members: readonly Server[]): Settings => {
    const others = members.filter((other) => other !== member);
    return Object.fromEntries(
      others.map(({ id, ports }) => [`server.${id}`, `${LOOPBACK}:${ports.spare}:${ports.election}`]),
    );
  };
  return rig.withEnsemble({ servers: 3, settingsOf }, async (ensemble) => {
    const routes = ensemble.members.map(({ ports }) => `${ports.spare}:${ports.quorum}`);
    const words = [String(1000 * oneWayMs), ...routes];
    const relay = spawn(join(rig.programs, "delay"), words, { stdio: ["pipe", "inherit", "inherit"] });
    return use(ensemble).finally(() => relay.kill());
  });
}

function writeDelay(rig: Rig): Promise<Figures> {
  return withDelay(rig, NEAR_MS, async (ensemble) => {
    const figures = await rates(rig, ensemble, ONE_AT_A_TIME);
    const { leader, others } = await ensemble.settle();
    const seconds = Math.ceil(rig.durations.seconds / 3);
    for (const [name, at] of Object.entries({ follower: others.slice(0, 1), leader: [leader] })) {
      const { p50_ms } = await rig.load("ops", at, { connections: 1, depth: 1, seconds });
      assert.ok(p50_ms >= 2 * NEAR_MS, "writes went round the relay");
      figures[`lone write at ${name} p50 ms`] = p50_ms;
    }
    return figures;
  });
}

/** How many one-way trips between members a follower's client waits for. */
function crossings(rig: Rig): Promise<Figures> {
  return withDelay(rig, FAR_MS, async (ensemble) => {
    const { leader, others } = await ensemble.settle();
    const port = others[0]?.ports.client ?? 0;
    const [client, writer] = [await WireClient.connect(port), await WireClient.connect(leader.ports.client)];
    const steps = {
      write: () => client.set("/", "here"),
      "new session": () => WireClient.connect(port),
      sync: () => client.sync(),
      "event of a write at the leader": () => {
        // Its answer may come after the event. A failure ends the wait for that.
        writer.set("/", "there").catch(() => client.destroy());
        return client.nextEvent();
      },
    };
    const figures: Figures = {};
    for (const [name, step] of Object.entries(steps)) {
      const times: number[] = [];
      while (times.length < rig.durations.repeats) {
        if (name.startsWith("event")) await client.get("/", true);
        // The last step's acks and commits have arrived by then.
        await sleep(2 * FAR_MS);
        times.push(await timeMs(step));
      }
      figures[name] = median(times) / FAR_MS;
    }
    return figures;
  });
}

export const DISTANCE_SCENARIOS: Readonly<Record<string, Scenario>> = {
  "write-delay": { run: writeDelay },
  crossings: { run: crossings },
};
