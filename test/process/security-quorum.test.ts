import { expect, onTestFinished, test } from "vitest";
import { acl, connect } from "../../src/client/index.ts";
import { makeCertificate } from "../support/certificates.ts";
import { issue, quorumSasl, quorumTls, SASL_PROVIDER } from "../support/security.ts";
import { prepareServers, type TestServer } from "../support/servers.ts";
import { waitFor } from "../support/wait.ts";

const NO_SASL = Object.fromEntries(
  ["enableSasl", "learnerRequireSasl", "serverRequireSasl"].map((key) => [`quorum.auth.${key}`, false]),
);

const secured = (server: TestServer) => ({ ...quorumTls(server), ...quorumSasl(server), ...SASL_PROVIDER });

test("an ensemble with TLS and SASL keeps out each kind of stranger, and takes in a true member", async () => {
  const ensemble = await prepareServers({ servers: 3, settings: secured });
  onTestFinished(() => ensemble.stop());
  const [first, second, third] = ensemble.members;
  await Promise.all([first.start(), second.start()]);
  const leader = await ensemble.waitForLeader();

  const strangers = {
    "is not trusted: self-signed": () => quorumTls(third, makeCertificate("stranger")),
    "does not name its host": () => quorumTls(third, issue("elsewhere", { names: ["elsewhere.example"] })),
    "does not use TLS": () => ({ sslQuorum: false }),
    "wrong password for user peer": () => quorumSasl(third, "wrong"),
    "does not use SASL": () => NO_SASL,
  };
  for (const [cause, spoil] of Object.entries(strangers)) {
    third.configure({ ...secured(third), ...spoil() });
    await third.start();
    await waitFor(() => [first, second].every((member) => member.log().includes(cause)), cause);
    expect(await third.mode()).toBe("looking");
    await third.kill();
    const lines = leader.log().split("\n");
    expect(lines.filter((line) => line.includes("A peer failed") && line.includes(cause))).toHaveLength(1);
  }

  third.configure(secured(third));
  await third.start();
  await third.waitForMode("follower");
  // The follower passes its client's identity to the leader, which checks the ACL.
  const bob = await connect(third.address, { sasl: { user: "bob", password: "bob-secret" } });
  onTestFinished(() => bob.close());
  await bob.create("/bob", "", { acl: [acl.creator()] });
  await bob.set("/bob", "mine");
  await expect((await third.connect()).set("/bob", "")).rejects.toMatchObject({ code: "NoAuth" });
});

test("a plain ensemble turns on TLS and SASL by rolling restarts", async () => {
  const ensemble = await prepareServers({ servers: 2 });
  onTestFinished(() => ensemble.stop());
  await ensemble.start();
  const rounds = [
    { ...NO_SASL, "quorum.auth.enableSasl": true, sslQuorum: false, portUnification: true },
    { "quorum.auth.serverRequireSasl": false, portUnification: true },
    { portUnification: false },
  ];
  // Both of two servers are needed, so each write shows that old and new settings work together.
  for (const round of rounds) {
    for (const member of ensemble.members) {
      member.configure({ ...secured(member), ...round });
      await member.restart();
      await waitFor(async () => (await member.connect()).create("/step-", "", 2));
    }
  }
  expect((await (await ensemble.member(2).connect()).children("/")).length).toBeGreaterThan(6);
});

test("without a trust store, a public authority's certificate lets in only the hosts of the server lines", async () => {
  const ensemble = await prepareServers({ servers: 3 });
  onTestFinished(() => ensemble.stop());
  const [first, second, third] = ensemble.members;
  for (const server of ensemble.members) {
    const own = server === third ? issue("stranger", { names: ["stranger.example"] }) : undefined;
    const settings = quorumTls(server, own);
    server.env.NODE_EXTRA_CA_CERTS = settings["ssl.quorum.trustStore.location"];
    server.configure({
      ...settings,
      "ssl.quorum.trustStore.location": undefined,
      "ssl.quorum.hostnameVerification": false,
    });
  }
  await Promise.all([first.start(), second.start()]);
  const leader = await ensemble.waitForLeader();
  await third.start();
  await waitFor(() => leader.log().includes("CN=stranger names the host of no server.N line"));
  expect(await third.mode()).toBe("looking");
});
