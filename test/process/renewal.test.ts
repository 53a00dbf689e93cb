import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { aborted } from "../../src/client/abort.ts";
import { type Client, connect, keepSession } from "../../src/client/index.ts";
import { prepareEnsemble } from "../support/ensembles.ts";
import { scratchDirectory } from "../support/run.ts";

test("`credentials` is asked for each connection, and one failure of it costs only an attempt", async () => {
  const server = (await prepareEnsemble({ servers: 1 })).member(1);
  await server.start();
  const users = ["first", undefined, "second"];
  const credentials = async () => {
    const user = users.shift();
    if (!user) throw new Error("the vault is sealed");
    return { auth: [{ scheme: "digest", credential: `${user}:password` }] };
  };
  const zk = await connect(server.address, { credentials });
  onTestFinished(() => zk.close());
  await zk.addAuth("digest", "added:password");
  const names = async () => (await zk.whoAmI()).flatMap(({ scheme, user }) => (scheme === "digest" ? user : []));
  expect(await names()).toEqual(["first", "added"]);
  await server.restart();
  expect(await names()).toEqual(["second", "added"]);
  await expect(connect(server.address, { credentials })).rejects.toThrow("the vault is sealed");

  // A profile that a person wrote, for servers without TLS.
  const profile = join(scratchDirectory(), "app.cfg");
  writeFileSync(profile, `zabra.servers=${server.address}\n`);
  vi.stubEnv("ZABRA_PROFILE", profile);
  onTestFinished(() => void vi.unstubAllEnvs());
  const other = await connect();
  expect(await other.children("/").finally(() => other.close())).toEqual(["zookeeper"]);
});

test("keepSession outlives `credentials` that throw or hang after an expiry", async () => {
  const server = (await prepareEnsemble({ servers: 1 })).member(1);
  await server.start();
  const troubles: (() => Promise<never>)[] = [];
  const causes: string[] = [];
  let sessions = 0;
  const work = async (zk: Client) => {
    if (++sessions > 1) return;
    await (await connect(server.address, { session: { id: zk.sessionId, password: zk.sessionPassword } })).close();
    await aborted(zk.signal);
    troubles.push(
      () => Promise.reject(new Error("the vault is sealed")),
      () => new Promise(() => {}),
    );
  };
  await keepSession(server.address, work, {
    connectTimeoutMs: 1500,
    credentials: () => troubles.shift()?.() ?? {},
    onRetry: ({ message }) => causes.push(message),
  });
  expect([sessions, ...causes.slice(0, 2)]).toEqual([
    2,
    expect.stringContaining("the vault is sealed"),
    expect.stringContaining("no answer in 1500 ms"),
  ]);
});

test.each([
  ["zookeeper.client.secure=true", "no line zabra.servers"],
  ["zabra.servers=127.0.0.1:1\nzookeeper.client.secure=yes", "neither true nor false"],
  ["zabra.servers=127.0.0.1:1\nzookeeper.ssl.crl=true", "zookeeper.ssl.crl is not supported"],
  ["zabra.servers=127.0.0.1:1\nzookeeper.client.secure=true\nzookeeper.ssl.keyStore.location=gone.pem", "gone.pem"],
])("the profile %j is refused before any connection", async (text, cause) => {
  const profile = join(scratchDirectory(), "app.cfg");
  writeFileSync(profile, text);
  await expect(connect({ profile })).rejects.toMatchObject({
    code: "BadArguments",
    message: expect.stringContaining(cause),
  });
});
