/** What surrounds a server as people really run it. Where ZooKeeper is the measure, a test runs on both. */

import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, cpSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { connect } from "node:tls";
import { describe, expect, test } from "vitest";
import { prepareEnsemble, startLedByTwo } from "../support/ensembles.ts";
import { apacheClasspath, SMALL_JVM } from "../support/java.ts";
import { CHECKOUT, run, zabra } from "../support/run.ts";
import { issue, quorumTls } from "../support/security.ts";
import { peerAddress } from "../support/servers.ts";
import { waitFor } from "../support/wait.ts";

/** Puts a command in front of the server's own, as `nohup` is put. */
function wrap(server, command, ...words) {
  const inner = server.launch.bind(server);
  server.launch = () => {
    const launch = inner();
    return { ...launch, command, args: [...words, launch.command, ...launch.args] };
  };
}

/** Only that server sees the mounts. */
function withMounts(server, commands) {
  wrap(server, "unshare", "--map-root-user", "--mount", "sh", "-c", `${commands} && exec "$@"`, "sh");
}

describe.each(["apache", "zabra"])("%s", (kind) => {
  test("takes flags from the JVM's own variables and files, in the JVM's order", async () => {
    const ensemble = await prepareEnsemble({ servers: [kind], settings: { "4lw.commands.whitelist": undefined } });
    const server = ensemble.member(1);
    const file = (name, text) => {
      writeFileSync(join(ensemble.directory, name), text);
      return join(ensemble.directory, name);
    };
    const options = file("options", "-Dzookeeper.enforce.auth.enabled='true'\r\n");
    const words = '# -Dzookeeper.4lw.commands.whitelist=*\n"-Dzookeeper.4lw.commands.whitelist=ruok, \\\n  conf"\n';
    server.env = {
      JAVA_TOOL_OPTIONS: `-Dzookeeper.4lw.commands.whitelist=envi -XX:VMOptionsFile=${options}`,
      JDK_JAVA_OPTIONS: `@${file("arguments", words)}`,
      _JAVA_OPTIONS: "'-Dzookeeper.enforce.auth.schemes=digest'",
    };
    server.jvmFlags = ["-Dzookeeper.enforce.auth.schemes=ip"];
    await server.start();
    await server.waitForMode("standalone");
    expect(await server.word("conf")).toContain("dataDir=");
    expect(await server.word("envi")).toContain("not in the whitelist");
    await expect((await server.connect()).create("/anonymous")).rejects.toThrow();
    const known = await server.connect();
    await known.auth("digest", "user:password");
    await known.create("/known");
    known.destroy();
  });

  test("serves on after SIGHUP under nohup, and logs its state at SIGQUIT", async () => {
    const ensemble = await prepareEnsemble({ servers: [kind] });
    wrap(ensemble.member(1), "nohup");
    const server = await ensemble.start();
    // SIGUSR1 and SIGUSR2 would end a JVM.
    for (const signal of kind === "zabra" ? ["SIGUSR1", "SIGUSR2"] : []) process.kill(server.pid, signal);
    process.kill(server.pid, "SIGHUP");
    process.kill(server.pid, "SIGQUIT");
    const state = kind === "zabra" ? /SIGQUIT.* server_state=standalone.* znode_count=/ : /Full thread dump/;
    await waitFor(() => state.test(server.log()));
    const client = await server.connect();
    await client.create("/alive");
    client.destroy();
    expect(server.log()).not.toContain("Debugger");
  });

  test("answers probes while its own name does not resolve", async () => {
    const ensemble = await prepareEnsemble({ servers: ["zabra", "zabra", kind] });
    const [one, two, late] = ensemble.members;
    late.configure({ "server.3": `pod-3:${late.ports.quorum}:${late.ports.election}` });
    late.jvmFlags = ["-Dzookeeper.electionPortBindRetry=0"];
    // The server gets a hosts file of its own, and no other source of names.
    const [hosts, sources] = ["hosts", "nsswitch.conf"].map((name) => join(ensemble.directory, name));
    writeFileSync(hosts, "127.0.0.1 localhost\n");
    writeFileSync(sources, "hosts: files\n");
    withMounts(late, `mount --bind ${hosts} /etc/hosts && mount --bind ${sources} /etc/nsswitch.conf`);
    await late.start();
    expect(await late.word("ruok")).toBe("imok");
    if (kind === "apache") return;

    // With the highest id it would win the election, and nobody could follow it.
    await Promise.all([one.start(), two.start()]);
    expect(await ensemble.waitForLeader([one, two])).toBe(two);
    appendFileSync(hosts, "127.0.0.1 pod-3\n");
    await late.waitForMode("follower");
  });
});

