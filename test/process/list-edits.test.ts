/** Replaced volumes and edited lists, with real processes and no setting but the list. */

import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { prepareEnsemble, startWriters } from "../support/ensembles.ts";
import { wipe } from "../support/incidents.ts";
import { create, giveList, rootOf, says } from "../support/lists.ts";
import { memberLine, reconfig, startReconfigurable } from "../support/reconfiguring.ts";
import { zabra } from "../support/run.ts";
import { peerAddress, type TestEnsemble, type TestServer } from "../support/servers.ts";
import { waitFor } from "../support/wait.ts";

async function startFirst(count: number, of: number) {
  const ensemble = await prepareEnsemble({ servers: of });
  const old = ensemble.members.slice(0, count);
  giveList(ensemble, old, old);
  await Promise.all(old.map((server) => server.start()));
  await ensemble.waitForLeader(old);
  await create(old[0], "/before");
  return { ensemble, old, fresh: ensemble.members.slice(count) };
}

const status = async (server: TestServer) => (await zabra(["status", "--server", server.address])).stdout;

async function expectVoters(ensemble: TestEnsemble, voters: TestServer[]) {
  for (const server of voters) {
    await waitFor(
      async () => (await server.mntr()).zk_quorum_size === `${voters.length}`,
      `the voters at ${server.id}`,
    );
  }
  await ensemble.waitForLeader(voters);
  for (const server of voters) expect(await rootOf(server)).toContain("before");
}

test("a replaced volume needs no command, and never outvotes a write", async () => {
  const { ensemble, old } = await startFirst(3, 3);
  const [lagging, replaced, holder] = old;
  await replaced.kill();
  wipe(replaced);
  await ensemble.start();
  expect(await rootOf(replaced)).toContain("before");

  await lagging.kill();
  await ensemble.waitForLeader();
  await create(holder, "/acknowledged");
  await Promise.all([replaced.kill(), holder.kill()]);
  wipe(replaced);
  await Promise.all([lagging.start(), replaced.start()]);
  await says(lagging, "server 2 does not vote");
  await says(replaced, "server 3 does not answer");
  expect(await status(replaced)).toMatch(/accept the loss: run zabra recover/);
  await ensemble.start();
  for (const server of old) expect(await rootOf(server)).toContain("acknowledged");
});

test("zabra recover accepts the loss while the empty member runs", async () => {
  const { ensemble, old } = await startFirst(3, 3);
  const [survivor, replaced] = old;
  await Promise.all(old.map((server) => server.kill()));
  wipe(replaced);
  survivor.configure({ "server.2": `${peerAddress(replaced)};${replaced.ports.client}` });
  await Promise.all([survivor.start(), replaced.start()]);
  await says(replaced, "under repair");
  await survivor.stop();
  expect((await zabra(["recover", survivor.configFile])).code).toBe(0);
  await survivor.start();
  await ensemble.waitForLeader([survivor, replaced]);
  expect(await rootOf(replaced)).toContain("before");
});

test("four empty servers with a list of seven found no second ensemble, and the rolling edit ends with seven", async () => {
  const { ensemble, old, fresh } = await startFirst(3, 7);
  await Promise.all(fresh.map((server) => server.start()));
  for (const server of fresh) await says(server, "until a member's list or a reconfig names it");
  expect(await Promise.all(fresh.map((server) => server.mode()))).toEqual(Array(4).fill("looking"));
  for (const server of old) {
    giveList(ensemble, ensemble.members, [server]);
    await server.restart();
    // The list may take effect as the leader stops, and one of the new voters then leads.
    await waitFor(async () => ["leader", "follower"].includes(await server.mode()), `server ${server.id} to serve`);
  }
  await expectVoters(ensemble, ensemble.members);
});

test("three grow to five as a StatefulSet does it, and shrink again, under writers", async () => {
  const { ensemble, old, fresh } = await startFirst(3, 5);
  const writers = await startWriters(old);
  giveList(ensemble, ensemble.members, old);
  await Promise.all([...fresh.map((server) => server.start()), old[2].restart()]);
  await ensemble.waitForLeader(ensemble.members);
  expect(await status(old[2])).toContain("lists the voters 1,2,3,4,5, and the ensemble has the voters 1,2,3");
  for (const server of [old[1], old[0]]) {
    await writers.progress();
    await server.restart();
    await ensemble.waitForLeader(ensemble.members);
  }
  await expectVoters(ensemble, ensemble.members);
  expect(await status(old[2])).not.toContain("lists the voters");

  for (const server of old) {
    giveList(ensemble, old, [server]);
    await server.restart();
    // Until the list takes effect, the leader may be one of those that leave.
    await waitFor(async () => ["leader", "follower"].includes(await server.mode()), `server ${server.id} to serve`);
  }
  await expectVoters(ensemble, old);
  await Promise.all([...fresh, old[0]].map((server) => server.kill()));
  await writers.progress();
  await old[0].start();
  await writers.verify();
});

