import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { Op } from "../../src/protocol/codes.ts";
import { prepareEnsemble, startWriters } from "../support/ensembles.ts";
import type { Kind, TestServer } from "../support/servers.ts";
import { waitFor } from "../support/wait.ts";
import { OPEN_ACL } from "../support/wire.ts";
import { equalTrees, withClient } from "../support/writers.ts";

const SYNC_LINES = {
  DIFF: /Getting a diff from the leader|In step with the leader by=DIFF/,
  TRUNC: /Truncating log to get in sync|In step with the leader by=TRUNC/,
  SNAP: /Getting a snapshot from leader|In step with the leader by=SNAP/,
};

/** Starts the learner, and returns how its own log says that it caught up. */
async function rejoin(server: TestServer) {
  const before = server.log().length;
  await server.start();
  await server.waitForMode(server.observer ? "observer" : "follower");
  const log = server.log().slice(before);
  expect(log).not.toContain("Asking the leader for a snapshot");
  return Object.keys(SYNC_LINES).filter((kind) => SYNC_LINES[kind].test(log));
}

test.for<[Kind, Kind]>([
  ["zabra", "apache"],
  ["apache", "zabra"],
])("under load, %s brings a follower and an observer of the kind %s level", async ([leading, learning]) => {
  const ensemble = await prepareEnsemble({
    servers: [leading, leading, learning],
    observers: [learning],
    // Java's usual 500 txns would pass while a learner restarts.
    jvmFlags: ["-Dzookeeper.commitLogCount=100000"],
  });
  const [one, two, three, observer] = ensemble.members;
  const learners = [three, observer];
  await Promise.all([one.start(), three.start()]);
  expect(await ensemble.waitForLeader()).toBe(three);
  const writers = await startWriters([one, three]);

  // Server 3 logs txns that nobody else reads: the others are killed while paused.
  await two.start();
  await ensemble.waitForLeader();
  const client = await three.connect();
  for (const server of [one, two]) await server.pause();
  client.create("/orphan").catch(() => undefined);
  await waitFor(() => three.loggedBytes().includes("/orphan"));
  await Promise.all([one, two, three].map((server) => server.kill()));
  // Once its epoch has a txn, a Java leader sends a snapshot in place of TRUNC.
  writers.servers = leading === "apache" ? [] : [one, two];
  await Promise.all([one.start(), two.start()]);
  const leader = await ensemble.waitForLeader();
  if (leading === "zabra") await writers.progress();
  expect(await rejoin(three)).toEqual(["TRUNC"]);
  writers.servers = ensemble.members;
  await rejoin(observer);
  await writers.progress();

  await Promise.all(learners.map((server) => server.kill()));
  await writers.progress();
  expect(await Promise.all(learners.map(rejoin))).toEqual([["DIFF"], ["DIFF"]]);
  await writers.progress();

  await Promise.all(learners.map((server) => server.kill()));
  await withClient(leader, async (admin) => {
    // Enough nodes that txns are committed while a snapshot is on its way.
    const part = { op: Op.create, path: "/many-", data: null, acl: OPEN_ACL, flags: 2 };
    await admin.ok({ op: Op.multi, parts: new Array(2000).fill(part) });
    if (leading === "apache") return;
    // More than the 16 MiB of txns that Zabra keeps.
    for (let count = 0; count < 18; count++) await admin.set("/", Buffer.alloc(1_000_000));
    await admin.set("/", "");
  });
  if (leading === "apache") for (const { dataDir } of learners) rmSync(join(dataDir, "version-2"), { recursive: true });
  expect(await Promise.all(learners.map(rejoin))).toEqual([["SNAP"], ["SNAP"]]);
  await writers.progress(300);
  expect((await writers.verify()).has("/orphan")).toBe(false);

  // What they were sent is on their disks too.
  await Promise.all(learners.map((server) => server.kill()));
  expect(await Promise.all(learners.map(rejoin))).toEqual([["DIFF"], ["DIFF"]]);
  await equalTrees([leader, ...learners]);
});
