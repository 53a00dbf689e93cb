import { createHash } from "node:crypto";
import { writeFileSync } from "node:fs";
import { connect as connectTls } from "node:tls";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { hex } from "../../src/base/zxid.ts";
import { acl, connect } from "../../src/client/index.ts";
import { CreateMode, Op } from "../../src/protocol/codes.ts";
import { makeAuthority, makeCertificate } from "../support/certificates.ts";
import { clientTls, issue, SASL_PROVIDER, tlsOf, useJaas, whoAmI } from "../support/security.ts";
import { prepareServers, type ServersOptions, startServers, type TestServer } from "../support/servers.ts";
import { waitFor } from "../support/wait.ts";
import { OPEN_ACL, WireClient } from "../support/wire.ts";

const alice = issue("alice");
const bob = { user: "bob", password: "bob-secret" };

async function start(settings: ServersOptions["settings"]) {
  const ensemble = await startServers({ settings });
  onTestFinished(() => ensemble.stop());
  return ensemble.member(1);
}

async function open(port: number, options = {}) {
  const client = await connect(`127.0.0.1:${port}`, options);
  onTestFinished(() => client.close());
  return client;
}

/** All that the server logs for an action. A later refusal marks the end. */
async function linesOf(server: TestServer, action: () => Promise<unknown>) {
  const before = server.log().length;
  await action();
  const marker = await server.connect();
  await marker.auth("end-of-action", "").catch(() => undefined);
  await waitFor(() => server.log().slice(before).includes("end-of-action"));
  return server.log().slice(before).split("\n").slice(0, -2);
}

