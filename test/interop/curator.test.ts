import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { connect } from "../../src/client/index.ts";
import { acquireLock, tryLock } from "../../src/client/recipes/index.ts";
import { askWord } from "../../src/node/ask-word.ts";
import { startEnsemble } from "../../src/testing/index.ts";
import { untilChildren } from "../support/client/fixture.ts";
import { apacheClasspath, SMALL_JVM } from "../support/java.ts";
import { CHECKOUT, launch } from "../support/run.ts";

const JARS = ["curator-client", "curator-framework", "curator-recipes", "guava"].map(
  (name) => `/usr/share/java/${name}.jar`,
);

test("Curator's locks and ours exclude each other on Zabra, and CuratorCache follows through a leader's death", async () => {
  if (!JARS.every(existsSync))
    throw new Error("This test needs: apt-get install libcurator-recipes-java default-jdk-headless");
  const ensemble = await startEnsemble({ servers: 3 });
  onTestFinished(() => ensemble.stop());
  const zk = await connect(ensemble.connectString);
  onTestFinished(() => zk.close());
  const classpath = [apacheClasspath(), ...JARS].join(":");
  const source = join(CHECKOUT, "test/interop/CuratorPeer.java");
  const curator = launch("java", [...SMALL_JVM, "-cp", classpath, source, ensemble.connectString]);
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

  async function watchersOf(path: string) {
    const ports = ensemble.servers.map(({ address }) => Number(address.split(":")[1]));
    const answers = await Promise.all(ports.map((port) => askWord({ host: "127.0.0.1", port }, "wchc")));
    return answers.join("").split(`\t${path}\n`).length - 1;
  }
});
