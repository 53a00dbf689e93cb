/** Each side's client against the other's server, and mixed ensembles, with TLS and SASL. */

import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { type Certificate, makeCertificate, writeStores } from "../support/certificates.ts";
import { apacheClasspath, SMALL_JVM } from "../support/java.ts";
import {
  authority,
  clientTls,
  DIGEST_MODULE,
  issue,
  quorumSasl,
  quorumTls,
  SASL_PROVIDER,
  tlsOf,
  useJaas,
  whoAmI,
} from "../support/security.ts";
import { prepareServers, startServers, type TestEnsemble, type TestServer } from "../support/servers.ts";

const alice = issue({ O: "Smith, Jones + Söhne", OU: " a=b #;<> ", CN: "alice", emailAddress: "alice@example.org" });

function forClients(server: TestServer) {
  useJaas(server);
  return { ...clientTls(server), ...SASL_PROVIDER };
}

describe("Apache's shell, against a Zabra ensemble", () => {
  let ensemble: TestEnsemble;
  let server: TestServer;
  beforeAll(async () => {
    ensemble = await startServers({ servers: 3, settings: forClients });
    const leader = await ensemble.waitForLeader();
    server = ensemble.members.find((member) => member !== leader);
  });
  afterAll(() => ensemble?.stop());

  function shell(port: number, flags: string[], commands: string[]) {
    const main = ["-cp", apacheClasspath(), "org.apache.zookeeper.ZooKeeperMain", "-server", `localhost:${port}`];
    const args = [...SMALL_JVM, "-Dorg.slf4j.simpleLogger.defaultLogLevel=off", ...flags, ...main];
    return new Promise<string>((resolve) => {
      const child = execFile("java", args, { timeout: 60_000 }, (_, stdout, stderr) => resolve(stdout + stderr));
      child.stdin.end([...commands, "quit", ""].join("\n"));
    });
  }

  function overTls(own: Certificate) {
    const settings = {
      "client.secure": true,
      clientCnxnSocket: "org.apache.zookeeper.ClientCnxnSocketNetty",
      ...writeStores(`${ensemble.directory}/shell`, "ssl", own, [authority]),
    };
    return Object.entries(settings).map(([key, value]) => `-Dzookeeper.${key}=${value}`);
  }

  function withSasl(password: string) {
    const file = `${ensemble.directory}/shell.jaas`;
    writeFileSync(file, `Client { ${DIGEST_MODULE} username="bob" password="${password}"; };`);
    return [`-Djava.security.auth.login.config=${file}`, "-Dzookeeper.fips-mode=false"];
  }

  test("creates, reads, watches, guards and deletes nodes", async () => {
    const output = await shell(
      server.ports.client,
      [],
      [
        "create /app first",
        "create -s -e /app/worker- up",
        "ls -w /app",
        "set /app second",
        "get -s /app",
        "create /app/locked hidden digest:bob:x:cdrwa",
        "get /app/locked",
        "delete /app",
        "addauth digest bob:pw",
        "setAcl /app auth::cdrwa",
        "getAcl /app",
        "delete /app/locked",
        "deleteall /app",
        "ls /",
      ],
    );
    for (const expected of [
      "Created /app/worker-0000000000",
      "[worker-0000000000]",
      "second\ncZxid = 0x",
      "dataVersion = 1",
      "type:NodeChildrenChanged path:/app",
      "Insufficient permission : /app/locked",
      "Node not empty: /app",
      "'digest,'bob:",
      "[zookeeper]",
    ]) {
      expect(output).toContain(expected);
    }
  });

  test("connects over mutual TLS, and is refused with a stranger's certificate", async () => {
    const commands = ["create /tls kept auth::cdrwa", "getAcl /tls"];
    expect(await shell(server.ports.secure, overTls(issue("alice")), commands)).toContain("'x509,'CN=alice");
    // Java shows only a certificate from an authority of the name that the server asks for.
    const stranger = makeCertificate("alice", { issuer: makeCertificate("Test CA", { authority: true }) });
    expect(await shell(server.ports.secure, overTls(stranger), ["get /tls"])).toContain("ConnectionLoss");
    expect(server.log()).toContain("CN=alice is not trusted");
  });

  test("logs in with SASL, and is refused with a wrong password", async () => {
    const commands = ["create /sasl kept auth::cdrwa", "getAcl /sasl"];
    expect(await shell(server.ports.client, withSasl("bob-secret"), commands)).toContain("'sasl,'bob");
    const refused = await shell(server.ports.client, withSasl("wrong"), ["get /sasl"]);
    expect(refused).toContain("AuthFailed");
    expect(refused).not.toContain("kept");
    expect(server.log()).toContain("wrong password for user bob");
  });
});

test("our client has the same identities and refusals on both servers, over mutual TLS and with SASL", async () => {
  const outcomes = ["apache", "zabra"].map(async (kind) => {
    const ensemble = await startServers({ servers: [kind], settings: forClients });
    onTestFinished(() => ensemble.stop());
    const { client, secure } = ensemble.member(1).ports;
    const admitted = [
      await whoAmI(secure, { tls: tlsOf(alice) }),
      await whoAmI(client, { sasl: { user: "bob", password: "bob-secret" } }),
    ];
    const refused = [
      whoAmI(secure, { tls: tlsOf(makeCertificate("stranger")), connectTimeoutMs: 1000 }),
      whoAmI(client, { sasl: { user: "bob", password: "wrong" } }),
    ];
    return [...admitted, ...(await Promise.all(refused.map((attempt) => attempt.catch((error) => error.code))))];
  });
  const [apache, zabra] = await Promise.all(outcomes);
  expect(apache).toEqual([
    ["ip:127.0.0.1", expect.stringContaining("CN=alice")],
    ["ip:127.0.0.1", "sasl:bob"],
    "ConnectionLoss",
    "AuthFailed",
  ]);
  expect(zabra).toEqual(apache);
});

test.each([
  [
    "TLS",
    quorumTls,
    () => issue("old", { expired: true }),
    /certificate has expired/,
    /Exception reading or writing challenge/,
  ],
  ["SASL", quorumSasl, () => "wrong", /wrong password for user peer/, /Mismatched response/],
])("a mixed ensemble forms with quorum %s under either leader, and each refuses the other", async (_, ...mode) => {
  const [secure, badCredential, zabraSays, apacheSays] = mode;
  const ensemble = await prepareServers({ servers: ["zabra", "apache", "zabra"], settings: (each) => secure(each) });
  onTestFinished(() => ensemble.stop());
  const [first, apache, third] = ensemble.members;
  const restart = async (member: TestServer, credential?) => {
    await member.kill();
    member.configure(secure(member, credential));
    await member.start();
  };

  await Promise.all([first.start(), apache.start()]);
  expect(await ensemble.waitForLeader()).toBe(apache);
  await (await first.connect()).create("/under-apache");
  await restart(third, badCredential());
  await expect.poll(() => apache.log(), { timeout: 30_000 }).toMatch(apacheSays);
  expect(await third.mode()).toBe("looking");
  await restart(third);
  await third.waitForMode("follower");

  await restart(apache, badCredential());
  await expect.poll(() => first.log(), { timeout: 30_000 }).toMatch(zabraSays);
  await ensemble.waitForLeader([first, third]);
  expect(await apache.mode()).toBe("looking");
  await restart(apache);
  await apache.waitForMode("follower");
  const client = await apache.connect();
  await client.create("/under-zabra");
  expect(await client.children("/")).toEqual(["under-apache", "under-zabra", "zookeeper"]);
});
