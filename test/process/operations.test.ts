/** Places where other implementations of the protocol have broken clients, and the kinds of node that a leader tends. */

import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { Code, CreateMode, EventType, Op } from "../../src/protocol/codes.ts";
import { readStat } from "../../src/protocol/records.ts";
import { readMultiHeader } from "../../src/protocol/requests.ts";
import { startServers, type TestEnsemble, type TestServer } from "../support/servers.ts";
import { create } from "../support/store-rig.ts";
import { waitFor } from "../support/wait.ts";
import type { WireClient } from "../support/wire.ts";

const jvmFlags = [
  "-Dzookeeper.extendedTypesEnabled=true",
  "-Dzookeeper.enforceQuota=true",
  "-Dznode.container.checkIntervalMs=50",
];
const container = (path: string) => create(path, "", { op: Op.createContainer, flags: CreateMode.container });
const withTtl = (path: string, ttlMs: bigint) =>
  create(path, "", { op: Op.createTTL, flags: CreateMode.persistentWithTtl, ttlMs });

describe.each([
  ["a standalone server", 1, "standalone"],
  ["a follower", 3, "follower"],
])("%s", (_, servers, mode) => {
  let ensemble: TestEnsemble;
  let server: TestServer;
  let client: WireClient;

  beforeAll(async () => {
    ensemble = await startServers({ servers, jvmFlags });
    const modes = await Promise.all(ensemble.members.map((member) => member.mode()));
    server = ensemble.members[modes.indexOf(mode)];
    client = await server.connect();
  });

  afterAll(() => ensemble?.stop());

  test("has a Stat for the root of an empty store", async () => {
    expect(await client.exists("/")).toMatchObject({ czxid: 0n, cversion: -1, numChildren: 1 });
  });

  test("resumes a live session, and calls an unknown one expired", async () => {
    const first = await server.connect();
    const { sessionId, password } = first;
    first.destroy();
    const resumed = await server.connect({ sessionId, password });
    expect([resumed.sessionId, resumed.timeoutMs > 0]).toEqual([sessionId, true]);
    expect(await server.connect({ sessionId: sessionId + 1000n, password })).toMatchObject({
      sessionId: 0n,
      timeoutMs: 0,
    });
    await resumed.close();
  });

  test("answers addWatch with four zero bytes", async () => {
    expect((await client.ok({ op: Op.addWatch, path: "/unused", mode: 0 })).copyOfRest()).toEqual(Buffer.alloc(4));
  });

  test("moves a parent's cversion and pzxid on a child's create and delete only", async () => {
    await client.create("/parent");
    const seen = [];
    const zxids = [];
    for (const change of [
      () => client.create("/parent/c"),
      () => client.set("/parent/c", "x"),
      () => client.delete("/parent/c"),
    ]) {
      await change();
      zxids.push(client.lastZxid);
      seen.push(await client.exists("/parent"));
    }
    expect(seen.map((stat) => stat.cversion)).toEqual([1, 1, 2]);
    expect(seen.map((stat) => stat.pzxid)).toEqual([zxids[0], zxids[0], zxids[2]]);
  });

  test("numbers sequential nodes by creates alone", async () => {
    await client.create("/queue");
    await client.create("/queue/x");
    await client.delete("/queue/x");
    await client.create("/queue/b");
    expect(await client.create("/queue/s-", "", CreateMode.persistentSequential)).toBe("/queue/s-0000000002");
  });

  test("answers a failed multi with a code for each part, and fires no watch", async () => {
    await client.create("/multi");
    await client.exists("/multi/a", true);
    await client.children("/multi", true);
    const body = await client.ok({ op: Op.multi, parts: [create("/multi/a"), create("/multi"), create("/multi/b")] });
    const codes = [];
    while (readMultiHeader(body) === Op.error) codes.push(body.int());
    expect(codes).toEqual([0, -110, -2]);
    expect([await client.children("/multi"), client.events]).toEqual([[], []]);
  });

  test.each([9999, Op.check])("answers opcode %i with Unimplemented, and closes that connection", async (op) => {
    const other = await server.connect();
    expect(await other.send(op)).toMatchObject({ code: Code.Unimplemented, zxid: -1n });
    await other.closed;
    expect(await client.exists("/")).toBeDefined();
  });

  test("shows no owner for a container, and deletes it after its last child", async () => {
    const body = await client.ok(container("/box"));
    expect([body.string(), readStat(body).ephemeralOwner]).toEqual(["/box", 0n]);
    await client.ok(container("/unused-box"));
    const owner = await server.connect();
    await owner.create("/box/e", "", CreateMode.ephemeral);
    await client.exists("/box", true);
    await owner.close();
    await waitFor(() => client.events.length > 0);
    expect(client.events.splice(0)).toMatchObject([{ type: EventType.deleted, path: "/box" }]);
    expect(await client.exists("/unused-box")).toBeDefined();
  });

  test("deletes a TTL node once it is old and has no children", async () => {
    await client.ok({ op: Op.multi, parts: [withTtl("/held", 1n), create("/held/c"), withTtl("/young", 3_600_000n)] });
    await client.ok(withTtl("/brief", 100n));
    await waitFor(async () => !(await client.exists("/brief")));
    expect(await client.children("/")).toEqual(expect.arrayContaining(["held", "young"]));
    await client.delete("/held/c");
    await waitFor(async () => !(await client.exists("/held")));
  });

  test("counts a quota's usage and keeps its hard limit, also after a restart", async () => {
    const quota = "/zookeeper/quota/limited";
    await client.create("/limited", "12");
    await client.create(quota);
    await client.create(`${quota}/zookeeper_limits`, "count=-1,bytes=1=;countHardLimit=2");
    await client.create(`${quota}/zookeeper_stats`, "count=0,bytes=0");
    await client.create("/limited/a", "345");
    await expect(client.create("/limited/b")).rejects.toThrow("QuotaExceeded");

    await server.restart();
    await server.waitForMode(mode);
    client = await server.connect();
    expect((await client.get(`${quota}/zookeeper_stats`)).data?.toString()).toBe("count=2,bytes=5");
    await expect(client.create("/limited/b")).rejects.toThrow("QuotaExceeded");
    expect(server.log()).not.toMatch(/digest mismatch|digests are not matching/i);
  });
});
