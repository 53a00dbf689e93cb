import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { makeZxid } from "../../src/base/zxid.ts";
import { Op, Permission } from "../../src/protocol/codes.ts";
import { Writer } from "../../src/protocol/jute.ts";
import { readAcl } from "../../src/protocol/records.ts";
import { prepareEnsemble, startLedByTwo } from "../support/ensembles.ts";
import { createAll, filesOf, garblingLink, logged, spoilTree, startAll, stopAll } from "../support/incidents.ts";
import { zabra } from "../support/run.ts";
import { finishSync, scriptLeader } from "../support/scripted-peer.ts";
import type { TestServer } from "../support/servers.ts";
import { waitFor } from "../support/wait.ts";
import { withClient } from "../support/writers.ts";

const SET_ASIDE = "has set its data aside";

const valueAt = (server: TestServer, path: string) =>
  withClient(server, async (client) => String((await client.sync().then(() => client.get(path))).data));

const aclAt = (server: TestServer, path: string) =>
  withClient(server, async (client) =>
    (await client.sync().then(() => client.ok({ op: Op.getACL, path }))).vector(readAcl),
  );

test("a byte that changes on a link between members, either way, reaches no log and no client", async () => {
  const ensemble = await prepareEnsemble({ servers: 3 });
  const [, two, three] = ensemble.members;
  const link = await garblingLink(three, two);
  await startLedByTwo(ensemble);
  const refusals = () => (two.log() + three.log()).split("changed on its way").length - 1;
  const changing = async (text: string, act: () => Promise<unknown>) => {
    const before = refusals();
    link.change(text);
    await act();
    await waitFor(() => refusals() > before, `a changed "${text}" to be refused`);
    await waitFor(async () => (await three.mode()) === "follower");
  };
  const acl = [{ perms: Permission.all, scheme: "ip", id: "127.0.0.1" }];

  // A write at the leader first crosses the link as a proposal, and one at the follower as a request.
  for (const server of [two, three]) {
    await changing("right", () => createAll(server, `value${server.id}-`, 1));
    await changing("127.0.0.1", () => withClient(server, (client) => client.create(`/acl${server.id}`, "", 0, acl)));
  }
  // The first is in FOLLOWERINFO, the second in LEADERINFO, and the third in a snapshot.
  for (const text of ["ZBRA", "resumesLoggedAfter", "right"]) {
    await three.stop();
    if (text === "right") await zabra(["repair", three.configFile]);
    await changing(text, () => three.start());
  }

  for (const server of ensemble.members) {
    expect([await valueAt(server, "/value2-0"), await valueAt(server, "/value3-0")]).toEqual(["right", "right"]);
    expect([await aclAt(server, "/acl2"), await aclAt(server, "/acl3")]).toEqual([acl, acl]);
    expect(server.log()).not.toContain(SET_ASIDE);
  }
});

test("a member that differs only in an ACL is found out and mended", async () => {
  const ensemble = await prepareEnsemble({ servers: 3 });
  const [one, two, three] = ensemble.members;
  await startLedByTwo(ensemble);
  await createAll(two, "n", 1);
  const acl = await aclAt(three, "/n0");
  await three.stop();
  spoilTree(three, "/n0", [{ perms: Permission.read, scheme: "world", id: "anyone" }]);
  await three.start();
  expect(await aclAt(three, "/n0")).toEqual(acl);
  expect([one, two, three].map((server) => server.log().includes(SET_ASIDE))).toEqual([false, false, true]);
});

test("a leader whose tree is wrong is the only one to set its data aside", async () => {
  const ensemble = await prepareEnsemble({ servers: 3 });
  const [one, two, three] = ensemble.members;
  await ensemble.start();
  await createAll(one, "n", 3);
  for (const server of ensemble.members) await valueAt(server, "/n0");
  // It stops last, so nobody is ahead of it. With server 1 alone, neither can be shown wrong.
  await stopAll([one, two]);
  await three.stop();
  spoilTree(three, "/n0");
  await startAll([one, three]);
  await waitFor(async () => (await one.word("srvr+")).includes("tree differs"));
  expect(await one.mode()).toBe("looking");

  await two.start();
  await logged(three, SET_ASIDE);
  for (const server of ensemble.members) expect(await valueAt(server, "/n0")).toBe("right");
  expect(ensemble.members.map((server) => filesOf(server).includes("diverged"))).toEqual([false, false, true]);
});

test("a follower neither logs nor acknowledges a txn that it cannot decode, from a leader of any kind", async () => {
  const { link, accept, server } = await scriptLeader("zabra");
  link.send("diff", 0n);
  await finishSync(link);
  link.propose(makeZxid(1, 1));
  await link.expect("ack", makeZxid(1, 1));
  const zxid = makeZxid(1, 2);
  link.send("proposal", zxid, new Writer().long(1n).int(1).long(zxid).long(1n).int(Op.create).int(99).written());
  link.send("commit", zxid);
  link.propose(makeZxid(1, 3));
  expect(await link.rest()).toEqual([]);
  expect((await accept()).lastZxid).toBe(makeZxid(1, 1));
  expect(await server.word("srvr+")).toContain("0x100000002 cannot be decoded");
});

test("a snapshot that fails a Java leader's digests after UPTODATE is fetched again, once", async () => {
  const scene = await scriptLeader("zabra");
  const failDigests = async (link: typeof scene.link) => {
    link.sendSnapshot(makeZxid(1, 1), ["/n1"]);
    await finishSync(link);
    link.propose(makeZxid(1, 2), 7n);
    // A server that has served before sends a sync first.
    await waitFor(async () => (await link.next()).zxid === makeZxid(1, 2));
    link.send("commit", makeZxid(1, 2));
  };
  await failDigests(scene.link);
  await scene.link.rest();
  (await scene.accept()).link.send("diff", makeZxid(1, 2));
  const { link, lastZxid } = await scene.accept();
  expect(lastZxid).toBe(-1n);

  await failDigests(link);
  link.propose(makeZxid(1, 3), 7n);
  await link.expect("ack", makeZxid(1, 3));
  expect(await scene.server.mode()).toBe("follower");
  expect(existsSync(join(scene.server.dataDir, "version-2/repairing"))).toBe(false);
});

test("the digests that Java gets wrong after a setData of the root are only logged", async () => {
  const { link, server } = await scriptLeader("zabra");
  link.sendSnapshot(makeZxid(1, 1), ["/n1"]);
  await finishSync(link);
  const zxid = makeZxid(1, 2);
  const txn = new Writer().long(1n).int(1).long(zxid).long(1n).int(Op.setData).string("/").string("x").int(1);
  link.send("proposal", zxid, txn.int(2).long(7n).written());
  await link.expect("ack", zxid);
  link.send("commit", zxid);
  await logged(server, "Digest mismatch");
  link.propose(makeZxid(1, 3), 7n);
  await link.expect("ack", makeZxid(1, 3));
  expect(await server.mode()).toBe("follower");
});
