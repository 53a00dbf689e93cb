import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { freePortRange } from "../support/port-range.ts";
import { CHECKOUT, launch, run, scratchDirectory } from "../support/run.ts";
import { waitFor } from "../support/wait.ts";
import { WireClient } from "../support/wire.ts";

/** A directory whose bin/ holds only links to the scripts. */
function newHome(configs: string[]) {
  const cwd = scratchDirectory();
  mkdirSync(join(cwd, "bin"));
  for (const name of readdirSync(join(CHECKOUT, "bin")).filter((name) => name !== "zkEnv.sh"))
    symlinkSync(join(CHECKOUT, "bin", name), join(cwd, "bin", name));
  const sh = (script: string) => run("bash", ["-ec", script], { cwd });
  onTestFinished(async () => {
    await Promise.all(configs.map((name) => sh(`bin/zkServer.sh stop ${name}`)));
  });
  return { cwd, sh };
}

test("the walk-through of docs/deploying.md works as written, on other ports", async () => {
  const { sh } = newHome(["zoo1.cfg", "zoo2.cfg", "zoo3.cfg"]);
  const page = readFileSync(join(CHECKOUT, "docs/deploying.md"), "utf8");
  const section = page.split(/^#+ Three servers by hand$/m)[1].split(/^## /m)[0];
  const ports = new Map<string, number>();
  for (const stem of ["218", "288", "388"]) ports.set(stem, await freePortRange());
  const moved = section.replace(/\b(218|288|388)(\d|\$n)\b/g, (_, stem, digit) => `$((${ports.get(stem)} + ${digit}))`);
  const [configure, start, status, use, stop] = [...moved.matchAll(/```sh\n(.*?)```/gs)].map(([, script]) => script);

  expect((await sh(configure)).code).toBe(0);
  expect((await sh(start)).stdout).toBe("Starting zookeeper ... STARTED\n".repeat(3));
  const modes = await waitFor(async () => {
    const { code, stdout } = await sh(status);
    return code === 0 && stdout.match(/^Mode: .*$/gm);
  });
  expect(modes.sort()).toEqual(["Mode: follower", "Mode: follower", "Mode: leader"]);
  const used = await sh(use);
  expect(used).toMatchObject({ code: 0, stderr: "Created /data11\n" });
  expect(used.stdout).toMatch(/^cZxid = 0x100000002$.*^dataLength = 1$/ms);
  expect((await sh(stop)).stdout).toBe("Stopping zookeeper ... STOPPED\n".repeat(3));
  expect(await sh(status)).toMatchObject({ code: 1, stdout: expect.stringContaining("probably not running") });
});

test("zkServer.sh restarts, runs in the foreground, says why a start failed, and spares a stale pid", async () => {
  const { cwd, sh } = newHome(["zoo.cfg"]);
  const port = await freePortRange();
  mkdirSync(join(cwd, "conf"));
  const lines = [
    "\ufeffdataDir=my data",
    `clientPort=${port} `,
    "clientPortAddress=127.0.0.1",
    "admin.enableServer=false",
  ];
  writeFileSync(join(cwd, "conf/zoo.cfg"), lines.join("\r\n"));
  const pidFile = join(cwd, "my data/zookeeper_server.pid");

  writeFileSync(join(cwd, "conf/java.env"), "SERVER_JVMFLAGS=-Djava.security.auth.login.config=missing.jaas\n");
  const failed = await sh("bin/zkServer.sh start");
  expect(failed).toMatchObject({ code: 1, stdout: "Starting zookeeper ... FAILED TO START\n" });
  expect(failed.stderr).toContain("missing.jaas");
  writeFileSync(join(cwd, "conf/java.env"), "");

  await sh("bin/zkServer.sh start");
  const pid = readFileSync(pidFile, "utf8");
  expect(await sh("bin/zkServer.sh start")).toMatchObject({
    code: 1,
    stdout: expect.stringContaining(`process ${pid}`),
  });
  expect((await sh("bin/zkServer.sh restart; bin/zkServer.sh --config conf status")).stdout).toMatch(
    /STOPPED.*STARTED.*Mode: standalone/s,
  );
  // A config that would not start, such as a removed member's, still stops its server.
  writeFileSync(join(cwd, "conf/zoo.cfg"), [...lines, "tickTime=soon"].join("\n"));
  expect(await sh("bin/zkServer.sh restart")).toMatchObject({ code: 1, stdout: "" });
  expect((await sh("bin/zkServer.sh stop")).stdout).toContain("STOPPED");
  expect(existsSync(pidFile)).toBe(false);
  writeFileSync(join(cwd, "conf/zoo.cfg"), lines.join("\n"));

  const bystander = launch("cat", []);
  writeFileSync(pidFile, `${bystander.child.pid}`);
  expect((await sh("bin/zkServer.sh stop")).stdout).toContain("no zookeeper to stop");
  bystander.child.stdin.end();
  expect((await bystander.ended).code).toBe(0);

  const foreground = launch("bin/zkServer.sh", ["start-foreground", "conf/zoo.cfg"], { cwd });
  await waitFor(async () => (await sh("bin/zkServer.sh status")).code === 0);
  foreground.child.kill("SIGTERM");
  expect((await foreground.ended).code).toBe(0);
});

test("a package initializes the data, and cron cleans it up beside the running server", async () => {
  const { cwd, sh } = newHome(["zoo.cfg"]);
  const port = await freePortRange();
  mkdirSync(join(cwd, "conf"));
  const lines = ["dataDir=data", "dataLogDir=log", `clientPort=${port}`, "clientPortAddress=127.0.0.1", "snapCount=2"];
  writeFileSync(join(cwd, "conf/zoo.cfg"), [...lines, "preAllocSize=8", "admin.enableServer=false"].join("\n"));
  const snapshots = () => readdirSync(join(cwd, "data/version-2")).filter((name) => name.startsWith("snapshot."));

  expect(await sh("bin/zkServer-initialize.sh --myid=7")).toMatchObject({ code: 0, stdout: "Using myid of 7\n" });
  expect(readdirSync(join(cwd, "data")).sort()).toEqual(["initialize", "myid", "version-2"]);
  const again = await sh("bin/zkServer-initialize.sh --configfile conf/zoo.cfg");
  expect(again).toMatchObject({ code: 1, stdout: expect.stringContaining("data directory already exists") });

  await sh("ZOO_DATADIR_AUTOCREATE_DISABLE=1 bin/zkServer.sh start");
  const client = await WireClient.connect(port);
  let written = 0;
  while (snapshots().length < 6) await client.create(`/n${written++}`);
  client.destroy();
  expect((await sh("bin/zkServer-initialize.sh --force")).stderr).toContain("in use");
  expect((await sh("bin/zkCleanup.sh -n 2")).code).toBe(1);
  expect((await sh("bin/zkCleanup.sh -n 4")).stdout).toMatch(/^Removing file: .*log\.1$/m);
  await sh("bin/zkServer.sh stop; bin/zkCleanup.sh data -n 3");
  expect(snapshots()).toHaveLength(3);
  const listed = await sh(`bin/zkServer.sh start; bin/zkCli.sh -server 127.0.0.1:${port} ls /`);
  expect(listed.stdout.match(/\bn\d+/g)).toHaveLength(written);

  const dumps = await sh(`bin/zkTxnLogToolkit.sh -d "$(ls log/version-2/log.* | head -1)"
    bin/zkSnapShotToolkit.sh data/version-2/${snapshots()[0]}`);
  expect(dumps.stdout).toMatch(/op=create.*path=\/zookeeper/s);

  expect((await sh("bin/zkServer.sh stop; bin/zkServer-initialize.sh --force")).code).toBe(0);
  expect(snapshots()).toEqual([]);
  expect((await sh("bin/zkServer.sh version")).stdout).toMatch(/^Apache ZooKeeper, version 3\.9\.5-zabra-/);
});
