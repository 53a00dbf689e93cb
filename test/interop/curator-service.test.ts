import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { openCounter, registerService, watchService } from "../../src/client/recipes/index.ts";
import { startEnsemble } from "../../src/testing/index.ts";
import { CURATOR_VERSION, curatorClasspath, SMALL_JVM } from "../support/java.ts";
import { CHECKOUT, launch } from "../support/run.ts";
import { clientForTest } from "../support/subtrees.ts";

test("Curator's discovery and DistributedAtomicLong share paths with ours", async () => {
  const classpath = curatorClasspath([`org.apache.curator:curator-x-discovery:${CURATOR_VERSION}`]);
  const ensemble = await startEnsemble();
  onTestFinished(() => ensemble.stop());
  const zk = await clientForTest(ensemble.connectString);
  const ours = [
    { id: "a", address: "10.0.0.1", port: 80, payload: { zone: "x" } },
    { id: "b", address: "10.0.0.2", port: 81 },
  ];
  for (const instance of ours) await registerService(zk, "/services/api", instance);
  const api = await watchService(zk, "/services/api");
  const counter = await openCounter(zk, "/counter");
  await counter.add(-5);
  // This leaves a counter's node that has never been written.
  await expect((await openCounter(zk, "/fresh")).add(2n ** 63n)).rejects.toThrow("64 bits");

  const source = join(CHECKOUT, "test/interop/CuratorService.java");
  const curator = launch("java", [...SMALL_JVM, "-cp", classpath, source, ensemble.connectString]);
  await curator.printed(/^api a 10.0.0.1:80 DYNAMIC true \{zone=x\}$/m);
  await curator.printed(/^api b 10.0.0.2:81 DYNAMIC true null$/m);
  for (let count = 0; count < 100; count++) await counter.add();
  await curator.printed(/^counted$/m);
  expect(await counter.get()).toBe(195n);
  await curator.printed(/^fresh 0 true$/m);
  const theirs = { id: "java", address: "10.0.0.9", sslPort: 443, payload: "text" };
  await expect.poll(() => api.value, { timeout: 30_000 }).toEqual([...ours, theirs]);
  curator.child.stdin.end();
  await expect.poll(() => api.value, { timeout: 30_000 }).toEqual(ours);
});
