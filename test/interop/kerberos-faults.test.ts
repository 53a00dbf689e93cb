/** Kerberos when things go wrong. These tests need a KDC, and no Java. */

import { once } from "node:events";
import { copyFileSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { afterAll, afterEach, beforeAll, describe, expect, onTestFinished, test } from "vitest";
// The built modules, because they start a child process from a file beside their own.
import { connect } from "../../dist/client/index.js";
import { nodeKerberos } from "../../dist/node/ports/kerberos/kerberos.js";
import { GssapiClient } from "../../dist/protocol/gssapi.js";
import { Op } from "../../src/protocol/codes.ts";
import { prepareEnsemble, startLedByTwo } from "../support/ensembles.ts";
import { type Kdc, KERBEROS_MODULE, MEMBER, QUORUM_KERBEROS, REALM, startKdc } from "../support/kdc.ts";
import { CHECKOUT, run, zabra } from "../support/run.ts";
import { startServers, type TestEnsemble, type TestServer } from "../support/servers.ts";
import { waitFor } from "../support/wait.ts";

let kdc: Kdc;
let alice: { principal: string; keytab: string };
beforeAll(async () => {
  kdc = await startKdc();
  process.env.KRB5_CONFIG = kdc.configFile;
  alice = kdc.add("alice");
  kdc.add("zkquorum/elsewhere");
  kdc.add("zkquorum/localhost");
});
afterEach(() => kdc.resume());
afterAll(() => kdc?.stop());

async function idOn(server: TestServer, kerberos, options = {}) {
  const client = await connect(`localhost:${server.ports.client}`, { kerberos, ...options });
  try {
    return (await client.whoAmI()).find(({ scheme }) => scheme === "sasl")?.user;
  } finally {
    await client.close();
  }
}

const logs = (server: TestServer, pattern: RegExp) =>
  expect.poll(() => server.log(), { timeout: 30_000 }).toMatch(pattern);
const check = (server: TestServer) =>
  zabra(["check", server.configFile], { env: { SERVER_JVMFLAGS: server.jvmFlags.join(" ") } });
const kerberized = (settings = {}) =>
  prepareEnsemble({ servers: 3, settings: (each) => ({ ...kdc.kerberize(each), ...QUORUM_KERBEROS, ...settings }) });

describe("a client", () => {
  let ensemble: TestEnsemble;
  let server: TestServer;
  beforeAll(async () => {
    const rules = "RULE:[1:$1](alice|brief|lapsing) RULE:[1:$1@$0](odd.*)";
    ensemble = await startServers({
      settings: (each) => ({ ...kdc.kerberize(each), "security.auth_to_local": rules }),
    });
    server = ensemble.member(1);
  });
  afterAll(() => ensemble?.stop());

  const ticketFor = (principal = "zookeeper/localhost") =>
    new Promise((resolve) =>
      nodeKerberos.initiator(alice).request({ principal, host: "", canonicalize: false }, 30_000, resolve),
    );
  const send = async (wire, token) => (await wire.ok({ op: Op.sasl, token })).buffer();
  const refusal = async (token) => send(await server.connect(), token).catch((error) => error.code);
  const damaged = (token: Buffer, at: number) =>
    Buffer.from(token).fill(token.at(at) ^ 1, token.length + at, token.length + at + 1);

  test("is refused with a token that was used before, also after a restart", async () => {
    const [client, wire] = [new GssapiClient(await ticketFor()), await server.connect()];
    expect(await send(wire, client.step(await send(wire, client.opening)))).toBeNull();
    expect(await refusal(client.opening)).toBe("AuthFailed");
    await logs(server, /replay/);
    await server.restart();
    expect(await refusal(client.opening)).toBe("AuthFailed");
  });

  test("is refused with a token that is damaged, cut, empty, too large or for another service", async () => {
    const { token } = await ticketFor();
    const tokens = [
      damaged(token, -1),
      damaged(token, -400),
      token.subarray(0, -1),
      token.subarray(0, 20),
      Buffer.alloc(0),
      Buffer.alloc(70_000, 0x60),
      (await ticketFor(MEMBER)).token,
    ];
    for (const each of tokens) expect(await refusal(each)).toBe("AuthFailed");
    expect(await refusal(token)).toBeInstanceOf(Buffer);
  });

  test("is refused with a last token that is damaged, another exchange's, the server's own, or asks for a layer", async () => {
    const lastTokens = [
      ({ context }) => damaged(context.wrap(Buffer.from([1, 0, 0, 0])), -1),
      async () => (await ticketFor()).context.wrap(Buffer.from([1, 0, 0, 0])),
      (_, offer) => offer,
      ({ context }) => context.wrap(Buffer.from([4, 0, 16, 0])),
    ];
    for (const make of lastTokens) {
      const [ticket, wire] = [await ticketFor(), await server.connect()];
      await expect(send(wire, await make(ticket, await send(wire, ticket.token)))).rejects.toThrow("AuthFailed");
    }
  });

  test("gets the id of its ticket, whatever name it asks for, and none before the last token", async () => {
    const [ticket, wire] = [await ticketFor(), await server.connect()];
    const ids = async () => (await wire.ok({ op: Op.whoAmI })).copyOfRest().toString();
    const offer = await send(wire, ticket.token);
    expect(await ids()).not.toContain("sasl");
    await send(wire, new GssapiClient({ ...ticket, principal: "super" }).step(offer));
    expect(await ids()).toContain(`alice@${REALM}`);
    expect(await ids()).not.toContain("super");
  });

  test("is refused if no rule gives it a simple name", async () => {
    for (const name of ["unruly", "odd"])
      await expect(idOn(server, kdc.add(name))).rejects.toMatchObject({ code: "AuthFailed" });
    await logs(server, /no rule of security.auth_to_local applies to unruly@Z.TEST/);
    await logs(server, /which is not a simple name/);
  });

  test("is told what is wrong with its own login", async () => {
    const failure = (kerberos) => idOn(server, kerberos).catch((error) => `${error.code} ${error.message}`);
    expect(await failure({ ...alice, principal: "bob" })).toMatch(/^AuthFailed .*bob/);
    expect(await failure({ keytab: alice.keytab })).toMatch(/^AuthFailed .*needs a principal/);
    expect(await failure({ ticketCache: "/nowhere" })).toMatch(/^AuthFailed .*ticket cache \/nowhere got no ticket/);
    expect(await failure({ ...alice, service: "other/_HOST" })).toMatch(
      /^AuthFailed .*other\/localhost@Z.TEST: .*not found/,
    );
  });

  test("with a keytab outlives its tickets, and with a ticket cache takes up a new kinit", async () => {
    const brief = kdc.add("brief", "-maxlife", "2sec");
    kdc.add("lapsing");

    expect(await idOn(server, brief)).toBe(`brief@${REALM}`);
    const cached = { ticketCache: kdc.kinit("lapsing", "-l", "3s") };
    // The first ticket is older and shorter, so it has expired once this one has.
    await waitFor(
      () =>
        idOn(server, cached).then(
          () => false,
          (error) => /expired/i.test(error.message),
        ),
      "the ticket to expire",
    );
    expect(await idOn(server, brief)).toBe(`brief@${REALM}`);
    kdc.kinit("lapsing");
    expect(await idOn(server, cached)).toBe(`lapsing@${REALM}`);
  });

  test("logs in after the server's key and its own have changed, with no restart of either", async () => {
    expect(await idOn(server, alice)).toBe(`alice@${REALM}`);
    for (const principal of ["zookeeper/localhost", "alice"]) kdc.rotate(principal);
    expect(await idOn(server, alice)).toBe(`alice@${REALM}`);
  });

  test("may be the shell, with a keytab or the default ticket cache", async () => {
    const sections = [kdc.section("Client", "alice"), `Client { ${KERBEROS_MODULE} useTicketCache=true; };`];
    for (const [index, section] of sections.entries()) {
      const CLIENT_JVMFLAGS = kdc.flags(join(kdc.directory, "shell.jaas"), section).join(" ");
      const env = { CLIENT_JVMFLAGS, KRB5_CONFIG: "/nowhere", KRB5CCNAME: index ? kdc.kinit("alice") : "/nowhere" };
      const { stdout, stderr } = await zabra(["cli", "-server", `127.0.0.1:${server.ports.client}`, "whoami"], { env });
      expect(stdout + stderr).toContain(`alice@${REALM}`);
    }
  });

  test("with no keyTab uses the one in krb5.conf, the one at home, or else its tickets", async () => {
    const home = join(kdc.directory, "home");
    mkdirSync(home);
    copyFileSync(alice.keytab, join(home, "krb5.keytab"));
    const named = join(kdc.directory, "named.conf");
    const line = `default_keytab_name = /nowhere FILE:${alice.keytab}\n[realms]`;
    writeFileSync(named, readFileSync(kdc.configFile, "utf8").replace("[realms]", line));
    for (const [options, configFile, env] of [
      ["", named, {}],
      ["", kdc.configFile, { HOME: home }],
      ["useTicketCache=true", kdc.configFile, { KRB5CCNAME: kdc.kinit("alice") }],
    ]) {
      const section = `Client { ${KERBEROS_MODULE} useKeyTab=true principal=alice ${options}; };`;
      const [jaas] = kdc.flags(join(kdc.directory, "shell.jaas"), section);
      const CLIENT_JVMFLAGS = `${jaas} -Djava.security.krb5.conf=${configFile}`;
      const { stdout, stderr } = await zabra(["cli", "-server", `localhost:${server.ports.client}`, "whoami"], {
        env: { CLIENT_JVMFLAGS, HOME: "/nowhere", KRB5CCNAME: "/nowhere", ...env },
      });
      expect(stdout + stderr).toContain(`alice@${REALM}`);
    }
  });

  /** Logs in as alice from a process of its own, and prints her id. */
  const loginFrom = (env, before = "") => {
    const script = `${before}
      const { connect } = await import("./dist/client/index.js");
      const client = await connect("localhost:${server.ports.client}", { kerberos: ${JSON.stringify(alice)} });
      console.log(await client.whoAmI());
      await client.close();`;
    return run(process.execPath, ["--input-type=module", "-e", script], { cwd: CHECKOUT, env });
  };
  const loggedIn = { code: 0, stderr: "", stdout: expect.stringContaining(`alice@${REALM}`) };

  test("logs in from a program that has loaded the library before", async () => {
    const before = '(await import("./dist/node/ports/kerberos/library.js?again")).library();';
    expect(await loginFrom({}, before)).toEqual(loggedIn);
  });

  test("logs in with jemalloc preloaded on both sides", async () => {
    server.env = { LD_PRELOAD: "libjemalloc.so.2" };
    await server.stop();
    await server.start();
    expect(readFileSync(`/proc/${server.pid}/maps`, "utf8"), "apt-get install libjemalloc2").toContain("jemalloc");
    expect(await loginFrom(server.env)).toEqual(loggedIn);
  });

  test("waits for a KDC that answers that it is unavailable", async () => {
    const der = (tag, ...parts) => Buffer.concat([Buffer.of(tag, Buffer.concat(parts).length), ...parts]);
    const integer = (value) => der(2, Buffer.of(value));
    const text = (value) => der(0x1b, Buffer.from(value));
    const name = der(0x30, der(0xa0, integer(2)), der(0xa1, der(0x30, text("krbtgt"), text(REALM))));
    // A KRB-ERROR of RFC 4120, by the numbers of its fields. 29 is KDC_ERR_SVC_UNAVAILABLE.
    const time = der(0x18, Buffer.from("20260101000000Z"));
    const fields = { 0: integer(5), 1: integer(30), 4: time, 5: integer(0), 6: integer(29), 9: text(REALM), 10: name };
    const error = der(0x7e, der(0x30, ...Object.entries(fields).map(([at, value]) => der(0xa0 + Number(at), value))));

    const config = readFileSync(kdc.configFile, "utf8");
    const KRB5_CONFIG = join(kdc.directory, "busy.conf");
    let refusals = 0;
    const busy = createServer((socket) => {
      socket
        .on("error", () => {})
        .once("data", () => socket.end(Buffer.concat([Buffer.of(0, 0, 0, error.length), error])));
      // The library asks a few times by itself, so the KDC recovers only after a whole login has failed.
      if (++refusals === 6) writeFileSync(KRB5_CONFIG, config);
    });
    onTestFinished(() => busy.close());
    await once(busy.listen(0, "127.0.0.1"), "listening");
    writeFileSync(KRB5_CONFIG, config.replace(/(?<=kdc = 127.0.0.1:)\d+/g, busy.address().port));
    expect(await loginFrom({ KRB5_CONFIG })).toEqual(loggedIn);
    expect(refusals).toBeGreaterThanOrEqual(6);
  });
});

describe("a member", () => {
  test("whose principal names another host is refused, and `check` says so first", async () => {
    const ensemble = await kerberized();
    const [one, two, three] = ensemble.members;
    expect(await check(three)).toMatchObject({ code: 0, stdout: expect.stringContaining(`${MEMBER}@${REALM}`) });
    kdc.kerberize(three, { QuorumLearner: "zkquorum/elsewhere" });
    const cause = /zkquorum\/elsewhere@Z.TEST does not name the host of a server.N line/;
    expect(await check(three)).toMatchObject({ code: 1, stderr: expect.stringMatching(cause) });
    await Promise.all([one.start(), two.start()]);
    await ensemble.waitForLeader([one, two]);
    await three.start();
    await logs(one, cause);
    expect(await three.mode()).toBe("looking");
  });

  test("is not any service of a member's host", async () => {
    const ensemble = await kerberized();
    const [one, two, three] = ensemble.members;
    kdc.kerberize(three, { QuorumLearner: kdc.add("HTTP/127.0.0.1").principal });
    await Promise.all([one.start(), two.start()]);
    await ensemble.waitForLeader([one, two]);
    await three.start();
    await logs(one, /HTTP\/127.0.0.1@Z.TEST is another service's: a member's starts with zkquorum/);
    expect(await three.mode()).toBe("looking");
  });

  test("may go by its canonical name, and rejoins after the members' key has changed", async () => {
    const ensemble = await kerberized({ "kerberos.canonicalizeHostNames": true });
    for (const server of ensemble.members)
      kdc.kerberize(server, { QuorumServer: "zkquorum/localhost", QuorumLearner: "zkquorum/localhost" });
    const leader = await startLedByTwo(ensemble);
    expect((await check(leader)).code).toBe(0);
    kdc.rotate("zkquorum/localhost");
    await leader.kill();
    await ensemble.waitForLeader([ensemble.member(1), ensemble.member(3)]);
    await logs(ensemble.member(1), /refused our Kerberos ticket/);
  });

  test("is admitted, and dialled, under a host's name that a reconfig gave it", async () => {
    const ensemble = await kerberized({ reconfigEnabled: true, skipACL: "yes" });
    const [one, two, three] = ensemble.members;
    await startLedByTwo(ensemble);
    const { quorum, election, client } = three.ports;
    const joining = `server.3=localhost:${quorum}:${election};127.0.0.1:${client}`;
    await (await three.connect()).ok({ op: Op.reconfig, joining, leaving: null, members: null, fromVersion: -1n });
    kdc.kerberize(three, { QuorumServer: "zkquorum/localhost", QuorumLearner: "zkquorum/localhost" });
    await three.restart();
    await three.waitForMode("follower");
    // With the longer history it must lead, so server 1 has to dial it.
    await (await one.connect()).create("/reconfigured");
    await one.stop();
    await (await three.connect()).create("/newer");
    await two.kill();
    await one.start();
    expect(await ensemble.waitForLeader([one, three])).toBe(three);
  });

  test("serves, syncs, elects and stops while the KDC hangs, and one that lacks a ticket joins afterwards", async () => {
    const ensemble = await kerberized({ cnxTimeout: 1000 });
    const [one, two, three] = ensemble.members;
    await startLedByTwo(ensemble);
    await idOn(one, alice);
    kdc.hang();
    await two.kill();
    await ensemble.waitForLeader([one, three]);
    await two.start();
    await logs(two, /the KDC gave no ticket/);
    const client = await connect(`localhost:${one.ports.client}`, { kerberos: alice });
    await client.create("/written-while-it-hangs", "");
    await client.close();
    await expect(idOn(one, kdc.add("late"), { connectTimeoutMs: 500 })).rejects.toMatchObject({
      code: "ConnectionLoss",
    });

    const fetcher = readFileSync(`/proc/${two.pid}/task/${two.pid}/children`, "utf8").trim();
    const isRunning = () => /^State:\s+[^Z]/m.test(readFileSync(`/proc/${fetcher}/status`, "utf8"));
    expect(isRunning()).toBe(true);
    await two.restart();
    await waitFor(
      async () =>
        !(await Promise.resolve()
          .then(isRunning)
          .catch(() => false)),
      "its child to end with it",
    );
    kdc.resume();
    await two.waitForMode("follower");
  });
});

test("`check` refuses the set-ups under which nobody could log in", async () => {
  const server = (await kerberized()).member(1);
  const refusal = async () => (await check(server)).stderr;
  server.configure({ "quorum.auth.kerberos.servicePrincipal": undefined });
  expect(await refusal()).toMatch(/section QuorumLearner: .*zkquorum\/localhost/);
  server.configure({ "quorum.auth.kerberos.servicePrincipal": "zookeeper/localhost" });
  expect(await refusal()).toMatch(/peers ask for zookeeper\/localhost .* section QuorumServer refuses/);
  server.configure({ ...QUORUM_KERBEROS, "security.auth_to_local": "RULE:[1:$1]/L" });
  expect(await refusal()).toMatch(/security.auth_to_local: at "\/L"/);
  server.configure({ "security.auth_to_local": undefined });

  const stale = kdc.add("zookeeper/stale");
  kdc.admin("cpw", "-randkey", stale.principal);
  kdc.kerberize(server, { Server: stale.principal });
  expect(await refusal()).toMatch(/section Server: zookeeper\/stale@Z.TEST got no ticket/);
  copyFileSync(alice.keytab, stale.keytab);
  expect(await refusal()).toMatch(/section Server: No key table entry found for zookeeper\/stale/);
});

test("a server without Kerberos loads none of it", async () => {
  const ensemble = await prepareEnsemble({ servers: 2 });
  const [plain, kerberos] = ensemble.members;
  kdc.kerberize(kerberos);
  await ensemble.start();
  const isLoaded = ({ pid }) => /koffi|libgssapi/.test(readFileSync(`/proc/${pid}/maps`, "utf8"));
  expect([isLoaded(plain), isLoaded(kerberos)]).toEqual([false, true]);
});
