/**
 * A client that reads about once a millisecond. It is a process of its own, so that the benchmark's work cannot pass
 * for the server's. Its parent sends a port to read from, and then null, which it answers with its longest wait.
 */

import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { WireClient } from "../test/support/wire.ts";

let isReading = false;

async function read(port: number): Promise<void> {
  const client = await WireClient.connect(port, { timeoutMs: 40_000 });
  let longestMs = 0;
  process.send?.(longestMs);
  for (isReading = true; isReading; await sleep(1)) {
    const start = performance.now();
    assert.ok(await client.exists("/"));
    longestMs = Math.max(longestMs, performance.now() - start);
  }
  await client.close();
  process.send?.(longestMs);
}

process.on("message", ({ port }: { port: number | null }) => {
  if (port === null) isReading = false;
  else void read(port);
});
process.on("disconnect", () => process.exit());
process.send?.(0);
