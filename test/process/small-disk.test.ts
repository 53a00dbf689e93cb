/** Servers with default settings on a file system that is really small: a tmpfs that only they can see. */

import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { prepareEnsemble } from "../support/ensembles.ts";
import { scratchDirectory } from "../support/run.ts";
import { MIB, smallDisk } from "../support/small-disk.ts";
import { waitFor } from "../support/wait.ts";
import type { WireClient } from "../support/wire.ts";

/** Writes that many MiB over `nodes` nodes, each of which has a write under way all the time. */
async function overwrite(client: WireClient, mebibytes: number, nodes = 8, bytes = 64 * 1024) {
  const rounds = (mebibytes * MIB) / nodes / bytes;
  const value = (round: number) => `${round}`.padEnd(bytes, ".");
  const paths = Array.from({ length: nodes }, (_, index) => `/n${index}`);
  const known = await client.children("/");
  await Promise.all(
    paths.map(async (path) => {
      if (!known.includes(path.slice(1))) await client.create(path);
      for (let round = 1; round <= rounds; round++) await client.set(path, value(round));
    }),
  );
  return async (reader: WireClient) => {
    for (const path of paths) expect(String((await reader.get(path)).data)).toBe(value(rounds));
  };
}

async function standalone(mebibytes: number, settings = {}) {
  const server = (await prepareEnsemble({ settings })).member(1);
  const disk = await smallDisk(server, mebibytes);
  await server.start();
  return { server, disk, connect: () => waitFor(() => server.connect()) };
}

test("history stays while there is room, and then the oldest files go, on every member", async () => {
  const ensemble = await prepareEnsemble({ servers: 3 });
  const disks = await Promise.all(ensemble.members.map((server) => smallDisk(server, 32)));
  const client = await (await ensemble.start()).connect();
  await overwrite(client, 12);
  for (const disk of disks) expect(disk.names()).toEqual(expect.arrayContaining(["snapshot.0", "log.100000001"]));

  const verify = await overwrite(client, 96);
  for (const server of ensemble.members) {
    expect(server.running).toBe(true);
    expect(server.log()).toContain("Removing the oldest snapshots and txn logs");
    expect(server.log()).not.toContain("filling up");
  }
  for (const disk of disks) expect(disk.names()).not.toContain("log.100000001");
  await Promise.all(ensemble.members.map((server) => server.kill()));
  await verify(await (await ensemble.start()).connect());
});

test("a tree of a quarter of the disk takes large writes as fast as they come", async () => {
  const { server, connect } = await standalone(64);
  const client = await connect();
  for (let index = 0; index < 24; index++) await client.create(`/large${index}`, "".padEnd(MIB / 2));
  const verify = await overwrite(client, 256, 8, MIB / 2);
  await server.restart();
  await verify(await connect());
});

test("a small disk for the logs alone costs no snapshot", async () => {
  const server = (await prepareEnsemble({})).member(1);
  const dataLogDir = scratchDirectory();
  server.configure({ dataLogDir });
  await smallDisk(server, 16, dataLogDir);
  await server.start();
  await overwrite(await waitFor(() => server.connect()), 48);
  expect(readdirSync(join(server.dataDir, "version-2"))).toContain("snapshot.0");
});

test.each([0, 1])("with autopurge.purgeInterval=%d, a start on a full disk frees what it can", async (hours) => {
  const { server, disk, connect } = await standalone(32);
  const verify = await overwrite(await connect(), 20);
  await server.stop();
  disk.fill();
  server.configure({ "autopurge.purgeInterval": hours });
  await server.start();
  await verify(await connect());
  await overwrite(await connect(), 32);
});

test("zkServer.sh starts and stops a server whose full disk also holds its pid file and its log", async () => {
  const { server, disk, connect } = await standalone(16);
  await overwrite(await connect(), 10);
  await server.stop();
  disk.fill();
  onTestFinished(async () => void (await disk.script("stop")));
  expect(await disk.script("start")).toMatchObject({ code: 0, stdout: expect.stringContaining("STARTED") });
  await (await connect()).create("/served");
  expect(await disk.script("stop")).toMatchObject({ code: 0, stdout: expect.stringContaining("STOPPED") });
});

test("a disk that another program fills is cleared too, and one with nothing to clear loses no write", async () => {
  const { server, disk, connect } = await standalone(32);
  const client = await connect();
  await overwrite(client, 20);
  disk.fill();
  const verify = await overwrite(client, 8);

  const grow = async () => {
    for (let index = 0; index < 128; index++) await client.create(`/grown${index}`, "".padEnd(MIB / 4));
  };
  await expect(grow()).rejects.toThrow("ConnectionLoss");
  expect((await server.exited).code).toBe(1);
  expect(server.log()).toMatch(/filling up.*no room for a snapshot.*cannot be written: ENOSPC/s);
  rmSync(join(disk.root, "ballast"));
  await server.start();
  await verify(await connect());
});
