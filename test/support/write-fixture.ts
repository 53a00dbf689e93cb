/**
 * Adds a data directory to test/fixtures, with the tree that the server showed its client. After `npm run build`:
 * npx tsx test/support/write-fixture.ts NAME zabra|released|apache SERVERS [gz|snappy]
 * A Zabra server's backup and export of the same tree go beside it.
 */

import { execFileSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { epochOf, hex } from "../../src/base/zxid.ts";
import { CreateMode, Op } from "../../src/protocol/codes.ts";
import { readAcl } from "../../src/protocol/records.ts";
import { ZABRA_BIN } from "../../src/testing/member.ts";
import { releasedBin } from "./released.ts";
import { type Kind, startServers } from "./servers.ts";
import { waitFor } from "./wait.ts";
import { OPEN_ACL } from "./wire.ts";

const [name, kind, count, compression = ""] = process.argv.slice(2);
const target = join(import.meta.dirname, "../fixtures/data-directories", name);
if (existsSync(target)) throw new Error(`${target} exists`);
const flags = [
  "extendedTypesEnabled=true",
  "snapCount=10",
  "preAllocSize=1",
  `snapshot.compression.method=${compression}`,
];
const ensemble = await startServers({
  servers: new Array(Number(count)).fill(kind as Kind),
  jvmFlags: flags.map((flag) => `-Dzookeeper.${flag}`),
});
try {
  const server = await ensemble.waitForLeader();
  const client = await server.connect();
  const data = Buffer.from("dätä");
  const acl = [...OPEN_ACL, { perms: 1, scheme: "ip", id: "10.0.0.0/8" }];
  await client.create("/app", data, CreateMode.persistent, acl);
  await client.ok({ op: Op.create2, path: "/app/null", data: null, acl: OPEN_ACL, flags: CreateMode.persistent });
  await client.ok({ op: Op.createContainer, path: "/app/box", data, acl, flags: CreateMode.container });
  await client.ok({
    op: Op.createTTL,
    path: "/app/ttl",
    data,
    acl,
    flags: CreateMode.persistentWithTtl,
    ttlMs: 86_400_000n,
  });
  await client.create("/app/box/é-", "", CreateMode.ephemeralSequential);
  for (let version = 0; version < 6; version++) await client.set("/app", `version ${version}`);
  await waitFor(() => /Wrote a snapshot|Snapshotting: 0x[1-9a-f]/.test(server.log()));
  const passer = await server.connect();
  await passer.create("/app/gone", "", CreateMode.ephemeral);
  await passer.close();
  await client.ok({ op: Op.setACL, path: "/app/null", acl, version: 0 });
  await client.create("/app").catch(() => undefined);
  await client.ok({
    op: Op.multi,
    parts: [
      { op: Op.check, path: "/app", version: 6 },
      { op: Op.setData, path: "/app/ttl", data, version: 0 },
    ],
  });

  const nodes = {};
  const paths = ["/app"];
  for (const path of paths) {
    const node = await client.get(path);
    const nodeAcl = (await client.ok({ op: Op.getACL, path })).vector(readAcl);
    nodes[path] = { data: node.data?.toString() ?? null, acl: nodeAcl, stat: node.stat };
    paths.push(...(await client.children(path)).map((child) => `${path}/${child}`));
  }
  if (kind !== "apache") {
    const bin = kind === "zabra" ? ZABRA_BIN : releasedBin();
    const env = { ...process.env, SERVER_JVMFLAGS: server.jvmFlags.join(" ") };
    const zabra = (...args) => execFileSync(process.execPath, [bin, ...args], { env });
    mkdirSync(target);
    zabra("backup", server.configFile, join(target, "backup"));
    writeFileSync(join(target, "export.jsonl"), zabra("export", "/app", "--backup", join(target, "backup")));
  }
  await server.stop();
  cpSync(join(server.dataDir, "version-2"), join(target, "version-2"), { recursive: true });
  const expected = { lastZxid: client.lastZxid, epoch: epochOf(client.lastZxid), sessions: [client.sessionId], nodes };
  const text = JSON.stringify(expected, (_, value) => (typeof value === "bigint" ? hex(value) : value));
  writeFileSync(join(target, "expected.json"), `${text}\n`);
} finally {
  await ensemble.stop();
}
