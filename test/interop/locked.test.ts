/** The life of a locked ensemble, as Java's client, kazoo and ours see it. */

import { join } from "node:path";
import { expect, test } from "vitest";
import { apacheClasspath, SMALL_JVM } from "../support/java.ts";
import { type Locked, startLocked } from "../support/locked.ts";
import { launch, run } from "../support/run.ts";
import { ZABRA_BIN } from "../support/servers.ts";
import { startSteadyWriters } from "../support/steady-writers.ts";

const KAZOO = `
import sys
from kazoo.client import KazooClient
hosts, profile, own, other = sys.argv[1:]
zk = KazooClient(hosts, use_ssl=True, certfile=profile, keyfile=profile, ca=profile)
zk.start()
zk.create(own + "/kazoo-", sequence=True, makepath=True)
print(zk.get_children("/"))
zk.get_children(other)
`;

/** Each client writes in its team's subtree, finds no other team's name at the root, and is refused at the other's. */
async function expectKeptApart(locked: Locked, team: string, other: string) {
  const { connectString } = locked.ensemble;
  const options = { cwd: locked.directory };
  const shell = ["-cp", apacheClasspath(), "org.apache.zookeeper.ZooKeeperMain", "-server", connectString];
  const input = `create -s /${team}/java-\nls /\nls /${other}\n`;
  const [java, kazoo] = await Promise.all([
    run("java", [...SMALL_JVM, ...shell, "-client-configuration", `${team}.cfg`], { ...options, input }),
    run("/usr/bin/python3", ["-c", KAZOO, connectString, `${team}.cfg`, `/${team}`, `/${other}`], options),
  ]);
  expect(java.stderr).toContain(`Created /${team}/java-`);
  expect(java.stderr).toContain(`Insufficient permission : /${other}`);
  expect(kazoo.stderr).toContain("NoAuthError");
  for (const { stdout } of [java, kazoo]) {
    expect(stdout).toMatch(new RegExp(`^\\[.*${team}`, "m"));
    expect(stdout).not.toContain(other);
  }

  const zk = await locked.connect({ profile: join(locked.directory, `${team}.cfg`) });
  await zk.create(`/${team}/zabra-`, "", { sequential: true });
  expect(await zk.children("/")).not.toContain(other);
  await expect(zk.children(`/${other}`)).rejects.toMatchObject({ code: "NoAuth" });
}

test("five commands give three locked members and two teams, whose profiles outlast the authority", async () => {
  // The first command is `zabra init`.
  const locked = await startLocked();
  await locked.succeeds(
    "user add billing --out billing.cfg",
    "user add search --out search.cfg",
    "grant billing /billing rw",
    "grant search /search rw",
  );
  await expectKeptApart(locked, "billing", "search");

  const request = "req -x509 -newkey rsa:2048 -noenc -days 90 -subj /O=Example/CN=next -keyout next.pem -out next.pem";
  expect(await run("openssl", request.split(" "), { cwd: locked.directory })).toMatchObject({ code: 0 });
  await locked.succeeds("rotate authority --authority next.pem");
  await expectKeptApart(locked, "search", "billing");
  await locked.succeeds("rotate certificates billing.cfg", "rotate authority --retire");
  await expectKeptApart(locked, "billing", "search");
}, 120_000);

test("under load, every secret is rotated and the members change, with no failed write and no lost session", async () => {
  const locked = await startLocked();
  const { ensemble, directory } = locked;
  await locked.succeeds("user add billing --out billing.cfg", "grant billing /billing rw");
  const profile = join(directory, "billing.cfg");

  // Java and kazoo cannot learn the outcome of a write whose server stops, so they use the member that stays.
  const steady = await startSteadyWriters([`${ensemble.member(1).address}/billing`], { depth: 1, profile });
  let isFinishing = false;
  const roaming = await Promise.all(
    [2, 3].map(async (id) => {
      const zk = await locked.connect({ profile, followMembership: true }, ensemble.member(id).address);
      const { path } = await zk.create(`/billing/roaming-${id}`, "", { ephemeral: true });
      const write = async () => {
        for (let version = 1; !isFinishing; version++) expect(await zk.set(path, "")).toMatchObject({ version });
      };
      return { zk, path, failure: write().catch((error) => error) };
    }),
  );

  const admit = async (id: number, ...words: string[]) => {
    const server = await locked.addServer(id);
    const args = [ZABRA_BIN, "member", ...words, server.address, "--out", server.folder, "--profile", locked.profile];
    const command = launch(process.execPath, args);
    await command.printed(/Wrote/);
    server.configure({ silenceLimitMs: 4500 });
    await server.start();
    expect(await command.ended).toMatchObject({ code: 0 });
  };
  await locked.succeeds("rotate secret", "rotate authority");
  await admit(4, "add");
  await admit(5, "add");
  await locked.succeeds("rotate certificates billing.cfg", "rotate authority --retire", "transfer-leader 2");
  await admit(6, "replace", "2");
  await ensemble.member(2).stop();
  await locked.succeeds("rotate certificates", "rotate secret");
  for (const id of [3, 4]) {
    await locked.succeeds(`member remove ${id}`);
    await ensemble.member(id).stop();
  }

  isFinishing = true;
  const operator = await locked.connect();
  for (const { zk, path, failure } of roaming) {
    expect(await failure).toBeUndefined();
    expect(await zk.set(path, "last")).toMatchObject({ ephemeralOwner: zk.sessionId });
  }
  const counts = await steady.finish();
  expect(steady.noticed).toEqual([]);
  await operator.sync();
  expect(counts.size).toBe(3);
  for (const [path, version] of counts) expect(await operator.exists(`/billing${path}`)).toMatchObject({ version });
  const voters = `${(await operator.getConfig()).data}`.match(/(?<=^server\.)\d+(?=.*participant)/gm);
  expect(voters.sort()).toEqual(["1", "5", "6"]);
}, 200_000);
