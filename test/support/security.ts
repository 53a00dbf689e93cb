/** Secured servers for tests: their certificates, JAAS files and settings. */

import { writeFileSync } from "node:fs";
import { type ConnectOptions, connect } from "../../src/client/index.ts";
import { type Certificate, makeAuthority, makeCertificate, writeStores } from "./certificates.ts";
import type { TestServer } from "./servers.ts";

export const authority = makeAuthority("Test CA");
export const issue = (subject: Parameters<typeof makeCertificate>[0], options = {}) =>
  makeCertificate(subject, { issuer: authority, ...options });

export const DIGEST_MODULE = "org.apache.zookeeper.server.auth.DigestLoginModule required";
export const SASL_PROVIDER = { "authProvider.1": "org.apache.zookeeper.server.auth.SASLAuthenticationProvider" };

/** Clients are bob and admin, with the passwords bob-secret and admin-secret. */
export function useJaas(server: TestServer, peerPassword = "peer-secret") {
  const file = `${server.configFile}.jaas`;
  writeFileSync(
    file,
    `Server { ${DIGEST_MODULE} user_bob="bob-secret" user_admin="admin-secret"; };
     QuorumServer { ${DIGEST_MODULE} user_peer="${peerPassword}"; };
     QuorumLearner { ${DIGEST_MODULE} username="peer" password="${peerPassword}"; };`,
  );
  // ZooKeeper 3.9 uses neither DIGEST-MD5 nor its check of peers' names in FIPS mode, which is its default.
  server.jvmFlags = [`-Djava.security.auth.login.config=${file}`, "-Dzookeeper.fips-mode=false"];
  return file;
}

export function clientTls(server: TestServer, own = issue("server"), trusted = [authority]) {
  return {
    secureClientPort: server.ports.secure,
    secureClientPortAddress: "127.0.0.1",
    serverCnxnFactory: "org.apache.zookeeper.server.NettyServerCnxnFactory",
    ...writeStores(`${server.configFile}-client`, "ssl", own, trusted),
  };
}

export function quorumTls(server: TestServer, own = issue(`server ${server.id}`)) {
  return { sslQuorum: true, ...writeStores(`${server.configFile}-quorum`, "ssl.quorum", own, [authority]) };
}

export function quorumSasl(server: TestServer, password?: string) {
  useJaas(server, password);
  return {
    "quorum.auth.enableSasl": true,
    "quorum.auth.learnerRequireSasl": true,
    "quorum.auth.serverRequireSasl": true,
  };
}

export function tlsOf(own: Certificate | undefined, trusted = authority) {
  return { ca: trusted.cert, key: own?.key, cert: own?.cert };
}

/** The identities that our client has on this port, as sorted `scheme:user` texts. */
export async function whoAmI(port: number, options: ConnectOptions) {
  const client = await connect(`127.0.0.1:${port}`, options);
  try {
    return (await client.whoAmI()).map(({ scheme, user }) => `${scheme}:${user}`).sort();
  } finally {
    await client.close();
  }
}
