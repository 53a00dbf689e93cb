import { X509Certificate } from "node:crypto";
import { copyFileSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { Agent } from "node:https";
import { join } from "node:path";
import { expect, test } from "vitest";
import { readProfile } from "../../src/client/profile.ts";
import { askControl } from "../../src/node/control-socket.ts";
import { authorityOf } from "../../src/node/issuing/authority.ts";
import { writeProfile } from "../../src/node/issuing/profile-file.ts";
import { http } from "../support/admin.ts";
import { makeAuthority, makeCertificate } from "../support/certificates.ts";
import { startLocked } from "../support/locked.ts";
import { scratchDirectory } from "../support/run.ts";
import { waitFor } from "../support/wait.ts";

const read = (file: string) => readFileSync(file, "utf8");
const fileOf = (server, name: string) => read(join(server.folder, name));

test("the authority is replaced while a member is down, and retired only once it is back", async () => {
  const locked = await startLocked();
  const { ensemble } = locked;
  const stale = join(locked.directory, "stale.cfg");
  copyFileSync(locked.profile, stale);
  await locked.succeeds("user add app --out app.cfg", "grant app /x rw");
  const zk = await locked.connect({ profile: join(locked.directory, "app.cfg") });
  const leaked = await locked.connect({ profile: stale });
  const three = ensemble.member(3);
  await three.stop();
  await ensemble.waitForLeader();

  const next = makeAuthority("next");
  writeFileSync(join(locked.directory, "next.pem"), next.key + next.cert);
  const unfinished = { code: 2, stderr: expect.stringMatching(/server 3: .*\n.*run it again/) };
  for (const words of ["authority --authority next.pem", "authority", "authority --retire", "secret"]) {
    expect(await locked.zabra(["rotate", ...words.split(" ")]), words).toMatchObject(unfinished);
  }
  const issuers = () => ensemble.members.map((server) => new X509Certificate(fileOf(server, "member.pem")).issuer);
  expect(issuers()).toEqual(["CN=next", "CN=next", expect.stringContaining("Zabra authority")]);

  // Old and new certificates work with each other, in both directions.
  await ensemble.start();
  for (const profile of [stale, locked.profile]) {
    for (const { address } of ensemble.members) {
      const visitor = await locked.connect({ profile }, address);
      await visitor.put("/x", address).finally(() => visitor.close());
    }
  }
  await locked.succeeds("rotate certificates app.cfg");
  expect(await locked.zabra(["rotate", "authority", "--retire"])).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^CN=app,.* connected with an old certificate/m),
  });
  await waitFor(() => leaked.state !== "connected", "the old operator to be shut out");
  expect(issuers()).toEqual(["CN=next", "CN=next", "CN=next"]);
  await expect(locked.connect({ profile: stale, connectTimeoutMs: 500 })).rejects.toThrow();

  // The client that has been open all along reads its renewed profile when it has to move.
  const { server, sessionId } = zk;
  await ensemble.members.find(({ address }) => address === server).restart();
  await ensemble.waitForLeader();
  await zk.put("/x", "moved");
  expect(zk.sessionId).toBe(sessionId);
  await locked.succeeds("rotate authority");
  expect(ensemble.member(1).log()).toMatch(/Audit user="?CN=admin.* operation=install-certificate result=success/);
});

test("an authority that may not vouch for another is followed by one under the same root", async () => {
  const root = makeAuthority("root");
  const [first, second] = ["first", "second"].map((name) => {
    const { key, cert } = makeCertificate(name, { authority: true, issuer: root, signsOnlyLeaves: true });
    const file = join(scratchDirectory(), `${name}.pem`);
    writeFileSync(file, key + cert + root.cert);
    return file;
  });
  const locked = await startLocked({ members: 1, initFlags: ["--authority", first] });
  const stale = join(locked.directory, "stale.cfg");
  copyFileSync(locked.profile, stale);
  expect(await locked.zabra(["rotate", "authority"])).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/pathlen/),
  });
  await locked.succeeds(`rotate authority --authority ${second}`, "cli --profile stale.cfg ls /");
  const keptOpen = { ...readProfile(stale).tls, agent: new Agent({ keepAlive: true }) };
  const browse = () => http(locked.ensemble.member(1).ports.admin, "/dashboard/api/node?path=/", keptOpen);
  expect(await browse()).toMatchObject({ status: 200 });
  await locked.succeeds("rotate authority --retire");
  await expect(browse()).rejects.toThrow();
  expect(new X509Certificate(fileOf(locked.ensemble.member(1), "member.pem")).issuer).toBe("CN=second");
  await locked.connect();
  await expect(locked.connect({ profile: stale, connectTimeoutMs: 500 })).rejects.toThrow();
});

