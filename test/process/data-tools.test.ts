import { copyFileSync, cpSync, readdirSync, readFileSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { CreateMode, Op } from "../../src/protocol/codes.ts";
import { dataFiles, inBatches, serversForTest } from "../support/data-files.ts";
import { zabra } from "../support/run.ts";
import { waitFor } from "../support/wait.ts";

async function running(settings = {}) {
  const ensemble = await serversForTest({ settings });
  const server = await ensemble.start();
  return { server, client: await server.connect(), directory: ensemble.directory };
}

function contents(directory: string) {
  return readdirSync(directory, { recursive: true }).map((name) => {
    const { size, mtimeMs } = statSync(join(directory, String(name)));
    return { name, size, mtimeMs };
  });
}

describe("zabra check", () => {
  test("reports a live server's state and its ignored settings, and changes nothing", async () => {
    const { server, client } = await running({ "autopurge.purgeInteval": 1, "nio.numSelectorThreads": 2 });
    await client.create("/a");
    await client.create("/b", "", CreateMode.ephemeral);
    const before = contents(server.dataDir);
    const { code, stdout } = await zabra(["check", server.configFile]);
    expect(code).toBe(0);
    expect(stdout).toContain("Nodes: 7\nEphemerals: 1\nSessions: 1\nLast zxid: 0x3\n");
    expect(stdout).toMatch(/purgeInteval.*Did you mean autopurge\.purgeInterval/);
    expect(stdout).toMatch(/Ignored: .*nio\.numSelectorThreads/);
    expect(contents(server.dataDir)).toEqual(before);
    const lastTxn = (await zabra(["inspect", dataFiles(server, "log")[0], "--json"])).stdout.split("\n")[2];
    expect(stdout).toContain(`Digest: ${JSON.parse(lastTxn).digest} `);
  });

  test("finds no damage in a log that grows as it is read", async () => {
    const { server, client } = await running({ snapCount: 5000 });
    let isChecking = true;
    const writing = (async () => {
      while (isChecking) await inBatches(20, () => client.create("/n", "x", CreateMode.persistentSequential));
    })();
    for (let round = 0; round < 3; round++)
      expect(await zabra(["check", server.configFile])).toMatchObject({ code: 0 });
    isChecking = false;
    await writing;
  });

  test("lists every refused setting, still reads the data, and makes no directory", async () => {
    const settings = { tickTime: "soon", "authProvider.1": "com.example.Custom" };
    const server = (await serversForTest({ settings })).member(1);
    const { code, stdout, stderr } = await zabra(["check", server.configFile]);
    expect(code).toBe(1);
    expect(stdout).toMatch(/Refused: .*tickTime.*\nRefused: .*authProvider\.1[\s\S]*Nodes: 5/);
    expect(stderr).toMatch(/cannot be swapped: .*tickTime/);
    expect(readdirSync(server.dataDir)).toEqual(["myid"]);
  });
});

describe("zabra inspect", () => {
  test("prints logs and snapshots as text and as JSON, and keeps data from driving the terminal", async () => {
    const { server, client } = await running({ snapCount: 4, "snapshot.compression.method": "gz" });
    await client.create("/text", "line\n\x1b[2J\u009b");
    await client.create("/bytes", Buffer.of(0xff, 0), CreateMode.ephemeral);
    while (dataFiles(server, "snapshot").length < 2) await client.set("/", "again");
    await server.stop();
    for (const file of [dataFiles(server, "log")[0], dataFiles(server, "snapshot")[1]]) {
      const [text, json] = await Promise.all([zabra(["inspect", file]), zabra(["inspect", file, "--json"])]);
      expect(text.stdout).toContain(
        String.raw`path=/text data="line\n\u001b[2J\u{9b}" dataLength=11 acl=[world:anyone:cdrwa]`,
      );
      const entries = json.stdout
        .trimEnd()
        .split("\n")
        .map((line) => JSON.parse(line));
      expect(entries).toContainEqual(expect.objectContaining({ path: "/text", data: "line\n\x1b[2J\u009b" }));
      expect(entries).toContainEqual(expect.objectContaining({ path: "/bytes", dataBase64: "/wA=" }));
      expect(json.stdout).toContain(`"session":"0x${client.sessionId.toString(16)}"`);
      expect([text.code, json.code, entries.at(-1).type]).toEqual([0, 0, "summary"]);
    }
  });

  test("shows progress on a large file, prints what precedes damage, and names a file of another kind", async () => {
    const { server, client, directory } = await running();
    for (let index = 0; index < 20; index++) await client.create(`/n${index}`, Buffer.alloc(1_000_000, "x"));
    await server.stop();
    const log = join(directory, "copy");
    cpSync(dataFiles(server, "log")[0], log);
    writeFileSync(log, readFileSync(log).fill("y", 19_500_000, 19_500_001));
    const [inspected, checked] = [await zabra(["inspect", log]), await zabra(["check", server.configFile])];
    expect(inspected).toMatchObject({ code: 1, stdout: expect.stringContaining("path=/n18 ") });
    expect(inspected.stderr).toMatch(
      /^Reading copy: \d+ of 19 MiB\n[\s\S]*copy: the record at byte \d+ has a bad checksum/,
    );
    expect(checked.stderr).toMatch(/^Reading log\.1: /);
    expect((await zabra(["inspect", server.configFile])).stderr).toContain("neither a txn log nor a snapshot");
  });
});

describe("zabra backup", () => {
  test("is not replaced by an earlier one or one of another history, unless asked for", async () => {
    const { server, client, directory } = await running();
    const [file, first] = ["backup", "first"].map((name) => join(directory, name));
    const backUp = (...words: string[]) => zabra(["backup", server.configFile, file, ...words]);
    const expectRefusal = async (cause: string, ...words: string[]) => {
      const before = readFileSync(file);
      expect(await backUp(...words)).toMatchObject({ code: 1, stderr: expect.stringContaining(cause) });
      expect([readFileSync(file).equals(before), readdirSync(directory).join().includes("unfinished")]).toEqual([
        true,
        false,
      ]);
    };
    const startOn = async (name: string, backup?: string) => {
      await server.stop();
      server.configure({ dataDir: join(directory, name) });
      if (backup) await zabra(["restore", backup, server.configFile]);
      await server.start();
      return await waitFor(() => server.connect());
    };
    for (const path of ["/kept", "/gone", "/kept/child"]) await client.create(path);
    expect(await backUp()).toMatchObject({ code: 0 });
    copyFileSync(file, first);
    writeFileSync(`${file}.123.unfinished`, "of a run that was killed");
    utimesSync(`${file}.123.unfinished`, 0, 0);
    await client.set("/kept", "changed");
    await client.ok({ op: Op.delete, path: "/gone", version: -1 });
    for (const words of [[], ["--live"]]) expect(await backUp(...words)).toMatchObject({ code: 0 });
    await expectRefusal("the earlier 0x2", "--at", "0x2");

    await startOn("restored", first);
    await expectRefusal("another history");
    const emptied = await startOn("emptied");
    await expectRefusal("the earlier 0x1");
    // The zxid passes the backup's, first with no node and then with nodes of the same names.
    while (emptied.lastZxid < 10n) await emptied.call({ op: Op.delete, path: "/none", version: -1 });
    await expectRefusal("another history");
    for (const path of ["/kept", "/kept/child"]) await emptied.create(path);
    await expectRefusal("none of its nodes");
    for (const words of [["--overwrite"], []]) expect(await backUp(...words)).toMatchObject({ code: 0 });
  });

  test("replaces only a backup, needs a running server, and restores standalone in a new epoch", async () => {
    const { server, client, directory } = await running();
    const file = join(directory, "backup");
    expect((await zabra(["backup", server.configFile, server.configFile])).stderr).toContain("is not a backup");
    writeFileSync(file, "");
    await client.create("/kept");
    expect(await zabra(["backup", server.configFile, file])).toMatchObject({ code: 0 });
    expect(statSync(file).mode & 0o777).toBe(0o600);
    await server.stop();
    expect((await zabra(["backup", server.configFile, file])).stderr).toContain("No Zabra server is running");

    expect((await zabra(["restore", file, server.configFile])).stderr).toContain("needs a directory without logs");
    server.configure({ dataDir: join(directory, "new") });
    const cut = join(directory, "cut");
    writeFileSync(cut, readFileSync(file).subarray(0, -100));
    expect(await zabra(["restore", cut, server.configFile])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(cut),
    });
    expect(await zabra(["restore", file, server.configFile, "--epoch", "77"])).toMatchObject({ code: 0 });
    await server.start();
    const after = await waitFor(() => server.connect());
    await after.create("/new");
    expect([await after.children("/"), after.lastZxid]).toEqual([["kept", "new", "zookeeper"], 0x4d00000002n]);
    await server.restart();
    expect(await (await waitFor(() => server.connect())).exists("/new")).toBeDefined();
    expect((await zabra(["repair", server.configFile])).stderr).toContain("a standalone server");
  });
});
