import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { serversForTest } from "./data-files.ts";
import type { Kind } from "./servers.ts";
import { waitFor } from "./wait.ts";

/** The same tests run on Zabra and on ZooKeeper. */
export function autocreateTests(kind: Kind) {
  test("with datadir.autocreate=false, a dataDir without version-2 stops the start", async () => {
    const ensemble = await serversForTest({ servers: [kind], jvmFlags: ["-Dzookeeper.datadir.autocreate=false"] });
    const server = ensemble.member(1);
    const directory = join(server.dataDir, "version-2");
    mkdirSync(server.dataDir, { recursive: true });
    server.spawn();
    expect((await server.exited).code).toBeGreaterThan(0);
    expect(existsSync(directory)).toBe(false);
    mkdirSync(directory);
    await ensemble.start();
  });

  test("with db.autocreate=false, an empty member votes only if it has an initialize file", async () => {
    const ensemble = await serversForTest({
      servers: [kind, kind, kind],
      jvmFlags: ["-Dzookeeper.db.autocreate=false"],
    });
    const [first, second, empty] = ensemble.members;
    const files = [first, second].map(({ dataDir }) => join(dataDir, "initialize"));
    for (const file of files) writeFileSync(file, "");
    await Promise.all([first.start(), empty.start()]);
    // An election that is not held gives no sign, so it gets several times as long as one takes.
    const serves = async () => ["leader", "follower"].includes(await first.mode());
    await expect(waitFor(serves, "a leader", 2000)).rejects.toThrow();
    await ensemble.start();
    expect(files.filter(existsSync)).toEqual([]);
    await (await empty.connect()).create("/kept");

    await second.kill();
    await empty.restart();
    await ensemble.waitForLeader();
    expect(await (await waitFor(() => empty.connect())).children("/")).toContain("kept");
  });
}