describe("a server with TLS, SASL and an audit log", () => {
  let server: TestServer;
  let stop: () => Promise<void>;
  const settings = (member: TestServer) => {
    useJaas(member);
    member.jvmFlags.push(
      `-Dzookeeper.DigestAuthenticationProvider.superDigest=${acl.digest("super", "super-secret").id}`,
      "-Dzookeeper.X509AuthenticationProvider.superUser=CN=root",
      "-Dzookeeper.superUser=admin",
    );
    return {
      ...clientTls(member),
      ...SASL_PROVIDER,
      "authProvider.2": "org.apache.zookeeper.server.auth.EnsembleAuthenticationProvider",
      ensembleAuthName: "blue",
      "client.portUnification": true,
      "client.certReload": true,
      "audit.enable": true,
    };
  };
  beforeAll(async () => {
    const ensemble = await startServers({ settings });
    server = ensemble.member(1);
    stop = () => ensemble.stop();
  });
  afterAll(() => stop());

  const digest = (credential: string) => ({ auth: [{ scheme: "digest", credential }] });

  test.each([
    ["digest", digest("bob:bob-secret"), digest("bob:wrong"), digest("super:super-secret")],
    ["sasl", { sasl: bob }, digest("bob:bob-secret"), { sasl: { user: "admin", password: "admin-secret" } }],
    ["x509", { tls: tlsOf(alice) }, { tls: tlsOf(issue("carol")) }, { tls: tlsOf(issue("root")) }],
  ])("a %s ACL lets in its owner and the super user, and no other", async (scheme, ...logins) => {
    const [owner, other, root] = await Promise.all(logins.map((login) => open(server.ports.client, login)));
    const path = `/${scheme}`;
    await owner.create(path, "private", { acl: [acl.creator()] });
    expect((await owner.getAcl(path)).acl).toMatchObject([{ scheme }]);
    await expect(other.get(path)).rejects.toMatchObject({ code: "NoAuth" });
    await expect(other.set(path, "")).rejects.toMatchObject({ code: "NoAuth" });
    await root.set(path, "changed");
    expect(String((await owner.get(path)).data)).toBe("changed");
  });

  test("the secure port knows a client by its certificate, and answers four-letter words", async () => {
    expect(await whoAmI(server.ports.secure, { tls: tlsOf(alice) })).toEqual(["ip:127.0.0.1", "x509:CN=alice"]);
    const socket = connectTls({ host: "127.0.0.1", port: server.ports.secure, ...tlsOf(alice) }).end("ruok");
    expect((await socket.toArray()).join("")).toBe("imok");
  });

  test("a value of a megabyte passes both ways over TLS", async () => {
    const client = await open(server.ports.secure, { tls: tlsOf(alice) });
    const data = Buffer.alloc(1_000_000, "0123456");
    await client.create("/large", data);
    const copies = await Promise.all(Array.from({ length: 8 }, () => client.get("/large")));
    expect(copies.map((copy) => data.equals(copy.data))).toEqual(Array(8).fill(true));
  });

  const refusedTls = (own) => () => {
    const socket = connectTls({ host: "127.0.0.1", port: server.ports.secure, ...tlsOf(own) });
    return WireClient.connect(0, { socket });
  };
  const refusedAuth = (scheme: string, credential: string) => async () => {
    const client = await server.connect();
    await client.auth(scheme, credential).finally(() => client.closed);
  };

  test.each([
    ["wrong password for user bob", "AuthFailed", () => open(server.ports.client, { sasl: { ...bob, password: "x" } })],
    ["unknown user eve", "AuthFailed", () => open(server.ports.client, { sasl: { ...bob, user: "eve" } })],
    ["no such scheme", "AuthFailed", refusedAuth("magic", "bob-secret")],
    ["another ensemble", "ConnectionLoss", refusedAuth("ensemble", "green")],
    ["did not return a certificate", "ConnectionLoss", refusedTls(undefined)],
    ["certificate has expired", "ConnectionLoss", refusedTls(issue("alice", { expired: true }))],
    ["CN=root is not trusted", "ConnectionLoss", refusedTls(makeCertificate("root"))],
    ["does not use TLS", "ConnectionLoss", () => WireClient.connect(server.ports.secure)],
  ])("a refusal costs one line: %s", async (cause, code, attempt) => {
    const lines = await linesOf(server, () => expect(attempt()).rejects.toMatchObject({ code }));
    expect(lines).toEqual([expect.stringContaining(cause)]);
    expect(server.log()).not.toContain("-secret");
  });

  test("the audit log has each change and each failure, and no read or password hash", async () => {
    const client = await server.connect();
    await client.auth("digest", "bob:bob-secret");
    const create = (path, flags) => ({ op: Op.create, path, data: null, acl: OPEN_ACL, flags });
    const lines = await linesOf(server, async () => {
      await client.create("/audit");
      await client.get("/audit");
      await client.set("/audit", "x");
      await client.call({ op: Op.delete, path: "/audit", version: 7 });
      await client.call({ op: Op.multi, parts: [create("/audit/e-", CreateMode.ephemeralSequential)] });
      await client.call({ op: Op.multi, parts: [create("/audit/a", 0), create("/audit", 0)] });
      await client.call({ op: Op.setACL, path: "/audit", acl: [acl.digest("bob", "pw"), acl.anyone(1)], version: -1 });
      await client.close();
    });
    const session = `session=${hex(client.sessionId)}`;
    const by = `${session} user=127.0.0.1,bob ip=127.0.0.1 operation=`;
    expect(lines.map((line) => line.split(" Audit ")[1])).toEqual([
      `${by}create znode=/audit znode_type=persistent result=success`,
      `${by}setData znode=/audit result=success`,
      `${by}delete znode=/audit result=failure`,
      `${by}create znode=/audit/e-0000000000 znode_type=ephemeral_sequential result=success`,
      `${by}multiOperation result=failure`,
      `${by}setAcl znode=/audit acl=digest:bob:x:cdrwa,world:anyone:r result=success`,
      expect.stringMatching(
        `^${session} user=.* operation=ephemeralZNodeDeletion\\w+ znode=/audit/e-0+ result=success`,
      ),
    ]);
    expect(server.log()).toContain("operation=serverStart result=success");
  });

  test("in the audit log a name with a comma stays one name, and a path stays on its line", async () => {
    const client = await server.connect();
    await client.auth("digest", "ann,bob:secret");
    const lines = await linesOf(server, () => client.create("/a\u2028b\u202e"));
    expect(lines).toEqual([expect.stringContaining(String.raw`user="127.0.0.1,\"ann,bob\"" ip=`)]);
    expect(lines[0]).toContain('znode="/a\\u{2028}b\\u{202e}"');
  });

  test("new certificates are taken up without a restart, and connections stand", async () => {
    const standing = await open(server.ports.secure, { tls: tlsOf(alice) });
    const issuer = makeAuthority("Next CA");
    clientTls(server, makeCertificate("server", { issuer }), [issuer]);
    const tls = tlsOf(makeCertificate("dave", { issuer }), issuer);
    await waitFor(async () =>
      (await whoAmI(server.ports.secure, { tls, connectTimeoutMs: 500 })).includes("x509:CN=dave"),
    );
    expect(await standing.whoAmI()).toContainEqual({ scheme: "x509", user: "CN=alice" });
  });
});