test("members with certificates for their names need no reverse names, nor does one that waits to be added", async () => {
  const ensemble = await prepareEnsemble({ servers: 3 });
  // As on Kubernetes, the address that a member dials from is not known under the member's name.
  const [hosts, sources] = ["hosts", "nsswitch.conf"].map((name) => join(ensemble.directory, name));
  writeFileSync(hosts, "127.0.0.1 localhost pod-4\n127.0.0.11 pod-1\n127.0.0.12 pod-2\n127.0.0.13 pod-3\n");
  writeFileSync(sources, "hosts: files\n");
  for (const server of ensemble.members) {
    server.configure(quorumTls(server, issue("member", { names: [`pod-${server.id}`] })));
    for (const { id, ports } of ensemble.members) {
      server.configure({ [`server.${id}`]: `pod-${id}:${ports.quorum}:${ports.election}` });
    }
    withMounts(server, `mount --bind ${hosts} /etc/hosts && mount --bind ${sources} /etc/nsswitch.conf`);
  }
  const leader = await ensemble.start();
  const client = await leader.connect();
  await client.create("/written");
  client.destroy();
  // Only the first of these names leads to the address that dials.
  for (const name of ["pod-4", "pod-5"]) {
    const { key, cert } = issue(name, { names: [name] });
    const socket = connect(leader.ports.election, `127.0.0.1${leader.id}`, { key, cert, rejectUnauthorized: false });
    await once(socket.end("no member says this").resume(), "close").catch(() => {});
  }
  await waitFor(() => leader.log().includes("CN=pod-5 does not name its host"));
  for (const server of ensemble.members) expect(server.log()).not.toMatch(/CN=(member|pod-4)/);
});

test("names whose lookups never end delay neither elections nor writes", async () => {
  const ensemble = await prepareEnsemble({ servers: 5 });
  const live = ensemble.members.slice(2);
  // The resolver opens this file for a name that /etc/hosts lacks, and a pipe without a writer blocks it there.
  const HOSTALIASES = join(ensemble.directory, "aliases");
  execFileSync("mkfifo", [HOSTALIASES]);
  for (const server of live) {
    server.env = { HOSTALIASES };
    for (const { id, ports } of ensemble.members) {
      server.configure({ [`server.${id}`]: `${id < 3 ? `dead${id}` : "localhost"}:${ports.quorum}:${ports.election}` });
    }
  }
  await Promise.all(live.map((server) => server.start()));
  const first = await ensemble.waitForLeader(live);
  await first.kill();
  await first.start();
  const client = await (await ensemble.waitForLeader(live)).connect();
  await client.create("/written");
  client.destroy();
  for (const server of live) expect(server.log()).toContain("slow to resolve");
});

test("a wildcard for a member's address with reconfigEnabled is named by check and at the start", async () => {
  const ensemble = await prepareEnsemble({ servers: 3, settings: { reconfigEnabled: true } });
  const server = ensemble.member(1);
  // The wildcard is a peer's, so that nothing listens beyond loopback.
  const [, two, three] = ensemble.members.map(({ ports }) => `${ports.quorum}:${ports.election}`);
  server.configure({ "server.2": `0.0.0.0:${two}`, "server.3": `127.0.0.3:${three}` });
  const advice = /server\.2: .* a failover fails.*quorumListenOnAllIPs/;
  expect(await zabra(["check", server.configFile])).toMatchObject({ code: 1, stderr: expect.stringMatching(advice) });
  await server.start();
  expect(server.log()).toMatch(advice);
  await server.stop();
  server.configure({ reconfigEnabled: false });
  expect((await zabra(["check", server.configFile])).code).toBe(0);
});

describe("jute.maxbuffer in zoo.cfg, which ZooKeeper ignores", () => {
  const settings = { "jute.maxbuffer": 4 << 20 };
  const createLarge = async (server, path) => {
    const client = await server.connect();
    try {
      // The small write shows that the session and the order of its replies outlast a refusal.
      const large = client.create(path, Buffer.alloc(3 << 20)).then(() => "created", String);
      await client.create(`${path}-small`);
      return await large;
    } finally {
      client.destroy();
    }
  };

  test.each([[["apache", "zabra", "zabra"]], [["zabra", "apache", "zabra"]]])(
    "%j, led by the second, refuses a large write until the last ZooKeeper is swapped",
    async (servers) => {
      const ensemble = await prepareEnsemble({ servers, settings });
      const leader = await startLedByTwo(ensemble);
      const java = ensemble.member(servers.indexOf("apache") + 1);
      const zabras = ensemble.members.filter((server) => server !== java);
      for (const server of zabras) expect(await createLarge(server, `/a${server.id}`)).toMatch(/BadArguments/);
      const witness = await java.connect();
      await witness.sync();
      await witness.get("/a3-small");
      witness.destroy();
      expect(await ensemble.waitForLeader()).toBe(leader);
      expect((await zabra(["check", java.configFile])).stdout).toContain("going back needs -Djute.maxbuffer=4194304");

      await java.stop();
      await ensemble.waitForLeader();
      expect(await createLarge(zabras[0], "/while-it-is-down")).toMatch(/BadArguments/);
      await java.restart("zabra");
      await (await ensemble.waitForLeader()).kill();
      expect(await createLarge(await ensemble.waitForLeader(), "/after-a-failover")).toBe("created");
    },
  );

  test("with the flag that check names, ZooKeeper takes large writes from Zabra", async () => {
    const jvmFlags = [`-Djute.maxbuffer=${4 << 20}`];
    const ensemble = await prepareEnsemble({ servers: ["apache", "zabra"], settings, jvmFlags });
    expect(await createLarge(await startLedByTwo(ensemble), "/large")).toBe("created");
  });
});

