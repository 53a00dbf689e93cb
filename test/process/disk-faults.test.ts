import { readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { expect, test } from "vitest";
import { dataFiles, inBatches, serversForTest } from "../support/data-files.ts";
import { faultyDisk } from "../support/faulty-disk.ts";
import { scratchDirectory, zabra } from "../support/run.ts";
import { waitFor } from "../support/wait.ts";

const PAGE_BYTES = 4096;

async function onFaultyDisk(settings = {}, fault = {}) {
  const server = (await serversForTest({ settings: { preAllocSize: 1024, ...settings } })).member(1);
  const disk = faultyDisk(server);
  disk.set(fault);
  await server.start();
  return { server, disk, client: await waitFor(() => server.connect()) };
}

function losePage(path: string, text: string) {
  const bytes = readFileSync(path);
  const start = Math.floor(bytes.indexOf(text) / PAGE_BYTES) * PAGE_BYTES;
  writeFileSync(path, bytes.fill(0, start, start + PAGE_BYTES));
}

test("logs roll and snapshots are written with no fsync on the main thread", async () => {
  const { server, disk, client } = await onFaultyDisk({ snapCount: 10 });
  disk.set({ blockingError: "EIO" });
  for (let index = 0; dataFiles(server, "snapshot").length < 4; index++) await client.create(`/n${index}`);
  expect(dataFiles(server, "log").length).toBeGreaterThanOrEqual(3);
});

test("a hung disk holds up writes and no reads", async () => {
  const { server, disk, client } = await onFaultyDisk();
  const reader = await server.connect();
  disk.hang();
  const written = client.create("/held");
  await waitFor(() => server.loggedBytes().includes("/held"));
  expect(await reader.children("/")).toEqual(["zookeeper"]);
  disk.heal();
  expect(await written).toBe("/held");
});

test("a page lost from a batch that was never synced is no damage, but one lost from synced txns is", async () => {
  const { server, disk, client } = await onFaultyDisk();
  const value = (name: string) => name.padEnd(500, ".");
  await inBatches(100, (index) => client.create(`/a${index}`, value(`acked ${index}`)));
  disk.hang();
  // They leave in one packet, and so are one batch.
  client.socket.cork();
  const unanswered = inBatches(60, (index) => client.create(`/b${index}`, value(`unsynced ${index}`))).catch(String);
  client.socket.uncork();
  await waitFor(() => server.loggedBytes().includes("unsynced 59"));
  await server.kill();
  expect(await unanswered).toContain("ConnectionLoss");
  disk.heal();

  const [log] = dataFiles(server, "log");
  losePage(log, "unsynced 30");
  await server.start();
  const names = await (await waitFor(() => server.connect())).children("/");
  expect(names.filter((name) => name.startsWith("a"))).toHaveLength(100);
  expect(names).not.toContain("b59");

  await server.kill();
  losePage(log, "acked 50");
  const { code, stdout } = await zabra(["server", server.configFile]);
  expect([code, stdout]).toEqual([1, expect.stringMatching(/log\.1: .*(unreadable|bad checksum)/)]);
});

test("a failed fsync ends the server with its cause, and the next start has all that was acknowledged", async () => {
  const { server, disk, client } = await onFaultyDisk();
  await client.create("/kept");
  disk.set({ fileError: "EIO" });
  await expect(client.create("/unknown")).rejects.toThrow("ConnectionLoss");
  expect((await server.exited).code).toBe(1);
  expect(server.log()).toMatch(/log\.1: cannot be synced: EIO/);
  disk.heal();
  await server.start();
  expect(await (await waitFor(() => server.connect())).children("/")).toContain("kept");
});

test("a file system that cannot sync a directory is served from, with a warning", async () => {
  const { server, client } = await onFaultyDisk({ snapCount: 10 }, { directoryError: "EINVAL" });
  for (let index = 0; dataFiles(server, "snapshot").length < 3; index++) await client.create(`/n${index}`);
  expect(server.log().match(/cannot sync a directory/g)).toHaveLength(1);
});

test("on a file system without Unix sockets, the lock and backups work from TMPDIR", async () => {
  const server = (await serversForTest()).member(1);
  server.env.TMPDIR = scratchDirectory();
  const disk = faultyDisk(server);
  const command = (...args: string[]) => zabra(args, { env: server.env });
  disk.set({ noSocketsIn: "" });
  expect(await command("server", server.configFile)).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("TMPDIR must"),
  });
  expect(await command("check", server.configFile)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("TMPDIR must"),
  });
  disk.set({ noSocketsIn: basename(server.dataDir) });
  expect(await command("check", server.configFile)).toMatchObject({ code: 0 });
  await server.start();
  expect(server.log()).toContain("cannot hold a Unix socket");
  expect(await command("server", server.configFile)).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("is in use"),
  });
  expect(await command("backup", server.configFile, join(server.env.TMPDIR, "backup"))).toMatchObject({ code: 0 });
});
