/** Five real servers, of which three or more are members at a time. */

import { join } from "node:path";
import { acl } from "../../src/client/index.ts";
import { LOOPBACK } from "../../src/testing/free-ports.ts";
import { LocalEnsemble, peerAddress } from "../../src/testing/local-ensemble.ts";
import { ZABRA_BIN } from "../../src/testing/member.ts";
import { modes } from "../support/lists.ts";
import { TestServer } from "../support/servers.ts";
import { Links } from "./links.ts";
import { until } from "./pace.ts";

/** Frequent snapshots, so that kills interrupt some. All that bears on time is at its default. */
const SETTINGS = { snapCount: 200, preAllocSize: 256, "admin.enableServer": false };

const RECONFIG_SETTINGS = {
  reconfigEnabled: true,
  "DigestAuthenticationProvider.superDigest": acl.digest("super", "secret").id,
};

export class Ensemble {
  readonly links = new Links();
  readonly servers: TestServer[];
  voters: TestServer[] = [];
  private readonly local: LocalEnsemble<TestServer>;
  /** Each server's own `server.N` value for each server. */
  private readonly addresses = new Map<string, string>();

  /**
   * The servers run the built code in `dist`, and keep their files in `directory`. Each reaches the others through
   * relays of its own. But a `reconfig` gives all the same addresses, so with that no link can be cut.
   */
  constructor(
    dist: string,
    directory: string,
    private readonly reconfigures: boolean,
  ) {
    class Server extends TestServer {
      protected override launch() {
        const { command, args, env } = super.launch();
        const ownArgs = args.map((word) => (word === ZABRA_BIN ? join(dist, "cli/main.js") : word));
        return { command, args: ownArgs, env: { ...env, NODE_EXTRA_CA_CERTS: "" } };
      }
    }
    this.local = new LocalEnsemble({ servers: 5, observers: 0, directory, makeMember: (plan) => new Server(plan) });
    this.servers = this.local.members;
  }

  async start() {
    await this.local.prepare(() => ({ ...SETTINGS, ...(this.reconfigures && RECONFIG_SETTINGS) }));
    for (const from of this.servers) {
      for (const to of this.servers) {
        const relay = (port: number) => this.links.relay(from.id, to.id, port);
        const { quorum, election } = to.ports;
        let address = peerAddress(to);
        if (this.reconfigures) address += `;${to.address}`;
        else if (from !== to) address = `${LOOPBACK}:${await relay(quorum)}:${await relay(election)}`;
        this.addresses.set(`${from.id}>${to.id}`, address);
      }
    }
    this.list(this.servers.slice(0, 3));
    await this.recover();
  }

  /** Gives the `readers` a list of these voters, for their next start. */
  list(voters: TestServer[], readers = voters) {
    this.voters = voters;
    for (const from of readers) {
      from.configure({ dynamicConfigFile: undefined });
      for (const to of this.servers) {
        const address = voters.includes(to) ? this.addresses.get(`${from.id}>${to.id}`) : undefined;
        from.configure({ [`server.${to.id}`]: address });
      }
    }
  }

  isolate(some: TestServer[]) {
    for (const inner of some) {
      for (const outer of this.servers.filter((server) => !some.includes(server))) {
        this.links.cut(inner.id, outer.id);
        this.links.cut(outer.id, inner.id);
      }
    }
  }

  /** Undoes every fault, and returns the leader once all voters serve. So an emptied one has its data again. */
  async recover() {
    this.links.heal();
    for (const server of this.voters) {
      server.resume();
      if (server.running) continue;
      // A server that ended by itself must not pass for a victim.
      const { code, signal } = await server.exited;
      if (code !== 0 && signal !== "SIGKILL") throw server.failure("has ended");
      server.spawn();
    }
    return this.leaderOf(this.voters);
  }

  async leaderOf(servers: TestServer[]) {
    const find = async () => {
      const now = await this.modesOf(servers);
      const rest = servers.filter((_, index) => now[index] !== "follower");
      return rest.length === 1 && now.includes("leader") ? rest[0] : undefined;
    };
    return until(find, `one of the servers ${idsOf(servers)} to lead the rest`, 200);
  }

  /** Their leader may be another server. */
  async serving(servers: TestServer[]) {
    const serve = async () => (await this.modesOf(servers)).every((mode) => mode === "leader" || mode === "follower");
    await until(serve, `the servers ${idsOf(servers)} to serve`, 200);
  }

  async stop() {
    await Promise.all(this.servers.map((server) => server.kill()));
    this.links.close();
    await this.local.stop();
  }

  private modesOf(servers: TestServer[]) {
    const dead = servers.find(({ running }) => !running);
    if (dead) throw dead.failure("has ended");
    return modes(servers);
  }
}

export const idsOf = (servers: TestServer[]) =>
  servers
    .map(({ id }) => id)
    .sort()
    .join();
