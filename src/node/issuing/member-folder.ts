import { X509Certificate } from "node:crypto";
import { join } from "node:path";
import { FatalError, orFatal } from "../../base/assert.ts";
import { addressText } from "../../client/connect-string.ts";
import { jaasModulesOf, type MemberSecrets } from "../../core/auth/member-secrets.ts";
import { readTextFile, replaceTextFile } from "../../core/config/files.ts";
import { isLoopback, isWildcard, parseHost } from "../../core/config/hosts.ts";
import { nodeDisk } from "../ports/disk.ts";
import type { Authority } from "./authority.ts";
import { propertyLines } from "./profile-file.ts";

const USUAL_PORTS = { client: 2181, quorum: 2888, election: 3888, admin: 8080, metrics: 7000 };

/** Where a member listens. */
export interface Place {
  readonly id: number;
  readonly host: string;
  readonly ports: Readonly<typeof USUAL_PORTS>;
  readonly observer?: boolean;
}

/** What all members of one ensemble have in common, apart from the list. */
export interface SharedSecrets extends MemberSecrets {
  /** The operators' subject. */
  readonly operator: string;
  /** The authorities that members trust, as PEM. */
  readonly trusted: string;
}

/** `host` has ZooKeeper's usual ports. `host:port` takes clients at that port, and uses the four after it too. */
export function parsePlace(id: number, text: string): Place {
  const [, name = "", digits] = /^(\[.*\]|[^:]*)(?::(\d+))?$/.exec(text.trim()) ?? [];
  const host = parseHost(name);
  const port = Number(digits);
  // An IPv6 zone means nothing on another host, and no certificate can name it.
  if (host === undefined || isWildcard(host) || !/^[\w:][^%]*$/.test(host) || port < 1 || port > 65_531) {
    throw new FatalError(`${JSON.stringify(text)} is not a member's host, or host:port with a port from 1 to 65531`);
  }
  const ports = { client: port, quorum: port + 1, election: port + 2, admin: port + 3, metrics: port + 4 };
  return { id, host, ports: digits === undefined ? USUAL_PORTS : ports };
}

export function clientAddressOf({ host, ports }: Place): string {
  return addressText({ host, port: ports.client });
}

/** The whole `server.N` line. */
export function serverLineOf({ id, host, ports, observer }: Place): string {
  const role = observer ? "observer" : "participant";
  return `server.${id}=${addressText({ host, port: ports.quorum })}:${ports.election}:${role};${ports.client}`;
}

/** All that a member needs, in a folder that can be copied anywhere. Its zoo.cfg is written last. */
export function writeMemberFolder(
  folder: string,
  place: Place,
  serverLines: readonly string[],
  authority: Authority,
  secrets: SharedSecrets,
  days?: number,
): void {
  const hosts = [...new Set([place.host, "localhost", "127.0.0.1"])];
  const { server, learner } = jaasModulesOf(secrets);
  const files = {
    "data/myid": `${place.id}\n`,
    "member.pem": authority.issue({ CN: `server.${place.id}`, OU: "members" }, hosts, days).pem,
    "trusted.pem": secrets.trusted,
    "jaas.conf": `QuorumServer { ${server} };\nQuorumLearner { ${learner} };\n`,
    "zoo.cfg": [...settingsOf(place, secrets.operator).map(propertyLines), `${serverLines.join("\n")}\n`].join("\n"),
  };
  orFatal(`Cannot make ${folder}`, () => nodeDisk.makeDirectory(join(folder, "data")));
  for (const [name, text] of Object.entries(files)) replaceTextFile(nodeDisk, join(folder, name), text);
}

/** Whether a server that starts from a folder of earlier days would be let in, and knows of all these `voters`. */
export function isFolderCurrent(
  folder: string,
  voters: readonly number[],
  authority: Authority,
  { accepted, user }: MemberSecrets,
): boolean {
  const read = (name: string): string => readTextFile(nodeDisk, join(folder, name));
  // Once a server has seen a change of members, it keeps them in another file.
  const listed = [...read("zoo.cfg").matchAll(/^\s*server\.(\d+)/gm)].map(([, id]) => Number(id));
  return (
    (listed.length === 0 || voters.every((id) => listed.includes(id))) &&
    read("jaas.conf").includes(JSON.stringify(accepted[user])) &&
    authority.hasIssued(orFatal(folder, () => new X509Certificate(read("member.pem"))))
  );
}

/** In groups, for a reader of the file. */
export function settingsOf({ host, ports }: Place, operator: string): Parameters<typeof propertyLines>[0][] {
  const onlyAddress = isLoopback(host) ? host : undefined;
  const stores = (prefix: string) => ({
    [`${prefix}.keyStore.location`]: "member.pem",
    [`${prefix}.trustStore.location`]: "trusted.pem",
  });
  return [
    {
      pathsFromThisFile: true,
      dataDir: "data",
      tickTime: 2000,
      initLimit: 10,
      syncLimit: 5,
      reconfigEnabled: true,
      standaloneEnabled: false,
      "autopurge.purgeInterval": 1,
      "audit.enable": true,
      "4lw.commands.whitelist": "*",
    },
    {
      secureClientPort: ports.client,
      secureClientPortAddress: onlyAddress,
      ...stores("ssl"),
      "client.certReload": true,
      // A client may have a password in place of a certificate.
      "ssl.clientAuth": "want",
      "authProvider.sasl": "org.apache.zookeeper.server.auth.SASLAuthenticationProvider",
      "enforce.auth.enabled": true,
      "enforce.auth.schemes": "x509,sasl",
      "X509AuthenticationProvider.superUser": operator,
      requireGrants: true,
    },
    {
      sslQuorum: true,
      // A host's own name often leads to its loopback, or to an address that only a NAT has.
      quorumListenOnAllIPs: onlyAddress === undefined,
      ...stores("ssl.quorum"),
      sslQuorumReloadCertFiles: true,
      "java.security.auth.login.config": "jaas.conf",
      "quorum.auth.enableSasl": true,
      "quorum.auth.learnerRequireSasl": true,
      "quorum.auth.serverRequireSasl": true,
    },
    {
      "admin.serverPort": ports.admin,
      "admin.serverAddress": onlyAddress,
      "metricsProvider.className": "org.apache.zookeeper.metrics.prometheus.PrometheusMetricsProvider",
      "metricsProvider.httpPort": ports.metrics,
      "metricsProvider.httpHost": onlyAddress,
    },
  ];
}
