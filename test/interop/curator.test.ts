import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { connect } from "../../src/client/index.ts";
import {
  acquireLock,
  acquirePermit,
  removeBarrier,
  setBarrier,
  tryLock,
  waitOnBarrier,
} from "../../src/client/recipes/index.ts";
import { askWord } from "../../src/node/ask-word.ts";
import { startEnsemble } from "../../src/testing/index.ts";
import { untilChildren } from "../support/client/fixture.ts";
import { curatorClasspath, SMALL_JVM } from "../support/java.ts";
import { CHECKOUT, launch } from "../support/run.ts";

test("Curator's locks, semaphore and barrier share paths with ours, and CuratorCache follows through a leader's death", async () => {
  const ensemble = await startEnsemble({ servers: 3 });
  onTestFinished(() => ensemble.stop());
  const zk = await connect(ensemble.connectString);
  onTestFinished(() => zk.close());
  const source = join(CHECKOUT, "test/interop/CuratorPeer.java");
  const curator = launch("java", [...SMALL_JVM, "-cp", curatorClasspath(), source, ensemble.connectString]);
  let orders = 0;
  const tell = (order: string) => {
    const line = `${order} ${++orders}`;
    curator.child.stdin.write(`${line}\n`);
    return curator.printed(new RegExp(`^done ${line}$`, "m"));
  };

  const conflicts = [
    ["/locks/mutex", "exclusive", "exclusive"],
    ["/locks/rw", "read", "write"],
    ["/locks/rw", "write", "read"],
    ["/locks/rw", "write", "write"],
  ] as const;
  for (const [path, mode, theirs] of conflicts) {
    await tell(`acquire ${theirs}`);
    expect(await tryLock(zk, path, { mode })).toBeUndefined();
    const ours = acquireLock(zk, path, { mode });
    await tell(`release ${theirs}`);
    const lock = await ours;
    const waiting = tell(`acquire ${theirs}`);
    await untilChildren(zk, path, 2);
    // Curator watches the node that it waits for, which shows that it has seen ours and has not passed it.
    await expect.poll(() => watchersOf(lock.path), { timeout: 30_000 }).toBe(2);
    await lock.release();
    await waiting;
    await tell(`release ${theirs}`);
  }
  await tell("acquire read");
  expect(await tryLock(zk, "/locks/rw", { mode: "read" })).toBeDefined();

  // Of two permits each side takes one, and then each waits for one that the other returns.
  await tell("take-permit");
  const permit = await acquirePermit(zk, "/semaphore", 2);
  await expectToWait(tell("take-permit"), () => untilChildren(zk, "/semaphore/leases", 3), permit.release);
  await expectToWait(
    acquirePermit(zk, "/semaphore", 2),
    () => untilChildren(zk, "/semaphore/leases", 3),
    () => tell("return-permit"),
  );

  const untilWatched = () => expect.poll(() => watchersOf("/barrier"), { timeout: 30_000 }).toBe(1);
  await tell("set-barrier");
  await expectToWait(waitOnBarrier(zk, "/barrier"), untilWatched, () => tell("remove-barrier"));
  await setBarrier(zk, "/barrier");
  await expectToWait(tell("wait-on-barrier"), untilWatched, () => removeBarrier(zk, "/barrier"));

  await zk.create("/cached/a", "1", { recursive: true });
  await tell("cache /cached");
  await curator.printed(/^NODE_CREATED \/cached\/a 1$/m);
  await zk.set("/cached/a", "2");
  await curator.printed(/^NODE_CHANGED \/cached\/a 2$/m);
  await ensemble.killLeader();
  await zk.sync();
  await zk.create("/cached/b", "3");
  await curator.printed(/^NODE_CREATED \/cached\/b 3$/m);
  await zk.delete("/cached/a");
  await curator.printed(/^NODE_DELETED \/cached\/a 2$/m);

  async function expectToWait(
    waiter: Promise<unknown>,
    untilInLine: () => Promise<unknown>,
    letIn: () => Promise<unknown>,
  ) {
    await untilInLine();
    // Each of these is a round trip, in which a waiter that did not wait would be through.
    for (let trip = 0; trip < 20; trip++)
      expect(await Promise.race([waiter, zk.sync().then(() => "waits")])).toBe("waits");
    await letIn();
    await waiter;
  }

  async function watchersOf(path: string) {
    const ports = ensemble.servers.map(({ address }) => Number(address.split(":")[1]));
    const answers = await Promise.all(ports.map((port) => askWord({ host: "127.0.0.1", port }, "wchc")));
    return answers.join("").split(`\t${path}\n`).length - 1;
  }
});