test.each([
  [{ sessionRequireClientSASLAuth: true }, false],
  [{ "enforce.auth.enabled": true, "enforce.auth.schemes": "digest,sasl" }, true],
])("%j serves only clients that authenticate", async (settings, takesDigest) => {
  const server = await start((member) => useJaas(member) && { ...SASL_PROVIDER, ...settings });
  const anonymous = await server.connect();
  await expect(anonymous.create("/anonymous")).rejects.toMatchObject({ code: "SessionClosedRequireAuth" });
  await anonymous.closed;
  expect(server.log().match(/without authenticating/g)).toHaveLength(1);
  const reader = await server.connect();
  await reader.auth("digest", "any:thing");
  expect((await reader.call({ op: Op.exists, path: "/", watch: false })).code).toBe(takesDigest ? 0 : -124);
  expect(await (await open(server.ports.client, { sasl: bob })).children("/")).toEqual(["zookeeper"]);
});

test("a server may have the secure port alone", async () => {
  const settings = (member) => ({ ...clientTls(member), clientPort: undefined, clientPortAddress: undefined });
  const ensemble = await prepareServers({ settings });
  onTestFinished(() => ensemble.stop());
  const server = ensemble.member(1);
  server.spawn();
  expect(await waitFor(() => whoAmI(server.ports.secure, { tls: tlsOf(alice) }))).toContain("x509:CN=alice");
  await expect(server.word("ruok")).rejects.toMatchObject({ code: "ECONNREFUSED" });
});

test("a server without TLS loads none of its code", async () => {
  const server = await start((member) => {
    member.env = { NODE_DEBUG: "esm" };
    return {};
  });
  expect(server.log()).toContain("node:net");
  expect(server.log()).not.toContain("node:tls");
});

test("skipACL lets anyone past any ACL", async () => {
  const client = await (await start({ skipACL: "yes" })).connect();
  await client.create("/locked", "", 0, [acl.digest("bob", "pw")]);
  await client.set("/locked", "open");
  expect(String((await client.get("/locked")).data)).toBe("open");
});

test("with sessionSecret, only the same secret resumes a session", async () => {
  const server = await start({});
  const resume = async ({ sessionId, password }) => (await server.connect({ sessionId, password })).timeoutMs > 0;
  const restart = (sessionSecret) => {
    server.configure({ sessionSecret });
    return server.restart().then(() => server.waitForMode("standalone"));
  };
  const secret = createHash("sha256").update("test").digest("hex");
  const earlier = await server.connect();
  await restart(secret);
  const guarded = await server.connect();
  expect([await resume(earlier), await resume(guarded)]).toEqual([true, true]);
  await restart(secret);
  expect(await resume(guarded)).toBe(true);
  expect(server.log() + (await server.word("conf")) + (await server.word("envi"))).not.toContain(secret);
  await restart(`${secret}2`);
  expect([await resume(earlier), await resume(guarded)]).toEqual([true, false]);
});

test.each([
  ["Kerberos", (server) => useJaas(server), "Server { com.sun.security.auth.module.Krb5LoginModule required; };"],
  ["not a PEM, JKS or PKCS12 store", (server) => `${server.configFile}-client-trust.pem`, "damaged"],
])("the start stops, and names the file: %s", async (cause, fileOf, content) => {
  const ensemble = await prepareServers({ settings: (member) => clientTls(member) });
  onTestFinished(() => ensemble.stop());
  const server = ensemble.member(1);
  const file = fileOf(server);
  writeFileSync(file, content);
  server.spawn();
  expect((await server.exited).code).toBe(1);
  expect(server.log().trimEnd().split("\n").at(-1)).toMatch(new RegExp(`${file}.*${cause}`));
});
