import type { Client } from "../client/client.ts";
import { type ConnectOptions, connect } from "../client/connect.ts";
import { ignoring } from "../client/errors.ts";
import { LocalEnsemble, type Settings } from "./local-ensemble.ts";
import { Member, type Mode, START_TIMEOUT_MS } from "./member.ts";
import { ClientProxy } from "./proxy.ts";
import { poll } from "./wait.ts";

export interface EnsembleOptions {
  /** Voting servers. Default 1, which is standalone. */
  readonly servers?: number;
  readonly observers?: number;
  /** Keys for every server's zoo.cfg. */
  readonly config?: Settings;
}

export interface Server {
  /** From 1; observers come last. */
  readonly id: number;
  /** `host:port` for clients. */
  readonly address: string;
  readonly running: boolean;
  mode(): Promise<Mode>;
  /** All that it has printed. */
  log(): string;
}

/** Sessions may be as short as 400 ms, and peers stay patient on a busy machine. */
const TEST_SETTINGS: Settings = {
  tickTime: 200,
  initLimit: 100,
  syncLimit: 25,
  maxSessionTimeout: 60_000,
  maxClientCnxns: 0,
  extendedTypesEnabled: true,
  "admin.enableServer": false,
};

/** Starts real server processes on free loopback ports and a temporary directory. Resolves once all serve. */
export async function startEnsemble({ servers = 1, observers = 0, config }: EnsembleOptions = {}): Promise<Ensemble> {
  const local = new LocalEnsemble({ servers, observers, makeMember: (plan) => new Member(plan) });
  try {
    await local.prepare(() => ({ ...TEST_SETTINGS, ...config }));
    await local.start();
  } catch (error) {
    await local.stop();
    throw error;
  }
  return new Ensemble(local);
}

/** Each call that stops or starts a server resolves once those that run serve again, if they are a quorum. */
export class Ensemble implements AsyncDisposable {
  readonly #local: LocalEnsemble<Member>;
  readonly #proxies: ClientProxy[] = [];

  constructor(local: LocalEnsemble<Member>) {
    this.#local = local;
  }

  get connectString(): string {
    return this.#local.connectString;
  }

  get servers(): readonly Server[] {
    return this.#local.members;
  }

  /** The server that leads or stands alone. */
  async leader(): Promise<Server> {
    if (!this.#hasQuorum()) throw new Error("There is no leader: too few servers are running");
    return await this.#local.waitForLeader();
  }

  /** Returns the server that it killed. */
  async killLeader(): Promise<Server> {
    const leader = await this.leader();
    await this.killServer(leader.id);
    return leader;
  }

  /** As in a crash. */
  async killServer(id: number): Promise<void> {
    await this.#local.member(id).kill();
    await this.#settle();
  }

  async stopServer(id: number): Promise<void> {
    await this.#local.member(id).stop();
    await this.#settle();
  }

  /** Starts it on its old data and ports, and stops it first if it runs. */
  async restartServer(id: number): Promise<void> {
    const member = this.#local.member(id);
    await member.stop();
    await member.start();
    await this.#settle();
  }

  /** Freezes its process, as a long pause of the machine would. Its connections stay open and silent. */
  async pauseServer(id: number): Promise<void> {
    this.#local.member(id).pause();
    await this.#settle();
  }

  async resumeServer(id: number): Promise<void> {
    this.#local.member(id).resume();
    await this.#settle();
  }

  /** Another way to the same servers, whose network a test can break. It ends with the ensemble. */
  async proxy(): Promise<ClientProxy> {
    const proxy = await ClientProxy.to(this.#local.members.map((member) => member.ports.client));
    this.#proxies.push(proxy);
    return proxy;
  }

  /** Ends the session on the servers, and resolves once the client knows. `options` are what they ask of any client. */
  async expireSession(client: Client, options: ConnectOptions = {}): Promise<void> {
    const session = { id: client.sessionId, password: client.sessionPassword };
    // The client may take its session back before the twin has closed it.
    const closeAsTwin = async () => {
      const twin = await connect(this.connectString, { ...options, session }).catch(ignoring("SessionExpired"));
      await twin?.close();
      return client.signal.aborted;
    };
    await poll(closeAsTwin, START_TIMEOUT_MS, () => new Error("The client did not learn that its session expired"));
  }

  /** Ends every server and removes their directory. */
  stop(): Promise<void> {
    for (const proxy of this.#proxies.splice(0)) proxy.close();
    return this.#local.stop();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.stop();
  }

  #hasQuorum(): boolean {
    const voters = this.#local.members.filter((member) => !member.observer);
    return voters.filter((member) => member.running && !member.paused).length > voters.length / 2;
  }

  async #settle(): Promise<void> {
    if (this.#hasQuorum()) await this.#local.waitForLeader();
  }
}
