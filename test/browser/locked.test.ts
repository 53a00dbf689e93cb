/** `zabra dashboard`, and the admin and metrics ports, on an ensemble from `zabra init` with two teams. */

import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, statSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { dirname, join, resolve } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { hex } from "../../src/base/zxid.ts";
import { readProfile } from "../../src/client/profile.ts";
import { JSON_COMMANDS } from "../../src/core/admin/json-commands.ts";
import { http } from "../support/admin.ts";
import { type Locked, type LockedOptions, startLocked } from "../support/locked.ts";
import { waitFor } from "../support/wait.ts";
import { enter, link, open, openNode, overflowing, PATIENTLY, page, textOf, texts } from "./rig.ts";

const button = (name: string) => page.getByRole("button", { name, exact: true });

async function startTeams(options?: LockedOptions) {
  const locked = await startLocked(options);
  const clientOf = async (name: string, memberId: number) => {
    for (const args of [
      ["user", "add", name, "--out", `${name}.cfg`],
      ["grant", name, `/teams/${name}`, "rw"],
    ]) {
      expect(await locked.zabra(args)).toMatchObject({ code: 0 });
    }
    const profile = join(locked.directory, `${name}.cfg`);
    const zk = await locked.connect({ profile }, locked.ensemble.member(memberId).address);
    await zk.create(`/teams/${name}/settings`, `of ${name}\r\n`, { recursive: true });
    await zk.create(`/teams/${name}/lock`, "", { ephemeral: true });
    await zk.watch(`/teams/${name}/settings`);
    return zk;
  };
  const last = locked.ensemble.members.length;
  const [billing, payroll] = await Promise.all([clientOf("billing", last), clientOf("payroll", 1)]);
  return { locked, billing, payroll };
}

