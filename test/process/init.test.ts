import { copyFileSync, existsSync, readdirSync, readFileSync, renameSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { connect, keepSession } from "../../src/client/index.ts";
import { readProfile } from "../../src/client/profile.ts";
import { askWord } from "../../src/node/ask-word.ts";
import { askControl } from "../../src/node/control-socket.ts";
import { authorityOf } from "../../src/node/issuing/authority.ts";
import { reservePorts } from "../../src/testing/free-ports.ts";
import { makeAuthority, makeCertificate } from "../support/certificates.ts";
import { startLocked } from "../support/locked.ts";
import { launch, scratchDirectory, zabra } from "../support/run.ts";
import { ZABRA_BIN } from "../support/servers.ts";
import { waitFor } from "../support/wait.ts";

test("the members of `zabra init` serve the holder of a profile, wherever it is copied, and no stranger", async () => {
  const locked = await startLocked();
  const one = locked.ensemble.member(1);
  expect(one.log()).not.toMatch(/WARN .*zoo\.cfg|ERROR/);
  for (const name of readdirSync(locked.directory, { recursive: true, encoding: "utf8" })) {
    if (/\.(cfg|pem|conf)$/.test(name)) expect(statSync(join(locked.directory, name)).mode & 0o077, name).toBe(0);
  }

  // As an editor on Windows would save it, under another name.
  const profile = join(scratchDirectory(), "renamed.properties");
  writeFileSync(profile, `\ufeff${readFileSync(locked.profile, "utf8").replaceAll("\n", " \r\n")}`);
  const zk = await locked.connect({ profile });
  expect(await zk.whoAmI()).toContainEqual({ scheme: "x509", user: "CN=admin" });
  await zk.put("/app/x", "1");
  await keepSession("/app", async (inApp) => expect(await inApp.children("/")).toEqual(["x"]), { profile });
  const commands = [
    ["cli", "--profile", profile, "get", "/app/x"],
    ["cli", "-client-configuration", profile, "get", "/app/x"],
    ["status", "--profile", profile],
    ["trace", "--profile", profile, "create", "/traced"],
  ];
  for (const words of commands) expect(await zabra(words), words.join(" ")).toMatchObject({ code: 0, stderr: "" });
  const { stdout: input } = await locked.zabra(["export", "/app"]);
  expect(await locked.zabra(["import", "-", "--to", "/copy"], { input })).toMatchObject({ code: 0 });
  await zk.sync();
  expect(await zk.children("/copy")).toEqual(["x"]);

  await locked.succeeds("user add idle --out idle.cfg");
  const idle = await locked.connect({ profile: join(locked.directory, "idle.cfg") });
  await expect(idle.children("/")).rejects.toMatchObject({ code: "NoAuth" });

  const { ca, allowPartialTrustChain } = readProfile(profile).tls;
  const trust = { ca, allowPartialTrustChain };
  const listAs = async (tls) => {
    const stranger = await connect(one.address, { tls, connectTimeoutMs: 500 });
    return stranger.children("/").finally(() => stranger.close());
  };
  const { cert, key } = makeCertificate("admin", { issuer: makeAuthority("another") });
  await Promise.all([false, trust, { ...trust, cert, key }].map((tls) => expect(listAs(tls)).rejects.toThrow()));

  // The name of a client does not make it a host.
  const { pem } = authorityOf(readProfile(locked.profile)).issue({ CN: "127.0.0.1" });
  const quorumPort = { host: "127.0.0.1", port: one.ports.quorum };
  await askWord(quorumPort, "ruok", 5000, { ...trust, cert: pem, key: pem }).catch(() => {});
  await waitFor(() => one.log().includes("CN=127.0.0.1 does not name its host"), "the refusal");
});

test("with an authority that signs for others too, its CN=admin is no operator", async () => {
  const company = makeAuthority("issuing", makeAuthority("root"));
  const file = join(scratchDirectory(), "company.pem");
  writeFileSync(file, company.cert + company.key);
  const locked = await startLocked({ members: 1, initFlags: ["--authority", file] });
  await (await locked.connect()).create("/secret");

  const { cert, key } = makeCertificate("admin", { issuer: company });
  const tls = { ...readProfile(locked.profile).tls, cert, key };
  const { ports } = locked.ensemble.member(1);
  await expect(
    askControl({ address: { host: "127.0.0.1", port: ports.client }, tls }, ["member-secrets"]),
  ).rejects.toThrow("no operator");
  const readAsOther = async () => (await locked.connect({ tls }, `127.0.0.1:${ports.client}`)).get("/secret");
  await expect(readAsOther()).rejects.toMatchObject({ code: expect.stringMatching(/NoAuth|RequireAuth/) });
});

test("`init` refuses bad input, and writes nothing", async () => {
  const scratch = scratchDirectory();
  const leaf = makeCertificate("leaf");
  writeFileSync(join(scratch, "leaf.pem"), leaf.key + leaf.cert);
  writeFileSync(join(scratch, "keyless.pem"), makeAuthority("keyless").cert);
  const cases = {
    "new --members zk1,,zk3": '"" is not a member\'s host',
    "new --members ..": "is not a member's host",
    "new --members [fe80::1%eth0]": "is not a member's host",
    "new --members zk1,ZK1": "Two members would use port 2181",
    "new --members zk1:2181,zk1:2182": "Two members would use port 2182",
    "new --members zk1 --authority leaf.pem": "is not an authority's",
    "new --members zk1 --authority keyless.pem": "it holds no private key",
    ". --members zk1": "is not empty",
  };
  await Promise.all(
    Object.entries(cases).map(async ([words, cause]) => {
      const result = await zabra(["init", ...words.split(" ")], { cwd: scratch });
      expect(result, words).toMatchObject({ code: 1, stderr: expect.stringContaining(cause) });
    }),
  );
  expect(existsSync(join(scratch, "new"))).toBe(false);
});

test("`cluster --secure` is locked, and stays so when it is moved and resumed", async () => {
  const scratch = scratchDirectory();
  const directory = join(scratch, "cluster");
  const { ports, release } = await reservePorts();
  const profile = join(scratch, "admin.cfg");
  for (const flags of [["--secure", "--port", `${ports.client}`], []]) {
    const place = flags.length > 0 ? directory : `${directory}-moved`;
    if (place !== directory) renameSync(directory, place);
    const cluster = launch(process.execPath, [ZABRA_BIN, "cluster", "--dir", place, ...flags]);
    await cluster.printed(/export ZABRA_PROFILE=.*admin\.cfg/);
    copyFileSync(join(place, "admin.cfg"), profile);
    const zk = await connect({ profile });
    expect(await zk.children("/")).toEqual(flags.length > 0 ? ["zookeeper"] : ["kept", "zookeeper"]);
    await zk.put("/kept", "");
    await zk.close();
    cluster.child.kill();
    expect(await cluster.ended).toMatchObject({ code: 0 });
  }
  release();
});
