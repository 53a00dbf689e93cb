/** Data directories go from ZooKeeper to Zabra and back. INTEROP_NODES sets the size of the one written under load. */

import { rmSync, statSync, truncateSync } from "node:fs";
import { basename } from "node:path";
import { expect, test } from "vitest";
import { withFile } from "../../src/base/files.ts";
import { defaultConfig } from "../../src/core/config/config.ts";
import { TreeLoader } from "../../src/core/state/tree/loader.ts";
import { DamageError } from "../../src/core/storage/errors.ts";
import { readSnapshot } from "../../src/core/storage/snapshot/reader.ts";
import { nodeDisk } from "../../src/node/ports/disk.ts";
import { CreateMode, Op, Permission } from "../../src/protocol/codes.ts";
import { readAcl } from "../../src/protocol/records.ts";
import { closeSessionWith2800Ephemerals, dataFiles, inBatches, serversForTest } from "../support/data-files.ts";
import { zabra } from "../support/run.ts";
import type { Kind, TestServer } from "../support/servers.ts";
import { SILENT } from "../support/storage-rig.ts";
import { waitFor } from "../support/wait.ts";
import { OPEN_ACL, type WireClient } from "../support/wire.ts";

const NODES = Number(process.env.INTEROP_NODES ?? 10_000);
const TTL_FLAG = "-Dzookeeper.extendedTypesEnabled=true";
/** Java digests paths in its default charset. */
const UTF8_FLAG = "-Dfile.encoding=UTF-8";
const LOCAL_ACL = [...OPEN_ACL, { perms: Permission.read, scheme: "ip", id: "127.0.0.1" }];

async function standalone(flags: Record<string, string | number | boolean> = {}) {
  const jvmFlags = Object.entries(flags).map(([key, value]) => `-Dzookeeper.${key}=${value}`);
  // Long sessions, so that no expiry changes the tree between two looks at it.
  const settings = { minSessionTimeout: 900_000, maxSessionTimeout: 900_000 };
  return (await serversForTest({ settings, jvmFlags: [TTL_FLAG, UTF8_FLAG, ...jvmFlags] })).member(1);
}

async function startAs(server: TestServer, kind: Kind) {
  server.kind = kind;
  await server.start();
  // ZooKeeper may never answer a handshake that comes while it is still loading.
  await waitFor(async () => !["down", "looking"].includes(await server.mode()), "it to serve", 30_000 + NODES / 5);
  return server.connect();
}

/** Every kind of txn and of node. */
async function writeVariety(client: WireClient, root: string) {
  const data = Buffer.from("dätä");
  await client.create(root, data, CreateMode.persistent, LOCAL_ACL);
  await client.ok({ op: Op.create2, path: `${root}/null`, data: null, acl: OPEN_ACL, flags: 0 });
  await client.ok({ op: Op.createContainer, path: `${root}/box`, data, acl: OPEN_ACL, flags: CreateMode.container });
  await client.ok({ op: Op.createTTL, path: `${root}/ttl`, data, acl: OPEN_ACL, flags: 5, ttlMs: 86_400_000n });
  await client.create(`${root}/box/ephemeral-`, "", CreateMode.ephemeralSequential);
  await client.create(`${root}/large`, Buffer.alloc(300_000, "compressible "));
  await client.ok({ op: Op.setACL, path: `${root}/null`, acl: LOCAL_ACL, version: 0 });
  await client.create(root).catch(() => undefined);
  await inBatches(40, (index) => client.create(`${root}/é${index}`, `${index}`));
  await client.ok({
    op: Op.multi,
    parts: [
      { op: Op.check, path: root, version: 0 },
      { op: Op.setData, path: root, data: Buffer.from("set"), version: 0 },
      { op: Op.delete, path: `${root}/é0`, version: -1 },
    ],
  });
}

async function dump(client: WireClient, path = "/"): Promise<unknown> {
  const [{ data, stat }, acl, names] = await Promise.all([
    client.get(path),
    client.ok({ op: Op.getACL, path }).then((body) => body.vector(readAcl)),
    client.children(path),
  ]);
  const below = names.filter((name) => name !== "zookeeper").map((name) => `${path === "/" ? "" : path}/${name}`);
  return { path, data: data?.toString(), stat, acl, children: await Promise.all(below.map((p) => dump(client, p))) };
}

/** Writes on both sides of a snapshot. */
async function writeAround(server: TestServer, client: WireClient, root: string) {
  const snapshots = dataFiles(server, "snapshot").length;
  await writeVariety(client, `${root}-before`);
  while (dataFiles(server, "snapshot").length === snapshots) await inBatches(20, () => client.set("/", "more"));
  await writeVariety(client, `${root}-after`);
}

