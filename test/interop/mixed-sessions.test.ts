import { expect, onTestFinished, test } from "vitest";
import { zooKeepersPassword } from "../../src/core/sessions/ids.ts";
import { CreateMode, Op } from "../../src/protocol/codes.ts";
import { prepareEnsemble, startLedByTwo } from "../support/ensembles.ts";
import { waitFor } from "../support/wait.ts";
import { OPEN_ACL } from "../support/wire.ts";

test("ZooKeeper follows a longer timeout and an end in slices, and leads on from them", async () => {
  const ensemble = await prepareEnsemble({ servers: ["zabra", "zabra", "apache"] });
  const leader = await startLedByTwo(ensemble);
  const [one, , apache] = ensemble.members;
  const connect = async (server, options?) => {
    const client = await waitFor(() => server.connect(options));
    onTestFinished(() => client.destroy());
    return client;
  };
  const first = await connect(one, { timeoutMs: 2000 });
  const { sessionId, password } = first;
  expect(password).toEqual(zooKeepersPassword(sessionId));
  const holder = await connect(apache, { sessionId, password, timeoutMs: 60_000 });
  await holder.create("/lock", "", CreateMode.ephemeral);

  const owner = await connect(one);
  await owner.create("/many");
  const flags = CreateMode.ephemeralSequential;
  const parts = Array(2000).fill({ op: Op.create, path: "/many/n", data: Buffer.alloc(0), acl: OPEN_ACL, flags });
  for (let made = 0; made < 56_000; made += parts.length) await owner.ok({ op: Op.multi, parts });
  await owner.ok({ op: Op.closeSession });
  await holder.sync();
  expect((await holder.exists("/many")).numChildren).toBe(0);
  const seen = await apache.mntr();
  expect([seen.zk_digest_mismatches_count, seen.zk_global_sessions]).toEqual(["0", "1"]);

  holder.destroy();
  await leader.kill();
  expect(await ensemble.waitForLeader([one, apache])).toBe(apache);
  // This one's end shows when the first timeout has run out.
  const clock = await connect(apache, { timeoutMs: 3000 });
  await clock.create("/clock", "", CreateMode.ephemeral);
  clock.destroy();
  const watcher = await connect(apache);
  await waitFor(async () => !(await watcher.exists("/clock")));
  expect((await watcher.exists("/lock"))?.ephemeralOwner).toBe(sessionId);
});
