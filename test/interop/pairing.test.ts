import { expect, onTestFinished, test } from "vitest";
import { type Kind, prepareServers } from "../support/servers.ts";

test.each<[Kind, Kind]>([
  ["zabra", "apache"],
  ["apache", "zabra"],
])("%s follows a leader that is %s, and then each opens the other's directory", async (follower, leader) => {
  const ensemble = await prepareServers({ servers: [follower, leader, "zabra"] });
  onTestFinished(() => ensemble.stop());
  const pair = ensemble.members.slice(0, 2);
  await Promise.all(pair.map((server) => server.start()));
  expect((await ensemble.waitForLeader()).id).toBe(2);
  for (const server of pair) await (await server.connect()).create(`/from${server.id}`, server.kind);

  await Promise.all(pair.map((server) => server.stop()));
  [pair[0].kind, pair[1].kind] = [leader, follower];
  await Promise.all(pair.map((server) => server.start()));
  await ensemble.waitForLeader();
  for (const server of pair) {
    const client = await server.connect();
    expect([String((await client.get("/from1")).data), String((await client.get("/from2")).data)]).toEqual([
      follower,
      leader,
    ]);
    expect(server.log()).not.toMatch(/digest.*(mismatch|not match)/i);
  }
});
