import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { connect as connectTls } from "node:tls";
import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { makeAuthority, makeCertificate, writeStores } from "../../../test/support/certificates.ts";
import { waitFor } from "../../../test/support/wait.ts";
import { defaultConfig } from "../../core/config/config.ts";
import { defaultSecurity } from "../../core/config/read-security.ts";
import { createStreamServer, NodeNetwork } from "../ports/network.ts";
import { createTlsUpgrades } from "./upgrades.ts";

const directory = mkdtempSync(join(tmpdir(), "zabra-"));
afterAll(() => rmSync(directory, { recursive: true }));

const root = makeAuthority("Root");
const signed = (subject, options = {}) => makeCertificate(subject, { issuer: root, ...options });
const ours = signed("server");
const alice = signed("alice");
let stems = 0;

function setUp({ own = ours, trusted = [root], tls = {}, config = {}, sslQuorum = true, hosts = [] } = {}) {
  const stem = join(directory, String(stems++));
  const [keyFile, trustFile] = Object.values(writeStores(stem, "ssl", own, trusted));
  const stores = {
    keyStore: { key: "ssl.keyStore", path: keyFile, password: "" },
    trustStore: { key: "ssl.trustStore", path: trustFile, password: "" },
  };
  const { clientTls, quorumTls } = defaultSecurity();
  const security = defaultSecurity({
    sslQuorum,
    clientTls: { ...clientTls, ...stores, ...tls },
    quorumTls: { ...quorumTls, ...stores, ...tls },
  });
  const lines = [];
  const write = (message, fields) => lines.push([message, ...Object.values(fields)].join(" "));
  const upgrades = createTlsUpgrades(
    defaultConfig({ security, membership: {}, secureClientAddress: { host: "127.0.0.1", port: 0 }, ...config }),
    { info: write, warn: write },
    () => hosts.map((host) => ({ host })),
  );
  onTestFinished(upgrades.close);
  return { upgrades, lines, stem, keyFile };
}

