/** An operator's commands over the network, and what a locked ensemble tells the others who ask. */

import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { hex } from "../../src/base/zxid.ts";
import { readProfile } from "../../src/client/profile.ts";
import { askWord } from "../../src/node/ask-word.ts";
import { startLocked } from "../support/locked.ts";
import { CHECKOUT, run } from "../support/run.ts";
import { waitFor } from "../support/wait.ts";

test("an operator's profile does the work of a shell on a member, and a team's does not", async () => {
  const locked = await startLocked();
  const { ensemble, zabra, directory } = locked;
  const admin = await locked.connect();
  await Promise.all(["/billing", "/search"].map((path) => admin.create(path)));
  for (const [name, ...flags] of [["billing"], ["search", "--password"]]) {
    await zabra(["user", "add", name, "--out", `${name}.cfg`, ...flags]);
    await zabra(["grant", name, `/${name}`, "rw"]);
  }
  const [one, two, three] = ensemble.members;
  const billingProfile = join(directory, "billing.cfg");
  const billing = await locked.connect({ profile: billingProfile }, two.address);
  const search = await locked.connect({ profile: join(directory, "search.cfg") }, three.address);
  await billing.create("/billing/a b", "kept");
  await billing.delete("/billing/a b");
  await search.create("/search/lock", "", { ephemeral: true });

  // The clients were on other members than the one whose logs are read.
  const history = async (path: string) =>
    (await zabra(["history", path, "--json", "--server", one.address])).stdout
      .split("\n")
      .filter(Boolean)
      .map((line) => JSON.parse(line));
  await expect
    .poll(() => history("/search"), { timeout: 20_000 })
    .toMatchObject([{ user: "CN=admin" }, { user: "search" }]);
  const [, deleted] = await history("/billing/a b");
  expect(deleted).toMatchObject({ op: "delete", user: "billing", client: expect.stringMatching(/^127.0.0.1:/) });
  expect((await zabra(["history", "/billing", "--since", deleted.zxid])).stdout).toMatch(
    /^.* billing +delete +\/billing\/a b\n$/,
  );
  expect(two.log()).toMatch(/Audit .* name=billing .*operation=delete/);

  expect(await zabra(["backup", "now"])).toMatchObject({ code: 0, stderr: "" });
  expect(await zabra(["backup", "past", "--before", deleted.zxid])).toMatchObject({ code: 0, stderr: "" });
  expect((await zabra(["inspect", "now"])).stdout).not.toContain("kept");
  expect((await zabra(["inspect", "past"])).stdout).toContain("kept");

  await search.children("/search", { onChange() {} });
  const top = await zabra(["top", "--json"]);
  expect([top.code, JSON.parse(top.stdout).paths.map(({ path }) => path)]).toEqual([
    0,
    expect.arrayContaining(["/search"]),
  ]);
  expect((await zabra(["end-session", hex(search.sessionId)])).stdout).toContain("deleted its 1 ephemeral node");
  const leader = await ensemble.waitForLeader();
  const next = ensemble.members.find((server) => server !== leader);
  expect((await zabra(["transfer-leader", `${next.id}`])).stdout).toBe(
    `Server ${next.id} leads, in place of server ${leader.id}\n`,
  );
  await waitFor(() => /Audit user="?CN=admin"? ip=127.0.0.1 operation=transfer-leader/.test(one.log()), "the audit");

  const asBilling = (...args: string[]) => zabra([...args, "--profile", billingProfile]);
  for (const args of [
    ["backup", "stolen"],
    ["backup", "stolen", "--at", "0s"],
    ["history", "/search"],
    ["transfer-leader"],
  ])
    expect(await asBilling(...args)).toMatchObject({ code: 1, stderr: expect.stringContaining("is no operator") });
  expect(await asBilling("member", "remove", "1")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("operator"),
  });
  expect((await asBilling("top")).stderr).toContain("needs an operator's certificate");
  expect(await asBilling("status")).toMatchObject({ code: 0 });
  expect(readdirSync(directory).filter((name) => /stolen|unfinished/.test(name))).toEqual([]);

  const { tls } = readProfile(billingProfile);
  const ask = (word: string, keys) => askWord({ host: "127.0.0.1", port: three.ports.client }, word, 5000, keys);
  expect(await ask("ruok", { ca: tls.ca })).toBe("imok");
  for (const word of ["srvr+", "isro", "mntr", "conf"])
    expect(await ask(word, { ca: tls.ca })).toContain("is not executed");
  for (const word of "stat cons dump wchs wchc wchp busy envi dirs hash srst crst".split(" "))
    expect(await ask(word, tls)).toBe(`${word} is not executed because it needs an operator's certificate.\n`);
  expect(await ask("mntr", tls)).toContain("zk_server_state");
  expect(await ask("mntr", tls)).not.toContain("search");
  expect(await three.word("mntr")).toContain("search");

  const script = await run(join(CHECKOUT, "bin/zkServer.sh"), ["status", three.configFile]);
  expect(script).toMatchObject({ code: 0, stdout: expect.stringContaining(`Mode: ${await three.mode()}`) });

  // The survivor of a lost quorum still gives its files.
  await Promise.all([one.kill(), two.kill()]);
  await three.waitForMode("looking");
  expect((await zabra(["backup", "last"])).stderr).toContain("give --allow-stale");
  expect(await zabra(["backup", "last", "--allow-stale"])).toMatchObject({
    code: 0,
    stderr: expect.stringContaining("no quorum"),
  });
  expect((await zabra(["inspect", "last"])).stdout).toContain("/billing");
});
