import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { hex } from "../../src/base/zxid.ts";
import type { Client } from "../../src/client/index.ts";
import { ADMIN_ON, adminJson, http, prepareWithClientAddresses } from "../support/admin.ts";
import { inBatches, serversForTest } from "../support/data-files.ts";
import { memberLine, reconfig, startReconfigurable } from "../support/reconfiguring.ts";
import { zabra } from "../support/run.ts";
import type { TestEnsemble, TestServer } from "../support/servers.ts";
import { clientForTest, OWNER, OWNER_ACL } from "../support/subtrees.ts";
import { waitFor } from "../support/wait.ts";

/** Reads the path, so many at a time, until the test or the session ends. */
function hammer(zk: Client, path: string, atOnce: number) {
  let isOn = true;
  onTestFinished(() => {
    isOn = false;
  });
  const loop = async () => {
    while (isOn) await Promise.all(Array.from({ length: atOnce }, () => zk.get(path)));
  };
  loop().catch(() => {});
}

async function statusOf(...servers: TestServer[]) {
  const { code, stdout } = await zabra(["status", "--server", servers.map(({ address }) => address).join(), "--json"]);
  return { code, rows: JSON.parse(stdout) };
}

describe("an ensemble whose third member allows only srvr", () => {
  let ensemble: TestEnsemble;
  let one: TestServer;
  let two: TestServer;
  let three: TestServer;

  beforeAll(async () => {
    const settings = ({ id }) => ({ ...ADMIN_ON, "4lw.commands.whitelist": ["", "busy", "cons", "srvr"][id] });
    ensemble = await prepareWithClientAddresses({ servers: 3, settings });
    await ensemble.start();
    [one, two, three] = ensemble.members;
  });
  afterAll(() => ensemble.stop());

  const view = (name: string, path = "") => adminJson(one, `/dashboard/api/${name}?path=${path}`);

  test("incident: top finds the client that hammers, and end-session ends it from another member", async () => {
    const [culprit, watcher] = [await clientForTest(two.address), await clientForTest(one.address)];
    await culprit.create("/hot", "x".repeat(1000));
    await culprit.create("/hot/lock", "", { ephemeral: true });
    await culprit.create("/cold");
    await watcher.sync();
    await Promise.all([watcher.children("/hot", { onChange() {} }), watcher.watch("/hot"), watcher.watch("/cold")]);
    hammer(culprit, "/hot", 10);

    const report = JSON.parse((await zabra(["top", "-server", one.address, "--json"])).stdout);
    const session = hex(culprit.sessionId);
    expect(report).toMatchObject({
      clients: [
        { session, server: 2, path: "/hot", watches: 0 },
        { session: hex(watcher.sessionId), server: 1, requests: 0, watches: 3 },
      ],
      paths: [
        { path: "/hot", watches: 2, requests: report.total.requests },
        { path: "/cold", watches: 1 },
      ],
      silent: [{ server: three.address, cause: expect.stringContaining("whitelist") }],
    });
    // A getData of "/hot" has 21 bytes, and its reply 1,092.
    expect(Math.abs(report.total.bytes / 1113 - report.total.requests)).toBeLessThan(1);
    const { client } = report.clients[0];
    expect(await two.word("cons")).toContain(`/${client}[`);
    expect((await zabra(["top", "--server", two.address, "--sort", "watches", "--rows", "1"])).stdout).toMatch(
      new RegExp(`MOST ASKED\n0 +0 +3 +${hex(watcher.sessionId)} .*\n\n.*PATH\n\\d+ +\\d+ +2 +/hot\n$`),
    );

    expect(await zabra(["end-session", three.configFile, session])).toMatchObject({
      code: 0,
      stdout: `Ended session ${session}, and deleted its 1 ephemeral node\n`,
    });
    await waitFor(() => culprit.state === "expired");
    expect([await watcher.sync(), await watcher.children("/hot")]).toEqual([undefined, []]);
    expect((await zabra(["end-session", three.configFile, session])).stderr).toContain("There is no session");
    expect((await zabra(["history", two.configFile, "/hot/lock"])).stdout).toContain(
      `${session}  ${client}  delete  /hot/lock  (its session expired)`,
    );
    const journal = join(two.dataDir, "zabra-sessions");
    expect([statSync(journal).mode & 0o777, readFileSync(journal, "utf8")]).toEqual([
      0o600,
      expect.stringContaining(`${session} ${client}\n`),
    ]);
  });

  test("a protected path is shown only to the server's owner", async () => {
    const zk = await clientForTest(one.address, OWNER);
    await zk.create("/app/vault", "", { recursive: true, acl: OWNER_ACL });
    await zk.create("/app/vault/open-name");
    await zk.watch("/app/vault/missing-name");
    hammer(zk, "/app/vault/open-name", 1);
    const [word, busiest, owner] = await Promise.all([
      one.word("busy"),
      view("busiest"),
      zabra(["top", one.configFile]),
    ]);
    expect(word + JSON.stringify(busiest)).not.toMatch(/vault|-name/);
    expect(busiest).toMatchObject({
      clients: expect.arrayContaining([expect.objectContaining({ session: hex(zk.sessionId), path: "/app/*" })]),
      paths: expect.arrayContaining([expect.objectContaining({ path: "/app/*", watches: 1 })]),
      silent: [{ server: 3 }],
    });
    expect(owner.stdout).toMatch(/\/app\/vault\/open-name.*\/app\/vault\/missing-name/s);
  });

  test("incident: du and the dashboard agree on what fills the tree", async () => {
    const zk = await clientForTest(one.address, OWNER);
    await zk.create("/fill/deep/a/b", "12345", { recursive: true });
    await inBatches(4000, (index) => zk.create(`/fill/n${index}`, "x".repeat(index < 100 ? 10 : 1)));
    await zk.create("/fill/deep/shut", "secret", { acl: OWNER_ACL });
    await zk.create("/fill/deep/shut/below", "secret");
    const usage = await view("usage", "/fill");
    expect(usage).toMatchObject({
      nodes: 4004,
      bytes: 4905,
      hidden: 2,
      rest: { children: 3900, nodes: 3900, bytes: 3900 },
    });
    expect([usage.children.length, usage.children.at(-1)]).toEqual([101, { name: "deep", nodes: 3, bytes: 5 }]);
    const du = await zabra(["cli", "-server", one.address, "--json", "du", "-c", "-n", "1", "/fill"]);
    expect(JSON.parse(du.stdout)).toMatchObject({
      nodes: 4005,
      bytes: 4905,
      unreadable: 1,
      children: [{ path: "/fill/deep" }],
    });
    for (const name of ["usage", "changes"]) {
      expect((await http(one.ports.admin, `/dashboard/api/${name}?path=/fill/deep/shut`)).status).toBe(403);
    }
  });

  test("a node's recent changes name their clients, and no protected child", async () => {
    const zk = await clientForTest(two.address, OWNER);
    await zk.create("/recent/a/deeper", "", { recursive: true });
    await zk.create("/recent/shut", "", { acl: OWNER_ACL });
    await zk.set("/recent", "1");
    await zk.delete("/recent/a", { recursive: true });
    await (await clientForTest(one.address)).sync();
    const { changes } = await view("changes", "/recent");
    expect(changes.map(({ op, path }) => `${op} ${path}`)).toEqual([
      "delete /recent/a",
      "set /recent",
      "create /recent/a",
      "create /recent",
    ]);
    expect(changes[0].session).toBe(hex(zk.sessionId));
    await waitFor(async () => (await view("changes", "/recent")).changes[0].client?.startsWith("127.0.0.1:"));
  });

  test("status finds the rest from one follower, and without a quorum shows zxids and a repair", async () => {
    const leader = await ensemble.waitForLeader();
    const [follower, other] = ensemble.members.filter((member) => member !== leader);
    const healthy = await statusOf(follower);
    expect([healthy.code, Object.fromEntries(healthy.rows.map(({ server, role }) => [server, role]))]).toEqual([
      0,
      { [follower.address]: "follower", [leader.address]: "leader", [other.address]: "follower" },
    ]);
    await other.stop();
    expect((await statusOf(follower)).code).toBe(2);
    expect((await zabra(["top", "--server", follower.address])).code).toBe(2);
    const client = await leader.connect();
    await client.create("/last");
    await leader.kill();
    await follower.waitForMode("looking");
    await zabra(["repair", other.configFile]);
    await other.start();
    expect(await statusOf(follower, other)).toMatchObject({
      code: 1,
      rows: [
        { role: "looking", epoch: Number(client.lastZxid >> 32n), zxid: hex(client.lastZxid) },
        { role: "looking", zxid: "0x0", note: expect.stringMatching(/repair/i) },
        { server: leader.address, role: "down" },
      ],
    });
    expect(await follower.word("srvr")).toBe("This ZooKeeper instance is not currently serving requests\n");
  });
});

test("status tells a server that is not yet added, or removed, from a follower", async () => {
  const ensemble = await startReconfigurable(["zabra", "zabra", "zabra", "zabra"]);
  const [one, two, three, joiner] = ensemble.members;
  const roles = async () => (await statusOf(one, two, three, joiner)).rows.map(({ role }) => role).join();
  await joiner.start();
  await expect.poll(roles, { timeout: 30_000 }).toBe("follower,leader,follower,non-member");
  await reconfig(two, { joining: memberLine(joiner), leaving: "1" });
  await expect.poll(roles, { timeout: 30_000 }).toBe("non-member,leader,follower,follower");
});

test("the whitelist keeps top out, and admin.treeBrowser=false the dashboard's views", async () => {
  const server = await (
    await serversForTest({ settings: { ...ADMIN_ON, "admin.treeBrowser": false, "4lw.commands.whitelist": "srvr" } })
  ).start();
  expect(await zabra(["top", "--server", server.address])).toMatchObject({
    code: 1,
    stdout: "",
    stderr: expect.stringContaining("whitelist"),
  });
  for (const name of ["usage", "changes", "busiest"]) {
    expect((await http(server.ports.admin, `/dashboard/api/${name}?path=/`)).status).toBe(403);
  }
});
