/** Changes of membership under load, for ensembles of any kinds. */

import { readFileSync } from "node:fs";
import { expect } from "vitest";
import { acl } from "../../src/client/index.ts";
import { Op } from "../../src/protocol/codes.ts";
import type { ReconfigRequest } from "../../src/protocol/requests.ts";
import { prepareEnsemble, startWriters } from "./ensembles.ts";
import type { Kind, TestEnsemble, TestServer } from "./servers.ts";
import { waitFor } from "./wait.ts";
import { withClient } from "./writers.ts";

export function memberLine({ id, ports, address }: TestServer, role = "participant") {
  return `server.${id}=127.0.0.1:${ports.quorum}:${ports.election}:${role};${address}`;
}

/** Starts the first three, with server 2 leading. Each of the rest gets a config that lists those three and itself. */
export async function startReconfigurable(kinds: Kind[]) {
  const ensemble = await prepareEnsemble({
    servers: kinds,
    settings: {
      reconfigEnabled: true,
      "DigestAuthenticationProvider.superDigest": acl.digest("super", "secret").id,
    },
  });
  const founders = ensemble.members.slice(0, 3);
  for (const server of ensemble.members) {
    for (const member of ensemble.members) {
      const [key, value] = memberLine(member, founders.includes(member) ? "participant" : "observer").split("=");
      server.configure({ [key]: founders.includes(member) || member === server ? value : undefined });
    }
    if (!founders.includes(server)) server.configure({ peerType: "observer" });
  }
  await Promise.all(founders.slice(0, 2).map((server) => server.start()));
  await ensemble.waitForLeader();
  await founders[2].start();
  expect((await ensemble.waitForLeader()).id).toBe(2);
  return ensemble;
}

/** Resolves with the new membership's text. The connection is lost if the server's own role or leader changes. */
export async function reconfig(server: TestServer, change: Partial<ReconfigRequest>) {
  const client = await waitFor(() => server.connect());
  await client.auth("digest", "super:secret");
  const request = { op: Op.reconfig, joining: null, leaving: null, members: null, fromVersion: -1n, ...change };
  return client
    .ok(request)
    .then((body) => String(body.buffer()))
    .finally(() => client.destroy());
}

/** Waits until each server shows these lines in /zookeeper/config, and has them in its files. Returns the version. */
export async function expectMembership(servers: TestServer[], lines: string[]) {
  const versions = new Set<string>();
  for (const server of servers) {
    const shown = async () => String((await withClient(server, (client) => client.get("/zookeeper/config"))).data);
    await expect.poll(async () => (await shown()).split("\n").slice(0, -1), { timeout: 30_000 }).toEqual(lines);
    const version = /version=(\w+)/.exec(await shown())[1];
    const dynamicFile = `${server.configFile}.dynamic.${version}`;
    await waitFor(() => readFileSync(server.configFile, "utf8").includes(`dynamicConfigFile=${dynamicFile}`));
    expect(readFileSync(dynamicFile, "utf8").trim().split("\n")).toEqual([...lines].sort());
    versions.add(version);
  }
  expect(versions.size).toBe(1);
  return BigInt(`0x${[...versions][0]}`);
}

function unlessDisconnected(error: { code?: string }) {
  if (error.code !== "ConnectionLoss") throw error;
}

/** From servers 1 to 3, to all five, to 1, 3 and 4. Those restart at the end, each as the kind that `restartAs` gives. */
export async function growAndShrink(kinds: Kind[], restartAs = (kind: Kind) => kind) {
  const ensemble = await startReconfigurable(kinds);
  const { members } = ensemble;
  const [one, two, three, four, five] = members;
  const writers = await startWriters([one, two, three]);
  await Promise.all([four.start(), five.start()]);
  await reconfig(one, { joining: [four, five].map((server) => memberLine(server)).join(",") });
  await Promise.all([four, five].map((server) => server.waitForMode("follower")));
  writers.servers = members;
  await expectMembership(members, linesOf(members));
  await writers.progress(200);

  const remaining = [one, three, four];
  expect(await ensemble.waitForLeader(members)).toBe(two);
  await reconfig(one, { leaving: "2,5" }).catch(unlessDisconnected);
  await expectMembership(remaining, linesOf(remaining));
  await ensemble.waitForLeader(remaining);
  writers.servers = remaining;
  await Promise.all([two.kill(), five.kill()]);
  await writers.progress(200);

  await Promise.all(remaining.map((server) => server.kill()));
  for (const server of remaining) server.kind = restartAs(server.kind);
  // Two of the new three are a quorum, though not of the first three or of the five.
  await Promise.all([three.start(), four.start()]);
  await writers.progress();
  await one.start();
  await ensemble.waitForLeader(remaining);
  await expectMembership(remaining, linesOf(remaining));
  await writers.verify();
  return { ensemble, remaining };
}

/** Makes the server an observer and then a voter again. */
export async function changeRoles(ensemble: TestEnsemble, servers: TestServer[], changing: TestServer) {
  const other = servers.find((server) => server !== changing);
  for (const role of ["observer", "participant"]) {
    await reconfig(other, { joining: memberLine(changing, role) }).catch(unlessDisconnected);
    await changing.waitForMode(role === "observer" ? role : "follower");
    await ensemble.waitForLeader(servers);
    await expectMembership(
      servers,
      servers.map((server) => memberLine(server, server === changing ? role : undefined)),
    );
  }
}

export function linesOf(servers: TestServer[]) {
  return servers.map((server) => memberLine(server));
}
