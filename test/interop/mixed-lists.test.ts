/** Edited lists beside ZooKeeper and the last release. */

import { expect, test } from "vitest";
import { prepareEnsemble } from "../support/ensembles.ts";
import {
  create,
  expectServing,
  expectVoters,
  giveList,
  roll,
  rootOf,
  SOON,
  start,
  startWith,
} from "../support/lists.ts";
import { waitFor } from "../support/wait.ts";

test("after an edit, a follower goes back to ZooKeeper and forward again", async () => {
  const ensemble = await prepareEnsemble({ servers: 4 });
  const old = ensemble.members.slice(0, 3);
  await startWith(ensemble, ensemble.members);
  await ensemble.members[3].stop();
  for (const server of old) {
    giveList(ensemble, old, [server]);
    await server.restart();
    await ensemble.waitForLeader(old);
  }
  await expectVoters(old[0], "1,2,3");
  const leader = await ensemble.waitForLeader(old);
  const follower = old.find((server) => server !== leader);
  await follower.restart("apache");
  await follower.waitForMode("follower");
  await follower.restart("zabra");
  await expectServing(old);
});

test("a standalone ZooKeeper grows to three with two new Zabra members", async () => {
  const ensemble = await prepareEnsemble({ servers: ["apache", "zabra", "zabra"] });
  const [one, ...fresh] = ensemble.members;
  giveList(ensemble, [], [one]);
  await one.start();
  await one.waitForMode("standalone");
  await create(one, "/before");
  giveList(ensemble, ensemble.members, [one]);
  await one.restart();
  await waitFor(() => one.log().includes("New election"));
  await start(fresh);
  await expectServing(ensemble.members);
});

test("upgrade from the last release, then grow beside old and ZooKeeper observers", async () => {
  const ensemble = await prepareEnsemble({
    servers: ["released", "released", "released", "zabra", "released", "apache"],
  });
  const [one, two, three, four, ...observers] = ensemble.members;
  const old = [one, two, three];
  await startWith(ensemble, old, observers);
  await roll(ensemble, old, old, "zabra");
  giveList(ensemble, [...old, four], [...old, four], observers);
  await four.start();
  await roll(ensemble, [one, two], [...old, ...observers]);
  await three.restart();
  await expectVoters(one, "1,2,3,4");
  // These observers follow only a leader that their own lists name.
  const voters = [...old, four];
  if ((await ensemble.waitForLeader(voters)) === four) await roll(ensemble, [four], voters);
  for (const server of observers) await server.waitForMode("observer");
  giveList(ensemble, [...old, four], observers, observers);
  await roll(ensemble, observers, old);
  await create(one, "/after");
  await ensemble.waitForLeader(ensemble.members);
  for (const server of observers) await expect.poll(() => rootOf(server), { timeout: SOON }).toContain("after");
  await roll(ensemble, [await ensemble.waitForLeader(ensemble.members), observers[0]], ensemble.members);
});
