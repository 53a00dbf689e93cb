import { afterAll, beforeAll, onTestFinished } from "vitest";
import { type Client, type ConnectOptions, connect } from "../../../src/client/index.ts";
import { Ensemble } from "../../../src/testing/ensemble.ts";
import { type Kind, startServers, type TestEnsemble } from "../servers.ts";
import { waitFor } from "../wait.ts";
import { Relay } from "./relay.ts";

/** Three servers for a whole file, and clients that each test gets under a root of its own. */
export class Fixture {
  servers!: TestEnsemble;
  control!: Ensemble;
  private roots = 0;

  constructor(kind: Kind) {
    beforeAll(async () => {
      const jvmFlags = ["-Dzookeeper.extendedTypesEnabled=true"];
      this.servers = await startServers({ servers: [kind, kind, kind], jvmFlags, settings: { maxClientCnxns: 0 } });
      this.control = new Ensemble(this.servers);
    });
    afterAll(() => this.servers?.stop());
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

export function untilChildren(zk: Client, path: string, count: number) {
  return waitFor(async () => (await zk.children(path)).length === count, `${path} to have ${count} children`);
}
