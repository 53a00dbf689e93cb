import { expect, test } from "vitest";
import { Op } from "../../src/protocol/codes.ts";
import { prepareEnsemble, startLedByTwo, startWriters } from "../support/ensembles.ts";
import {
  changeRoles,
  expectMembership,
  growAndShrink,
  linesOf,
  memberLine,
  reconfig,
  startReconfigurable,
} from "../support/reconfiguring.ts";
import { waitFor } from "../support/wait.ts";

test("three grow to five and shrink to three without their leader, under load, and restart as those", async () => {
  await growAndShrink(new Array(5).fill("zabra"));
});

test("a follower and then the leader become observers and voters again, under load", async () => {
  const ensemble = await startReconfigurable(["zabra", "zabra", "zabra"]);
  const writers = await startWriters(ensemble.members);
  for (const id of [3, 2]) await changeRoles(ensemble, ensemble.members, ensemble.member(id));
  await writers.verify();
});

test("a change may be whole or conditional, and one that is refused changes nothing", async () => {
  const ensemble = await startReconfigurable(new Array(5).fill("zabra"));
  const [one, two, three, four, five] = ensemble.members;
  const first = await expectMembership([one, two, three], linesOf([one, two, three]));
  expect(first).toBe(0x1_0000_0000n);

  const request = { op: Op.reconfig, joining: null, leaving: "3", members: null, fromVersion: -1n };
  await expect((await one.connect()).ok(request)).rejects.toThrow("NoAuth");
  for (const [change, code] of [
    [{ leaving: "3", fromVersion: 5n }, "BadVersion"],
    [{ leaving: "1,3" }, "BadArguments"],
    [{ leaving: "three" }, "BadArguments"],
    [{ joining: "server.4=127.0.0.1" }, "BadArguments"],
    [{ joining: memberLine(four).split(";")[0] }, "BadArguments"],
    [{ members: linesOf([two, four, five]).join(",") }, "NewConfigNoQuorum"],
  ] as const) {
    await expect(reconfig(one, change), code).rejects.toThrow(code);
  }
  expect(await expectMembership([one, two, three], linesOf([one, two, three]))).toBe(first);

  const watcher = await three.connect();
  await watcher.get("/zookeeper/config", true);
  const lines = [...linesOf([one, two, three]), "group.1=1:2:3", "weight.1=1", "weight.2=1", "weight.3=0"];
  const text = await reconfig(one, { members: lines.join(","), fromVersion: first });
  const second = await expectMembership([one, two, three], lines);
  expect(text).toBe([...lines, `version=${second.toString(16)}`].join("\n"));
  await waitFor(() => watcher.events.length > 0);
  await expect(reconfig(one, { leaving: "3" })).rejects.toThrow("BadArguments");

  // Server 1 is needed for a quorum now, so the first of two changes is still open when the second comes.
  await one.pause();
  const members = linesOf([one, two, three]).join(",");
  await watcher.auth("digest", "super:secret");
  const both = [0, 1].map(() => watcher.ok({ ...request, leaving: null, members }).then(() => "Ok", String));
  await waitFor(() => two.loggedBytes().toString("latin1").split("version=").length === 3);
  one.resume();
  expect(await Promise.all(both)).toEqual(["Ok", "Error: ReconfigInProgress"]);
});

test("without reconfigEnabled a change is refused, and with leaderServes=no the leader takes no client", async () => {
  const ensemble = await prepareEnsemble({ servers: 3, settings: { leaderServes: "no" } });
  const [one, two] = ensemble.members;
  await Promise.all([one.start(), two.start()]);
  await one.waitForMode("follower");
  const client = await one.connect();
  await client.create("/through-a-follower");
  await expect(two.connect()).rejects.toThrow("ConnectionLoss");
  const request = { op: Op.reconfig, joining: null, leaving: "3", members: null, fromVersion: -1n };
  await expect(client.ok(request)).rejects.toThrow("ReconfigDisabled");
});

test("a quorum is most of the weight, and a voter with none never leads", async () => {
  const settings = { "group.1": "1:2:3", "weight.1": 1, "weight.2": 2, "weight.3": 0 };
  const ensemble = await prepareEnsemble({ servers: 3, settings });
  const [one, two, three] = ensemble.members;
  expect(await ensemble.start()).toBe(two);
  await Promise.all([one.kill(), three.kill()]);
  await (await two.connect()).create("/alone");
  await ensemble.start();
  await two.kill();
  await Promise.all([one, three].map((server) => server.waitForMode("looking")));
  await expect(one.connect()).rejects.toThrow("ConnectionLoss");
});

test("with groups, a quorum is a majority in most of them", async () => {
  const ensemble = await prepareEnsemble({ servers: 5, settings: { "group.1": 1, "group.2": 2, "group.3": "3:4:5" } });
  const [one, two, ...third] = ensemble.members;
  // The first two of five elect a leader by themselves.
  await startLedByTwo(ensemble);
  await Promise.all([one.kill(), third[0].kill()]);
  await (await two.connect()).create("/two-groups");
  await third[1].kill();
  await two.waitForMode("looking");
});
