import { appendFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { connect } from "../../src/client/index.ts";
import { freePortRange } from "../support/port-range.ts";
import { launch, scratchDirectory, zabra } from "../support/run.ts";
import { ZABRA_BIN } from "../support/servers.ts";
import { waitFor } from "../support/wait.ts";

async function startCluster(...flags: string[]) {
  const cluster = launch(process.execPath, [ZABRA_BIN, "cluster", ...flags]);
  const { input: shown } = await cluster.printed(/Ctrl-C/);
  const members = [...shown.matchAll(/server (\d) +(\w+) +(\S+) +pid (\d+)/g)].map(([, id, role, address, pid]) => {
    return { id, role, address, pid: Number(pid) };
  });
  return { ...cluster, members, connectString: /Connect string: (\S+)/.exec(shown)?.[1] ?? "" };
}

async function rolesAt(connectString: string) {
  return JSON.parse((await zabra(["status", "--server", connectString, "--json"])).stdout).map(({ role }) => role);
}

test("zabra cluster serves, outlives its leader, stops, and resumes on other ports", async () => {
  const dir = scratchDirectory();
  const port = await freePortRange();
  const first = await startCluster("--observers", "1", "--port", `${port}`, "--dir", dir);
  expect(first.connectString).toBe([0, 1, 2, 3].map((index) => `127.0.0.1:${port + index}`).join(","));
  expect(first.members.map(({ role }) => role).sort()).toEqual(["follower", "follower", "leader", "observer"]);
  expect(readdirSync(dir).filter((name) => name.endsWith(".cfg"))).toEqual([1, 2, 3, 4].map((id) => `zoo${id}.cfg`));
  expect(await zabra(["cluster", "--dir", dir])).toMatchObject({ code: 1, stderr: expect.stringContaining("in use") });
  const busy = await zabra(["cluster", "--port", `${port}`, "--dir", scratchDirectory()]);
  expect(busy).toMatchObject({ code: 1, stderr: expect.stringContaining(`Port ${port} is not free`) });

  const [leader] = first.members.filter(({ role }) => role === "leader");
  process.kill(leader.pid, "SIGKILL");
  await first.printed(new RegExp(`Server ${leader.id} ended with SIGKILL`));
  await waitFor(async () => (await rolesAt(first.connectString)).includes("leader"));
  const writer = await connect(first.connectString);
  await writer.create("/kept", "k");
  await writer.close();
  first.child.kill("SIGINT");
  expect((await first.ended).code).toBe(0);
  for (const { pid } of first.members) expect(() => process.kill(pid, 0)).toThrow("ESRCH");

  const resized = await zabra(["cluster", "--servers", "5", "--port", `${port}`, "--dir", dir]);
  expect(resized).toMatchObject({ code: 1, stderr: expect.stringContaining("--servers 3 --observers 1") });

  appendFileSync(join(dir, "zoo1.cfg"), "admin.enableServer=false\n");
  const second = await startCluster("--observers", "1", "--port", `${await freePortRange()}`, "--dir", dir);
  expect((await zabra(["cli", "-server", second.connectString, "get", "/kept"])).stdout).toBe("k");
  await second.printed(/server 1 .* off .*\n.*server 2 .*http:/);
  second.child.kill("SIGTERM");
  expect((await second.ended).code).toBe(0);
  expect(await rolesAt(second.connectString)).toEqual(["down", "down", "down", "down"]);
});

test("its servers end when zabra cluster is killed", async () => {
  const cluster = await startCluster(
    "--servers",
    "1",
    "--port",
    `${await freePortRange()}`,
    "--dir",
    scratchDirectory(),
  );
  expect(await rolesAt(cluster.connectString)).toEqual(["standalone"]);
  cluster.child.kill("SIGKILL");
  await waitFor(async () => (await rolesAt(cluster.connectString))[0] === "down");
});
