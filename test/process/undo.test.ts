import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { hex } from "../../src/base/zxid.ts";
import { dataFiles, inBatches, serversForTest } from "../support/data-files.ts";
import { scratchDirectory, zabra } from "../support/run.ts";
import type { TestServer } from "../support/servers.ts";
import { clientForTest, exportToFile, OWNER, OWNER_ACL, subtreeOf } from "../support/subtrees.ts";
import { waitFor } from "../support/wait.ts";

/** `ZABRA_UNDO_NODES=100000` runs the first test at full size, and prints how long the undo took. */
const NODES = Number(process.env.ZABRA_UNDO_NODES ?? 2000);

async function historyOf(server: TestServer, ...words: string[]) {
  const { code, stdout, stderr } = await zabra(["history", server.configFile, ...words, "--json"]);
  expect(code, stderr).toBe(0);
  return stdout.split("\n").flatMap((line) => (line ? JSON.parse(line) : []));
}

/** The result of `zabra backup`, and what it holds at /n. */
async function backUp(server: TestServer, ...words: string[]) {
  const file = join(scratchDirectory(), "backup");
  const result = await zabra(["backup", server.configFile, file, ...words]);
  if (result.code !== 0) return result;
  return {
    ...result,
    data: JSON.parse(readFileSync(await exportToFile("/n", "--backup", file), "utf8").split("\n")[1]).data,
  };
}

test(`incident: a deleteall of ${NODES} nodes is undone under live writers`, {
  timeout: 120_000 + 3 * NODES,
}, async () => {
  const ensemble = await serversForTest({ servers: 3, settings: { snapCount: NODES } });
  await ensemble.start();
  const [member, servers] = [ensemble.member(1), ensemble.connectString];
  const [zk, writer] = [await clientForTest(servers, OWNER), await clientForTest(servers)];
  await zk.create("/app");
  await inBatches(NODES, (index) => {
    const parent = `/app/${Math.floor(index / 100)}`;
    return zk.create(
      index % 100 === 0 ? parent : `${parent}/${index}`,
      `${index}`.padEnd(100),
      index % 7 ? {} : { acl: OWNER_ACL },
    );
  });
  const original = await subtreeOf(zk, "/app");

  await writer.create("/other");
  const written: string[] = [];
  let isWriting = true;
  const writing = [1, 2, 3, 4].map(async () => {
    while (isWriting) written.push((await writer.create("/other/n", "", { sequential: true })).path);
  });
  const deleted = await zabra(["cli", "-server", member.address], {
    input: "addauth digest owner:secret\ndeleteall /app\n",
  });
  expect([deleted.code, await zk.sync(), await zk.exists("/app")]).toEqual([0, undefined, null]);

  const startMs = performance.now();
  const deletes = (await historyOf(member, "/app", "--since", "10m", "--summary")).filter(({ op }) => op === "delete");
  expect(deletes).toMatchObject([{ count: NODES + 1, server: 1, client: expect.stringMatching(/^127.0.0.1:\d+$/) }]);
  const backup = join(scratchDirectory(), "before.backup");
  expect(await zabra(["backup", member.configFile, backup, "--before", deletes[0].zxid])).toMatchObject({
    code: 0,
    stderr: expect.not.stringContaining("Warning"),
  });
  const imported = await zabra(["import", await exportToFile("/app", "--backup", backup), "--server", servers]);
  expect(imported).toMatchObject({ code: 0, stdout: expect.stringContaining(`${NODES + 1} nodes created`) });
  if (process.env.ZABRA_UNDO_NODES)
    console.log(`Undone in ${Math.round(performance.now() - startMs)} ms, beside ${written.length} other writes`);

  isWriting = false;
  await Promise.all(writing);
  expect(await subtreeOf(zk, "/app")).toEqual(original);
  expect((await zk.children("/other")).map((name) => `/other/${name}`)).toEqual(written.sort());
});

