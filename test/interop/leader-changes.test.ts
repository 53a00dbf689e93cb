/** What kazoo, Java's client with Curator, and Zabra's own client see of a change of leader: nothing. */

import { once } from "node:events";
import { connect, createServer } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { prepareEnsemble, startLedByTwo } from "../support/ensembles.ts";
import { countFrom } from "../support/faults.ts";
import { changeLeaders, epochOf, USUAL_TIMING } from "../support/leader-changes.ts";
import type { TestServer } from "../support/servers.ts";
import { startSteadyWriters } from "../support/steady-writers.ts";
import { waitFor } from "../support/wait.ts";
import { equalTrees, withClient } from "../support/writers.ts";

const CHANGES = countFrom("LEADER_CHANGES", 3);

/** The hold is long enough for a busy machine, and a short log makes a restart quick. */
const SETTINGS = { ...USUAL_TIMING, clientHoldTime: 20_000, snapCount: 20_000, preAllocSize: 1024 };

type SteadyWriters = Awaited<ReturnType<typeof startSteadyWriters>>;

/** Waits until every writer has gone on in a later epoch, far enough that it must have had answers there. */
async function expectToWriteAfter(epoch: bigint, writers: SteadyWriters, server: TestServer) {
  await withClient(server, async (reader) => {
    for (const path of writers.paths) {
      const until = (isMet) =>
        waitFor(async () => {
          const stat = await reader.exists(path);
          return (writers.noticed.length > 0 || isMet(stat)) && stat;
        }, `writes to ${path}`);
      const first = await until(({ mzxid }) => mzxid >> 32n > epoch);
      await until(({ version }) => version > first.version + 10);
    }
  });
  expect(writers.noticed.slice(0, 10)).toEqual([]);
}

async function expectEachWriteOnce(writers: SteadyWriters, servers: TestServer[]) {
  const counts = await writers.finish();
  expect(writers.noticed.slice(0, 10)).toEqual([]);
  const tree = await equalTrees(servers);
  for (const path of writers.paths) {
    expect(tree.get(path), path).toMatchObject({ data: String(counts.get(path)), stat: { version: counts.get(path) } });
  }
  return [...counts.values()].reduce((sum, count) => sum + count);
}

test("no client of another server notices that the leader is killed, stopped or paused", {
  timeout: 120_000 + CHANGES * 20_000,
}, async () => {
  const ensemble = await prepareEnsemble({ servers: 3, observers: 1, settings: SETTINGS });
  const [voter, two, three, observer] = ensemble.members;
  await ensemble.start();
  const writers = await startSteadyWriters([voter.address, observer.address]);
  await expectToWriteAfter(0n, writers, voter);
  await writers.longestGapsMs();

  const gapsMs: Record<string, number[]> = {};
  await changeLeaders(ensemble, [two, three], CHANGES, async (fault, endedEpoch) => {
    await expectToWriteAfter(endedEpoch, writers, voter);
    for (const [name, ms] of Object.entries(await writers.longestGapsMs())) {
      gapsMs[`${fault}, ${name}`] = [...(gapsMs[`${fault}, ${name}`] ?? []), ms].sort((a, b) => a - b);
    }
  });

  const writes = await expectEachWriteOnce(writers, ensemble.members);
  const { zk_held_writes_answered: answered, zk_held_writes_resent: resent } = await voter.mntr();
  expect(Number(answered) + Number(resent), "writes in flight at a change").toBeGreaterThan(0);
  const lines = Object.entries(gapsMs).map(([name, all]) => `${name}: ${all[all.length >> 1]}, ${all.at(-1)}`);
  console.info(
    `${CHANGES} faults, ${await epochOf(voter)} epochs, ${writes} writes. Of those that the voter held, ${answered} ` +
      `were answered from history and ${resent} sent again.\nGaps in ms, median and longest:\n${lines.join("\n")}`,
  );
});

test("no client notices that the zxid's counter runs out, not even one of the leader", async () => {
  const ensemble = await prepareEnsemble({ servers: 3, settings: SETTINGS });
  const hook = new URL("../support/early-rollover-hook.mjs", import.meta.url);
  for (const server of ensemble.members) server.env = { NODE_OPTIONS: `--import=${hook}` };
  const leader = await ensemble.start();
  const writers = await startSteadyWriters(ensemble.members.map(({ address }) => address));
  await expectToWriteAfter((await epochOf(leader)) + 2n, writers, leader);
  await expectEachWriteOnce(writers, ensemble.members);
  expect(ensemble.members.map((server) => server.log()).join()).toContain("the epoch's counter is used up");
});

/** Passes idle clients' bytes on, and notes when the last request that got an answer was sent. */
async function startTap(server: TestServer) {
  const tap = { address: "", lastAnsweredRequestMs: 0 };
  const listener = createServer((client) => {
    const far = connect(server.ports.client, "127.0.0.1");
    let askedMs: number | undefined;
    client.on("data", () => (askedMs ??= performance.now())).pipe(far);
    far.pipe(client);
    far.on("data", () => {
      tap.lastAnsweredRequestMs = Math.max(tap.lastAnsweredRequestMs, askedMs ?? 0);
      askedMs = undefined;
    });
    for (const socket of [client, far]) socket.on("error", () => [client, far].map((end) => end.destroy()));
  });
  await once(listener.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void listener.close());
  tap.address = `127.0.0.1:${listener.address().port}`;
  return tap;
}

test("a server that is cut off answers no ping after a third of the timeout, so each client gives up its lock", async () => {
  const timeoutMs = 6000;
  // It would go on following for minutes, so only the rule on pings can warn its clients.
  const settings = { ...USUAL_TIMING, syncLimit: 100, silenceLimitMs: 0 };
  const ensemble = await prepareEnsemble({ servers: 3, settings });
  const [alone, ...others] = ensemble.members;
  await startLedByTwo(ensemble);
  const tap = await startTap(alone);
  const holders = await startSteadyWriters([tap.address], { timeoutMs, depth: 0 });
  expect(holders.noticed).toEqual([]);

  await Promise.all(others.map((server) => server.pause()));
  const cutMs = performance.now();
  for (const warning of ["/curator-0 lost its latch", "/kazoo-0 SUSPENDED", "/zabra-0 lost its lock"]) {
    await waitFor(() => holders.noticed.includes(`noticed ${warning}`), warning);
  }
  expect(await alone.mode()).toBe("follower");
  // A bound that a slow machine cannot break: it is on when the request was sent.
  expect(tap.lastAnsweredRequestMs - cutMs).toBeLessThan(timeoutMs / 3);
  expect(tap.lastAnsweredRequestMs).toBeGreaterThan(0);
});