test.for(["runs", "is down"])("a standalone server grows to three, if the others start while it %s", async (when) => {
  const { ensemble, old, fresh } = await startFirst(1, 3);
  if (when === "is down") await old[0].stop();
  await Promise.all(fresh.map((server) => server.start()));
  if (when === "is down") await ensemble.waitForLeader(fresh);
  else for (const server of fresh) await says(server, "until it has heard from server 1");
  giveList(ensemble, ensemble.members, [old[0]]);
  await old[0].restart();
  await waitFor(async () => (await Promise.all(fresh.map(rootOf))).every((names) => names.includes("before")));
  await expectVoters(ensemble, ensemble.members);
});

test("a member whose list is cut to one serves only after zabra recover, and is not overruled then", async () => {
  const { ensemble, old } = await startFirst(3, 3);
  const [lone, ...others] = old;
  await Promise.all(old.map((server) => server.stop()));
  giveList(ensemble, [], [lone]);
  const refused = await zabra(["server", lone.configFile]);
  expect(refused).toMatchObject({ code: 1 });
  expect(refused.stdout + refused.stderr).toContain("zabra recover");

  giveList(ensemble, [lone], [lone]);
  await lone.start();
  await says(lone, "server 2 does not answer");
  await lone.stop();
  expect((await zabra(["recover", lone.configFile])).code).toBe(0);
  await lone.start();
  await ensemble.waitForLeader([lone]);
  await create(lone, "/alone");

  giveList(ensemble, old, [lone]);
  await lone.stop();
  await Promise.all(others.map((server) => server.start()));
  await ensemble.waitForLeader(others);
  await lone.start();
  for (const server of others) await says(server, "kept out");
  for (const server of others) {
    await server.stop();
    expect((await zabra(["repair", server.configFile])).code).toBe(0);
    await server.start();
  }
  await expectVoters(ensemble, old);
  for (const server of old) expect(await rootOf(server)).toContain("alone");
});

test("new addresses for the same ids apply at once", async () => {
  const { ensemble, old, fresh } = await startFirst(3, 6);
  await Promise.all(old.map((server) => server.stop()));
  const moved = Object.fromEntries(fresh.map((spare, index) => [`server.${index + 1}`, peerAddress(spare)]));
  for (const server of old) server.configure(moved);
  await Promise.all(old.map((server) => server.start()));
  await expectVoters(ensemble, old);
});

test("a server that no list names gets no data until a reconfig does, and may restart meanwhile", async () => {
  const ensemble = await startReconfigurable(["zabra", "zabra", "zabra", "zabra"]);
  const [one, , , joiner] = ensemble.members;
  await create(one, "/secret");
  await joiner.start();
  await says(joiner, "until a member's list or a reconfig names it");
  await joiner.restart();
  await says(joiner, "until a member's list or a reconfig names it");
  expect(await joiner.word("srvr+")).toContain('"loggedZxid":"0x0"');
  expect(readFileSync(joiner.configFile, "utf8")).toContain("server.4=");
  await reconfig(one, { joining: memberLine(joiner, "observer") });
  await joiner.waitForMode("observer");
  expect(await rootOf(joiner)).toContain("secret");
});

test("the leader dies while it makes an observer a voter, and the other three elect one", async () => {
  const ensemble = await startReconfigurable(["zabra", "zabra", "zabra", "zabra"]);
  const [one, leader, three, observer] = ensemble.members;
  await observer.start();
  await reconfig(one, { joining: memberLine(observer, "observer") });
  await observer.waitForMode("observer");
  // With one voter paused the change cannot commit, so the observer hears nothing of it.
  await three.pause();
  const change = reconfig(one, { joining: memberLine(observer) }).catch(() => undefined);
  await waitFor(() => readFileSync(`${one.configFile}.dynamic.next`, "utf8").includes(memberLine(observer)));
  await leader.kill();
  three.resume();
  await ensemble.waitForLeader([one, three, observer]);
  await create(observer, "/after");
  await change;
});
