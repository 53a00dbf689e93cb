import { expect, test } from "vitest";
import { CreateMode } from "../../src/protocol/codes.ts";
import { prepareEnsemble, startLedByTwo, startWriters } from "../support/ensembles.ts";
import { zabra } from "../support/run.ts";
import { waitFor } from "../support/wait.ts";
import { withClient } from "../support/writers.ts";

function transfer(server, ...words) {
  return zabra(["transfer-leader", server.configFile, ...words]);
}

test("the lead goes where it is told, from any member, and a leader that stops hands over", async () => {
  const ensemble = await prepareEnsemble({ servers: 3, observers: 1 });
  const [one, two, three, observer] = ensemble.members;
  await startLedByTwo(ensemble);
  const writers = await startWriters(ensemble.members);
  for (const [asked, target, before] of [
    [two, one, two],
    [observer, three, one],
    [two, two, three],
  ]) {
    const stdout = `Server ${target.id} leads, in place of server ${before.id}\n`;
    expect(await transfer(asked, String(target.id))).toMatchObject({ code: 0, stdout });
    expect(await target.mode()).toBe("leader");
    await writers.progress();
  }
  expect((await transfer(one)).stdout).toMatch(/^Server [13] leads, in place of server 2/);
  const leader = await ensemble.waitForLeader(ensemble.members);
  await leader.stop();
  writers.servers = ensemble.members.filter((server) => server !== leader);
  await ensemble.waitForLeader(writers.servers);
  await writers.progress();
  await writers.verify();
  expect(two.log().match(/Looking for a leader/g), "only at its start").toHaveLength(1);
});

test("a transfer that cannot work is refused, and the leader stays", async () => {
  const ensemble = await prepareEnsemble({ servers: 3, observers: 1 });
  const [one, two, three] = ensemble.members;
  await startLedByTwo(ensemble);
  await three.stop();
  const results = await Promise.all([transfer(one, "3"), transfer(two, "4"), transfer(one, "x"), transfer(three)]);
  expect(results.map(({ code, stderr }) => `${code} ${stderr}`)).toEqual([
    expect.stringMatching(/^1 .*server 3 is not in step with the leader/),
    expect.stringMatching(/^1 .*server 4 is not a voting member/),
    expect.stringMatching(/^1 .*must be the N of a server.N line/),
    expect.stringMatching(/^1 .*No Zabra server is running/),
  ]);
  expect(await transfer(one, "2")).toMatchObject({ code: 0, stdout: "Server 2 leads already\n" });
});

test("handovers do not keep a dead client's session alive", async () => {
  const ensemble = await prepareEnsemble({ servers: 3 });
  const [one] = ensemble.members;
  await startLedByTwo(ensemble);
  const client = await one.connect({ timeoutMs: 6000 });
  await client.create("/lock", "", CreateMode.ephemeral);
  client.destroy();
  let handovers = 0;
  await waitFor(
    async () => {
      if ((await transfer(one)).code === 0) handovers++;
      return !(await withClient(one, (other) => other.exists("/lock")));
    },
    "the session to expire while the lead goes round",
    60_000,
  );
  expect(handovers).toBeGreaterThan(1);
});
