/** `zabra rotate` and `zabra member`, with files that are out of date and with commands that cross. */

import { copyFileSync, cpSync, existsSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { askControl } from "../../src/node/control-socket.ts";
import { lockDirectory } from "../../src/node/directory-lock.ts";
import { beginMember, joining, prepareLocked, startLocked } from "../support/locked.ts";
import { scratchDirectory } from "../support/run.ts";

const read = (...path: string[]) => readFileSync(join(...path), "utf8");
const failure = (cause: string) => ({ code: 1, stderr: expect.stringContaining(cause) });

test("the secret is a new one, whatever earlier rotations have left behind", async () => {
  const locked = await startLocked({ members: 2 });
  const [one, two] = locked.ensemble.members;
  const secretsOf = (server) => read(server.folder, "jaas.conf").match(/user_.*"/g);
  for (const left of [{ user: "member2" }, { user: "member9", rival: "other" }]) {
    await askControl(one.dataDir, ["member-secret", "accept", left.user, "known"]);
    if (left.rival) await askControl(two.dataDir, ["member-secret", "accept", left.user, left.rival]);
    expect(await locked.zabra(["rotate", "secret"])).toMatchObject({ code: 0 });
    expect(secretsOf(one)).toEqual([expect.stringMatching(/^\w+="\w{48}"$/)]);
    expect(secretsOf(two)).toEqual(secretsOf(one));
  }
});

test("an old copy of the authority changes no member", async () => {
  const locked = await startLocked({ members: 2 });
  const copy = scratchDirectory();
  for (const name of ["admin.cfg", "authority.pem"]) copyFileSync(join(locked.directory, name), join(copy, name));
  const [, two] = locked.ensemble.members;
  await two.stop();
  expect(await locked.zabra(["rotate", "authority"])).toMatchObject({ code: 2 });
  await locked.ensemble.start();
  const stale = await locked.zabra(["rotate", "authority", "--profile", join(copy, "admin.cfg")]);
  expect(stale).toMatchObject(failure("newer copy"));
  await locked.succeeds("rotate authority --retire");
});

test("another ensemble's authority beside a profile signs nothing, and is left alone", async () => {
  const [locked, other] = await Promise.all([startLocked({ members: 1 }), prepareLocked({ members: 1 })]);
  copyFileSync(locked.profile, other.profile);
  const before = read(other.directory, "authority.pem");
  for (const words of ["user add app --out app.cfg", "rotate authority"])
    expect(await other.zabra(words.split(" ")), words).toMatchObject(failure("is not the authority of"));
  expect(read(other.directory, "authority.pem") === before).toBe(true);
});

test("a change of authority runs alone, and rewrites the files behind links", async () => {
  const locked = await startLocked({ members: 1 });
  const links = join(locked.directory, "links");
  mkdirSync(links);
  for (const name of ["admin.cfg", "authority.pem"]) symlinkSync(join("..", name), join(links, name));
  const another = await lockDirectory(locked.directory);
  expect(await locked.zabra(["rotate", "authority", "--profile", "links/admin.cfg"])).toMatchObject(failure("in use"));
  another.release();
  await locked.succeeds(
    "rotate authority --profile links/admin.cfg",
    "rotate authority --retire --profile links/admin.cfg",
    "rotate certificates",
  );
});

test("a profile that names only a removed server, which still runs, rotates every member", async () => {
  const locked = await startLocked({ members: 1 });
  copyFileSync(locked.profile, join(locked.directory, "old.cfg"));
  const [two, three] = [await locked.addServer(2), await locked.addServer(3)];
  writeFileSync(locked.profile, read(locked.profile).replaceAll("\n", "\r\n"));
  await joining(locked, two, "replace", "1");
  expect(read(locked.profile)).toContain(`\r\nzabra.servers=${two.address}\r\n`);
  await joining(locked, three, "add");
  await locked.succeeds("rotate secret --profile old.cfg");
  for (const { folder } of [two, three]) expect(read(folder, "jaas.conf")).toContain("member2");
});

test("a member that has lost its disk does not get a folder from before a change", async () => {
  const locked = await prepareLocked({ members: 1 });
  const { ensemble, directory } = locked;
  const [one] = ensemble.members;
  const first = join(directory, "first");
  cpSync(one.folder, first, { recursive: true });
  await ensemble.start();
  for (const id of [2, 3]) await joining(locked, await locked.addServer(id), "add");
  await one.kill();
  await ensemble.waitForLeader(ensemble.members.slice(1));
  const replace = (out: string) => locked.zabra(["member", "replace", "1", one.address, "--out", out]);
  expect(await replace(first)).toMatchObject(failure("out of date"));
  await ensemble.start();
  await locked.succeeds("rotate secret");
  await one.kill();
  await ensemble.waitForLeader(ensemble.members.slice(1));
  copyFileSync(join(first, "jaas.conf"), join(one.folder, "jaas.conf"));
  expect(await replace(one.folder)).toMatchObject(failure("out of date"));

  // Started all the same, it leads an ensemble of one.
  rmSync(one.folder, { recursive: true });
  cpSync(first, one.folder, { recursive: true });
  await one.start();
  await one.waitForMode("leader");
  expect((await locked.zabra(["member", "can-stop", "2"])).stdout).toContain("both say that they lead");
});

test("two members that are added at once never get one id", async () => {
  const locked = await startLocked({ members: 1 });
  const servers = [await locked.addServer(2), await locked.addServer(3)];
  const commands = servers.map((server) => beginMember(locked, "add", server.address, "--out", server.folder));
  await Promise.all(commands.map((command) => command.printed(/Waiting for server|Refused/)));
  const ids = servers
    .filter(({ folder }) => existsSync(join(folder, "zoo.cfg")))
    .map(({ folder }) => read(folder, "data", "myid"));
  expect(ids).toContain("2\n");
  expect(ids).toEqual([...new Set(ids)]);
});
