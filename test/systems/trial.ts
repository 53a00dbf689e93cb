/** Runs one system's work on Zabra and on ZooKeeper, and prints a row of the manual's table for each. */

import { setTimeout as delay } from "node:timers/promises";
import { expect, test } from "vitest";
import type { Settings } from "../../src/testing/local-ensemble.ts";
import { prepareEnsemble } from "../support/ensembles.ts";
import { changeLeaders, USUAL_TIMING } from "../support/leader-changes.ts";
import type { Kind, TestEnsemble, TestServer } from "../support/servers.ts";
import { waitFor } from "../support/wait.ts";

/** In each round the leader is killed, stopped and paused. With none, a run only times its steps. */
export const ROUNDS = Number(process.env.SYSTEM_ROUNDS ?? 10);
if (!Number.isInteger(ROUNDS) || ROUNDS < 0) throw new Error("SYSTEM_ROUNDS must be a whole number");

const COORDINATORS: [string, Kind][] = [
  ["Zabra", "zabra"],
  ["ZooKeeper", "apache"],
];

/** Other tests hold ZooKeeper's JVM back so that it starts quickly, which would be unfair in a comparison. */
const FULL_JVM = ["-Xmx1g", "-XX:TieredStopAtLevel=4"];

export const TIMEOUT_MS = 900_000 + ROUNDS * 300_000;

/** Totals so far, by a name such as "controller moves". */
type Counts = Record<string, number>;

export interface Work {
  /** Does a step that needs the coordinator, and resolves once it has succeeded. The old leader is away meanwhile. */
  goOn(): Promise<unknown>;
  /** These must not grow on Zabra. On ZooKeeper they are only recorded. */
  harms(): Counts | Promise<Counts>;
  /** These are only recorded. A client whose own server is taken away has to reconnect, for example. */
  notices?(): Counts | Promise<Counts>;
}

export class Trial {
  readonly #seconds = new Map<string, number[]>();
  readonly #noticed: string[] = [];

  constructor(readonly ensemble: TestEnsemble) {}

  /** Clients use all three members, so some of them lose their own server with the leader. */
  async changeLeaders(work: Work) {
    if (ROUNDS === 0) return;
    const { ensemble } = this;
    const count = async () => ({ ...(await work.harms()), ...(await work.notices?.()) });
    const [harms, before] = [await work.harms(), await count()];
    const expectNoHarm = async (when: string) => {
      if (ensemble.member(1).kind === "zabra") expect(await work.harms(), when).toEqual(harms);
    };
    await changeLeaders(ensemble, ensemble.members, 3 * ROUNDS, async (fault, epoch) => {
      await this.time(`going on after a ${fault}`, () => Promise.all([ensemble.waitForLeader(), work.goOn()]));
      await waitForSessions(ensemble);
      await expectNoHarm(`after a ${fault} of the leader of epoch ${epoch}`);
    });
    await work.goOn();
    await expectNoHarm("after the last change of leader");
    for (const [name, total] of Object.entries(await count())) this.#noticed.push(`${total - before[name]} ${name}`);
  }

  /**
   * Times the system's answer to a fault of its own, and then again with the leader killed just before. `fail` resolves
   * once the system has answered, with the step that checks it and makes it whole again.
   */
  async failOver(name: string, fail: () => Promise<() => Promise<unknown>>) {
    const failAndMend = async (label: string) => (await this.time(label, fail))();
    await failAndMend(name);
    if (ROUNDS === 0) return;
    await changeLeaders(this.ensemble, this.ensemble.members, 1, () => failAndMend(`${name} and a killed leader`));
  }

  /** A step that is timed several times is shown by its median and its range. */
  async time<T>(name: string, step: () => Promise<T>) {
    const start = performance.now();
    const result = await step();
    this.record(name, (performance.now() - start) / 1000);
    return result;
  }

  /** For a time that the system has measured itself. */
  record(name: string, seconds: number) {
    this.#seconds.set(name, [...(this.#seconds.get(name) ?? []), seconds]);
  }

  cells() {
    const times = [...this.#seconds].map(([name, seconds]) => {
      const sorted = seconds.sort((a, b) => a - b).map((each) => each.toFixed(2));
      const range = sorted.length > 1 ? ` (${sorted[0]} to ${sorted.at(-1)})` : "";
      return `${name} ${sorted[sorted.length >> 1]} s${range}`;
    });
    return [`${3 * ROUNDS} changes of leader`, this.#noticed.join(", "), times.join(", ")];
  }
}

/**
 * Resolves once every session that has an ephemeral node is on a member that serves, or has expired. A session whose
 * server was lost gets a whole new timeout, so changes in quick succession would hide a client that cannot come back.
 */
function waitForSessions(ensemble: TestEnsemble) {
  const serving = ensemble.members.filter((server) => server.running && !server.paused);
  const haveMoved = async () => {
    const owners = (await serving[0].word("dump")).match(/^0x[0-9a-f]+(?=:$)/gm);
    const connections = (await Promise.all(serving.map((server) => server.word("cons")))).join();
    return owners?.every((id) => connections.includes(`sid=${id},`)) || delay(200, false);
  };
  return waitFor(haveMoved, "the sessions to move", 120_000);
}

/** Declares the tests "`system` on Zabra" and "`system` on ZooKeeper". Each gets three members that serve. */
export function testOnBoth(
  system: string,
  body: (trial: Trial) => Promise<unknown>,
  settings: (server: TestServer) => Settings = () => ({}),
) {
  for (const [coordinator, kind] of COORDINATORS) {
    test(`${system} on ${coordinator}`, { timeout: TIMEOUT_MS }, async () => {
      const ensemble = await prepareEnsemble({
        servers: [kind, kind, kind],
        settings: (server) => ({ ...USUAL_TIMING, maxSessionTimeout: undefined, ...settings(server) }),
      });
      if (kind === "apache") for (const server of ensemble.members) server.jvmFlags.push(...FULL_JVM);
      const leader = await ensemble.start();
      const [version] = (await leader.srvr())["Zookeeper version"].split("-");
      expect(version).toMatch(/^3\.9\./);
      const trial = new Trial(ensemble);
      await body(trial);
      const name = kind === "apache" ? `${coordinator} ${version}` : coordinator;
      console.info(`| ${[system, name, ...trial.cells()].join(" | ")} |`);
    });
  }
}
