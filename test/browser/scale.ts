/**
 * How soon each view opens on a large ensemble, and what it costs a client while it is open:
 * `npm run bench:dashboard -- --nodes 1000000 --sessions 10000`. It exits with 1 if a view takes over a second.
 */

import { parseArgs } from "node:util";
import { hex } from "../../src/base/zxid.ts";
import { ADMIN_ON, createMany, prepareWithClientAddresses } from "../support/admin.ts";
import type { WireClient } from "../support/wire.ts";
import { launchChromium, originOf } from "./chromium.ts";

const TARGET_MS = 1000;
const EPHEMERAL_SEQUENTIAL = 3;

const { values } = parseArgs({
  options: {
    nodes: { type: "string", default: "1000000" },
    sessions: { type: "string", default: "10000" },
    /** The children of each parent. As many as the nodes is the worst case for the tree. */
    width: { type: "string", default: "100000" },
    /** For which each view stays open while a client reads. */
    seconds: { type: "string", default: "5" },
  },
});
const [nodes, sessions, width, seconds] = [values.nodes, values.sessions, values.width, values.seconds].map(Number);

/** One read at a time, so that every pause of the server shows. */
async function readLatencies(client: WireClient) {
  const latencies: number[] = [];
  for (const endMs = performance.now() + seconds * 1000; performance.now() < endMs; ) {
    const startMs = performance.now();
    await client.exists("/");
    latencies.push(performance.now() - startMs);
  }
  latencies.sort((a, b) => a - b);
  const at = (share: number) => Number(latencies[Math.floor((latencies.length - 1) * share)].toFixed(2));
  return { "reads/s": Math.round(latencies.length / seconds), "p50 ms": at(0.5), "p99 ms": at(0.99), "max ms": at(1) };
}

const settings = { ...ADMIN_ON, tickTime: 2000, maxClientCnxns: 0, maxSessionTimeout: 600_000 };
const ensemble = await prepareWithClientAddresses({ servers: 3, settings });
const browser = await launchChromium();
const clients: WireClient[] = [];
try {
  const leader = await ensemble.start();
  const client = await leader.connect({ timeoutMs: 600_000 });
  await createMany(client, ["/data", "/lock"]);
  for (let parent = 0; parent * width < nodes; parent++) {
    const length = Math.min(width, nodes - parent * width);
    await createMany(client, [`/data/${parent}`, ...Array.from({ length }, (_, index) => `/data/${parent}/n${index}`)]);
  }
  while (clients.length < sessions) {
    const joining = Array.from({ length: Math.min(200, sessions - clients.length) }, async (_, index) => {
      const contender = await ensemble.members[index % 3].connect({ timeoutMs: 600_000 });
      clients.push(contender);
      await contender.create("/lock/lock-", "", EPHEMERAL_SEQUENTIAL);
    });
    await Promise.all(joining);
  }

  const views = {
    overview: "view=overview",
    sessions: "view=sessions",
    "sessions by address": `view=sessions&contains=127.0.0.1:${clients[0].socket.localPort}`,
    "a session": `view=sessions&id=${hex(clients[0].sessionId)}`,
    "the widest node": "view=tree&path=/data/0",
    "a lock of every session": "view=tree&path=/lock",
    usage: "view=usage",
    busiest: "view=busiest",
    commands: "view=commands",
  };
  const page = await browser.newPage();
  await readLatencies(client);
  const results = { "no page": await readLatencies(client) };
  await page.goto(originOf(leader));
  for (const [name, place] of Object.entries(views)) {
    // Timed in the page, from the change of address until the frame in which no part of the view is still loading.
    const opensMs = await page.evaluate(async (hash) => {
      const startMs = performance.now();
      location.hash = hash;
      await new Promise((changed) => addEventListener("hashchange", changed, { once: true }));
      do await new Promise(requestAnimationFrame);
      while (document.querySelector("#content .stale"));
      return Math.round(performance.now() - startMs);
    }, place);
    results[name] = { "opens in ms": opensMs, ...(await readLatencies(client)) };
    if (opensMs > TARGET_MS) process.exitCode = 1;
  }
  await page.goto("about:blank");
  results["no page, again"] = await readLatencies(client);
  console.table(results);
} finally {
  for (const client of clients) client.destroy();
  await browser.close();
  await ensemble.stop();
}
