/** Each fault begins while all voters serve, and `Ensemble.recover` ends it. A delay only gives harm time to happen. */

import { existsSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import { wipe } from "../support/incidents.ts";
import { dataOf, keptVoters } from "../support/lists.ts";
import { memberLine, reconfig } from "../support/reconfiguring.ts";
import type { TestServer } from "../support/servers.ts";
import { waitFor } from "../support/wait.ts";
import { withClient } from "../support/writers.ts";
import type { Clients } from "./clients.ts";
import { type Ensemble, idsOf } from "./ensemble.ts";
import { anyOf, PATIENCE_MS, shuffled } from "./pace.ts";

interface Scene {
  ensemble: Ensemble;
  clients: Clients;
  leader: TestServer;
  /** In a random order. */
  followers: TestServer[];
}

const kill = (servers: TestServer[]) => Promise.all(servers.map((server) => server.kill()));
const sparesOf = ({ servers, voters }: Ensemble) => shuffled(servers.filter((server) => !voters.includes(server)));
const minorityOf = (followers: TestServer[]) => followers.slice(0, Math.floor(followers.length / 2));

export const FAULTS = {
  async "kill the leader"({ leader, clients }) {
    await leader.kill();
    await clients.progress();
  },
  async "kill a follower"({ followers, clients }) {
    await followers[0].kill();
    await clients.progress();
  },
  "kill all": ({ ensemble }) => kill(ensemble.voters),
  async "pause the leader"({ ensemble, clients, leader, followers }) {
    await leader.pause();
    await ensemble.leaderOf(followers);
    await clients.progress();
  },
  async "pause any, perhaps until sessions expire"({ ensemble }) {
    await Promise.all(
      shuffled(ensemble.voters)
        .slice(0, anyOf([1, 2]))
        .map((server) => server.pause()),
    );
    await delay(Math.random() * 10_000);
  },
  async "cut off the leader"({ ensemble, clients, leader, followers }) {
    ensemble.isolate([leader]);
    await ensemble.leaderOf(followers);
    await clients.progress();
  },
  async "cut off a minority of followers"({ ensemble, clients, followers }) {
    ensemble.isolate(minorityOf(followers));
    await clients.progress();
    await delay(Math.random() * 3000);
  },
  async "cut links at random, each one way"({ ensemble }) {
    for (let round = 0; round < 3; round++) {
      ensemble.links.heal();
      for (const from of ensemble.voters) {
        for (const to of ensemble.voters) if (Math.random() < 0.35) ensemble.links.cut(from.id, to.id);
      }
      await delay(Math.random() * 3000);
    }
  },
  async "empty a volume"({ ensemble }) {
    const victim = anyOf(ensemble.voters);
    await victim.kill();
    wipe(victim);
  },
  async "empty a volume, and leave it with the members that are behind"({ ensemble, clients, followers }) {
    const behind = minorityOf(followers);
    const ahead = ensemble.voters.filter((server) => !behind.includes(server));
    ensemble.isolate(behind);
    await clients.progress();
    await kill(ensemble.voters);
    const victim = anyOf(ahead);
    wipe(victim);
    ensemble.links.heal();
    for (const server of [victim, ...behind]) server.spawn();
    await delay(3000);
  },
  "replace the leader in the list": ({ ensemble, followers }) =>
    editList(ensemble, followers, sparesOf(ensemble).slice(0, 1), (server) => server.stop()),
  async "edit the list at random, with kills"({ ensemble, clients }) {
    const spares = sparesOf(ensemble);
    const staying = shuffled(ensemble.voters).slice(0, anyOf(spares.length > 0 ? [2, 3, 4] : [3, 4]));
    const joining = spares.slice(0, anyOf(staying.length === 2 ? [1, 2] : [0, 1, 2]));
    // One that was a member before comes back with its old data, or with none.
    for (const server of joining) if (existsSync(dataOf(server)) && anyOf([true, false])) wipe(server);
    await editList(ensemble, staying, joining, (server) => clients.hurry().then(() => server.kill()));
  },
  async "reconfig at random, with a kill"({ ensemble, clients }) {
    const old = ensemble.voters;
    const joining = sparesOf(ensemble).slice(0, anyOf([1, 2]));
    const staying = shuffled(old).slice(0, anyOf(joining.length > 0 ? [2, 3] : [3, 4]));
    const voters = [...staying, ...joining];
    for (const server of joining) {
      if (existsSync(dataOf(server))) wipe(server);
      ensemble.list([...old, server], [server]);
    }
    await Promise.all(joining.map((server) => server.start()));
    ensemble.voters = voters;
    const ask = () => reconfig(staying[0], { members: voters.map((server) => memberLine(server)).join() });
    const victim = anyOf(old);
    await clients.hurry();
    await Promise.allSettled([ask(), delay(Math.random() * 100).then(() => victim.kill())]);
    victim.spawn();
    // The kill may have undone the first request.
    await waitFor(ask, `a reconfig to ${idsOf(voters)}`, PATIENCE_MS);
    const hasCommitted = async (server: TestServer) => {
      const { data } = await withClient(server, (client) => client.get("/zookeeper/config"));
      return (
        String(data)
          .match(/(?<=^server\.)\d+/gm)
          .sort()
          .join() === idsOf(voters)
      );
    };
    for (const server of voters) await waitFor(() => hasCommitted(server), `the voters ${idsOf(voters)}`, PATIENCE_MS);
    await kill(old.filter((server) => !voters.includes(server)));
  },
} satisfies Record<string, (scene: Scene) => Promise<unknown>>;

export type Fault = keyof typeof FAULTS;

/** As docs/operations.md says to. */
async function editList(
  ensemble: Ensemble,
  staying: TestServer[],
  joining: TestServer[],
  end: (server: TestServer) => Promise<unknown>,
) {
  const voters = [...staying, ...joining];
  const leaving = ensemble.voters.filter((server) => !voters.includes(server));
  ensemble.list(voters);
  for (const server of joining) server.spawn();
  for (const server of staying) {
    await end(server);
    server.spawn();
    await ensemble.serving(staying);
  }
  await ensemble.serving(voters);
  const hasCommitted = (server: TestServer) => keptVoters(server).split(",").sort().join() === idsOf(voters);
  await waitFor(() => voters.every(hasCommitted), `the voters ${idsOf(voters)}`, PATIENCE_MS);
  await kill(leaving);
}