test("a rotation of the secret that stopped after any step leaves every member able to join, and another overtakes it", async () => {
  const locked = await startLocked();
  const { ensemble } = locked;
  const steps = ["accept", "use", "only"].flatMap((step) => ensemble.members.map((server) => ({ step, server })));
  const [one] = ensemble.members;
  writeFileSync(join(one.folder, "jaas.conf"), `// Kept { }\nOther { a.B required; };\n${fileOf(one, "jaas.conf")}`);
  const first = fileOf(ensemble.member(3), "jaas.conf");

  for (const [round, done] of [1, 4, 7].entries()) {
    const words = [`member${2 * round + 2}`, `password${round}`];
    for (const { step, server } of steps.slice(0, done))
      await askControl(server.dataDir, ["member-secret", step, ...words]);
    await ensemble.member(1 + (round % 2)).restart();
    await ensemble.waitForLeader();
    await locked.succeeds("rotate secret");
    for (const server of ensemble.members) {
      expect(fileOf(server, "jaas.conf").match(/user_.*"/g)).toEqual([
        expect.stringMatching(`^user_member${2 * round + 3}="\\w{48}"$`),
      ]);
    }
  }
  await expect(askControl(one.dataDir, ["member-secret", "accept", "member2", "late"])).rejects.toThrow(
    "another rotation",
  );
  await locked.succeeds("rotate secret");
  expect(fileOf(one, "jaas.conf")).toMatch(/^\/\/ Kept { }\nOther {.*user_member8="\w{48}"; }/s);
  expect(ensemble.members.map((server) => server.log()).join()).not.toMatch(
    /password\d|PRIVATE KEY|refused the password/,
  );

  const three = ensemble.member(3);
  await three.stop();
  writeFileSync(join(three.folder, "jaas.conf"), first);
  await three.start();
  await waitFor(() => three.log().includes("it refused the password of user member1"), "the old secret to be refused");
});

test("an end that is weeks away shows in `status` and the metrics, until the certificates are renewed", async () => {
  const locked = await startLocked({ members: 1, initFlags: ["--days", "20"] });
  const server = locked.ensemble.member(1);
  const status = async () => await locked.zabra(["status"]);
  expect(await status()).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/this server's certificate expires on \d{4}-\d\d-\d\d/),
    stderr: expect.stringContaining("your own certificate expires on"),
  });
  const daysLeft = async (kind: string) => {
    const [, seconds] = new RegExp(`^zabra_${kind}_certificate_expiry_seconds (.*)`, "m").exec(
      (await http(server.ports.metrics, "/metrics", readProfile(locked.profile).tls)).body,
    );
    return Math.round((Number(seconds) - Date.now() / 1000) / 86_400);
  };
  expect([await daysLeft("member"), await daysLeft("authority")]).toEqual([20, 3650]);
  await locked.succeeds("rotate certificates");
  expect(await daysLeft("member")).toBe(365);
  expect(JSON.stringify(await status())).not.toContain("expires");

  const profile = join(locked.directory, "app.cfg");
  const authority = authorityOf(readProfile(locked.profile));
  writeProfile(profile, { servers: server.address, pem: authority.issue({ CN: "admin" }, [], 27.5).pem });
  await locked.connect({ profile });
  expect((await status()).stdout).toContain("the certificate of a client that its log names expires");
  expect(server.log()).toMatch(/certificate expires soon subject="?CN=admin/);
});

test("expired certificates can be renewed, and no file gets a certificate that it did not hold", async () => {
  const locked = await startLocked({ members: 1 });
  const { directory, profile } = locked;
  const operator = readProfile(profile);
  const { pem } = authorityOf(operator).issue({ CN: "admin" }, [], -0.5);
  writeProfile(profile, { servers: operator.servers, pem, authority: "authority.pem" });
  await locked.succeeds("rotate certificates");

  // A member that has expired cannot be reached, but takes up a renewed file.
  const server = locked.ensemble.member(1);
  const expired = authorityOf(operator).issue({ CN: "server.1", OU: "members" }, ["127.0.0.1"], -0.5);
  writeFileSync(join(server.folder, "member.pem"), expired.pem);
  await server.waitForMode("down");
  expect(await locked.zabra(["rotate", "certificates"])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("member.pem"),
  });
  await locked.succeeds("rotate certificates 127.0.0.1/member.pem");
  await server.waitForMode("leader");

  const forged = makeAuthority("admin");
  const files = {
    "copied.cfg": [forged.key + operator.tls.cert, "no certificate for its private key"],
    "forged.cfg": [forged.key + forged.cert, "did not issue"],
    "notes.txt": ["some notes", "neither a profile nor a key store"],
  };
  for (const [name, [text, cause]] of Object.entries(files)) {
    writeFileSync(join(directory, name), text);
    const result = await locked.zabra(["rotate", "certificates", name]);
    expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining(cause) });
    expect(read(join(directory, name))).toBe(text);
  }
  renameSync(join(directory, "authority.pem"), join(directory, "away.pem"));
  expect((await locked.zabra(["rotate", "authority"])).stderr).toMatch(/authority\.pem.*no such file/);
});
