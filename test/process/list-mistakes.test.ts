/** Unusual edits, copied data and lost volumes, with real processes. */

import { cpSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { prepareEnsemble } from "../support/ensembles.ts";
import { wipe } from "../support/incidents.ts";
import {
  create,
  dataOf,
  expectServing,
  expectVoters,
  giveList,
  keptVoters,
  roll,
  rootOf,
  SOON,
  says,
  start,
  startWith,
  stop,
} from "../support/lists.ts";
import { memberLine, reconfig, startReconfigurable } from "../support/reconfiguring.ts";
import { zabra } from "../support/run.ts";
import type { TestServer } from "../support/servers.ts";
import { waitFor } from "../support/wait.ts";

test("data copied to a staging server with reconfigEnabled does not join the ensemble that it came from", async () => {
  const staging = await startReconfigurable(["zabra", "zabra", "zabra"]);
  const copy = staging.members[2];
  await waitFor(() => readFileSync(copy.configFile, "utf8").includes("dynamicConfigFile"));
  await stop(staging.members);
  const production = await startReconfigurable(["zabra", "zabra", "zabra", "zabra"]);
  const [one, , three, four] = production.members;
  await reconfig(one, { joining: memberLine(four, "observer") });
  await create(one, "/before");
  await three.stop();
  wipe(copy);
  cpSync(dataOf(three), dataOf(copy), { recursive: true });
  const { code, stdout, stderr } = await zabra(["server", copy.configFile]);
  expect([code, stdout + stderr]).toEqual([1, expect.stringContaining("shares no address")]);
});

test("the leader is replaced by a member with a lower id", async () => {
  const ensemble = await prepareEnsemble({ servers: 4 });
  const [one, two, three, four] = ensemble.members;
  giveList(ensemble, [two, three, four], [two, three, four]);
  await start([three, four]);
  await four.waitForMode("leader");
  await two.start();
  await ensemble.waitForLeader([two, three, four]);
  await create(two, "/before");
  giveList(ensemble, [one, two, three], [one, two, three]);
  await one.start();
  for (const server of [two, three]) {
    await server.restart();
    await ensemble.waitForLeader([two, three, four]);
  }
  await expectVoters(two, "1,2,3");
});

test("the voters and the observers change places", async () => {
  const ensemble = await prepareEnsemble({ servers: 4 });
  const [east, west] = [ensemble.members.slice(0, 2), ensemble.members.slice(2)];
  await startWith(ensemble, east, west);
  await stop(ensemble.members);
  giveList(ensemble, west, ensemble.members, east);
  await start(ensemble.members);
  await ensemble.waitForLeader(ensemble.members);
  await expectVoters(west[0], "3,4");
});

test("when every volume has been replaced, the command that the members name gets them going", async () => {
  const ensemble = await prepareEnsemble({ servers: 3 });
  const [one, two, three] = ensemble.members;
  await startWith(ensemble, ensemble.members);
  await stop([one, two]);
  for (const server of [one, two]) wipe(server);
  await start([one, two]);
  await says(one, "under repair");
  await three.stop();
  wipe(three);
  await three.start();
  await says(three, "run zabra recover");
  await stop(ensemble.members);
  expect((await zabra(["recover", three.configFile])).stderr).toContain("add --empty");
  expect(await zabra(["recover", three.configFile, "--empty"])).toMatchObject({ code: 0, stderr: "" });
  await ensemble.start();
});

test("one of two voters gets a new volume, and the other has every write", async () => {
  const ensemble = await prepareEnsemble({ servers: 2 });
  await startWith(ensemble, ensemble.members);
  await ensemble.members[0].kill();
  wipe(ensemble.members[0]);
  await ensemble.members[0].start();
  await expectServing(ensemble.members);
});

test.for([
  { name: "with no data yet", hasData: false, reconfigEnabled: false },
  { name: "with reconfigEnabled", hasData: true, reconfigEnabled: true },
  { name: "with data", hasData: true, reconfigEnabled: false },
])("one grows to three, the new ones start first, and nobody writes until all run, $name", async (row) => {
  const settings = { standaloneEnabled: false, reconfigEnabled: row.reconfigEnabled };
  const ensemble = await prepareEnsemble({ servers: 3, settings });
  const [one, ...fresh] = ensemble.members;
  const regenerated = readFileSync(one.configFile);
  giveList(ensemble, [one], [one]);
  await one.start();
  await one.waitForMode("leader");
  if (row.hasData) await create(one, "/before");
  await one.stop();
  writeFileSync(one.configFile, regenerated);
  await start(fresh);
  await ensemble.waitForLeader(fresh);
  await one.start();
  await one.waitForMode("leader");
  await create(one, "/after");
  for (const server of fresh) await expect.poll(() => rootOf(server), { timeout: SOON }).toContain("after");
});

test("one member's list is cut to its own line while the two others run with theirs", async () => {
  const ensemble = await prepareEnsemble({ servers: 3 });
  const [one, two, three] = ensemble.members;
  await startWith(ensemble, ensemble.members);
  giveList(ensemble, [one], [one]);
  await one.restart();
  await ensemble.waitForLeader();
  await says(one, "lists the voters 1, and the ensemble has the voters 1,2,3");
  await create(one, "/after");
  expect(keptVoters(two)).toBe("1,2,3");
  await one.kill();
  await expectServing([two, three]);
});

test("a replaced dataLogDir volume never outvotes a write", async () => {
  const logsOf = (server: TestServer) => `${server.dataDir}-logs`;
  const ensemble = await prepareEnsemble({ servers: 3, settings: (server) => ({ dataLogDir: logsOf(server) }) });
  const [lagging, replaced, holder] = ensemble.members;
  await start([replaced, holder]);
  await ensemble.waitForLeader([replaced, holder]);
  await lagging.start();
  await ensemble.waitForLeader(ensemble.members);
  await create(lagging, "/before");
  await lagging.kill();
  await create(holder, "/acknowledged");
  await Promise.all([replaced.kill(), holder.kill()]);
  rmSync(join(logsOf(replaced), "version-2"), { recursive: true });
  await start([lagging, replaced]);
  await says(lagging, "server 2 does not vote");
  await holder.start();
  await ensemble.waitForLeader(ensemble.members);
  expect(await rootOf(holder)).toContain("acknowledged");
});

test("replace a dead member, demote, revert, groups, repair, toggle reconfigEnabled", async () => {
  const ensemble = await prepareEnsemble({ servers: 4 });
  const [one, two, three, four] = ensemble.members;
  await startWith(ensemble, [one, two, three]);
  await three.kill();
  const next = [one, two, four];
  giveList(ensemble, next, next);
  await four.start();
  await roll(ensemble, [one, two], [one, two]);
  await expectVoters(four, "1,2,4");
  giveList(ensemble, [one, two], next, [four]);
  await roll(ensemble, next, next);
  await four.waitForMode("observer");
  giveList(ensemble, next, next);
  await roll(ensemble, next, next);
  await expectVoters(four, "1,2,4");
  for (const server of next) server.configure({ "group.1": "1:2:4" });
  await roll(ensemble, next, next);
  await waitFor(() => readFileSync(join(dataOf(one), "members"), "utf8").includes("group"), "groups", SOON);
  await one.stop();
  expect((await zabra(["repair", one.configFile])).code).toBe(0);
  await one.start();
  await ensemble.waitForLeader(next);
  for (const reconfigEnabled of [true, false]) {
    for (const server of next) server.configure({ reconfigEnabled });
    await roll(ensemble, next, next);
  }
  for (const server of next) expect(await rootOf(server)).toContain("before");
});