async function checked(server: TestServer) {
  const { code, stdout, stderr } = await zabra(["check", server.configFile], { env: { SERVER_JVMFLAGS: TTL_FLAG } });
  expect(code, stderr).toBe(0);
  return { digest: /^Digest: (\S+)/m.exec(stdout)?.[1], nodes: /^Nodes: (\d+)/m.exec(stdout)?.[1] };
}

/** A start begins a new log, and the createSession that comes first carries the digest of the tree that was loaded. */
async function firstDigestOfNewestLog(server: TestServer) {
  const { stdout } = await zabra(["inspect", dataFiles(server, "log").at(-1), "--json"]);
  return JSON.parse(stdout.split("\n")[0]).digest;
}

/** Whole, and with txns applied while it was being written. */
function isFuzzy(path: string) {
  const loader = new TreeLoader(defaultConfig(), SILENT);
  try {
    const { digest } = withFile(nodeDisk, path, "read", (file) => readSnapshot(file, path, loader));
    return digest !== undefined && digest.zxid > BigInt(`0x${path.split(".").at(-1)}`);
  } catch (error) {
    if (error instanceof DamageError) return false;
    throw error;
  }
}

function expectNoComplaint(server: TestServer) {
  expect(server.log()).not.toMatch(
    /digest mismatch|Digests are not matching|problem reading snap|CRC|Rebuilt the state/i,
  );
}

test.each([
  ["plain files, after a clean stop", {}, "stop", /^snapshot\.\w+$/],
  ["gzip, after SIGKILL", { "snapshot.compression.method": "gz" }, "kill", /\.gz$/],
  ["snappy, after a clean stop", { "snapshot.compression.method": "snappy" }, "stop", /\.snappy$/],
  ["no digests, after SIGKILL", { "digest.enabled": false }, "kill", /^snapshot\.\w+$/],
])("both ways: %s", async (_, flags, end, snapshotName) => {
  const server = await standalone({ snapCount: 150, ...flags });
  let tree: unknown;
  for (const kind of ["apache", "zabra"] as const) {
    const client = await startAs(server, kind);
    if (tree) expect(await dump(client)).toEqual(tree);
    await writeAround(server, client, `/${kind}`);
    tree = await dump(client);
    const snapshot = dataFiles(server, "snapshot").at(-1);
    expect(basename(snapshot)).toMatch(snapshotName);
    await waitFor(async () => (await zabra(["inspect", snapshot])).code === 0, "a whole snapshot");
    await server[end]();
  }
  const zabrasSnapshot = dataFiles(server, "snapshot").at(-1);
  expect(await dump(await startAs(server, "apache"))).toEqual(tree);
  expect(
    server
      .log()
      .split("\n")
      .findLast((line) => line.includes("Reading snapshot")),
  ).toContain(zabrasSnapshot);
  expectNoComplaint(server);
});

test("a member's directory opens both ways, epochs and all", async () => {
  const ensemble = await serversForTest({ servers: ["zabra", "zabra", "zabra"], jvmFlags: [TTL_FLAG, UTF8_FLAG] });
  const leader = await ensemble.start();
  const member = ensemble.members.find((other) => other !== leader);
  const client = await leader.connect();
  for (const [round, kind] of (["apache", "zabra"] as const).entries()) {
    await writeVariety(client, `/round${round}`);
    await member.kill();
    const reader = await startAs(member, kind);
    await reader.sync();
    expect(await dump(reader)).toEqual(await dump(client));
  }
  expectNoComplaint(member);
});

test("a follower that ZooKeeper left in the middle of a snapshot, ahead of its log, starts and catches up", async () => {
  const servers: Kind[] = ["apache", "apache", "apache"];
  const ensemble = await serversForTest({ servers, settings: { snapCount: 150 }, jvmFlags: [TTL_FLAG, UTF8_FLAG] });
  const leader = await ensemble.start();
  const member = ensemble.members.find((other) => other !== leader);
  const [client, writer] = await Promise.all([leader.connect(), member.connect()]);
  while (dataFiles(member, "snapshot").length < 4) await writer.create("/n", "x", CreateMode.persistentSequential);
  await member.kill();

  // The moment is too short to hit with a signal, so the files are put back as they are in it.
  const [cut, ...later] = dataFiles(member, "snapshot").slice(3);
  for (const file of [...later, ...dataFiles(member, "log").slice(1)]) rmSync(file);
  truncateSync(cut, statSync(cut).size >> 1);

  expect((await zabra(["check", member.configFile])).stdout).toMatch(/ZooKeeper has not finished it.*can be swapped/s);
  const reader = await startAs(member, "zabra");
  await reader.sync();
  expect(await dump(reader)).toEqual(await dump(client));
  expect(member.log()).toContain("Set aside a snapshot that ZooKeeper did not finish");
});

