import { afterAll, beforeAll, expect, test } from "vitest";
import { connect } from "../../src/client/index.ts";
import { startServers, type TestEnsemble } from "../support/servers.ts";
import { waitFor } from "../support/wait.ts";

let ensemble: TestEnsemble;
beforeAll(async () => {
  ensemble = await startServers({ servers: 3 });
});
afterAll(() => ensemble.stop());

test("on SIGTERM a leader under load answers every write that it proposed, and exits 0", async () => {
  const leader = await ensemble.waitForLeader();
  const client = await leader.connect();
  await client.create("/load");
  const answered: string[] = [];
  let next = 0;
  const write = async () => {
    for (;;) answered.push(await client.create(`/load/${next++}`));
  };
  const writers = Promise.allSettled(Array.from({ length: 200 }, write));
  await waitFor(() => answered.length > 2000);
  expect(await leader.stop()).toEqual({ code: 0, signal: null });
  await writers;

  const survivors = ensemble.members.filter((member) => member !== leader);
  await ensemble.waitForLeader(survivors);
  const names = await (await survivors[0].connect()).children("/load");
  expect(names.map((name) => `/load/${name}`)).toEqual(answered.sort());
  expect(leader.loggedBytes().includes(`/load/${answered.length - 1}`)).toBe(true);
  expect(leader.loggedBytes().includes(`/load/${answered.length}`)).toBe(false);
});

test("a rolling restart costs no session", async () => {
  await ensemble.start();
  const clients = await Promise.all(
    [1, 2, 3, 4].map(() => connect(ensemble.connectString, { sessionTimeoutMs: 10_000 })),
  );
  const ids = clients.map((client) => client.sessionId);
  for (const [index, client] of clients.entries()) await client.create(`/alive-${index}`, "", { ephemeral: true });

  for (const member of ensemble.members) {
    expect((await member.stop()).code).toBe(0);
    await ensemble.start();
  }
  for (const [index, client] of clients.entries()) {
    const stat = await waitFor(() => client.exists(`/alive-${index}`));
    expect([client.sessionId, stat.ephemeralOwner]).toEqual([ids[index], ids[index]]);
    await client.close();
  }
});
