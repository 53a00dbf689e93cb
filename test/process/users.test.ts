import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { connect as connectTls } from "node:tls";
import { expect, onTestFinished, test } from "vitest";
import { connect } from "../../src/client/index.ts";
import { readProfile } from "../../src/client/profile.ts";
import { Op } from "../../src/protocol/codes.ts";
import { type Locked, startLocked } from "../support/locked.ts";
import { waitFor } from "../support/wait.ts";
import { WireClient } from "../support/wire.ts";

const NO_AUTH = { code: "NoAuth" };

/** Runs the commands at once, as several operators might. */
async function succeed(locked: Locked, ...commands: string[]) {
  const results = await Promise.all(commands.map((command) => locked.zabra(command.split(" "))));
  for (const { code, stderr } of results) expect(code, stderr).toBe(0);
  return results.map(({ stdout }) => stdout).join("");
}

const as = (locked: Locked, name: string, servers = "") =>
  locked.connect({ profile: join(locked.directory, `${name}.cfg`), connectTimeoutMs: 3000 }, servers);

test("two teams are kept apart, and each change holds on every member when its command returns", async () => {
  const locked = await startLocked();
  const { members } = locked.ensemble;
  await succeed(locked, "user add admin --out billing.cfg", "user add search --password --out search.cfg");
  await succeed(locked, "grant admin /teams/billing rw", "grant search /teams/search rw");
  const [operator, search] = [await locked.connect(), await as(locked, "search")];
  const billing = await Promise.all(members.map((server) => as(locked, "billing", server.address)));

  await billing[0].create("/teams/billing/locks/held", "", { recursive: true, ephemeral: true });
  await search.create("/teams/search/held", "", { ephemeral: true });
  expect(await search.children("/teams")).toEqual(["search"]);
  await expect(search.exists("/teams/billing")).rejects.toMatchObject(NO_AUTH);
  await expect(billing[1].create("/teams/search/x")).rejects.toMatchObject(NO_AUTH);
  const byTeam = await locked.zabra(["grant", "admin", "/", "rw", "--profile", "billing.cfg"]);
  expect(byTeam).toMatchObject({ code: 1, stderr: expect.stringContaining("Only an operator") });

  await succeed(locked, "revoke admin /teams/billing");
  for (const zk of billing) await expect(zk.get("/teams/billing")).rejects.toMatchObject(NO_AUTH);

  // The hash of a password is enough to log in with.
  const [, hash] = /"passwordHash":"(\w+)"/.exec(`${(await operator.get("/zookeeper/grants")).data}`);
  const [, password] = /password=(\w+)/.exec(readFileSync(join(locked.directory, "search.cfg"), "utf8"));
  const files = join(members[0].dataDir, "version-2");
  const log = join(
    files,
    readdirSync(files).find((name) => name.startsWith("log.")),
  );
  const shown = await succeed(
    locked,
    "user list --json",
    "export /zookeeper",
    `inspect ${log} --json`,
    `history ${members[0].configFile} /`,
  );
  expect(shown + members.map((server) => server.log())).not.toMatch(new RegExp(`${hash}|${password}`));
  expect(readFileSync(log, "latin1")).not.toContain(password);
  expect(await succeed(locked, `check ${members[0].configFile}`)).toMatch(/must not be swapped for ZooKeeper/);

  await succeed(locked, "user remove admin", "user remove search");
  await succeed(locked, "user add admin --out again.cfg", "user add search --password");
  await succeed(locked, "grant admin / rw", "grant search / rw", "grant anyone / r");
  for (const zk of [...billing, search]) await expect(zk.exists("/teams")).rejects.toThrow();
  for (const path of ["/teams/billing/locks/held", "/teams/search/held"])
    await waitFor(async () => !(await operator.exists(path)));
  for (const name of ["billing", "search"])
    await expect(as(locked, name).then((zk) => zk.exists("/teams"))).rejects.toThrow(/auth/i);
  expect(await (await as(locked, "again")).exists("/teams")).not.toBeNull();
});

test("a user is held to its limits, and another is not", async () => {
  const locked = await startLocked({ members: 1 });
  await succeed(locked, "user add noisy --out noisy.cfg --connections 2 --watches 5", "user add calm --out calm.cfg");
  await succeed(locked, "grant noisy /shared rw", "grant calm /shared r");
  const [one, two, calm] = await Promise.all(["noisy", "noisy", "calm"].map((name) => as(locked, name)));
  const third = connect("", { profile: join(locked.directory, "noisy.cfg") });
  onTestFinished(async () => (await third).close());
  await waitFor(() => locked.ensemble.member(1).log().includes("over its user's limit"));

  // Each client also watches the list of members.
  for (const [zk, name] of [
    [one, "a"],
    [two, "b"],
    [two, "c"],
    [calm, "d"],
  ])
    await zk.watch(`/shared/${name}`);
  await expect(one.watch("/shared/e")).rejects.toMatchObject({ code: "QuotaExceeded" });
  await two.close();
  await one.watch("/shared/e");
  await (await third).get("/shared");
  await expect(calm.set("/shared", "x")).rejects.toMatchObject(NO_AUTH);

  await succeed(locked, "user set noisy --rate 20");
  const startMs = performance.now();
  const flood = Promise.all(Array.from({ length: 40 }, () => one.get("/shared"))).then(() => "noisy");
  const usual = Promise.all(Array.from({ length: 40 }, () => calm.get("/shared"))).then(() => "calm");
  expect(await Promise.race([flood, usual])).toBe("calm");
  await flood;
  // Twenty go at once, and the rest take a second.
  expect(performance.now() - startMs).toBeGreaterThan(900);
});

test("limits lose no watch of a client that moves, and long paths, pings and logins count too", async () => {
  const locked = await startLocked({ members: 1 });
  await locked.succeeds("user add team --out team.cfg --watches 4 --rate 20", "grant team /team rw");
  const { tls } = readProfile(join(locked.directory, "team.cfg"));
  const open = async () => {
    const socket = connectTls({ host: "127.0.0.1", port: locked.ensemble.member(1).ports.client, ...tls });
    const client = await WireClient.connect(0, { socket });
    onTestFinished(() => client.destroy());
    return client;
  };
  const restore = (client: WireClient, count: number) => {
    const exist = Array.from({ length: count }, (_, at) => `/team/${at}`);
    return client.ok({ op: Op.setWatches, relativeZxid: 0n, data: [], exist, child: [] });
  };
  const [settled, moved, laden] = await Promise.all([open(), open(), open()]);
  const TOO_MANY = { code: "QuotaExceeded" };

  await expect(settled.exists(`/team/${"x".repeat(4096)}`, true)).rejects.toMatchObject(TOO_MANY);
  await settled.exists(`/team/${"x".repeat(3072)}`, true);
  await expect(settled.exists("/team/x", true)).rejects.toMatchObject(TOO_MANY);

  await restore(moved, 4);
  await moved.create("/team/3");
  expect(moved.events).toMatchObject([{ path: "/team/3" }]);
  // Java's client would not notice the refusal.
  await expect(restore(laden, 40)).rejects.toMatchObject(TOO_MANY);
  await laden.closed;

  const startMs = performance.now();
  await Promise.all(Array.from({ length: 20 }, () => [moved.ok({ op: Op.ping }), moved.auth("digest", "a:b")]).flat());
  // At most one ping is free, and twenty requests go at once.
  expect(performance.now() - startMs).toBeGreaterThan(800);
});
