import { chmodSync, chownSync, lstatSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { dataFiles, serversForTest } from "../support/data-files.ts";
import { reconfig, startReconfigurable } from "../support/reconfiguring.ts";
import { run, scratchDirectory, zabra } from "../support/run.ts";
import { ZABRA_BIN } from "../support/servers.ts";
import { waitFor } from "../support/wait.ts";

/** Only root can give a file away. Under another user, the owner that must be kept is that user. */
const [UID, GID] = process.getuid() === 0 ? [1234, 5678] : [process.getuid(), process.getgid()];

const modeOf = (path: string) => (lstatSync(path).mode & 0o777).toString(8);
const accessOf = (path: string) => `${modeOf(path)} ${statSync(path).uid}:${statSync(path).gid}`;
const entriesOf = (directory: string) =>
  readdirSync(directory, { recursive: true, encoding: "utf8" }).map((name) => join(directory, name));

beforeAll(() => void process.umask(0o022));

test("a reconfig keeps the mode and the owner of zoo.cfg, and gives them to the dynamic files", async () => {
  const ensemble = await startReconfigurable(["zabra", "zabra", "zabra"]);
  const modes = ["600", "640", "664"];
  for (const { id, configFile } of ensemble.members) {
    chmodSync(configFile, modes[id - 1]);
    chownSync(configFile, UID, GID);
    writeFileSync(`${configFile}.tmp`, "left by a crash");
  }
  await reconfig(ensemble.member(1), { leaving: "3" });
  for (const { id, configFile } of ensemble.members) {
    const isNew = (path: string) => path.startsWith(`${configFile}.dynamic.`) && /[1-9a-f]0*[1-9a-f]\w*$/.test(path);
    const dynamicFile = await waitFor(() => {
      const entries = entriesOf(dirname(configFile));
      return !entries.includes(`${configFile}.tmp`) && entries.find(isNew);
    });
    expect([configFile, dynamicFile].map(accessOf)).toEqual(Array(2).fill(`${modes[id - 1]} ${UID}:${GID}`));
  }
});

test("no other user can read what a member, a repair, a backup or an export makes", async () => {
  const ensemble = await serversForTest({
    servers: 3,
    settings: (server) => ({ dataLogDir: `${server.dataDir}/txns` }),
  });
  const leader = await ensemble.start();
  const client = await leader.connect();
  await client.create("/secret", "hunter2");

  const [backup, exported] = ["backup", "export"].map((name) => join(scratchDirectory(), name));
  writeFileSync(backup, "");
  expect(await zabra(["backup", leader.configFile, backup])).toMatchObject({ code: 0 });
  const command = [process.execPath, ZABRA_BIN, "export", "/", "--backup", backup];
  expect(await run("bash", ["-c", '"$@" > "$0"', exported, ...command])).toMatchObject({ code: 0 });
  expect([backup, exported].map(modeOf)).toEqual(["600", "600"]);

  chmodSync(backup, 0o640);
  chownSync(backup, UID, GID);
  expect(await zabra(["backup", leader.configFile, backup])).toMatchObject({ code: 0 });
  expect(accessOf(backup)).toBe(`640 ${UID}:${GID}`);

  await leader.stop();
  expect(await zabra(["repair", leader.configFile])).toMatchObject({ code: 0 });
  const made = entriesOf(leader.dataDir).filter((path) => basename(path) !== "myid");
  const names = ["set-aside-1", "log.100000001", "snapshot.0", "acceptedEpoch", "ensembleId", "repairing", "txns"];
  expect(made.map((path) => basename(path))).toEqual(expect.arrayContaining(names));
  expect(made.filter((path) => !modeOf(path).endsWith("00"))).toEqual([]);
});

test("a directory that is open to its group alone passes that on, and a restore leaves its files to its owner", async () => {
  const server = (await serversForTest()).member(1);
  await server.start();
  const backup = join(scratchDirectory(), "backup");
  await (await server.connect()).create("/kept");
  expect(await zabra(["backup", server.configFile, backup])).toMatchObject({ code: 0 });

  const restored = (await serversForTest()).member(1);
  chmodSync(restored.dataDir, 0o750);
  chownSync(restored.dataDir, UID, GID);
  expect(await zabra(["restore", backup, restored.configFile])).toMatchObject({ code: 0 });
  const [snapshot] = dataFiles(restored, "snapshot");
  expect([dirname(snapshot), snapshot].map(accessOf)).toEqual([`750 ${UID}:${GID}`, `640 ${UID}:${GID}`]);
});
