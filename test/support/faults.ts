/** Kills and pauses real servers under concurrent writers. */

import { setTimeout as delay } from "node:timers/promises";
import { expect } from "vitest";
import { prepareEnsemble, startWriters } from "./ensembles.ts";
import type { Kind, TestEnsemble, TestServer } from "./servers.ts";
import { type Writers, withClient } from "./writers.ts";

/** Short limits, so that a pause soon costs an election, and frequent snapshots, so that kills interrupt some. */
const SETTINGS = { tickTime: 100, syncLimit: 10, initLimit: 40, snapCount: 500, preAllocSize: 1024 };

/** Between checks. A later snapshot sync could hide a difference, and the tree should stay small. */
const FAULTS_PER_ROUND = 12;

interface Scene {
  ensemble: TestEnsemble;
  writers: Writers;
  leader: TestServer;
  /** One of the two, at random. */
  follower: TestServer;
}

/** Each leaves its victims dead or awake. */
const FAULTS: Record<string, (scene: Scene) => Promise<unknown>> = {
  async "kill the leader"({ leader, writers }) {
    await leader.kill();
    await writers.progress();
  },
  async "kill a follower"({ follower, writers }) {
    await follower.kill();
    await writers.progress();
  },
  "kill all": ({ ensemble }) => Promise.all(ensemble.members.map((server) => server.kill())),
  async "kill the leader and the only follower that has its last writes"({ ensemble, writers, leader, follower }) {
    const behind = ensemble.members.find((server) => server !== leader && server !== follower);
    await behind.pause();
    await delay(Math.random() * 300);
    await Promise.all(ensemble.members.map((server) => server.kill()));
    await Promise.all([behind.start(), follower.start()]);
    await writers.progress();
  },
  async "kill the leader, and another during the election"({ leader, follower }) {
    await leader.kill();
    await delay(Math.random() * 300);
    await follower.kill();
  },
  async "pause the leader until another leads"({ ensemble, leader }) {
    await leader.pause();
    await ensemble.waitForLeader();
    leader.resume();
  },
  async "pause a follower"({ follower }) {
    await follower.pause();
    await delay(Math.random() * 1500);
    follower.resume();
  },
};

/** The first faults are one of each sort, in a random order, and the rest are drawn at random. */
export async function surviveFaults(kinds: Kind[], isEnough: (done: { kills: number; pauses: number }) => boolean) {
  const ensemble = await prepareEnsemble({ servers: kinds, settings: SETTINGS });
  const { members } = ensemble;
  const names = Object.keys(FAULTS);
  const untried = [...names];
  const done = { kills: 0, pauses: 0, acknowledged: 0, leaders: { zabra: 0, apache: 0 } };
  const timeline: string[] = [];
  await ensemble.start();
  try {
    while (!isEnough(done)) {
      const writers = await startWriters(members);
      for (let count = 0; count < FAULTS_PER_ROUND && !isEnough(done); count++) {
        const leader = await ensemble.waitForLeader(members);
        const follower = takeAny(members.filter((server) => server !== leader));
        const name = takeAny(untried.length > 0 ? untried : [...names]);
        timeline.push(`${new Date().toISOString()} ${name} (leader ${leader.id}, follower ${follower.id})`);
        await FAULTS[name]({ ensemble, writers, leader, follower });
        done[name.startsWith("kill") ? "kills" : "pauses"]++;
        done.leaders[leader.kind]++;
        // A server that ended by itself must not pass for a victim.
        for (const server of members.filter(({ running }) => !running)) {
          expect(await server.exited, server.failure("has ended").message).toMatchObject({ signal: "SIGKILL" });
          server.spawn();
        }
        await ensemble.waitForLeader(members);
        await writers.progress();
        await Promise.all(members.filter(({ kind }) => kind === "apache").map(drainCommits));
      }
      const tree = await writers.verify();
      done.acknowledged += writers.acknowledged;
      const paths = [...tree.keys()].filter((path) => path.startsWith(`${writers.root}/`));
      if (isEnough(done)) break;
      await withClient(members[0], (client) => Promise.allSettled(paths.map((path) => client.delete(path))));
    }
  } catch (error) {
    console.error(timeline.join("\n"));
    throw error;
  }
  console.info(`${kinds.join(", ")}: ${JSON.stringify(done)}`);
}

/** ZooKeeper can corrupt its own tree if it loses its leader while it still applies a sync: see docs/migration.md. */
function drainCommits(server: TestServer) {
  return withClient(server, (client) => client.sync());
}

/** A positive whole number from the environment. */
export function countFrom(variable: string, usual: number) {
  const count = Number(process.env[variable] ?? usual);
  if (!Number.isInteger(count) || count < 1) throw new Error(`${variable} must be a whole number, 1 or more`);
  return count;
}

function takeAny<T>(items: T[]): T {
  return items.splice(Math.floor(Math.random() * items.length), 1)[0];
}
