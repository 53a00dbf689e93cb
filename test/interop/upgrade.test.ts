import { expect, test } from "vitest";
import { prepareEnsemble, startWriters } from "../support/ensembles.ts";
import { createAll, expectNodes, filesOf, logged, startAll, stopAll, wipe } from "../support/incidents.ts";
import type { Kind, TestEnsemble } from "../support/servers.ts";
import { waitFor } from "../support/wait.ts";

/** One member at a time, the leader last, under writers. */
async function roll(ensemble: TestEnsemble, kind: Kind, root: string) {
  const { members } = ensemble;
  const writers = await startWriters(members, root);
  const leader = await ensemble.waitForLeader(members);
  for (const server of [...members.filter((member) => member !== leader), leader]) {
    await server.restart(kind);
    await ensemble.waitForLeader(members);
    await writers.progress(100);
  }
  return writers.verify();
}

test("the released build is upgraded and rolled back under writers, and its data keeps other histories out", async () => {
  const ensemble = await prepareEnsemble({
    servers: ["released", "released", "released"],
    settings: { snapCount: 300 },
  });
  const { members } = ensemble;
  await ensemble.start();
  await roll(ensemble, "zabra", "/up");
  await roll(ensemble, "released", "/back");
  const tree = await roll(ensemble, "zabra", "/again");
  expect(["/up", "/back", "/again"].filter((root) => !tree.has(root))).toEqual([]);
  for (const server of members) expect(server.log()).not.toMatch(/another history|kept out|cannot join/);

  // Server 1 returns to a rebuilt ensemble just as that restarts, so no leader is there to turn it away.
  const [one, ...others] = members;
  await waitFor(() => filesOf(one).includes("ensembleId"));
  await stopAll(members);
  others.forEach(wipe);
  await startAll(others);
  await createAll(await ensemble.waitForLeader(others), "new", 50);
  await waitFor(() => others.every((server) => filesOf(server).includes("ensembleId")));
  await stopAll(others);
  await one.start();
  await startAll(others);
  await logged(one, "This server is kept out");
  for (const server of others) await expectNodes(server, { new: 50 });
});
