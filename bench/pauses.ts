/** How long does a bystander's read wait while the server does something large? Each figure is the longest wait. */

import assert from "node:assert/strict";
import { fork } from "node:child_process";
import { once } from "node:events";
import { rmSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Op } from "../src/protocol/codes.ts";
import type { MultiPart } from "../src/protocol/requests.ts";
import { poll } from "../src/testing/wait.ts";
import { OPEN_ACL, WireClient } from "../test/support/wire.ts";
import type { Figures, Rig, Scenario } from "./rig.ts";
import type { Server } from "./servers.ts";

const EPHEMERAL = 1;
const BATCH = 1000;
const PATIENCE_MS = 600_000;
/** A server may put work off until after its reply, and that counts too. */
const AFTERMATH_MS = 500;
/** As many as fit in the usual `jute.maxbuffer`, with paths of at most 8 bytes. */
const MOST_CREATES = 18_000;
const MOST_DELETES = 41_000;
const RETAINED_SNAPSHOTS = 3;
const WORDS = ["conf", "cons", "dirs", "dump", "envi", "mntr", "srvr", "stat", "wchs", "wchc", "wchp"];
const SETTINGS = { "4lw.commands.whitelist": "*", "autopurge.purgeInterval": 1 };

/** Adds a figure: the longest wait at this server during `work`. */
type Measure = (name: string, server: Server, work: () => Promise<unknown>) => Promise<void>;

const open = (server: Server) => WireClient.connect(server.ports.client, { timeoutMs: 40_000 });
const range = (from: number, to: number) => Array.from({ length: to - from }, (_, index) => from + index);

/** The path that load.c gives to a key. */
function keyPath(key: number): string {
  const digits = String(key).padStart(8, "0");
  return `/load/${digits.slice(0, 5)}/${digits.slice(5)}`;
}

async function inBatches(count: number, step: (indexes: number[]) => Promise<unknown>): Promise<void> {
  for (let from = 0; from < count; from += BATCH) await step(range(from, Math.min(count, from + BATCH)));
}

function createAll(client: WireClient, paths: string[], flags = 0): Promise<unknown> {
  const parts = paths.map((path): MultiPart => ({ op: Op.create, path, data: Buffer.alloc(0), acl: OPEN_ACL, flags }));
  return client.ok({ op: Op.multi, parts });
}

async function fill(client: WireClient, parent: string, count: number, flags = 0): Promise<void> {
  const pathOf = (index: number) => `${parent}/child-${index}`;
  await client.create(parent);
  await inBatches(count, (indexes) => createAll(client, indexes.map(pathOf), flags));
  await checkChildCount(client, parent, count);
}

async function checkChildCount(client: WireClient, path: string, count: number): Promise<void> {
  assert.equal((await client.get(path)).stat.numChildren, count);
}

/** Reads each answer to its end, and checks that together they are long enough to hold `lines` paths. */
async function askWords(server: Server, lines: number): Promise<void> {
  let bytes = 0;
  for (const word of WORDS) {
    const socket = connect(server.ports.client, "127.0.0.1");
    socket.write(word);
    for await (const chunk of socket) bytes += chunk.length;
  }
  assert.ok(bytes > 10 * lines, "the reports are too short");
}

function wideNodes(rig: Rig, size: number, measure: Measure): Promise<void> {
  return rig.withEnsemble({ servers: 1, settings: SETTINGS }, async (ensemble) => {
    const { leader: server } = await ensemble.settle();
    const [client, owner] = [await open(server), await open(server)];
    await fill(client, "/parent", size);
    await measure("listing children", server, async () => {
      assert.equal((await client.ok({ op: Op.getChildren, path: "/parent", watch: false })).int(), size);
    });
    await measure("counting descendants", server, async () => {
      assert.equal((await client.ok({ op: Op.getAllChildrenNumber, path: "/parent" })).int(), size);
    });

    const paths = range(0, MOST_DELETES).map((index) => `/m/${index}`);
    await client.create("/m");
    await measure("the largest multi of creates", server, () => createAll(client, paths.slice(0, MOST_CREATES)));
    for (let from = MOST_CREATES; from < MOST_DELETES; from += BATCH) {
      await createAll(client, paths.slice(from, from + BATCH));
    }
    await checkChildCount(client, "/m", MOST_DELETES);
    const parts = paths.map((path): MultiPart => ({ op: Op.delete, path, version: -1 }));
    await measure("the largest multi of deletes", server, () => client.ok({ op: Op.multi, parts }));
    await checkChildCount(client, "/m", 0);

    const ephemerals = Math.ceil(size / 10);
    await fill(owner, "/e", ephemerals, EPHEMERAL);
    await measure("reports on ephemerals", server, () => askWords(server, ephemerals));
    await measure("listing a session's ephemerals", server, async () => {
      assert.equal((await owner.ok({ op: Op.getEphemerals, path: "/" })).int(), ephemerals);
    });
    await measure("closing a session with ephemerals", server, () => owner.close());
    await checkChildCount(client, "/e", 0);
  });
}