/** A port that answers any bytes with themselves and the subject of their sender. */
async function serve(kind, options = {}) {
  const side = setUp(options);
  const counts = { accepted: 0, ended: 0 };
  const upgrade = (socket, done) => {
    onTestFinished(() => socket.destroy());
    counts.accepted++;
    side.upgrades[kind](socket, (result) => {
      counts.ended++;
      done(result);
    });
  };
  const server = createStreamServer(upgrade, (stream) => {
    const onData = (bytes) => stream.write(Buffer.from(`${bytes} from ${stream.certificateSubject ?? "nobody"}`));
    stream.attach({ onData, onDrain() {}, onClose() {} });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close());
  return { ...side, counts, port: server.address().port };
}

function answerOf(socket) {
  return new Promise((resolve) => {
    socket.on("data", (bytes) => resolve(String(bytes))).on("close", () => resolve("closed"));
    socket.on("error", () => undefined).write("hi");
  }).finally(() => socket.destroy());
}

const askPlain = ({ port }) => answerOf(connect(port, "127.0.0.1"));
const ask = ({ port }, own, options = {}) =>
  answerOf(connectTls({ host: "127.0.0.1", port, ca: root.cert, key: own?.key, cert: own?.cert, ...options }));

async function dial({ upgrades }, { port }, host = "127.0.0.1") {
  const stream = await new Promise((done) => new NodeNetwork(upgrades.peerDial).dial({ host, port }, 10_000, done));
  if (stream instanceof Error) return "closed";
  return new Promise((resolve) => {
    stream.attach({ onData: (bytes) => resolve(String(bytes)), onDrain() {}, onClose: () => resolve("closed") });
    stream.write(Buffer.from("hi"));
  }).finally(() => stream.destroy());
}

describe.each(["TLSv1.2", "TLSv1.3"])("the secure client port, with %s", (maxVersion) => {
  test("knows a client by its subject, written as Java writes it", async () => {
    const own = signed({ O: "Smith, Jones + Söhne", OU: " a=b ", CN: "alice", emailAddress: "a@b" });
    expect(await ask(await serve("secureClient"), own, { maxVersion })).toBe(
      "hi from 1.2.840.113549.1.9.1=#1603614062,CN=alice,OU=\\ a\\=b\\ ,O=Smith\\, Jones \\+ Söhne",
    );
  });

  test("sends its issuer's certificate, and not that of an authority of the same name", async () => {
    const { port } = await serve("secureClient", {
      trusted: [makeAuthority("Root"), root],
      tls: { clientAuth: "none" },
    });
    const socket = connectTls({ host: "127.0.0.1", port, ca: [], rejectUnauthorized: false, maxVersion });
    onTestFinished(() => socket.destroy());
    await once(socket, "secureConnect");
    expect(String(socket.getPeerX509Certificate().issuerCertificate)).toBe(root.cert);
  });

  test.each([
    ["no certificate", undefined, /did not return a certificate/],
    ["an expired certificate", signed("old", { expired: true }), /CN=old is not trusted: certificate has expired/],
    ["a stranger's", makeCertificate("eve", { issuer: makeAuthority("Other") }), /CN=eve is not trusted/],
    [
      "one from an authority of the same name",
      makeCertificate("eve", { issuer: makeAuthority("Root") }),
      /not trusted/,
    ],
    ["one that another client signed", makeCertificate("eve", { issuer: alice }), /CN=eve is not trusted/],
    ["a self-signed one", makeCertificate("eve"), /self-signed/],
  ])("refuses %s in one line", async (_, own, cause) => {
    const server = await serve("secureClient");
    expect(await ask(server, own, { maxVersion })).toBe("closed");
    await waitFor(() => server.counts.ended === 1);
    expect(server.lines).toEqual([expect.stringMatching(cause)]);
  });

  test("clientAuth=want lets in one without a certificate, but not one with a bad one", async () => {
    const server = await serve("secureClient", { tls: { clientAuth: "want" } });
    expect(await ask(server, undefined, { maxVersion })).toBe("hi from nobody");
    expect(await ask(server, alice, { maxVersion })).toBe("hi from CN=alice");
    expect(await ask(server, makeCertificate("alice"), { maxVersion })).toBe("closed");
  });

  test("resumes no session", async () => {
    const { port } = await serve("secureClient");
    const options = { host: "127.0.0.1", port, ca: root.cert, maxVersion };
    const first = connectTls({ ...options, key: alice.key, cert: alice.cert });
    const [[session]] = await Promise.all([once(first, "session"), answerOf(first)]);
    expect(await answerOf(connectTls({ ...options, session }))).toBe("closed");
  });
});

test("clientAuth=none gives nobody an identity", async () => {
  expect(await ask(await serve("secureClient", { tls: { clientAuth: "none" } }), alice)).toBe("hi from nobody");
});

test("any certificate in the trust store ends a chain: an intermediate, or self-signed ones of one name", async () => {
  const middle = makeAuthority("Middle", root);
  const twins = [makeCertificate("twin"), makeCertificate("twin"), makeCertificate("twin")];
  const server = await serve("secureClient", { trusted: [middle, twins[0], twins[1]] });
  const clients = [makeCertificate("bob", { issuer: middle }), alice, ...twins];
  expect(await Promise.all(clients.map((own) => ask(server, own)))).toEqual([
    "hi from CN=bob",
    "closed",
    "hi from CN=twin",
    "hi from CN=twin",
    "closed",
  ]);
});

test("plain text is refused on a secure port, and served on a unified one", async () => {
  const secure = await serve("secureClient", { tls: { portUnification: true } });
  expect(await askPlain(secure)).toBe("closed");
  expect(secure.lines).toEqual([expect.stringContaining("it does not use TLS")]);
  const unified = await serve("client", { tls: { portUnification: true } });
  expect(await askPlain(unified)).toBe("hi from nobody");
  expect(await ask(unified, alice)).toBe("hi from CN=alice");
  expect(await ask(unified, makeCertificate("eve"))).toBe("closed");
});

test.each(["secureClient", "peerAccept"])("probes of %s cost no line, and a silent one is dropped", async (kind) => {
  const server = await serve(kind, { config: { handshakeTimeoutMs: 100 } });
  const probe = () => connect(server.port, "127.0.0.1").on("error", () => undefined);
  const [closing, resetting, silent, stalled] = [probe(), probe(), probe(), probe()];
  closing.end();
  resetting.on("connect", () => resetting.resetAndDestroy());
  stalled.write(Buffer.of(0x16, 3, 1));
  await Promise.all([silent, stalled].map((socket) => once(socket.resume(), "close")));
  await waitFor(() => server.counts.ended === server.counts.accepted);
  expect(server.lines).toEqual([]);
});

test("handshakes under way count towards maxClientCnxns", async () => {
  const server = await serve("secureClient", { config: { maxClientConnections: 1 } });
  const idle = connect(server.port, "127.0.0.1");
  await waitFor(() => server.counts.accepted === 1);
  expect(await ask(server, alice)).toBe("closed");
  idle.destroy();
  await waitFor(() => server.counts.ended === 2);
  expect(await ask(server, alice)).toBe("hi from CN=alice");
});

test("protocols and cipher suites are limited as set", async () => {
  const modern = await serve("secureClient", { tls: { protocols: ["TLSv1.3"] } });
  expect(await ask(modern, alice, { maxVersion: "TLSv1.2" })).toBe("closed");
  const narrow = await serve("secureClient", { tls: { cipherSuites: ["TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384"] } });
  expect(await ask(narrow, alice)).toBe("hi from CN=alice");
  expect(await ask(narrow, alice, { minVersion: "TLSv1.3" })).toBe("closed");
  expect(await ask(narrow, alice, { ciphers: "ECDHE-ECDSA-AES128-GCM-SHA256", maxVersion: "TLSv1.2" })).toBe("closed");
});

test("changed stores are reloaded, and a broken one leaves the old in use", async () => {
  const server = await serve("secureClient", { tls: { reload: true } });
  expect(await ask(server, alice)).toBe("hi from CN=alice");
  writeFileSync(server.keyFile, "half a fi");
  await waitFor(() => server.lines.some((line) => line.includes("Could not reload") && line.includes(server.keyFile)));
  expect(await ask(server, alice)).toBe("hi from CN=alice");
  const issuer = makeAuthority("Next");
  writeStores(server.stem, "ssl", makeCertificate("server", { issuer }), [issuer]);
  await waitFor(async () => (await ask(server, makeCertificate("bob", { issuer }), { ca: issuer.cert })) !== "closed");
  expect(await ask(server, alice, { ca: issuer.cert })).toBe("closed");
});

describe("between servers", () => {
  const elsewhere = signed("localhost", { names: ["elsewhere.example"] });

  test.each([
    ["an address", signed("a", { names: ["127.0.0.1"] }), "127.0.0.1"],
    ["a name", signed("a", { names: ["localhost"] }), "localhost"],
    ["the name that the address has", signed("a", { names: ["localhost"] }), "127.0.0.1"],
    ["a common name alone", signed("localhost", { names: [] }), "localhost"],
  ])("a certificate may hold %s", async (_, own, host) => {
    expect(await dial(setUp({ own }), await serve("peerAccept", { own }), host)).toMatch(/^hi from CN=/);
  });

  test.each([
    ["another host's", elsewhere, {}, /does not name its host 127.0.0.1/],
    [
      "a name's, without reverse lookups",
      signed("a", { names: ["localhost"] }),
      { allowReverseDnsLookup: false },
      /name/,
    ],
    ["a stranger's", makeCertificate("eve"), {}, /not trusted/],
    ["an expired", signed("old", { expired: true }), {}, /has expired/],
  ])("each side refuses %s certificate, in one line however often", async (_, own, tls, cause) => {
    const [listener, badDialler] = [await serve("peerAccept", { tls }), setUp({ own })];
    const [badListener, dialler] = [await serve("peerAccept", { own }), setUp({ tls })];
    for (let round = 0; round < 2; round++) {
      expect([await dial(badDialler, listener), await dial(dialler, badListener)]).toEqual(["closed", "closed"]);
    }
    expect([listener.lines, dialler.lines]).toEqual([[expect.stringMatching(cause)], [expect.stringMatching(cause)]]);
  });

  test.each(["zk-1.zk.svc", "*.zk.svc"])("a member's certificate for %s needs no lookup", async (name) => {
    const dialler = setUp({ own: signed("a", { names: [name] }) });
    const hosts = ["0.0.0.0", "zk-1.other.svc"];
    const listener = await serve("peerAccept", { hosts, tls: { allowReverseDnsLookup: false } });
    expect(await dial(dialler, listener)).toBe("closed");
    expect(listener.lines).toEqual([expect.stringContaining("nor the host of any server.N line")]);
    hosts.push("zk-1.zk.svc");
    expect(await dial(dialler, listener)).toBe("hi from CN=a");
  });

  test("the check of names can be turned off", async () => {
    const options = { own: elsewhere, tls: { verifyServerHostname: false, verifyClientHostname: false } };
    expect(await dial(setUp(options), await serve("peerAccept", options))).toBe("hi from CN=localhost");
  });

  test("port unification lets an ensemble turn TLS on one server at a time", async () => {
    const halfway = { sslQuorum: false, tls: { portUnification: true } };
    const unified = await serve("peerAccept", halfway);
    expect(await dial(setUp(halfway), unified)).toBe("hi from nobody");
    expect(await dial(setUp(), unified)).toBe("hi from CN=server");
    expect(await dial(setUp(halfway), await serve("peerAccept"))).toBe("closed");
  });
});

test("TLS without a key store stops the start, and an expired certificate of our own is pointed out", () => {
  expect(() => setUp({ tls: { keyStore: undefined } })).toThrow("ssl.keyStore.location is not set");
  expect(setUp({ own: signed("old", { expired: true }) }).lines[0]).toContain("certificate has expired");
});
