/** Runs the commands of docs/migration.md as they are written there, under Kafka with SASL and ACLs. */

import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { prepareEnsemble } from "../support/ensembles.ts";
import { apacheClasspath, SMALL_JVM } from "../support/java.ts";
import { USUAL_TIMING } from "../support/leader-changes.ts";
import { CHECKOUT, run, scratchDirectory } from "../support/run.ts";
import { type TestEnsemble, type TestServer, ZABRA_BIN } from "../support/servers.ts";
import { waitFor } from "../support/wait.ts";
import { secureForKafka, startKafka } from "./kafka.ts";
import { ROUNDS, TIMEOUT_MS } from "./trial.ts";

const MANUAL = readFileSync(join(CHECKOUT, "docs/migration.md"), "utf8");

/** What guides to Kafka put in ZooKeeper's config, and the one word that the manual adds. */
const SETTINGS = {
  ...USUAL_TIMING,
  maxSessionTimeout: undefined,
  maxClientCnxns: 0,
  requireClientAuthScheme: "sasl",
  jaasLoginRenew: 3_600_000,
  "4lw.commands.whitelist": "mntr",
};

test.skipIf(ROUNDS === 0)("Kafka moves to Zabra and back by the manual", { timeout: TIMEOUT_MS }, async () => {
  const ensemble = await prepareEnsemble({
    servers: 3,
    settings: (server) => ({ ...SETTINGS, ...secureForKafka(server) }),
  });
  const hosts = ensemble.members.map((server) => hostOf(server, ensemble));
  for (const host of hosts) await host.run("$ZK/bin/zkServer.sh start");
  await hosts[0].repeat(commandsWith("zabra status"));
  const kafka = await startKafka(ensemble.connectString, true);
  await kafka.workload.ask("create", 200);
  await kafka.workload.ask("fill");
  const harms = await kafka.harms();
  const [nodes, exportBefore, compare] = commandsWith("zabra export").split("\n");
  await hosts[0].run(`${nodes}\n${exportBefore}\ngrep -c partitions before.jsonl`);

  async function swapEach(isToZabra: boolean, swap: (host: Host) => Promise<unknown>) {
    const modes = await Promise.all(hosts.map(async ({ server }) => (await server.srvr()).Mode));
    const leader = hosts[modes.indexOf("leader")];
    for (const host of [...hosts.filter((each) => each !== leader), leader]) {
      await swap(host);
      expect((await host.server.word("srvr")).includes("zabra")).toBe(isToZabra);
      await kafka.goOn();
      expect(await host.run(commandsWith("echo mntr"))).toMatch(/digest_mismatches_count\s0$/m);
      await hosts[0].run(`${nodes}\n${compare.replace("zk1:2181", host.server.address)}`);
      expect(await kafka.harms()).toEqual(harms);
    }
  }

  await swapEach(true, async (host) => {
    await host.run(commandsWith("zabra check"));
    const [stop, start] = commandsWith("$ZK/bin/zkServer.sh stop").split("\n");
    await host.run(stop);
    await host.repeat(start);
    await host.repeat(commandsWith("zabra status"));
  });
  await swapEach(false, async (host) => {
    const [stop, start, status] = commandsWith("$ZABRA/bin/zkServer.sh stop").split("\n");
    await host.run(`${stop}\n${start}`);
    await host.repeat(status);
  });
  await kafka.workload.verify();
  expect(await kafka.workload.ask("count-filled")).toBe(200);
});

/** The manual's shortest block of commands that has this text. */
function commandsWith(text: string) {
  const blocks = [...MANUAL.matchAll(/```sh\n(.*?)\n *```/gs)].map(([, block]) => block.replace(/^ +/gm, ""));
  const [found] = blocks.filter((block) => block.includes(text)).sort((a, b) => a.length - b.length);
  if (!found) throw new Error(`The manual has no commands with ${text}`);
  return found;
}

type Host = ReturnType<typeof hostOf>;

/** A directory in which ZooKeeper is installed for this server, and an operator's shell there. */
function hostOf(server: TestServer, ensemble: TestEnsemble) {
  const home = scratchDirectory();
  // Maven has ZooKeeper's jars and not its scripts. Debian's zkEnv.sh would use the machine's own directories.
  cpSync("/usr/share/zookeeper/bin/zkServer.sh", join(home, "bin/zkServer.sh"));
  writeFileSync(join(home, "bin/zkEnv.sh"), "JAVA=java ZOOCFGDIR=$PWD/conf ZOOCFG=$PWD/conf/zoo.cfg");
  cpSync(server.configFile, join(home, "conf/zoo.cfg"));
  writeFileSync(join(home, "bin/zabra"), `#!/bin/sh\nexec node "${ZABRA_BIN}" "$@"`, { mode: 0o755 });
  const env = {
    PATH: `${home}/bin:${process.env.PATH}`,
    ZK: home,
    ZABRA: CHECKOUT,
    SERVERS: ensemble.connectString,
    SERVER_JVMFLAGS: [...SMALL_JVM, ...server.jvmFlags].join(" "),
    CLASSPATH: apacheClasspath(),
    ZOO_LOG_DIR: home,
    // JMX would listen on every address.
    JMXDISABLE: "true",
  };

  // The scripts detach their servers. This ends the latest when its input closes, even if the test is killed.
  const script = 'cat; kill -9 $(cat "$0/zookeeper_server.pid")';
  const guard = spawn("sh", ["-c", script, server.dataDir], { detached: true, stdio: ["pipe", "ignore", "ignore"] });
  onTestFinished(async () => {
    guard.stdin.end();
    await once(guard, "exit");
  });

  async function runCommands(commands: string) {
    const own = commands
      .replace("localhost 2181", `localhost ${server.ports.client}`)
      .replace("/app", "/brokers/topics/bulk0");
    const { code, stdout, stderr } = await run("bash", ["-e", "-o", "pipefail", "-c", own], { cwd: home, env });
    expect(code, `${own}\n${stdout}${stderr}`).toBe(0);
    return stdout;
  }
  return {
    server,
    run: runCommands,
    repeat: (commands: string) => waitFor(() => runCommands(commands), commands, 120_000),
  };
}