test("history lists what happened at and under a path, and nothing that failed", async () => {
  const server = await (await serversForTest()).start();
  const zk = await clientForTest(server.address);
  await zk.create("/a");
  await zk.create("/ab");
  await zk.multi([
    { op: "create", path: "/a/b" },
    { op: "set", path: "/a", data: "x" },
  ]);
  await zk
    .multi([
      { op: "delete", path: "/a/b" },
      { op: "delete", path: "/none" },
    ])
    .catch(() => {});
  const { mzxid } = await zk.set("/a/b", "y");
  await zk.setAcl("/a/b", OWNER_ACL);
  await zk.create("/a/e", "", { ephemeral: true });
  await zk.close();
  await server.stop();
  const changes = await historyOf(server, "/a");
  expect(changes.map(({ op, path }) => `${op} ${path}`).join()).toBe(
    "create /a,create /a/b,set /a,set /a/b,setAcl /a/b,create /a/e,delete /a/e",
  );
  expect(await historyOf(server, "/a", "--since", hex(mzxid))).toEqual(changes.slice(3));
  const { stdout, stderr } = await zabra(["history", server.configFile, "/a/e"]);
  expect(stdout).toMatch(
    new RegExp(`Z  0x\\w+  ${hex(zk.sessionId)}  .*  delete  /a/e  \\(its session was closed\\)\n$`),
  );
  expect(stderr).toMatch(/^2 changes in the txns from 0x1 /);
});

test("backup --at gives the tree of a zxid or a time, and refuses one that the files do not hold", async () => {
  const server = await (await serversForTest({ settings: { snapCount: 10 } })).start();
  const zk = await clientForTest(server.address);
  const stats = [(await zk.create("/n", "0")).stat];
  while (dataFiles(server, "snapshot").length < 4) {
    await waitFor(() => Date.now() > stats.at(-1).mtime + 1);
    stats.push(await zk.set("/n", `${stats.length}`));
  }
  const last = stats.length - 1;
  expect(await backUp(server, "--at", hex(stats[2].mzxid))).toMatchObject({ data: "2", stderr: "" });
  expect(await backUp(server, "--before", hex(stats[last].mzxid))).toMatchObject({ data: `${last - 1}` });
  expect(await backUp(server, "--at", new Date(stats[8].mtime).toISOString())).toMatchObject({ data: "8" });
  await server.stop();
  expect(await backUp(server, "--allow-stale")).toMatchObject({
    data: `${last}`,
    stderr: expect.stringContaining("made from the files"),
  });
  expect((await backUp(server, "--at", "0xffff")).stderr).toContain("its history ends at");
  expect((await backUp(server, "--at", "12")).stderr).toContain("It must be a zxid");
  rmSync(dataFiles(server, "snapshot")[0]);
  expect((await backUp(server, "--at", "0x2")).stderr).toContain("its history begins later");
  const [, secondLog] = dataFiles(server, "log");
  rmSync(secondLog);
  expect((await backUp(server, "--at", hex(BigInt(`0x${secondLog.split(".").at(-1)}`) + 1n))).stderr).toContain("gap");
});

test("incident: the survivor of a lost quorum is backed up, but only when asked for", async () => {
  const ensemble = await serversForTest({ servers: 3 });
  const leader = await ensemble.start();
  await (await leader.connect()).create("/n", "kept");
  await Promise.all(ensemble.members.filter((member) => member !== leader).map((member) => member.kill()));
  await leader.waitForMode("looking");
  expect(await backUp(leader, "--allow-stale")).toMatchObject({
    data: "kept",
    stderr: expect.stringMatching(/no quorum.*may lack writes/),
  });
  expect(await backUp(leader, "--at", "0s", "--allow-stale")).toMatchObject({
    data: "kept",
    stderr: expect.stringContaining("No server with a quorum"),
  });
  for (const words of [[], ["--live"], ["--at", "0s"]])
    expect(await backUp(leader, ...words)).toMatchObject({ code: 1, stderr: expect.stringContaining("--allow-stale") });
});
