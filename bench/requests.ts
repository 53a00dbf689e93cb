/** The requests that the load generator lacks, many at a time. Each figure is the servers' CPU for one. */

import assert from "node:assert/strict";
import { Code, CreateMode, Op, Permission } from "../src/protocol/codes.ts";
import type { MultiPart } from "../src/protocol/requests.ts";
import { OPEN_ACL, WireClient } from "../test/support/wire.ts";
import { type Figures, type Rig, type Scenario, withCpu } from "./rig.ts";

const IN_FLIGHT = 48;
const WATCHERS = 60;
const RECURSIVE = 1;
const VALUE = Buffer.alloc(100);
const OWN_ACL = [{ perms: Permission.all, scheme: "auth", id: "" }];

const range = (count: number): number[] => Array.from({ length: count }, (_, index) => index);
const creating = (path: string): MultiPart => ({ op: Op.create, path, data: VALUE, acl: OPEN_ACL, flags: 0 });

const REQUESTS: Readonly<Record<string, (client: WireClient, count: number) => Promise<unknown>>> = {
  "a sequential create and its delete": async (client) =>
    client.delete(await client.create("/work/n-", VALUE, CreateMode.persistentSequential)),
  "the same under a digest ACL": async (client) =>
    client.delete(await client.create("/work/n-", VALUE, CreateMode.persistentSequential, OWN_ACL)),
  "a multi of 50 creates and their deletes"(client, count) {
    const paths = range(50).map((index) => `/work/${count}-${index}`);
    const deletes = paths.map((path): MultiPart => ({ op: Op.delete, path, version: -1 }));
    return client.ok({ op: Op.multi, parts: [...paths.map(creating), ...deletes] });
  },
  async "a write that fails"(client) {
    const { code } = await client.call({ op: Op.setData, path: "/work", data: VALUE, version: 7 });
    assert.equal(code, Code.BadVersion);
  },
  [`a write under ${WATCHERS} recursive watches`]: (client) => client.set("/watched/a", VALUE),
  "a watch that is set and fired": (client) => Promise.all([client.get("/list/0", true), client.set("/list/0", VALUE)]),
  "a sync and a read": (client) => Promise.all([client.sync(), client.get("/list/0")]),
  "listing 1,000 children": async (client) =>
    assert.equal((await client.ok({ op: Op.getChildren, path: "/list", watch: false })).int(), 1000),
  "a multiRead of 100 nodes": (client) =>
    client.ok({
      op: Op.multiRead,
      parts: range(100).map((index): MultiPart => ({ op: Op.getData, path: `/list/${index}`, watch: false })),
    }),
  "a read of 900 kB": async (client) => assert.equal((await client.get("/large")).stat.dataLength, 900_000),
};

function requests(rig: Rig): Promise<Figures> {
  return rig.withEnsemble({ servers: 3 }, async (ensemble) => {
    const { members } = ensemble;
    await ensemble.settle();
    const open = (index: number) => WireClient.connect(ensemble.member(1 + (index % 3)).ports.client);
    const clients = await Promise.all(range(6).map(open));
    const paths = ["/work", "/watched", "/watched/a", "/list", ...range(1000).map((index) => `/list/${index}`)];
    await clients[0]?.ok({ op: Op.multi, parts: paths.map(creating) });
    await clients[0]?.create("/large", Buffer.alloc(900_000));
    for (const client of clients) await Promise.all([client.auth("digest", "user:password"), client.sync()]);
    const watchers = await Promise.all(range(WATCHERS).map(open));
    for (const watcher of watchers) {
      await watcher.ok({ op: Op.addWatch, path: "/watched", mode: RECURSIVE });
      // Decoding their events here would leave the servers idle.
      watcher.socket.removeAllListeners("data").resume();
    }

    const figures: Figures = {};
    let count = 0;
    for (const [name, request] of Object.entries(REQUESTS)) {
      const repeatFor = async (seconds: number): Promise<number> => {
        const [first, endMs] = [count, performance.now() + 1000 * seconds];
        const work = async (index: number): Promise<void> => {
          while (performance.now() < endMs) await request(clients[index % clients.length] as WireClient, count++);
        };
        await Promise.all(range(IN_FLIGHT).map(work));
        return count - first;
      };
      // They share most of their code, and so the warm-up.
      await repeatFor(rig.durations.warmup / 5);
      const [done, cpuUs] = await withCpu(members, () => repeatFor(rig.durations.seconds / 2));
      figures[`${name}: server CPU us`] = cpuUs / done;
    }
    return figures;
  });
}

export const OTHER_REQUESTS: Scenario = { run: requests };
