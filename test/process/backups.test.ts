import { copyFileSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { expect, test } from "vitest";
import { verified } from "../../src/cli/data/backup-streams.ts";
import { readProfile } from "../../src/client/profile.ts";
import { backupName } from "../../src/node/backups.ts";
import { ZABRA_BIN } from "../../src/testing/member.ts";
import { http } from "../support/admin.ts";
import { serversForTest } from "../support/data-files.ts";
import { prepareLocked, startLocked } from "../support/locked.ts";
import { run, scratchDirectory, zabra } from "../support/run.ts";

/** A line of bash, in which `zabra` is the command. */
const shell = (line: string, cwd: string) =>
  run("bash", ["-o", "pipefail", "-c", `zabra() { "${process.execPath}" "${ZABRA_BIN}" "$@"; }; ${line}`], { cwd });

async function standalone() {
  const ensemble = await serversForTest({ servers: 1 });
  const server = await ensemble.start();
  await (await server.connect()).create("/kept", "x".repeat(300_000));
  return {
    server,
    directory: ensemble.directory,
    empty: () => rmSync(join(server.dataDir, "version-2"), { recursive: true }),
  };
}

test("a backup goes through pipes, and a broken one passes for good at neither end", async () => {
  const { server, directory, empty } = await standalone();
  const sh = (line: string) => shell(line.replace("CFG", server.configFile), directory);
  const taken = await sh("zabra backup CFG - --json | tee whole | zabra check -");
  expect(taken).toMatchObject({ code: 0, stdout: expect.stringContaining("standard input restores 6 nodes") });
  const whole = readFileSync(join(directory, "whole"));
  const { zxid, bytes } = JSON.parse(taken.stderr);
  expect(bytes).toBe(whole.length);
  for (const sink of ["| head -c 10 > /dev/null", "> /dev/full"]) {
    expect(await sh(`zabra backup CFG - ${sink}`)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("No backup"),
    });
  }

  // The server's stream breaks or changes. What was passed on by then lacks its end.
  const changed = Buffer.from(whole).fill("y", 1000, 1001);
  for (const stream of [changed, ...[0, 1000, -54, -21, -1].map((end) => whole.subarray(0, end))]) {
    const passed = { bytes: 0 };
    let written = 0;
    const passOn = async () => {
      for await (const piece of verified([stream.subarray(0, 7), stream.subarray(7)], BigInt(zxid), passed))
        written += piece.length;
    };
    await expect(passOn()).rejects.toThrow("ended early");
    expect(written).toBeLessThanOrEqual(whole.length - 21);
  }
  writeFileSync(join(directory, "changed"), changed);
  expect(await sh("zabra check changed")).toMatchObject({ code: 1, stderr: expect.stringContaining("bad checksum") });

  await server.stop();
  empty();
  for (const length of [0, -21]) {
    const cut = await sh(`head -c ${length} whole | zabra restore - CFG`);
    expect(cut).toMatchObject({ code: 1, stderr: expect.stringContaining("standard input: it") });
    expect(existsSync(join(server.dataDir, "version-2"))).toBe(false);
  }
  expect(await sh("gzip < whole | zabra restore - CFG")).toMatchObject({ code: 0 });
  await server.start();
  expect(await (await server.connect()).children("/")).toContain("kept");
});

test("an empty backup restores on one member or on all", async () => {
  const ensemble = await serversForTest({ servers: 2 });
  const file = join(ensemble.directory, "empty");
  await zabra(["backup", (await ensemble.start()).configFile, file]);
  for (const restored of [ensemble.members, ensemble.members.slice(1)]) {
    await Promise.all(ensemble.members.map((member) => member.kill()));
    for (const { dataDir } of ensemble.members) rmSync(join(dataDir, "version-2"), { recursive: true });
    const results = await Promise.all(restored.map(({ configFile }) => zabra(["restore", file, configFile])));
    for (const result of results) expect(result).toMatchObject({ code: 0 });
    await ensemble.start();
  }
});

test("--keep removes old backups, but not the last of a history, and nothing else", async () => {
  const { server, directory: top, empty } = await standalone();
  const directory = join(top, "backups");
  const backUp = (...flags) => zabra(["backup", server.configFile, directory, "--json", "--keep", "2", ...flags]);
  const take = async () => basename(JSON.parse((await backUp()).stdout).file);
  expect((await backUp()).stderr).toContain("--keep needs a directory");
  mkdirSync(directory);
  const first = await take();
  const foreign = ["mine.backup", backupName(0)];
  copyFileSync(join(directory, first), join(directory, foreign[0]));
  writeFileSync(join(directory, foreign[1]), "not a backup");
  const good = [await take(), await take()];
  expect(readdirSync(directory).sort()).toEqual([...foreign, ...good]);

  await server.stop();
  expect((await backUp()).code).toBe(1);
  expect((await backUp("--allow-stale")).code).toBe(1);
  empty();
  await server.start();
  const emptied = [await take(), await take(), await take()];
  expect(readdirSync(directory).sort()).toEqual([...foreign, good[1], ...emptied.slice(1)]);

  // The newest is of the emptied server, and must not pass for the good one.
  await server.stop();
  empty();
  const restore = () => zabra(["restore", directory, server.configFile]);
  expect(await restore()).toMatchObject({ code: 1, stderr: expect.stringContaining(good[1]) });
  for (const name of emptied.slice(1)) rmSync(join(directory, name));
  expect((await restore()).stdout).toContain("Restored 6 nodes");
});

test("a scheduled backup, on one member of a new locked ensemble, brings back the nodes and the users", async () => {
  const backups = join(scratchDirectory(), "backups");
  const old = await startLocked();
  await old.succeeds("user add team --out team.cfg", "grant team /team rw");
  const profile = join(old.directory, "team.cfg");
  const team = await old.connect({ profile });
  await team.set("/team", "kept");
  await team.close();
  await Promise.all(old.ensemble.members.map((member) => member.kill()));
  for (const member of old.ensemble.members) member.configure({ "backup.dir": backups });
  await old.ensemble.start();
  const ages = () =>
    Promise.all(
      old.ensemble.members.map(async ({ ports }) => {
        const { body } = await http(ports.metrics, "/metrics", readProfile(profile).tls);
        return Number(/^zabra_backup_age_seconds (.*)$/m.exec(body)?.[1]);
      }),
    );
  await expect
    .poll(async () => (await ages()).sort(), { timeout: 20_000 })
    .toEqual([expect.closeTo(0, -2), Infinity, Infinity]);
  expect(readdirSync(backups)).toHaveLength(1);
  await Promise.all(old.ensemble.members.map((member) => member.kill()));

  // The blank members start first, and found an ensemble that they must give up.
  const fresh = await prepareLocked();
  const [restored, ...blank] = fresh.ensemble.members;
  expect((await zabra(["restore", backups, restored.configFile])).stdout).toContain("zabra user set");
  await Promise.all(blank.map((member) => member.start()));
  await expect.poll(() => Promise.all(blank.map((member) => member.mode())), { timeout: 20_000 }).toContain("leader");
  await fresh.ensemble.start();
  await fresh.succeeds("user set team --out team.cfg");
  for (const { address } of fresh.ensemble.members) {
    const zk = await fresh.connect({ profile: join(fresh.directory, "team.cfg") }, address);
    expect(`${(await zk.get("/team")).data}`).toBe("kept");
    await expect(zk.create("/other")).rejects.toMatchObject({ code: "NoAuth" });
  }
});
