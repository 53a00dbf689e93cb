import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { acl } from "../../src/client/index.ts";
import { ADMIN_ON, http } from "../support/admin.ts";
import { writeStores } from "../support/certificates.ts";
import { prepareEnsemble } from "../support/ensembles.ts";
import { zabra } from "../support/run.ts";
import { authority, clientTls, issue } from "../support/security.ts";
import { peerAddress, type TestServer } from "../support/servers.ts";

test("with only secure client ports, a member is added with or without its port, and a removed one is not ready", async () => {
  const ensemble = await prepareEnsemble({
    servers: 3,
    settings: (server) => ({
      ...clientTls(server),
      ...ADMIN_ON,
      clientPort: undefined,
      clientPortAddress: undefined,
      reconfigEnabled: true,
      "DigestAuthenticationProvider.superDigest": acl.digest("super", "secret").id,
    }),
  });
  const [one, two, three] = ensemble.members;
  for (const founder of [one, two]) founder.configure({ "server.3": undefined });
  const properties = join(ensemble.directory, "client.cfg");
  const stores = writeStores(join(ensemble.directory, "ann"), "ssl", issue("ann"), [authority]);
  const lines = Object.entries({ "client.secure": true, ...stores }).map(([key, value]) => `zookeeper.${key}=${value}`);
  writeFileSync(properties, lines.join("\n"));
  const secure = ({ ports }: TestServer) => `127.0.0.1:${ports.secure}`;
  const cli = (server: TestServer, command: string) =>
    zabra(["cli", "-server", secure(server), "-client-configuration", properties], {
      input: `addauth digest super:secret\n${command}\n`,
    });
  const untilReadiness = (server: TestServer, status: number) =>
    expect.poll(async () => (await http(server.ports.admin, "/readyz")).status, { timeout: 30_000 }).toBe(status);
  for (const founder of [one, two]) founder.spawn();
  await untilReadiness(one, 200);
  three.spawn();

  for (const clientPart of ["", `;${three.ports.secure}`]) {
    expect(await cli(one, `reconfig -add server.3=${peerAddress(three)}${clientPart}`)).toMatchObject({ code: 0 });
    await untilReadiness(three, 200);
    await expect.poll(async () => (await cli(three, "config")).stdout).toContain(`:${three.ports.quorum}:`);
  }
  await three.stop();
  three.spawn();
  await untilReadiness(three, 200);
  expect(await cli(three, "create /through-three")).toMatchObject({ code: 0 });
  expect(three.log()).not.toContain("ERROR");
  const named = [one, two].map(secure).join();
  const status = await zabra(["status", "--server", named, "--client-configuration", properties]);
  expect([status.code, status.stdout]).toEqual([0, expect.stringMatching(`${secure(three)} +follower`)]);

  expect(await cli(one, "reconfig -remove 3")).toMatchObject({ code: 0 });
  await expect
    .poll(() => http(three.ports.admin, "/readyz"), { timeout: 30_000 })
    .toMatchObject({ status: 503, body: expect.stringContaining("not a member") });
});
