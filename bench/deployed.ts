/** What production has and loopback lacks: TLS, grants, and distance between the members. */

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { LOOPBACK } from "../src/testing/free-ports.ts";
import type { Settings } from "../src/testing/local-ensemble.ts";
import { makeAuthority, makeCertificate, writeStores } from "../test/support/certificates.ts";
import { DISTANCE_SCENARIOS } from "./distance.ts";
import { READ_GRANTED } from "./grants.ts";
import type { Ensemble, Figures, LoadOptions, Rig, Scenario } from "./rig.ts";
import { PIPELINED, rates } from "./scenarios.ts";
import type { Server } from "./servers.ts";

/** Three servers with mutual TLS for clients and between members. `use` is given the file of a client's key. */
function withTls(rig: Rig, use: (ensemble: Ensemble, tls: string) => Promise<Figures>): Promise<Figures> {
  const issuer = makeAuthority("Benchmark CA");
  const keysOf = (member: Server, prefix: string): Settings => ({
    ...writeStores(member.configFile + prefix, prefix, makeCertificate(`server ${member.id}`, { issuer }), [issuer]),
    [`${prefix}.protocol`]: "TLSv1.3",
    [`${prefix}.enabledProtocols`]: "TLSv1.3",
    [`${prefix}.ciphersuites`]: "TLS_AES_128_GCM_SHA256",
  });
  const settingsOf = (member: Server): Settings => ({
    secureClientPort: member.ports.secure,
    secureClientPortAddress: LOOPBACK,
    serverCnxnFactory: "org.apache.zookeeper.server.NettyServerCnxnFactory",
    sslQuorum: true,
    // So that a slow reconnect gives a figure, and not expired sessions.
    maxSessionTimeout: 120_000,
    ...keysOf(member, "ssl"),
    ...keysOf(member, "ssl.quorum"),
  });
  return rig.withEnsemble({ servers: 3, settingsOf }, (ensemble) => {
    const file = join(ensemble.directory, "client.pem");
    const { key, cert } = makeCertificate("client", { issuer });
    writeFileSync(file, key + cert);
    return use(ensemble, file);
  });
}

function tlsThroughput(shape: LoadOptions): Scenario {
  return { run: (rig) => withTls(rig, (ensemble, tls) => rates(rig, ensemble, { ...shape, tls })) };
}

function reconnect(rig: Rig, connections: number): Promise<Figures> {
  return withTls(rig, async (ensemble, tls) => {
    const { members } = ensemble;
    const epoch = async () => Number(BigInt(await (await ensemble.settle()).leader.srvr("Zxid")) >> 32n);
    const to = members.map((_, index) => ensemble.member(((index + 1) % members.length) + 1).ports.secure).join(",");
    const move = (connections: number) => rig.load("reconnect", members, { connections, tls, to });
    await ensemble.settle();
    await rig.load("fill", members);
    // In small crowds, so that the warm-up ends on time.
    const warmAtMs = performance.now() + 1000 * rig.durations.warmup;
    while (performance.now() < warmAtMs) await move(Math.ceil(connections / 10));
    const epochBefore = await epoch();
    const result = await move(connections);
    return {
      "all served ms": result.max_ms,
      "half served ms": result.p50_ms,
      elections: (await epoch()) - epochBefore,
      "dials that failed": result.redials,
      "generator CPU ms": 1000 * result.generator_cpu_seconds,
      "RSS MiB": ensemble.largestRssMib(),
    };
  });
}

export const DEPLOYED_SCENARIOS: Readonly<Record<string, Scenario>> = {
  "write-tls": tlsThroughput(PIPELINED),
  "read-tls": tlsThroughput({ ...PIPELINED, "read-percent": 100 }),
  "read-granted": READ_GRANTED,
  reconnect: { size: { of: "clients", usual: 5000 }, run: reconnect },
  ...DISTANCE_SCENARIOS,
};