test("ZooKeeper's fuzzy snapshots under load give the same digest, there and back", {
  timeout: 120_000 + NODES,
}, async () => {
  const server = await standalone({ snapCount: NODES / 5 });
  server.jvmFlags.push(`-Xmx${256 + Math.ceil(NODES / 500)}m`);
  const client = await startAs(server, "apache");
  const churners = await Promise.all([0, 1].map(() => server.connect()));
  await inBatches(100, (index) => client.create(`/p${index}`));
  let isLoading = true;
  // Parents change, ACLs appear and sessions end while ZooKeeper walks its tree.
  const churn = churners.map(async (churner, id) => {
    for (let round = 0; isLoading; round++) {
      const parent = `/p${round % 100}`;
      const acl = [...OPEN_ACL, { perms: 1, scheme: "digest", id: `u${id}-${round}:x` }];
      const passer = await server.connect();
      await Promise.all([
        passer.create(`${parent}/e`, "", CreateMode.ephemeralSequential).then(() => passer.close()),
        churner.create(`${parent}/c${id}`, "", CreateMode.persistent, acl),
        churner.create(`${parent}/c${id}/below`),
        churner.set(parent, `${round}`),
        churner.delete(`${parent}/c${id}/below`),
        churner.delete(`${parent}/c${id}`),
      ]);
    }
  });
  await inBatches(NODES, (index) => client.create(`/p${index % 100}/n${index}`, "x".repeat(100)));
  isLoading = false;
  await Promise.all(churn);

  // ZooKeeper's `hash` shows the digest at every 128th zxid.
  do await client.set("/", "padding");
  while (client.lastZxid % 128n !== 0n);
  const digest = new RegExp(`^${client.lastZxid.toString(16)}: (\\S+)`, "m").exec(await server.word("hash"))?.[1];
  const nodes = (await server.srvr())["Node count"];
  expect(await checked(server)).toEqual({ digest, nodes });
  await server.kill();
  const snapshots = dataFiles(server, "snapshot");
  const fuzzy = snapshots.findLastIndex(isFuzzy);
  expect(fuzzy).toBeGreaterThan(0);
  for (const later of snapshots.slice(fuzzy + 1)) rmSync(later);
  expect(await checked(server)).toEqual({ digest, nodes });

  server.jvmFlags.push("-Dzookeeper.snapCount=500");
  const second = await startAs(server, "zabra");
  expect([await firstDigestOfNewestLog(server), (await server.srvr())["Node count"]]).toEqual([digest, nodes]);
  await writeAround(server, second, "/zabra");
  await server.kill();
  const zabras = await checked(server);
  await startAs(server, "apache");
  expect({ digest: await firstDigestOfNewestLog(server), nodes: (await server.srvr())["Node count"] }).toEqual(zabras);
  expect((await server.mntr()).zk_digest_mismatches_count).toBe("0");
  expectNoComplaint(server);
});

test("logs without a snapshot open with snapshot.trust.empty, and go back without it", async () => {
  const server = await standalone();
  const client = await startAs(server, "apache");
  await writeVariety(client, "/old");
  const tree = await dump(client);
  await server.kill();
  for (const snapshot of dataFiles(server, "snapshot")) rmSync(snapshot);
  expect((await zabra(["server", server.configFile])).stdout).toContain("snapshot.trust.empty");
  server.configure({ "snapshot.trust.empty": true });
  expect(await dump(await startAs(server, "zabra"))).toEqual(tree);
  await server.stop();
  server.configure({ "snapshot.trust.empty": undefined });
  expect(await dump(await startAs(server, "apache"))).toEqual(tree);
});

test.each([
  ["apache", "zabra"],
  ["zabra", "apache"],
] as const)("after 2,800 ephemerals have gone with their session on %s, %s starts", async (first, second) => {
  const server = await standalone();
  await closeSessionWith2800Ephemerals(await startAs(server, first));
  await server.kill();
  const client = await startAs(server, second);
  expect((await client.get("/many")).stat).toMatchObject({ numChildren: 0, cversion: 5600 });
  expectNoComplaint(server);
});
