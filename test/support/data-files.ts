/** For tests that work on a real server's data directory. */

import { readdirSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { prepareServers, type ServersOptions, type TestServer } from "./servers.ts";
import type { WireClient } from "./wire.ts";

/** Servers that are not yet started, and are stopped when the test ends. */
export async function serversForTest(options: ServersOptions = {}) {
  const ensemble = await prepareServers(options);
  onTestFinished(() => ensemble.stop());
  return ensemble;
}

/** The paths of a server's logs or snapshots, oldest first. */
export function dataFiles(server: TestServer, kind: "log" | "snapshot") {
  const directory = join(server.dataDir, "version-2");
  const zxidOf = (name: string) => BigInt(`0x${name.split(".")[1]}`);
  return readdirSync(directory)
    .filter((name) => name.startsWith(`${kind}.`))
    .sort((a, b) => Number(zxidOf(a) - zxidOf(b)))
    .map((name) => join(directory, name));
}

/** Runs `call` for each index, 500 at a time. */
export async function inBatches<T>(count: number, call: (index: number) => Promise<T>) {
  const results: T[] = [];
  for (let start = 0; start < count; start += 500) {
    const batch = Array.from({ length: Math.min(500, count - start) }, (_, offset) => call(start + offset));
    results.push(...(await Promise.all(batch)));
  }
  return results;
}

/** The field case: a closeSession that lists these is larger than ZooKeeper reads. */
export async function closeSessionWith2800Ephemerals(client: WireClient) {
  await client.create("/many");
  await inBatches(2800, (index) => client.create(`/many/${String(index).padStart(900, "e")}`, "", 1));
  await client.close();
}
