/** Every release must open the backups and exports that earlier ones wrote. See test/support/write-fixture.ts. */

import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { Op } from "../../src/protocol/codes.ts";
import { readAcl } from "../../src/protocol/records.ts";
import { prepareEnsemble } from "../support/ensembles.ts";
import { CHECKOUT, zabra } from "../support/run.ts";

const FIXTURES = join(CHECKOUT, "test/fixtures/data-directories");
const names = readdirSync(FIXTURES).filter((name) => existsSync(join(FIXTURES, name, "backup")));

async function prepareServer() {
  return (await prepareEnsemble({ servers: 1, jvmFlags: ["-Dzookeeper.extendedTypesEnabled=true"] })).member(1);
}

/** Neither a restore nor an import brings back sessions, so the ephemeral node is left out. */
async function expectNodesOf(name, server) {
  const { nodes } = JSON.parse(readFileSync(join(FIXTURES, name, "expected.json"), "utf8"));
  const kept = Object.entries(nodes).filter(([path]) => !path.startsWith("/app/box/"));
  expect(kept).toHaveLength(4);
  const client = await server.connect();
  for (const [path, { data, acl }] of kept) {
    expect((await client.get(path)).data?.toString() ?? null, path).toBe(data);
    expect((await client.ok({ op: Op.getACL, path })).vector(readAcl), path).toEqual(acl);
  }
  await client.close();
}

describe.for(names)("%s", (name) => {
  test("its backup is restored", async () => {
    const server = await prepareServer();
    const env = { SERVER_JVMFLAGS: server.jvmFlags.join(" ") };
    const result = await zabra(["restore", join(FIXTURES, name, "backup"), server.configFile], { env });
    expect(result.code, result.stderr).toBe(0);
    await server.start();
    await expectNodesOf(name, server);
  });

  test("its export is imported", async () => {
    const server = await prepareServer();
    await server.start();
    const address = `127.0.0.1:${server.ports.client}`;
    const result = await zabra(["import", join(FIXTURES, name, "export.jsonl"), "--server", address]);
    expect(result.code, result.stderr).toBe(0);
    await expectNodesOf(name, server);
  });
});
