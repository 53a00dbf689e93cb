/** TLS on the admin and metrics ports, what the metrics hold, and what `zabra check` makes of certificates. */

import { once } from "node:events";
import { get as getPlain } from "node:http";
import { get as getSecure } from "node:https";
import { connect } from "node:net";
import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { makeAuthority, makeCertificate, writeStores } from "../support/certificates.ts";
import { prepareEnsemble } from "../support/ensembles.ts";
import { zabra } from "../support/run.ts";
import { authority, clientTls, issue, quorumTls, tlsOf } from "../support/security.ts";
import type { TestServer } from "../support/servers.ts";

const PROMETHEUS = {
  "metricsProvider.className": "org.apache.zookeeper.metrics.prometheus.PrometheusMetricsProvider",
  "metricsProvider.httpHost": "127.0.0.1",
};
const [ANONYMOUS, KNOWN, STRANGER] = [undefined, issue("scraper"), makeCertificate("stranger")].map((own) =>
  tlsOf(own),
);

/** The body, or "refused". Without `tls` it asks in plain HTTP. */
function ask(port: number, path: string, tls?: object) {
  return new Promise<string>((resolve) => {
    const options = { host: "127.0.0.1", port, path, agent: false, ...tls };
    (tls ? getSecure : getPlain)(options, (reply) => resolve(text(reply))).on("error", () => resolve("refused"));
  });
}

/** Who is served: plain HTTP, and HTTPS with no certificate, a trusted one and a stranger's. */
async function served(port: number, path: string) {
  const answers = await Promise.all([undefined, ANONYMOUS, KNOWN, STRANGER].map((tls) => ask(port, path, tls)));
  return answers.map((answer) => /"command" ?: ?"ruok"|^znode_count \d/m.test(answer) || answer);
}

const storesOf = (server: TestServer, prefix) =>
  writeStores(`${server.configFile}-https`, prefix, issue("server"), [authority]);

test.each([
  [{ "admin.forceHttps": true }, ["refused", true, true, true]],
  [{ "admin.portUnification": true }, [true, true, true, true]],
  [{ "admin.forceHttps": true, "admin.needClientAuth": true }, ["refused", "refused", true, "refused"]],
])("the admin port with %j", async (settings, expected) => {
  const ensemble = await prepareEnsemble({
    settings: (server) => ({ "admin.enableServer": true, ...storesOf(server, "ssl.quorum"), ...settings }),
  });
  await ensemble.start();
  const server = ensemble.member(1);
  // One that never speaks holds up neither the others nor the stop.
  const silent = connect(server.ports.admin, "127.0.0.1").resume();
  expect(await served(server.ports.admin, "/commands/ruok")).toEqual(expected);
  expect(await ask(server.ports.admin, "/", KNOWN)).toContain("<html");
  await Promise.all([once(silent, "close"), server.stop()]);
});

