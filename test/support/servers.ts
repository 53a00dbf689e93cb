/** Real Zabra and Apache ZooKeeper servers for tests. Zabra runs from dist/, so build first. */

import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parseSrvr } from "../../src/node/ask-word.ts";
import { LocalEnsemble, type Settings } from "../../src/testing/local-ensemble.ts";
import { type Launch, Member, ZABRA_BIN } from "../../src/testing/member.ts";
import { expectCheckToFailToo } from "./failed-starts.ts";
import { apacheClasspath, SMALL_JVM } from "./java.ts";
import { releasedBin } from "./released.ts";
import { waitFor } from "./wait.ts";
import { WireClient, type WireOptions } from "./wire.ts";

export { peerAddress } from "../../src/testing/local-ensemble.ts";
export { ZABRA_BIN } from "../../src/testing/member.ts";

/** "released" is the last release of Zabra. */
export type Kind = "zabra" | "apache" | "released";

export interface ServersOptions {
  /** The voters, with ids from 1: their kinds, or a count of Zabra servers. One alone is standalone. */
  servers?: number | Kind[];
  observers?: number | Kind[];
  /** Added to zoo.cfg; undefined removes a key. */
  settings?: Settings | ((server: TestServer) => Settings);
  /** Such as -Dzookeeper.extendedTypesEnabled=true. Zabra gets them in SERVER_JVMFLAGS. */
  jvmFlags?: string[];
}

/** Quick ticks, with limits long enough for a busy machine. */
const TEST_SETTINGS: Settings = {
  tickTime: 200,
  initLimit: 100,
  syncLimit: 25,
  silenceLimitMs: 4500,
  maxSessionTimeout: 60_000,
  "admin.enableServer": false,
};

export class TestServer extends Member {
  /** This field and the next two take effect at the next start. */
  kind: Kind = "zabra";
  jvmFlags: string[] = [];
  env: Record<string, string> = {};

  /** Stops the server and starts it again on the same directory, as another kind if one is given. */
  async restart(kind = this.kind) {
    await this.stop();
    this.kind = kind;
    await this.start();
  }

  override spawn() {
    const logged = this.log().length;
    super.spawn();
    if (this.kind !== "zabra") return;
    const { env } = this.launch();
    void this.exited.then(({ code }) => expectCheckToFailToo(this.configFile, code, this.log().slice(logged), env));
  }

  /** Resolves once it has stopped. On a busy machine it goes on for a moment after the signal. */
  override async pause() {
    super.pause();
    const threads = `/proc/${this.pid}/task`;
    const isStopped = (id: string) => /^State:\s+T/m.test(readFileSync(join(threads, id, "status"), "utf8"));
    await waitFor(() => readdirSync(threads).every(isStopped), `server ${this.id} to pause`);
  }

  /** Changes keys in zoo.cfg for the next start; undefined removes one. */
  configure(settings: Settings) {
    const lines = readFileSync(this.configFile, "utf8").split("\n");
    const kept = lines.filter((line) => !Object.hasOwn(settings, line.split("=")[0]));
    const added = Object.entries(settings).flatMap(([key, value]) => (value === undefined ? [] : [`${key}=${value}`]));
    writeFileSync(this.configFile, [...kept, ...added, ""].join("\n"));
  }

  connect(options?: WireOptions) {
    return WireClient.connect(this.ports.client, options);
  }

  /** The lines of `srvr` by name: Mode, Zxid, Node count... */
  async srvr() {
    return Object.fromEntries(parseSrvr(await this.word("srvr")));
  }

  /** The lines of `mntr` by name. */
  async mntr(): Promise<Record<string, string>> {
    const lines = (await this.word("mntr")).trimEnd().split("\n");
    return Object.fromEntries(lines.map((line) => line.split("\t")));
  }

  /** The start of each txn log, for finding a path in. */
  loggedBytes() {
    const directory = join(this.dataDir, "version-2");
    const logs = readdirSync(directory).filter((name) => name.startsWith("log."));
    return Buffer.concat(logs.map((name) => readFileSync(join(directory, name)).subarray(0, 1 << 20)));
  }

  waitForMode(mode: Awaited<ReturnType<Member["mode"]>>) {
    return waitFor(async () => (await this.mode()) === mode, `server ${this.id} to be ${mode}`);
  }

  protected override launch(): Launch {
    const env = { ...process.env, SERVER_JVMFLAGS: this.jvmFlags.join(" "), ...this.env };
    if (this.kind === "zabra") return { ...super.launch(), env };
    if (this.kind === "released") {
      const { command, args } = super.launch();
      return { command, args: args.map((word) => (word === ZABRA_BIN ? releasedBin() : word)), env };
    }
    const main = "org.apache.zookeeper.server.quorum.QuorumPeerMain";
    const args = [...SMALL_JVM, ...this.jvmFlags, "-cp", apacheClasspath(), main, this.configFile];
    if (process.platform !== "linux") return { command: "java", args, env };
    // So that no JVM outlives a test run that was killed.
    return { command: "setpriv", args: ["--pdeathsig", "KILL", "java", ...args], env };
  }
}

export type TestEnsemble = LocalEnsemble<TestServer>;

/** Writes the files and starts nothing. Call `stop` on the result when done. */
export async function prepareServers(options: ServersOptions = {}): Promise<TestEnsemble> {
  const servers = kindsOf(options.servers ?? 1);
  const observers = kindsOf(options.observers ?? 0);
  const kinds = [...servers, ...observers];
  const ensemble = new LocalEnsemble({
    servers: servers.length,
    observers: observers.length,
    makeMember(plan) {
      const server = new TestServer(plan);
      server.kind = kinds[plan.id - 1] ?? "zabra";
      server.jvmFlags = [...(options.jvmFlags ?? [])];
      return server;
    },
  });
  const { settings } = options;
  await ensemble.prepare((server) => ({
    ...TEST_SETTINGS,
    ...(typeof settings === "function" ? settings(server) : settings),
  }));
  return ensemble;
}

/** Resolves once every member serves. Call `stop` on the result when done. */
export async function startServers(options: ServersOptions = {}): Promise<TestEnsemble> {
  const ensemble = await prepareServers(options);
  try {
    await ensemble.start();
  } catch (error) {
    await ensemble.stop();
    throw error;
  }
  return ensemble;
}

function kindsOf(members: number | Kind[]): Kind[] {
  return typeof members === "number" ? new Array(members).fill("zabra") : members;
}
