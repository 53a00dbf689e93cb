import { expect, onTestFinished, test } from "vitest";
import { acl, connect, Permission } from "../../src/client/index.ts";
import { acquireLock, tryLock } from "../../src/client/recipes/index.ts";
import { prepareEnsemble, startWriters } from "../support/ensembles.ts";
import { zabra } from "../support/run.ts";
import type { Kind } from "../support/servers.ts";
import { type dumpTree, equalTrees } from "../support/writers.ts";

test("three Apache servers become three Zabra servers and go back, under writers and a held lock", async () => {
  const ensemble = await prepareEnsemble({ servers: ["apache", "apache", "apache"], settings: { snapCount: 1000 } });
  const { members } = ensemble;
  await ensemble.start();
  const [holder, rival] = await Promise.all(
    [0, 1].map(() => connect(ensemble.connectString, { sessionTimeoutMs: 60_000 })),
  );
  onTestFinished(async () => void (await Promise.all([holder.close(), rival.close()])));
  await holder.create("/kept/empty", null, { recursive: true });
  const guarded = [acl.anyone(Permission.read | Permission.admin), acl.digest("app", "secret")];
  await holder.create("/kept/guarded", "g", { acl: guarded });
  await holder.set("/kept", "changed");
  const lock = await acquireLock(holder, "/kept/lock");
  const kept = (tree: Awaited<ReturnType<typeof dumpTree>>) =>
    new Map([...tree].filter(([path]) => path.startsWith("/kept") && path !== "/kept/lock"));
  const before = kept(await equalTrees(members));
  expect(before.get(lock.path).stat.ephemeralOwner).toBe(holder.sessionId);

  for (const kind of ["zabra", "apache"] satisfies Kind[]) {
    const writers = await startWriters(members, `/to-${kind}`);
    const leader = await ensemble.waitForLeader(members);
    for (const server of [...members.filter((member) => member !== leader), leader]) {
      if (kind === "zabra") expect(await zabra(["check", server.configFile])).toMatchObject({ code: 0 });
      await server.restart(kind);
      await ensemble.waitForLeader(members);
      await writers.progress(200);
      expect(await tryLock(rival, "/kept/lock")).toBeUndefined();
    }
    expect(kept(await writers.verify())).toEqual(before);
    expect([holder.signal.aborted, rival.signal.aborted]).toEqual([false, false]);
  }
  await lock.release();
  expect((await tryLock(rival, "/kept/lock")).token).toBeGreaterThan(lock.token);
});
