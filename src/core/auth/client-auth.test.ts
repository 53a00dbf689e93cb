import { describe, expect, test } from "vitest";
import { SimRandom } from "../../../test/sim/random.ts";
import { Code } from "../../protocol/codes.ts";
import { DigestMd5Client } from "../../protocol/digest-md5.ts";
import { defaultConfig } from "../config/config.ts";
import { defaultSecurity } from "../config/read-security.ts";
import { ClientAuth, MAX_IDENTITIES, MAX_IDENTITY_CHARACTERS } from "./client-auth.ts";

/** Of super:test, as in kazoo's test harness. */
const SUPER_DIGEST = "super:D/InIHSb7yEEbrWz8b9l71RjZJU=";

function connect(security = {}, stream = {}, credentials = { clients: new Map([["bob", "hunter2"]]) }) {
  const schemes = new Set(["ip", "digest", "sasl", "x509", "ensemble"]);
  const config = defaultConfig({ superDigest: SUPER_DIGEST, security: defaultSecurity({ schemes, ...security }) });
  const lines = [];
  const ports = { random: new SimRandom(1), log: { warn: (_, { cause }) => lines.push(cause) } };
  const auth = new ClientAuth(config, credentials, { remote: { host: "::1" }, ...stream }, ports);
  return {
    auth,
    lines,
    held: () => auth.identities.map(({ scheme, id }) => `${scheme}:${id}`).slice(1),
    add: (scheme, text) => auth.add(scheme, text === null ? null : Buffer.from(text)),
    sasl: (password) =>
      auth.saslStep(new DigestMd5Client("bob", password, ports.random).step(auth.saslStep(null).token)),
  };
}

test("a connection starts with its address, and its certificate's subject", () => {
  expect(connect().auth.identities).toEqual([{ scheme: "ip", id: "0:0:0:0:0:0:0:1" }]);
  const security = { x509SuperUser: "CN=root" };
  expect(connect(security, { certificateSubject: "CN=a" }).held()).toEqual(["x509:CN=a"]);
  expect(connect(security, { certificateSubject: "CN=root" }).held()).toEqual(["x509:CN=root", "super:"]);
});

test("a digest is added once, to a new list, and only the right one makes a super user", () => {
  const { auth, add, held } = connect();
  const before = auth.identities;
  for (const credential of ["super:wrong", "super:wrong"]) expect(add("digest", credential)).toBe(true);
  expect([before.length, held().length]).toEqual([1, 1]);
  add("digest", "super:test");
  expect(held().slice(1)).toEqual([`digest:${SUPER_DIGEST}`, "super:"]);
});

test.each([
  ["ip", "10.0.0.1", true],
  ["ensemble", "ours", true],
  ["ensemble", "", true],
  ["ensemble", "theirs", false],
  ["digest", null, false],
  ["x509", "CN=root", false],
  ["sasl", "bob", false],
  ["super", "", false],
  ["world", "anyone", false],
])("an auth packet of %s with %j gives no identity", (scheme, credential, isAccepted) => {
  const { add, held, lines } = connect({ ensembleNames: ["ours"] });
  expect([add(scheme, credential), held(), lines.length]).toEqual([isAccepted, [], isAccepted ? 0 : 1]);
});

test("digests can be turned off, and are bounded in count and size", () => {
  expect(connect({ schemes: new Set(["ip"]) }).add("digest", "super:test")).toBe(false);
  expect(connect().add("digest", "u".repeat(MAX_IDENTITY_CHARACTERS))).toBe(false);
  const { auth, add } = connect();
  for (let user = 1; user < MAX_IDENTITIES; user++) add("digest", `${user}:pw`);
  expect([auth.identities.length, add("digest", "more:pw"), add("digest", "1:pw")]).toEqual([1000, false, true]);
});

describe("SASL", () => {
  test("gives an identity, and admits where only it does", () => {
    const { auth, add, sasl, held } = connect({ requiredSchemes: ["sasl"], saslSuperUsers: ["bob"] });
    add("digest", "bob:hunter2");
    expect(auth.isAdmitted).toBe(false);
    expect(sasl("hunter2")).toMatchObject({ code: Code.Ok, close: false });
    expect([auth.isAdmitted, held().slice(1)]).toEqual([true, ["sasl:bob", "super:"]]);
  });

  test.each([
    [{}, Code.AuthFailed, true],
    [{ allowSaslFailedClients: true }, Code.Ok, false],
    [{ allowSaslFailedClients: true, requiredSchemes: ["sasl"] }, Code.SessionClosedRequireAuth, true],
  ])("with a wrong password gives none, and one line: %j", (security, code, close) => {
    const { auth, sasl, held, lines } = connect(security);
    expect(sasl("hunter3")).toEqual({ code, close, token: null });
    auth.saslStep(null);
    expect([held(), lines]).toEqual([[], ["wrong password for user bob"]]);
  });

  test("gets no challenge from a server without passwords", () => {
    const { auth, lines } = connect({}, {}, {});
    expect([auth.saslStep(null).token, lines]).toEqual([null, ["this server has no JAAS section Server"]]);
  });
});