/** Runs the command with a browser that only notes what it is to open, and opens that. Returns the page's address. */
async function logIn({ directory }: Locked, profile: string) {
  const [browser, opened] = [join(directory, "browser"), join(directory, `${profile}.opened`)];
  writeFileSync(browser, `#!/bin/sh\nprintf %s "$1" > ${opened}.new && mv ${opened}.new ${opened}\n`, { mode: 0o700 });
  const child = spawn(process.execPath, [resolve("dist/cli/main.js"), "dashboard", "--profile", profile], {
    cwd: directory,
    env: { ...process.env, BROWSER: browser },
    stdio: ["ignore", "ignore", "inherit"],
  });
  onTestFinished(() => void child.kill());
  await waitFor(() => statSync(opened, { throwIfNoEntry: false }));
  const file = readFileSync(opened, "utf8");
  expect(statSync(dirname(file)).mode & 0o077).toBe(0);
  const entry = new URL(/url=(.*)"/.exec(readFileSync(file, "utf8"))?.[1] ?? "");
  return { base: await enter(`file://${file}`, entry.origin), entry };
}

test("an operator sees who may do what, and acts only after confirming, under its own name", async () => {
  const { locked, billing, payroll } = await startTeams();
  const { ensemble } = locked;
  const { base, entry } = await logIn(locked, "admin.cfg");
  const expectAudited = (fields: string) =>
    expect
      .poll(() => ensemble.members.map((member) => member.log()).join(""), PATIENTLY)
      .toMatch(new RegExp(`Audit .*user=\\S*CN=admin.*${fields}.*result=success`));
  await textOf("#visitor").toContain("CN=admin (operator)");
  await textOf("#figures").toMatch(/Certificate lasts \d+ days Authority lasts \d+ days/);
  await link("Users").click();
  await textOf("#users tbody tr").toMatch(/billing read and write \/teams\/billing x509:/);
  await link("/teams/billing").click();
  await textOf("#rights tbody tr").toBe("billing read, write, create, delete, admin");

  await link("settings").first().click();
  await button("Edit…").click();
  await page.getByLabel("Data").fill("mine\n");
  await billing.delete("/teams/billing/settings");
  await billing.create("/teams/billing/settings", "theirs\r\n");
  await button("Save").click();
  await textOf("dialog [role=status]").toContain("has changed since");
  expect(await page.getByLabel("Data").inputValue()).toBe("mine\n");
  await button("Close").click();
  await textOf("#data pre").toBe("theirs");
  await button("Edit…").click();
  await page.getByLabel("Data").fill("mine\n");
  await button("Save").click();
  await textOf("dialog [role=status]").toBe("Saved.");
  await button("Close").click();
  await billing.sync();
  expect(`${(await billing.get("/teams/billing/settings")).data}`).toBe("mine\r\n");
  await expectAudited("operation=setData znode=/teams/billing/settings");

  await open(base, { view: "sessions", contains: "billing" });
  await textOf("#content td a").toBe(hex(billing.sessionId));
  await link(hex(billing.sessionId)).click();
  await button("End it…").click();
  await textOf("dialog").toMatch(/billing, .* its 1 ephemeral node/);
  await page.keyboard.press("Enter");
  await textOf("dialog").toBe("");
  expect(await billing.exists("/teams/billing/lock")).toBeTruthy();
  await button("End it…").click();
  await button("End the session").click();
  await textOf("dialog [role=status]").toContain("deleted its 1 ephemeral node");
  await button("Close").click();
  await textOf("#ended").toContain("The operator CN=admin ended it at 20");
  await waitFor(() => billing.state === "expired");
  await expectAudited(`operation=end-session arguments=${hex(billing.sessionId)}`);

  const before = await ensemble.waitForLeader();
  const next = before.id === 3 ? 2 : 3;
  await link("Overview").click();
  await page.locator(`#members tbody tr:nth-child(${next}) button`).click();
  await button("Move the leader").click();
  await textOf("dialog [role=status]").toBe(`Server ${next} leads, in place of server ${before.id}.`);
  await button("Close").click();
  await expectAudited(`operation=transfer-leader arguments=${next}`);

  // Another program on this machine has seen the link and the address. The page of another port has the cookie too.
  const ending = JSON.stringify({ kind: "end-session", session: hex(payroll.sessionId) });
  const { pathname } = new URL(base);
  const post = { method: "POST", headers: { Origin: entry.origin } };
  const answers = await Promise.all([
    http(Number(entry.port), entry.pathname),
    http(Number(entry.port), `${pathname}dashboard/api/node?path=/`),
    http(Number(entry.port), `${pathname}dashboard/act`, post, ending),
  ]);
  expect(answers.map(({ status }) => status)).toEqual([401, 401, 401]);
  const cookies: (string | undefined)[] = [];
  const site = createServer(({ headers }, response) => {
    cookies.push(headers.cookie);
    response.setHeader("Content-Type", "text/html").end("<p>Another site");
  }).listen(0, "127.0.0.1");
  onTestFinished(() => site.close().closeAllConnections());
  await once(site, "listening");
  const other = await page.context().newPage();
  for (const host of ["127.0.0.1", "localhost"]) {
    await other.goto(`http://${host}:${site.address().port}/`);
    for (const [url, init] of [
      [`${base}dashboard/act`, { method: "POST", body: ending }],
      [`${base}commands/stat_reset`, {}],
    ] as const) {
      const [answer] = await Promise.all([
        other.waitForResponse(url),
        other.evaluate(
          ([url, init]) => void fetch(url, { ...init, mode: "no-cors", credentials: "include" }).catch(() => {}),
          [url, init] as const,
        ),
      ]);
      expect(answer.status()).toBe(401);
    }
  }
  await other.close();
  expect(new Set(cookies)).toEqual(new Set([undefined]));
  expect(await payroll.exists("/teams/payroll/lock")).toBeTruthy();

  await ensemble.member(1).kill();
  await textOf("#identity").toMatch(/^server 2 (leader|follower)$/);

  // A member without a quorum may have missed a revoke. That is when its metrics matter most.
  await ensemble.member(3).kill();
  await textOf("#identity").toBe("server 2 looking");
  const { ports } = ensemble.member(2);
  const asUser = readProfile(join(locked.directory, "payroll.cfg")).tls as object;
  expect((await http(ports.metrics, "/metrics", asUser)).body).toContain("zabra_ready 0");
  expect((await http(ports.admin, "/dashboard/api/users", asUser)).status).toBe(503);
});

test("an ensemble that is locked while it runs closes its plain pages, and knows its users over TLS", async () => {
  const locked = await startLocked({ members: 1, settings: { requireGrants: undefined } });
  const server = locked.ensemble.member(1);
  await open(server);
  await textOf("#identity").toBe("server 1 leader");
  await locked.zabra(["user", "add", "scraper", "--out", "scraper.cfg"]);
  await textOf("[role=alert]").toContain("This ensemble is locked");
  const asUser = readProfile(join(locked.directory, "scraper.cfg")).tls as object;
  const answers = await Promise.all([
    http(server.ports.admin, "/readyz"),
    http(server.ports.metrics, "/metrics"),
    http(server.ports.metrics, "/metrics", asUser),
  ]);
  expect(answers.map(({ status }) => status)).toEqual([200, 401, 200]);
});

test("a team sees only its own, on the page and on the ports, and a stranger only the probes", async () => {
  const { locked, billing, payroll } = await startTeams({ members: 1, initFlags: ["--days", "10"] });
  const { ports } = locked.ensemble.member(1);
  const ofPayroll = new RegExp(`payroll|${hex(payroll.sessionId)}|${payroll.sessionId}`);
  const { base } = await logIn(locked, "billing.cfg");
  await textOf("#status").toMatch(/certificate expires on 20/);
  await link("Tree").click();
  await textOf("#content").toContain("outside your grants");
  await link("/teams/billing").click();
  await textOf("#children td:first-child").toBe("lock,settings");
  await page.setViewportSize({ width: 390, height: 800 });
  for (const [place, shown] of [
    [{ view: "tree", path: "/teams/billing/settings" }, "of billing"],
    [{ view: "users" }, "read and write /teams/billing"],
    [{ view: "sessions" }, hex(billing.sessionId)],
    [{ view: "busiest" }, "/teams/billing/settings"],
    [{ view: "usage", path: "/teams/billing" }, "3 nodes"],
  ] as const) {
    await open(base, place);
    await textOf("#content").toContain(shown);
    expect(await page.content()).not.toMatch(ofPayroll);
    expect(await texts("#content button")).not.toContain("…");
    expect(await overflowing()).toEqual([]);
  }
  const act = (action: object) =>
    page.evaluate(
      async (body) => (await fetch("dashboard/act", { method: "POST", body })).text(),
      JSON.stringify(action),
    );
  const { mzxid } = (await payroll.get("/teams/payroll/settings")).stat;
  expect(await act({ kind: "end-session", session: hex(payroll.sessionId) })).toContain("is no operator");
  expect(await act({ kind: "set", path: "/teams/payroll/settings", mzxid: hex(mzxid), text: "" })).toContain("NoAuth");

  const tls = readProfile(join(locked.directory, "billing.cfg")).tls as { ca: string[] };
  const get = async (port: number, path: string, keys: object) => {
    const { status, body } = await http(port, path, keys);
    return `${status} ${body}`;
  };
  const session = `session=${hex(payroll.sessionId)}`;
  const paths = [
    ...JSON_COMMANDS.map(({ name }) => `/commands/${name}`),
    ...["session", "ephemerals", "ephemeral-page"].map((name) => `/dashboard/api/${name}?${session}`),
    ...["node", "usage", "changes", "data", "deletion"].flatMap((name) =>
      ["/", "/teams", "/teams/payroll", "/zookeeper/grants"].map((path) => `/dashboard/api/${name}?path=${path}`),
    ),
  ];
  for (const path of paths) {
    const answer = await get(ports.admin, path, tls);
    expect(answer, path).toMatch(path.startsWith("/commands") ? /^200/ : /^403/);
    expect(answer, path).not.toMatch(ofPayroll);
    expect(await get(ports.admin, path, { ca: tls.ca }), path).toMatch(/^401 This ensemble is locked/);
  }
  expect(await get(ports.admin, "/commands/stat_reset", tls)).toContain("an operator's certificate");
  const asOperator = readProfile(locked.profile).tls as object;
  expect(await get(ports.admin, "/commands/watches", asOperator)).toContain("/teams/payroll/settings");
  expect(await get(ports.admin, "/dashboard/api/data?path=/zookeeper/grants", asOperator)).toMatch(/^403/);
  expect(await get(ports.admin, "/readyz", { ca: tls.ca })).toMatch(/^200/);
  await expect(http(ports.admin, "/readyz")).rejects.toThrow();
  expect(await get(ports.metrics, "/metrics", tls)).toMatch(/^200 .*zabra_ready 1/s);
  expect(await get(ports.metrics, "/metrics", tls)).not.toContain('key="teams"');
  expect(await get(ports.metrics, "/metrics", asOperator)).toContain('key="teams"');
  expect(await get(ports.metrics, "/metrics", { ca: tls.ca })).toMatch(/^401/);

  await openNode(base, "/teams/billing/settings");
  await textOf("#data").toContain("of billing");
  await locked.zabra(["revoke", "billing", "/teams/billing"]);
  await textOf("#content").toContain("outside your grants");
  await locked.zabra(["user", "remove", "billing"]);
  await textOf("[role=alert]").toContain("This ensemble is locked");
  expect((await locked.zabra(["dashboard", "--profile", "billing.cfg", "--no-open"])).stderr).toContain("is locked");
});