describe("reconfigEnabled with a config that cannot be rewritten", () => {
  const options = { settings: { reconfigEnabled: true, skipACL: "yes" } };
  const MOUNTS = {
    directory: ({ configFile, dataDir }) => {
      const directory = dirname(configFile);
      const readOnly = `mount --rbind ${directory} ${directory} && mount -o remount,bind,ro ${directory}`;
      return `mount --bind ${dataDir} ${dataDir} && ${readOnly}`;
    },
    file: ({ configFile }) => `mount --bind ${configFile} ${configFile}`,
  };
  const remove = (server, id) => zabra(["cli", "-server", server.address, "reconfig", "-remove", `${id}`]);

  test.each(["apache", "zabra"])("%s serves through a failover and a restart", async (kind) => {
    const ensemble = await prepareEnsemble({ servers: [kind, kind, kind], ...options });
    // In a read-only directory, ZooKeeper starts only if the members are already in a file of their own.
    const dynamicConfigFile = join(ensemble.directory, "members");
    writeFileSync(
      dynamicConfigFile,
      ensemble.members.map((peer) => `server.${peer.id}=${peerAddress(peer)}\n`).join(""),
    );
    ensemble
      .member(1)
      .configure({ "server.1": undefined, "server.2": undefined, "server.3": undefined, dynamicConfigFile });
    for (const server of ensemble.members)
      withMounts(server, (server.id === 1 ? MOUNTS.directory : MOUNTS.file)(server));
    await (await startLedByTwo(ensemble)).kill();
    await ensemble.waitForLeader();
    const leader = await ensemble.start();
    const client = await leader.connect();
    await client.create("/served");
    client.destroy();
    for (const { configFile } of ensemble.members) expect(readFileSync(configFile, "utf8")).not.toContain(".dynamic.");
  });

  test("a Zabra leader refuses a change that a follower could not save, and logs why", async () => {
    const ensemble = await prepareEnsemble({ servers: 3, ...options });
    withMounts(ensemble.member(1), MOUNTS.file(ensemble.member(1)));
    const leader = await startLedByTwo(ensemble);
    expect((await remove(leader, 3)).stderr).toContain("Reconfig is disabled");
    expect(leader.log()).toMatch(/could not save server=1 .*mounted as a single file/);
    expect(await ensemble.waitForLeader(ensemble.members)).toBe(leader);
  });

  test("a member stops, with the cause, rather than forget a ZooKeeper leader's change of voters", async () => {
    const ensemble = await prepareEnsemble({ servers: ["zabra", "apache", "zabra"], ...options });
    const stuck = ensemble.member(1);
    withMounts(stuck, MOUNTS.directory(stuck));
    expect((await remove(await startLedByTwo(ensemble), 1)).code).toBe(0);
    expect((await stuck.exited).code).toBe(1);
    expect(stuck.log()).toMatch(/members are changing.*EROFS/);
  });
});

test("zkCleanup.sh leaves the files that ZooKeeper's leaves", async () => {
  const ensemble = await prepareEnsemble({ settings: { snapCount: 4, preAllocSize: 8 } });
  const server = await ensemble.start();
  const filesIn = (directory) => readdirSync(join(directory, "version-2")).filter((name) => /^(log|snap)/.test(name));
  const client = await server.connect();
  for (let count = 0; filesIn(server.dataDir).length < 14; count++) await client.create(`/n${count}`);
  client.destroy();
  await server.stop();
  const copy = `${server.dataDir}-copy`;
  cpSync(server.dataDir, copy, { recursive: true });

  const purge = ["-cp", apacheClasspath(), "org.apache.zookeeper.server.PurgeTxnLog", copy, "-n", "3"];
  expect((await run("java", [...SMALL_JVM, ...purge])).stdout).toContain("Removing file: ");
  const ours = await run(join(CHECKOUT, "bin/zkCleanup.sh"), ["-n", "3"], { env: { ZOOCFG: server.configFile } });
  expect(ours.stdout).toContain("Removing file: ");
  expect(filesIn(server.dataDir)).toEqual(filesIn(copy));
});
