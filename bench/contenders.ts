/** Which servers a run compares. A missing program is reported here, before anything is measured. */

import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { VERSION } from "../src/base/version.ts";
import { apacheClasspath } from "../test/support/java.ts";
import { EtcdServer, etcdVersion } from "./etcd.ts";
import type { Kind, MakeServer, Rig } from "./rig.ts";
import { JVM_FLAGS, ZabraServer, ZooKeeperServer } from "./servers.ts";

export interface Choice {
  readonly candidateOnly?: boolean;
  /** The path of another build's dist/cli/main.js. */
  readonly baseline?: string;
  readonly etcd: boolean;
}

export interface Contender {
  readonly kind: Kind;
  readonly makeServer: MakeServer;
  describe(rig: Rig): string | Promise<string>;
}

const ZABRA: Contender = {
  kind: "zabra",
  makeServer: (plan) => new ZabraServer(plan),
  describe: () => `Zabra ${VERSION} on Node ${process.versions.node}`,
};

export function contendersOf(choice: Choice): Contender[] {
  if (choice.candidateOnly) return [ZABRA];
  if (choice.baseline !== undefined) return [baseline(choice.baseline), ZABRA];
  return choice.etcd ? [zookeeper(), etcd(), ZABRA] : [zookeeper(), ZABRA];
}

function baseline(path: string): Contender {
  // npm runs a script in the package's folder, and tells it where the command was typed.
  const bin = resolve(process.env.INIT_CWD ?? "", path);
  if (!bin.endsWith(".js") || !existsSync(bin)) throw new Error(`${bin} is not a build's dist/cli/main.js`);
  return {
    kind: "baseline",
    makeServer: (plan) => new ZabraServer(plan, bin),
    describe: () => `Baseline: the Zabra at ${path}`,
  };
}

function zookeeper(): Contender {
  const classpath = apacheClasspath();
  return {
    kind: "zookeeper",
    makeServer: (plan) => new ZooKeeperServer(plan, classpath),
    async describe(rig) {
      const version = await rig.withEnsemble({ servers: 1 }, async (ensemble) => {
        return (await ensemble.settle()).leader.srvr("Zookeeper version");
      });
      const java = execFileSync("java", ["--version"], { encoding: "utf8" }).split("\n")[0];
      return `Apache ZooKeeper ${version.split(/[-,]/)[0]} on ${java}, with ${JVM_FLAGS.join(" ")}`;
    },
  };
}

function etcd(): Contender {
  const version = etcdVersion();
  return {
    kind: "etcd",
    makeServer: (plan, members) => new EtcdServer(plan, members),
    describe: () => `etcd ${version}, with its default settings`,
  };
}
