import { subscribe, unsubscribe } from "node:diagnostics_channel";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, onTestFinished } from "vitest";
import { acl, type Client, type ConnectOptions, connect, type Diagnostics } from "../../../src/client/index.ts";
import { Ensemble } from "../../../src/testing/ensemble.ts";
import { makeAuthority, makeCertificate, writeStores } from "../certificates.ts";
import { type Kind, prepareServers, type TestEnsemble } from "../servers.ts";
import { waitFor } from "../wait.ts";
import { Relay } from "./relay.ts";

export const DIGEST_MODULE = "org.apache.zookeeper.server.auth.DigestLoginModule";

const SETTINGS = {
  maxClientCnxns: 0,
  reconfigEnabled: true,
  "authProvider.1": "org.apache.zookeeper.server.auth.SASLAuthenticationProvider",
};
const FLAGS = [
  "-Dzookeeper.extendedTypesEnabled=true",
  "-Dreadonlymode.enabled=true",
  `-Dzookeeper.DigestAuthenticationProvider.superDigest=${acl.digest("super", "secret").id}`,
];

/** Three servers for a whole file, the first with TLS too, and clients that each test gets under a root of its own. */
export class Fixture {
  servers!: TestEnsemble;
  control!: Ensemble;
  readonly authority = makeAuthority("authority");
  private roots = 0;

  constructor(kind: Kind) {
    beforeAll(async () => {
      this.servers = await prepareServers({ servers: [kind, kind, kind], settings: SETTINGS });
      const { directory, members } = this.servers;
      const jaas = join(directory, "server.jaas");
      writeFileSync(jaas, `Server { ${DIGEST_MODULE} required user_ann="secret"; };`);
      // ZooKeeper 3.9.6 takes no DIGEST-MD5 in FIPS mode, which is its default.
      const sasl = [`-Djava.security.auth.login.config=${jaas}`, "-Dzookeeper.fips-mode=false"];
      for (const member of members) member.jvmFlags = [...FLAGS, ...sasl];
      const own = makeCertificate("server", { issuer: this.authority, names: ["127.0.0.1"] });
      this.servers.member(1).configure({
        secureClientPort: this.servers.member(1).ports.secure,
        secureClientPortAddress: "127.0.0.1",
        serverCnxnFactory: "org.apache.zookeeper.server.NettyServerCnxnFactory",
        ...writeStores(join(directory, "server"), "ssl", own, [this.authority]),
      });
      await this.servers.start();
      this.control = new Ensemble(this.servers);
    });
    afterAll(() => this.servers?.stop());
  }

  get secureAddress() {
    return `127.0.0.1:${this.servers.member(1).ports.secure}`;
  }

  async connect(connectString: string, options?: ConnectOptions) {
    const zk = await connect(connectString, options);
    onTestFinished(() => zk.close());
    return zk;
  }

  /** `zk`, `another` and `relayed` all use server 1, so each sees what the others were told. */
  async scene() {
    const root = `/test-${++this.roots}`;
    const first = this.servers.member(1);
    await (await this.connect(first.address)).create(root);
    const another = (options?: ConnectOptions) => this.connect(first.address + root, options);
    const roaming = () => this.connect(this.servers.connectString + root);
    const relayed = async (options?: ConnectOptions) => {
      const relay = await Relay.to(first.ports.client);
      onTestFinished(() => relay.close());
      return { relay, cutOff: await this.connect(relay.address + root, options) };
    };
    return { root, zk: await another(), another, roaming, relayed };
  }

  /** Kills the leader, and brings it back once another serves. */
  async replaceLeader() {
    await this.control.restartServer((await this.control.killLeader()).id);
  }
}

export function untilState(zk: Client, state: Client["state"]) {
  return waitFor(() => zk.state === state, `the client to be ${state}`);
}

export async function take<T>(events: AsyncIterator<T>, count: number) {
  const taken: T[] = [];
  while (taken.length < count) taken.push((await events.next()).value);
  return taken;
}

/** The channel's messages, from now to the end of the test. */
export function listen<Name extends keyof Diagnostics>(name: Name) {
  const messages: Diagnostics[Name][] = [];
  const note = (message) => messages.push(message);
  subscribe(name, note);
  onTestFinished(() => void unsubscribe(name, note));
  return messages;
}

export function untilChildren(zk: Client, path: string, count: number) {
  return waitFor(async () => (await zk.children(path)).length === count, `${path} to have ${count} children`);
}
