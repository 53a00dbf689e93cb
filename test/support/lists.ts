/** Gives real members lists of their own, and reads what they make of them. */

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { peerAddress, type TestEnsemble, type TestServer } from "./servers.ts";
import { waitFor } from "./wait.ts";
import { withClient } from "./writers.ts";

export const SOON = 30_000;
export const create = (server: TestServer, path: string) => withClient(server, (client) => client.create(path));
export const rootOf = (server: TestServer) => withClient(server, (client) => client.children("/"));
export const dataOf = (server: TestServer) => join(server.dataDir, "version-2");
export const start = (servers: TestServer[]) => Promise.all(servers.map((server) => server.start()));
export const stop = (servers: TestServer[]) => Promise.all(servers.map((server) => server.stop()));
export const modes = (servers: TestServer[]) => Promise.all(servers.map((server) => server.mode()));
export const says = (server: TestServer, text: string) =>
  waitFor(async () => (await server.word("srvr+")).includes(text), `server ${server.id} to say "${text}"`, SOON);
export const keptVoters = (server: TestServer) =>
  [
    ...JSON.parse(readFileSync(join(dataOf(server), "members"), "utf8")).committed.matchAll(
      /server\.(\d+)=\S*participant/g,
    ),
  ]
    .map((match) => match[1])
    .join();
export const expectVoters = (server: TestServer, ids: string) =>
  expect.poll(() => keptVoters(server), { timeout: SOON }).toBe(ids);
export const expectServing = (servers: TestServer[]) =>
  expect
    .poll(async () => (await modes(servers)).join(), { timeout: SOON, interval: 200 })
    .toMatch(/^((leader|follower|observer),?)+$/);

export function giveList(
  ensemble: TestEnsemble,
  voters: TestServer[],
  servers: TestServer[],
  observers: TestServer[] = [],
) {
  const lineOf = (each: TestServer) =>
    voters.includes(each) ? peerAddress(each) : observers.includes(each) ? `${peerAddress(each)}:observer` : undefined;
  const lines = Object.fromEntries(ensemble.members.map((each) => [`server.${each.id}`, lineOf(each)]));
  for (const server of servers) server.configure(lines);
}

export async function startWith(ensemble: TestEnsemble, voters: TestServer[], observers: TestServer[] = []) {
  const all = [...voters, ...observers];
  giveList(ensemble, voters, all, observers);
  await start(all);
  await ensemble.waitForLeader(all);
  await create(voters[0], "/before");
}

export async function roll(ensemble: TestEnsemble, servers: TestServer[], running: TestServer[], kind?: "zabra") {
  for (const server of servers) {
    await server.restart(kind);
    await ensemble.waitForLeader(running);
  }
}
