import { readFileSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { expect, test } from "vitest";
import { closeSessionWith2800Ephemerals, dataFiles, inBatches, serversForTest } from "../support/data-files.ts";
import { launch, zabra } from "../support/run.ts";
import { type TestServer, ZABRA_BIN } from "../support/servers.ts";
import { waitFor } from "../support/wait.ts";

async function standalone(settings = {}) {
  return (await serversForTest({ settings })).member(1);
}

/** Starts the server, creates nodes and kills it. */
async function oneRun(server: TestServer, prefix: string, count: number) {
  await server.start();
  const client = await waitFor(() => server.connect());
  await inBatches(count, (index) => client.create(`/${prefix}${index}`, `data of ${prefix}${index};`));
  await server.kill();
}

async function nodesAfterStart(server: TestServer, path = "/") {
  await server.start();
  const client = await waitFor(() => server.connect());
  const names = await client.children(path);
  await client.close();
  return names.filter((name) => name !== "zookeeper");
}

/** Both the start and `zabra check` must refuse, naming all of `causes`. */
async function expectRefusal(server: TestServer, ...causes: string[]) {
  for (const { code, stdout, stderr } of await Promise.all(
    ["server", "check"].map((verb) => zabra([verb, server.configFile])),
  )) {
    expect(code).toBe(1);
    for (const cause of causes) expect(stdout).toContain(cause);
    expect(stdout + stderr).not.toContain("    at ");
  }
}

function editAt(path: string, text: string, edit: (bytes: Buffer, position: number) => unknown) {
  const bytes = readFileSync(path);
  expect(bytes.includes(text)).toBe(true);
  edit(bytes, bytes.indexOf(text));
  writeFileSync(path, bytes);
}

const SMALL_LOGS = { preAllocSize: 64 };

test.each(["dataDir", "dataLogDir"])("a second server on one %s is refused, until the first is killed", async (key) => {
  const [first, second] = [await standalone(), await standalone()];
  const shared = key === "dataDir" ? first.dataDir : join(first.dataDir, "logs");
  for (const server of [first, second]) server.configure({ [key]: shared });
  await first.start();
  const { code, stdout } = await zabra(["server", second.configFile]);
  expect([code, stdout]).toEqual([1, expect.stringContaining(`${shared} is in use`)]);
  await first.kill();
  expect(await nodesAfterStart(second)).toEqual([]);
});

test("a log missing from the middle stops the start, which names the gap", async () => {
  const server = await standalone(SMALL_LOGS);
  for (const prefix of ["a", "b", "c"]) await oneRun(server, prefix, 100);
  rmSync(dataFiles(server, "log")[1]);
  await expectRefusal(server, "gap in the txn log between 0x65 and 0xcb");
});

test("an empty newest log and a torn last record are dropped, with a line each", async () => {
  const server = await standalone(SMALL_LOGS);
  await oneRun(server, "a", 100);
  const [log] = dataFiles(server, "log");
  writeFileSync(log.replace(/1$/, "66"), "");
  expect(await nodesAfterStart(server)).toHaveLength(100);
  expect(server.log()).toMatch(/empty txn log.*log\.66/);
  await server.stop();

  await oneRun(server, "b", 10);
  editAt(dataFiles(server, "log").at(-1), "data of b9;", (bytes, position) => bytes.fill(0, position));
  await expectRefusal(server, "log.68", "though they were synced");
  // As ZooKeeper leaves a log: its header does not say how much was synced.
  editAt(dataFiles(server, "log").at(-1), "ZKLG", (bytes) => bytes.fill(0, 8, 16));
  expect(await nodesAfterStart(server)).toHaveLength(109);
  expect(server.log()).toMatch(/torn record.*log\.68/);
});

test("a bad checksum or a hole with good records after it stops the start, which names the file", async () => {
  const server = await standalone(SMALL_LOGS);
  await oneRun(server, "a", 100);
  const [log] = dataFiles(server, "log");
  editAt(log, "data of a50;", (bytes, position) => bytes.write("D", position));
  await expectRefusal(server, log, "bad checksum");
  editAt(log, "Data of a50;", (bytes, position) => bytes.fill(0, position, position + 512));
  await expectRefusal(server, log, "good records follow");
});

test("a damaged newest snapshot is made up for by the logs, or stops the start", async () => {
  const server = await standalone({ ...SMALL_LOGS, snapCount: 40 });
  await server.start();
  const client = await waitFor(() => server.connect());
  for (let index = 0; index < 50; index++) await client.create(`/a${index}`, `data of a${index};`);
  await waitFor(() => dataFiles(server, "snapshot").length > 1);
  await server.kill();
  const newest = dataFiles(server, "snapshot").at(-1);
  editAt(newest, "data of a1;", (bytes, position) => bytes.write("D", position));

  const logs = dataFiles(server, "log").map((path) => [path, readFileSync(path)] as const);
  for (const [path] of logs) truncateSync(path, 16);
  await expectRefusal(server, newest, "bad checksum", "do not hold all");
  for (const [path, content] of logs) writeFileSync(path, content);
  expect(await nodesAfterStart(server)).toHaveLength(50);
  expect(server.log()).toContain(`damaged-${basename(newest)}`);
});

test("the server restarts after a session with 2,800 ephemerals of 900-byte names has closed", async () => {
  const server = await standalone();
  await server.start();
  await closeSessionWith2800Ephemerals(await waitFor(() => server.connect()));
  await server.kill();
  expect(await nodesAfterStart(server, "/many")).toEqual([]);
});

test("a full disk ends the server with its cause, and nothing acknowledged is lost", async () => {
  const server = await standalone(SMALL_LOGS);
  // A limit on the size of a file stands in for a full disk: it needs no privileges.
  const command = ['ulimit -f 1000 && exec "$@"', "sh", process.execPath, ZABRA_BIN, "server", server.configFile];
  const { ended } = launch("sh", ["-c", ...command]);

  const client = await waitFor(() => server.connect());
  const acknowledged: string[] = [];
  const writing = inBatches(5000, async (index) =>
    acknowledged.push(await client.create(`/n${index}`, "x".repeat(500))),
  );
  await expect(writing).rejects.toThrow("ConnectionLoss");
  const { code, stdout } = await ended;
  expect(code).toBe(1);
  expect(stdout).toMatch(/version-2\/log\.1: cannot be (written|resized): EFBIG/);
  expect(acknowledged.length).toBeGreaterThanOrEqual(500);
  const kept = new Set(await nodesAfterStart(server));
  expect(acknowledged.filter((path) => !kept.has(path.slice(1)))).toEqual([]);
});
