import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { SimClock } from "../../../test/sim/clock.ts";
import { SimDisk } from "../../../test/sim/disk.ts";
import { SimRandom } from "../../../test/sim/random.ts";
import { FatalError } from "../../base/assert.ts";
import { defaultConfig } from "../config/config.ts";
import { defaultSecurity } from "../config/read-security.ts";
import { loadCredentials, NO_CREDENTIALS } from "./credentials.ts";
import { parseJaas } from "./jaas.ts";
import { sectionOf } from "./login-sections.ts";

const FILE = "/etc/jaas.conf";
const DIGEST = "org.apache.zookeeper.server.auth.DigestLoginModule required";
const KERBEROS = 'com.sun.security.auth.module.Krb5LoginModule required useKeyTab=true keyTab="/k"';
const SAMPLE = `// Clients
Server {
  ${DIGEST} /* two
  users */ user_super="a;b//c"
  user_bob='p\\"\\\\\\101\\t' ;
};
QuorumServer { ${DIGEST} user_peer=plain; };
QuorumLearner { ${DIGEST} username="peer" password="plain"; };
`;
const quorumSasl = { ...defaultSecurity().quorumSasl, enabled: true };

function load(text, security = {}) {
  const disk = new SimDisk(new SimClock(), new SimRandom(1));
  disk.writeFile(FILE, text);
  const config = defaultConfig({ membership: {}, security: defaultSecurity({ jaasFile: FILE, ...security }) });
  return loadCredentials(config, disk);
}

describe("credentials", () => {
  test.each([SAMPLE, `\ufeff${SAMPLE.replaceAll("\n", " \r\n")}`])("come from the three sections (%#)", (text) => {
    expect(load(text, { quorumSasl })).toEqual({
      clients: new Map([
        ["super", "a;b//c"],
        ["bob", 'p"\\A\t'],
      ]),
      peers: new Map([["peer", "plain"]]),
      own: { user: "peer", password: "plain" },
    });
  });

  test.each(["", " \n// nothing\n", "Server {};", `KafkaServer { ${KERBEROS}; };`])("are none in %j", (text) => {
    expect(load(text)).toEqual(NO_CREDENTIALS);
  });

  test("follow the settings for the section's name and the super user's password", () => {
    expect(load(SAMPLE, { saslServerContext: "QuorumServer" }).clients.get("peer")).toBe("plain");
    expect(load(SAMPLE, { saslSuperPassword: "other" }).clients.get("super")).toBe("other");
  });

  test.each([
    [`Server { ${KERBEROS}; };`, {}, "section Server: a keyTab needs a principal"],
    [`QuorumServer { ${KERBEROS} principal="a/b"; };`, { quorumSasl }, "section QuorumServer: there is no keyTab /k"],
    [`Server { ${KERBEROS} useKeyTab=false; };`, {}, "needs useKeyTab=true or useTicketCache=true"],
    [`Server { ${KERBEROS} useTicketCache=true; };`, {}, "checking tickets needs useKeyTab=true"],
    [`Server { ${KERBEROS}; };`, { kerberos: { javaOnlyFlag: "java.security.krb5.kdc" } }, "KDC in krb5.conf"],
    [`Server { ${KERBEROS}; };`, { kerberos: { configFile: "/krb5.conf" } }, "/krb5.conf: there is no such file"],
    ["", { quorumSasl }, "needs a section QuorumServer"],
    [SAMPLE.replace("password=", "pass="), { quorumSasl }, "a section QuorumLearner with a username and a password"],
    ["", { quorumSasl, jaasFile: undefined }, "needs a JAAS file"],
    ["", { jaasFile: "/missing" }, "/missing: there is no such file"],
    [`Server { ${DIGEST} user_a="\${secret}"; };`, {}, "user_a refers to a Java property"],
    [`Server {\n${DIGEST}\nuser_a="secret"\n};`, {}, `${FILE}: line 4: expected an option or ;`],
    [`Server {\n${DIGEST}\nuser_a="secret;\n};`, {}, "line 3: expected a value in quotes"],
    [`Server { ${DIGEST}; }\n`, {}, "line 1: expected ; after }"],
    ['Server { Module user_a="secret"; };', {}, "expected required, requisite"],
    ["Server {};\nServer {};", {}, "line 2: there is already a section of this name"],
  ])("stop the start, and show no password: %j", (text, security, message) => {
    expect(() => load(text, security)).toThrow(FatalError);
    expect(() => load(text, security)).toThrow(message);
    expect(() => load(text, security)).not.toThrow("secret");
  });
});

test("any quoted password comes back as it was written", () => {
  const property = fc.property(fc.string({ unit: "binary" }), (password) => {
    const quoted = password.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n").replaceAll("\r", "\\r");
    expect(parseJaas(`S { M optional k="${quoted}"; };`, FILE).get("S")[0].options.get("k")).toBe(password);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test("a mutated file parses, or gives an error with its line", () => {
  const mutation = fc.string({ unit: fc.constantFrom(..."{};=\"'\\/*\n a"), maxLength: 3 });
  const property = fc.property(fc.nat(SAMPLE.length), fc.nat(20), mutation, (at, cut, text) => {
    try {
      parseJaas(SAMPLE.slice(0, at) + text + SAMPLE.slice(at + cut), FILE);
    } catch (error) {
      expect(error.message).toMatch(/^\/etc\/jaas.conf: line \d+: /);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 1000 });
});

test("the largest file is judged too, however many quotes or properties it leaves open", () => {
  expect(() => parseJaas('"\\'.repeat(500_000), FILE)).toThrow("line 1: expected a section's name");
  const sections = parseJaas(`S { M optional k="${"${".repeat(500_000)}"; };`, FILE);
  expect(sectionOf(sections, "S", FILE).options.get("k")).toHaveLength(1_000_000);
});
