import { cpSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { makeZxid } from "../../src/base/zxid.ts";
import { prepareEnsemble } from "../support/ensembles.ts";
import { createAll, expectNodes, filesOf, logged, startAll, stopAll, wipe } from "../support/incidents.ts";
import { scratchDirectory, zabra } from "../support/run.ts";
import { finishSync, scriptLeader } from "../support/scripted-peer.ts";
import type { TestServer } from "../support/servers.ts";
import { waitFor } from "../support/wait.ts";
import { withClient } from "../support/writers.ts";

const KEPT_OUT = "This server is kept out";

async function run(command: "repair" | "recover", server: TestServer) {
  const { code, stdout, stderr } = await zabra([command, server.configFile]);
  expect([code, stderr]).toEqual([0, ""]);
  return stdout;
}

test.each(["an id", "no id"])("a member with %s from before a rebuild is kept out until repaired", async (kind) => {
  const ensemble = await prepareEnsemble({ servers: 3 });
  const [one, ...others] = ensemble.members;
  for (const prefix of ["old", "older"]) {
    await createAll(await ensemble.start(), prefix, 2);
    await waitFor(() => filesOf(one).includes("ensembleId"));
    await stopAll(ensemble.members);
  }
  if (kind === "no id") rmSync(join(one.dataDir, "version-2/ensembleId"));
  others.forEach(wipe);
  await startAll(others);
  const leader = await ensemble.waitForLeader(others);
  await createAll(leader, "new", 50);

  await one.start();
  await logged(one, KEPT_OUT);
  await logged(leader, "Refused a server with another history");
  expect(leader.log()).not.toContain("needs a later epoch");
  // It has the highest epoch, and would win the next election.
  await stopAll(ensemble.members);
  await startAll(ensemble.members);
  for (const server of others) await expectNodes(server, { new: 50 });
  expect([await one.mode(), await one.word("srvr+")]).toEqual(["looking", expect.stringContaining("zabra repair")]);

  await one.stop();
  await run("repair", one);
  await one.start();
  await expectNodes(one, { new: 50 });
});

test("a standalone server does not join members that have data of their own, and its advice works", async () => {
  const [alone] = (await prepareEnsemble({ servers: 1 })).members;
  await alone.start();
  await createAll(alone, "kept", 20);
  await alone.stop();
  const ensemble = await prepareEnsemble({ servers: 3 });
  const [one, ...others] = ensemble.members;
  cpSync(join(alone.dataDir, "version-2"), join(one.dataDir, "version-2"), { recursive: true });
  await startAll(others);
  await createAll(await ensemble.waitForLeader(others), "new", 1);

  await one.start();
  await logged(one, "has txns of a standalone server that the leader lacks");
  expect(one.log()).toContain("stop them all, run zabra repair on the others and here: zabra recover");
  await stopAll(ensemble.members);
  await Promise.all([...others.map((server) => run("repair", server)), run("recover", one)]);
  await ensemble.start();
  for (const server of ensemble.members) await expectNodes(server, { kept: 20 });
});

test("the survivor of a lost quorum brings the ensemble back, and a lost member cannot overrule it", async () => {
  const ensemble = await prepareEnsemble({ servers: 3 });
  const [one, two, three] = ensemble.members;
  await createAll(await ensemble.start(), "kept", 10);
  const holder = await one.connect({ timeoutMs: 60_000 });
  await holder.create("/lock", "", 1);
  await one.kill();
  await createAll(await ensemble.waitForLeader(), "lost", 5);
  const refusal = await zabra(["recover", one.configFile]);
  expect([refusal.code, refusal.stderr]).toEqual([1, expect.stringContaining("A quorum lives")]);

  await stopAll([two, three]);
  const volume = scratchDirectory();
  cpSync(three.dataDir, volume, { recursive: true, filter: (path) => !path.includes(".zabra-") });
  [two, three].forEach(wipe);
  expect((await zabra(["recover", two.configFile])).stderr).toContain("holds no data");
  expect(await run("recover", one)).toContain("Any later write is LOST");
  // The worst order: the empty ones have a quorum, and a client, before the survivor starts.
  await startAll([two, three]);
  await withClient(two, (client) => client.sync());
  await one.start();
  await one.waitForMode("leader");
  for (const server of ensemble.members) await expectNodes(server, { kept: 10 });

  await stopAll(ensemble.members);
  wipe(three);
  cpSync(volume, three.dataDir, { recursive: true });
  // As if the old id dated from an upgrade, at which servers 1 and 2 were not members yet.
  writeFileSync(join(three.dataDir, "version-2/ensembleId"), `${"a".repeat(16)} 1 3 4 5\n`);
  await startAll(ensemble.members);
  await logged(three, KEPT_OUT);
  for (const server of [one, two]) await expectNodes(server, { kept: 10 });
});

test("what a TRUNC cuts is kept as a log of its own", async () => {
  const { link, accept, server } = await scriptLeader("zabra");
  link.send("diff", 0n);
  await finishSync(link);
  for (const counter of [1, 2, 3]) link.propose(makeZxid(1, counter));
  for (const counter of [1, 2, 3]) await link.expect("ack", makeZxid(1, counter));
  link.socket.destroy();
  (await accept(2)).link.send("trunc", makeZxid(1, 1));
  await waitFor(() => filesOf(server).includes("discarded-1-log.100000001"));
  const { stdout } = await zabra(["inspect", join(server.dataDir, "version-2/discarded-1-log.100000001")]);
  expect(stdout.match(/path=\S+/g)).toEqual(["path=/n2", "path=/n3"]);
});