test("metrics are served over HTTPS, with quantiles and quota refusals, and in plain only if that port is set too", async () => {
  const ensemble = await prepareEnsemble({
    settings: (server) => ({
      ...PROMETHEUS,
      ...storesOf(server, "metricsProvider.ssl"),
      "metricsProvider.httpsPort": server.ports.secure,
      "metricsProvider.httpPort": undefined,
      enforceQuota: true,
    }),
  });
  await ensemble.start();
  const server = ensemble.member(1);
  const { secure, admin: plain } = server.ports;
  expect(await served(secure, "/metrics")).toEqual(["refused", "refused", true, "refused"]);
  expect(server.log()).not.toContain("url=http://");

  const client = await server.connect();
  for (const path of ['/a"b', '/zookeeper/quota/a"b']) await client.create(path);
  await client.create('/zookeeper/quota/a"b/zookeeper_limits', "count=-1,bytes=-1=;countHardLimit=1");
  await client.create('/zookeeper/quota/a"b/zookeeper_stats', "count=0,bytes=0");
  for (const name of ["x", "y"]) await expect(client.create(`/a"b/${name}`)).rejects.toThrow("QuotaExceeded");
  const metrics = await ask(secure, "/metrics", KNOWN);
  expect(metrics).toContain('\nquota_exceeded_error_per_namespace{key="a\\"b"} 2\n');
  for (const name of ["updatelatency", "fsynctime"])
    expect(metrics).toMatch(new RegExp(`^${name}{quantile="0.99"} [\\d.]+$`, "m"));
  expect(metrics).toContain('\nsnapshottime{quantile="0.5"} ');
  expect(await server.mntr()).toMatchObject({
    'zk_a"b_quota_exceeded_error_per_namespace': "2",
    zk_p99_updatelatency: expect.stringMatching(/^\d+$/),
  });

  server.configure({ "metricsProvider.httpPort": plain, "metricsProvider.ssl.need.client.auth": false });
  await server.restart();
  expect(await served(secure, "/metrics")).toEqual(["refused", true, true, "refused"]);
  expect(await served(plain, "/metrics")).toEqual([true, "refused", "refused", "refused"]);
});

const lapsed = makeCertificate("Lapsed CA", { authority: true, expired: true });
const named = (...names: string[]) => issue("member", { names });

test.each([
  ["a good certificate", issue("member"), [authority], {}, undefined],
  ["an expired authority alone", issue("member", { issuer: lapsed }), [lapsed], {}, /trustStore.location: every cert/],
  [
    "an expired authority",
    issue("member", { issuer: lapsed }),
    [lapsed, authority],
    {},
    /renewed one in ssl.quorum.trustS/,
  ],
  ["an expired certificate", issue("member", { expired: true }), [authority], {}, /Renew it in ssl.quorum.keyStore/],
  ["another authority", issue("member"), [makeAuthority("Other")], {}, /must be valid, and in ssl.quorum.trustStore/],
  ["a certificate for servers only", issue("member", { serverOnly: true }), [authority], {}, /clientAuth=none/],
  [
    "that with the setting",
    issue("member", { serverOnly: true }),
    [authority],
    { "ssl.quorum.clientAuth": "none" },
    undefined,
  ],
  ["no host's name", named(), [authority], {}, /not name its host 127.0.0.1.*ssl.quorum.hostnameVerification=false/],
  ["that with the setting", named(), [authority], { "ssl.quorum.hostnameVerification": false }, undefined],
])("`check` passes a member only if its peers take it: %s", async (_, own, trusted, settings, cause) => {
  const ensemble = await prepareEnsemble({
    servers: 2,
    settings: (server) => ({
      ...quorumTls(server),
      ...writeStores(`${server.configFile}-quorum`, "ssl.quorum", own, trusted),
      ...settings,
    }),
  });
  const server = ensemble.member(1);
  const { code, stderr } = await zabra(["check", server.configFile]);
  expect([code, stderr]).toEqual(cause ? [1, expect.stringMatching(cause)] : [0, ""]);
  await Promise.all(ensemble.members.map((each) => each.start()));
  if (!cause) await ensemble.waitForLeader();
  else await expect.poll(() => server.log(), { timeout: 30_000 }).toMatch(/its certificate CN=member/);
});

test("`check` reads the stores of the client and HTTP ports too", async () => {
  const ensemble = await prepareEnsemble({
    settings: (server) => ({
      ...clientTls(server, issue("server"), [lapsed]),
      "admin.enableServer": true,
      "admin.forceHttps": true,
      "ssl.quorum.keyStore.location": "/nowhere.pem",
    }),
  });
  const { stdout } = await zabra(["check", ensemble.member(1).configFile]);
  expect(stdout).toMatch(/^Refused: ssl.trustStore.location: every certificate in it has expired/m);
  expect(stdout).toMatch(/^Refused: \/nowhere.pem \(ssl.quorum.keyStore.location\)/m);
});
