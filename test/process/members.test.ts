/** `zabra member`, on ensembles from `zabra init`. */

import { copyFileSync, existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { readProfile } from "../../src/client/profile.ts";
import { beginMember, joining, type Locked, startLocked } from "../support/locked.ts";
import { memberLine, startReconfigurable } from "../support/reconfiguring.ts";
import { zabra as run } from "../support/run.ts";
import { waitFor } from "../support/wait.ts";

async function listed(locked: Locked, ...flags: string[]) {
  return JSON.parse((await locked.zabra(["member", "list", "--json", ...flags])).stdout);
}

/** A client that counts up, one write after the other. `end` checks that each was done once, in one session. */
async function keepWriting(locked: Locked, profile: string) {
  const zk = await locked.connect({ profile });
  await zk.create("/count", "", { ephemeral: true });
  let [count, isOver] = [0, false];
  const writing = (async () => {
    for (; !isOver; await sleep(10)) expect((await zk.set("/count", "")).version).toBe(++count);
  })();
  writing.catch(() => undefined);
  return () => {
    isOver = true;
    return writing;
  };
}

test("members are added, replaced and removed under load, also by commands that are interrupted", async () => {
  const locked = await startLocked();
  const { ensemble, zabra } = locked;
  const oldProfile = join(locked.directory, "old.cfg");
  copyFileSync(locked.profile, oldProfile);
  const endWriting = await keepWriting(locked, oldProfile);

  const four = await locked.addServer(4);
  const interrupted = beginMember(locked, "add", four.address, "--out", four.folder);
  await interrupted.printed(/Waiting for server 4 to be started/);
  interrupted.child.kill("SIGKILL");
  expect((await listed(locked))[3]).toMatchObject({ id: 4, role: "down", line: expect.stringContaining("observer") });
  const certificate = readFileSync(join(four.folder, "member.pem"), "utf8");
  expect(await joining(locked, four, "add")).toMatch(/^Kept .*caught up and votes\nThe voters are 1, 2, 3, 4\.\n$/s);
  expect(readFileSync(join(four.folder, "member.pem"), "utf8")).toBe(certificate);
  expect(await zabra(["member", "add", four.address, "--out", four.folder])).toMatchObject({
    code: 0,
    stdout: "The voters are 1, 2, 3, 4.\n",
  });

  // The id of a removed server is not given out again, so it does no harm by running on.
  expect(await zabra(["member", "remove", "4"])).toMatchObject({ code: 0, stderr: "" });
  expect((await zabra(["member", "add", four.address, "--out", four.folder])).stderr).toContain("was another member");
  const leader = await ensemble.waitForLeader(ensemble.members.slice(0, 3));
  const five = await locked.addServer(5);
  expect(await joining(locked, five, "replace", `${leader.id}`)).toContain(`in place of server ${leader.id}`);
  await Promise.all([leader.stop(), four.stop()]);
  expect(await zabra(["member", "replace", `${leader.id}`, five.address, "--out", five.folder])).toMatchObject({
    code: 0,
  });
  expect(await zabra(["member", "remove", `${leader.id}`])).toMatchObject({ code: 0 });
  expect(await zabra(["member", "remove", "9"])).toMatchObject({ code: 1, stderr: "zabra: There is no member 9\n" });

  const present = ensemble.members.filter(({ running }) => running);
  expect(readProfile(locked.profile).servers).toBe(present.map(({ address }) => address).join());
  const status = await zabra(["status", "--json", "--profile", oldProfile]);
  expect([status.code, JSON.parse(status.stdout).map(({ server }) => server)]).toEqual([
    0,
    present.map(({ address }) => address),
  ]);
  await present[0].restart();
  await ensemble.waitForLeader(present);
  await endWriting();
});

test("no step costs the quorum, and a member that has lost its disk is replaced where it stands", async () => {
  const locked = await startLocked();
  const { ensemble, zabra } = locked;
  const leader = await ensemble.waitForLeader();
  const [lost, other] = ensemble.members.filter((server) => server !== leader);
  expect(await zabra(["member", "can-stop", `${leader.id}`])).toMatchObject({ code: 0 });
  expect((await zabra(["member", "replace", `${lost.id}`, lost.address, "--out", "second"])).stderr).toContain(
    "may be running",
  );
  expect(existsSync(join(locked.directory, "second"))).toBe(false);

  await lost.kill();
  rmSync(lost.folder, { recursive: true });
  const refused = zabra(["member", "remove", `${other.id}`]);
  expect(await zabra(["member", "can-stop", `${other.id}`])).toMatchObject({
    code: 2,
    stdout: expect.stringContaining("no quorum"),
  });
  expect((await listed(locked)).flatMap(({ id, canStop }) => (canStop ? id : []))).toEqual([lost.id]);
  expect(await refused).toMatchObject({ code: 1, stderr: expect.stringContaining(`only ${leader.id} would serve`) });

  expect(await joining(locked, lost, "replace", `${lost.id}`)).toContain("The voters are 1, 2, 3.\n");
  expect((await listed(locked)).map(({ canStop }) => canStop)).toEqual([true, true, true]);
});

test("one member grows to two, whose quorum needs the new one, and the first then leaves", async () => {
  const locked = await startLocked({ members: 1 });
  const endWriting = await keepWriting(locked, locked.profile);
  expect(await joining(locked, await locked.addServer(2), "add")).toContain("The voters are 1, 2.\n");
  expect(await locked.zabra(["member", "remove", "1"])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("Server 2 leads\nThe voters are 2."),
  });
  await waitFor(async () => (await locked.ensemble.members[1].word("cons")).includes("sid="), "the writer to move");
  await locked.ensemble.members[0].stop();
  expect(locked.ensemble.members[0].log()).not.toContain("No leader came in time");
  expect((await listed(locked)).map(({ id, role }) => [id, role])).toEqual([[2, "leader"]]);
  await endWriting();
});

test("an ensemble with its own configs takes a server's line, its id and the super user's password", async () => {
  const ensemble = await startReconfigurable(["zabra", "zabra", "zabra", "zabra"]);
  const [one, , , four] = ensemble.members;
  await four.start();
  const add = ["member", "add", memberLine(four).split("=")[1], "--id", "4", "--server", one.address];
  expect(await run(add)).toMatchObject({ code: 1, stderr: expect.stringContaining("Only an operator") });
  expect(await run([...add, "--auth", "digest:super:secret"])).toMatchObject({ code: 0, stderr: "" });
  expect(await four.mode()).toBe("follower");
});