function largeTree(rig: Rig, keys: number, measure: Measure): Promise<void> {
  // Snapshots are as many at every size, so that the purge has work.
  const settings = { ...SETTINGS, snapCount: Math.max(100, Math.ceil(keys / 10)) };
  return rig.withEnsemble({ servers: 1, settings }, async (ensemble) => {
    const { leader: server } = await ensemble.settle();
    await measure("growing the tree", server, () => rig.load("fill", [server], { keys }));

    const watcher = await open(server);
    await watcher.sync();
    const lists = { relativeZxid: watcher.lastZxid, exist: [], child: [], persistent: [], recursive: [] };
    await measure("growing the watches", server, () =>
      inBatches(keys, (indexes) => watcher.ok({ op: Op.setWatches, ...lists, data: indexes.map(keyPath) })),
    );
    assert.match(await server.word("mntr", PATIENCE_MS), new RegExp(`zk_watch_count\t${keys}\n`));
    await measure("reports on watches", server, () => askWords(server, 2 * keys));
    await measure("closing a session with watches", server, () => watcher.close());

    // ZooKeeper names a snapshot as it starts and Zabra as it ends, so only with three is one surely whole in between.
    const wanted = server.snapshots().length + 3;
    await measure("snapshots under writes", server, async () => {
      while (server.snapshots().length < wanted) {
        await rig.load("ops", [server], { keys, connections: 4, depth: 32, seconds: 1 });
      }
    });

    // A purge runs at the start and then hourly. What it does before the server serves delays no read.
    await server.stop();
    server.spawn();
    await ensemble.settle();
    // A start may add a snapshot.
    const isPurged = async () => server.snapshots().length <= RETAINED_SNAPSHOTS + 1;
    await measure("a purge after a start", server, () =>
      poll(isPurged, PATIENCE_MS, () => server.failure("did not purge")),
    );
  });
}

function snapToFollower(rig: Rig, keys: number, measure: Measure): Promise<void> {
  return rig.withEnsemble({ servers: 3 }, async (ensemble) => {
    const { leader, others } = await ensemble.settle();
    const [joiner] = others;
    assert.ok(joiner);
    await joiner.kill();
    rmSync(join(joiner.dataDir, "version-2"), { recursive: true });
    await rig.load("fill", [leader], { keys });
    await measure("a SNAP to a follower", leader, () => {
      joiner.spawn();
      const follows = async () => {
        joiner.checkAlive();
        return (await joiner.mode()) === "follower";
      };
      return poll(follows, PATIENCE_MS, () => joiner.failure("did not join"));
    });
    assert.equal(await joiner.srvr("Node count"), await leader.srvr("Node count"));
  });
}

async function pauses(rig: Rig, size: number): Promise<Figures> {
  const bystander = fork(new URL("bystander.ts", import.meta.url));
  const ended = once(bystander, "exit").then(() => undefined);
  const answer = async (): Promise<number> => {
    const message = await Promise.race([once(bystander, "message"), ended]);
    assert.ok(message, "the bystander's read failed");
    return message[0];
  };
  const tell = (port: number | null): Promise<number> => {
    if (bystander.connected) bystander.send({ port });
    return answer();
  };
  const figures: Figures = {};
  const measure: Measure = async (name, server, work) => {
    await tell(server.ports.client);
    await work();
    await sleep(AFTERMATH_MS);
    figures[`${name}, ms`] = await tell(null);
  };
  try {
    await answer();
    for (const part of [wideNodes, largeTree, snapToFollower]) await part(rig, size, measure);
    return figures;
  } finally {
    bystander.kill();
  }
}

/** The session with ephemerals has a tenth as many. */
export const PAUSES: Scenario = { size: { of: "nodes, children or watches", usual: 1_000_000 }, run: pauses };
