/** The programs that are measured. Linux only: figures come from /proc. */

import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { parseSrvr } from "../src/node/ask-word.ts";
import { type Launch, Member, type MemberPlan, ZABRA_BIN } from "../src/testing/member.ts";

export const JVM_FLAGS = (process.env.ZK_JVM_FLAGS ?? "-Xmx2g").match(/\S+/g) ?? [];
const TICKS_PER_SECOND = 100;

/** These would reach Zabra alone. Node parses extra certificates at every start, needed or not. */
export const ENV = { ...process.env, SERVER_JVMFLAGS: "", JVMFLAGS: "", NODE_EXTRA_CA_CERTS: undefined };

/** A program that ends when the benchmark does, however that ends. */
export function tiedLaunch(words: readonly string[], env: NodeJS.ProcessEnv = ENV): Launch {
  return { command: "setpriv", args: ["--pdeathsig", "KILL", ...words], env };
}

export abstract class Server extends Member {
  checkAlive(): void {
    if (!this.running) throw this.failure("has ended");
  }

  cpuSeconds(): number {
    const fields = this.#proc("stat").split(") ").at(-1)?.split(" ") ?? [];
    return (Number(fields[11]) + Number(fields[12])) / TICKS_PER_SECOND;
  }

  rssMib(): number {
    return Number(/VmRSS:\s*(\d+)/.exec(this.#proc("status"))?.[1]) / 1024;
  }

  snapshots(): string[] {
    return readdirSync(join(this.dataDir, "version-2")).filter((name) => /^snapshot\.[\da-f]+$/.test(name));
  }

  async srvr(line: string): Promise<string> {
    return parseSrvr(await this.word("srvr", 60_000)).get(line) ?? "";
  }

  #proc(file: string): string {
    this.checkAlive();
    return readFileSync(`/proc/${this.pid}/${file}`, "utf8");
  }
}

export class ZabraServer extends Server {
  readonly bin: string;

  constructor(plan: MemberPlan, bin = ZABRA_BIN) {
    super(plan);
    this.bin = bin;
  }

  protected override launch(): Launch {
    const { command, args } = super.launch();
    return { command, args: args.map((word) => (word === ZABRA_BIN ? this.bin : word)), env: ENV };
  }
}

export class ZooKeeperServer extends Server {
  readonly classpath: string;

  constructor(plan: MemberPlan, classpath: string) {
    super(plan);
    this.classpath = classpath;
  }

  protected override launch(): Launch {
    const java = ["java", ...JVM_FLAGS, "-XX:+ExitOnOutOfMemoryError", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"];
    const main = ["org.apache.zookeeper.server.quorum.QuorumPeerMain", this.configFile];
    return tiedLaunch([...java, "-cp", this.classpath, ...main]);
  }
}
