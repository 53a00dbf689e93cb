import { describe, expect, test } from "vitest";
import { SimRandom } from "../../../../test/sim/random.ts";
import { randomHistory } from "../../../../test/support/random-history.ts";
import { RandomRequests } from "../../../../test/support/random-requests.ts";
import { bodyOf, Caller, create, load, Rig, remove, SESSION, set } from "../../../../test/support/store-rig.ts";
import { Code, codeName, Op } from "../../../protocol/codes.ts";
import { Reader, Writer } from "../../../protocol/jute.ts";
import { type MultiPart, readMultiHeader, writeRequest } from "../../../protocol/requests.ts";
import { decodeTxn } from "../../../protocol/txns.ts";
import type { Config } from "../../config/config.ts";

const ANN = { scheme: "digest", id: "ann:hash" };
const ONLY_ANN = [{ perms: 31, ...ANN }];
const decode = (txn: Buffer) => decodeTxn(new Reader(txn));
const multi = (...parts: MultiPart[]) => ({ op: Op.multi, parts });
const codesOf = (rig: Rig) => rig.commit().map(({ code }) => code);

function errorsOf({ body }: { body: Reader }) {
  const codes: string[] = [];
  while (readMultiHeader(body) === Op.error) codes.push(codeName(body.int()));
  return codes;
}

test.each([1, 2, 3])("txns do not depend on how many are in flight, seed %i", (seed) => {
  const random = new SimRandom(seed);
  // The order of a closeSession's list is the one thing that may differ.
  const plain = (rig: Rig) =>
    rig.txns.map((txn) => (decode(txn).op === Op.closeSession ? Buffer.from(txn).sort() : txn).toString("hex"));
  const pipelined = randomHistory(seed, 1500, (rig) => random.chance(0.05) && rig.commit(random.between(0, 40)));
  expect(plain(pipelined)).toEqual(plain(randomHistory(seed, 1500)));
});

test.each([
  ["an unknown mode", create("/n", "", { flags: 7 }), "BadArguments"],
  ["a TTL mode without a TTL", create("/n", "", { flags: 5 }), "BadArguments"],
  ["a TTL past 40 bits", create("/n", "", { op: Op.createTTL, flags: 5, ttlMs: 2n ** 40n }), "BadArguments"],
  ["createTTL with a plain mode", create("/n", "", { op: Op.createTTL, ttlMs: -1n }), "BadArguments"],
  ["a bad ACL, before a missing parent", create("/no/n", "", { acl: [] }), "InvalidACL"],
  ["a missing parent, before a bad name", create("/no/.."), "NoNode"],
  ["a closed parent, before a bad name", create("/closed/.."), "NoAuth"],
  ["a bad name", create("/open/.."), "BadArguments"],
  ["a trailing slash", create("/open/"), "BadArguments"],
  ["a trailing slash before a sequence number", create("/open/", "", { flags: 2 }), "Ok"],
  ["the root", create("/"), "NodeExists"],
  ["a child of an ephemeral", create("/open/mine/n"), "NoChildrenForEphemerals"],
  ["a system node's deletion", remove("/zookeeper/quota"), "BadArguments"],
  ["a closed parent, before a missing child", remove("/closed/no"), "NoAuth"],
  ["a wrong version, before children", remove("/open", 5), "BadVersion"],
  ["children", remove("/open"), "NotEmpty"],
  ["a closed node, before a wrong version", set("/closed", "", 5), "NoAuth"],
  ["a check outside a multi", { op: Op.check, path: "/open", version: -1 }, "Unimplemented"],
  ["a multi's create with an unknown mode", multi(create("/n"), create("/m", "", { flags: 7 })), "MarshallingError"],
])("%s", (_, request, code) => {
  const rig = new Rig().must(
    create("/open"),
    create("/open/mine", "", { flags: 1 }),
    create("/closed", "", { acl: ONLY_ANN }),
  );
  expect(rig.write(request).code).toBe(code);
  rig.must(create("/n"));
});

test("TTL nodes need extendedTypesEnabled, and skipACL opens every node", () => {
  const rig = new Rig({ extendedTypesEnabled: false, skipAcl: true });
  expect(rig.write(create("/n", "", { op: Op.createTTL, flags: 5, ttlMs: 1n })).code).toBe("Unimplemented");
  rig.must(create("/closed", "", { acl: ONLY_ANN }), set("/closed", "x"));
});

test("an ACL that is still in flight already guards the node", () => {
  const rig = new Rig().must(create("/n"));
  rig.prepare({ op: Op.setACL, path: "/n", acl: ONLY_ANN, version: -1 });
  rig.prepare(set("/n", "x"));
  rig.prepare(set("/n", "x"), new Caller(SESSION, [ANN]));
  expect(codesOf(rig)).toEqual(["Ok", "NoAuth", "Ok"]);
});

test("a failed multi leaves no trace for the writes behind it", () => {
  const rig = new Rig();
  rig.prepare(create("/p"));
  rig.prepare(multi(create("/p/s-", "", { flags: 3 }), set("/p", "x"), create("/p"), remove("/p")));
  rig.prepare(create("/p/s-", "", { flags: 2 }));
  rig.prepare(set("/p", "y", 0));
  rig.prepare({ op: Op.closeSession });
  const [, failed, sequential, ...rest] = rig.commit();
  expect([failed.code, ...errorsOf(failed)]).toEqual(["Ok", "Ok", "Ok", "NodeExists", "RuntimeInconsistency"]);
  expect([sequential.body.string(), ...rest.map(({ code }) => code)]).toEqual(["/p/s-0000000000", "Ok", "Ok"]);
  expect([...rig.tree.children("/p")]).toEqual(["s-0000000000"]);
});

test("the writes behind a large multi see it, before it is applied and after", () => {
  const rig = new Rig().must(create("/p"));
  const paths = Array.from({ length: 9000 }, (_, index) => `/p/${index}`);
  rig.prepare(multi(...paths.map((path) => create(path))));
  rig.prepare(set("/p/0", "a", 0));
  rig.commit(1);
  rig.prepare(set("/p/0", "b", 1));
  rig.prepare(multi(...paths.map((path) => remove(path)), remove("/none")));
  rig.prepare(remove("/p"));
  expect(codesOf(rig)).toEqual(["Ok", "Ok", "Ok", "NotEmpty"]);
  expect(rig.preparer.nodes.rows.limit).toBe(1);
  rig.prepare(multi(...paths.map((path) => remove(path))));
  rig.prepare(remove("/p"));
  expect(codesOf(rig)).toEqual(["Ok", "Ok"]);
});

test("a truncated or mutated body gives one txn that applies", () => {
  const random = new SimRandom(5);
  const requests = new RandomRequests(random);
  const rig = new Rig();
  for (let round = 0; round < 3000; round++) {
    const request = requests.write();
    const body = writeRequest(new Writer(), request).written();
    const cut = decode(rig.prepareBytes(request.op, body.subarray(0, random.between(0, body.length - 1))));
    if (cut.op !== Op.error || cut.code !== Code.MarshallingError) throw new Error(`round ${round} took a cut body`);
    body[random.between(0, body.length - 1)] = random.pick([0, 1, 47, 127, 255]);
    rig.prepareBytes(request.op, body);
    rig.commit();
  }
  expect(rig.tree.nodeCount).toBeGreaterThan(10);
  expect(load(bodyOf(rig.tree.freeze())).digest).toBe(rig.tree.digest);
});

test("a txn that a Java peer could not read is refused (ZOOKEEPER-3496)", () => {
  const rig = new Rig({ maxPacketBytes: 2000 }).must(create("/n"));
  const identities = Array.from({ length: 50 }, (_, index) => ({
    scheme: "digest",
    id: `${"u".repeat(80)}${index}:h`,
  }));
  const acl = [{ perms: 31, scheme: "auth", id: "" }];
  for (const request of [create("/m", "", { acl }), { op: Op.setACL, path: "/n", acl, version: -1 }]) {
    expect(rig.write(request, new Caller(SESSION, identities)).code).toBe("BadArguments");
  }
  const parts = [create("/m"), create("/o", "", { acl })];
  expect(errorsOf(rig.write(multi(...parts), new Caller(SESSION, identities)))).toEqual(["Ok", "BadArguments"]);
  expect(rig.tree.nodeCount).toBe(6);
});

describe("sessions", () => {
  test("one is live from its createSession being prepared until its closeSession is", () => {
    const rig = new Rig();
    const caller = new Caller(2n);
    const seen = [rig.preparer.sessions.isLive(2n)];
    rig.prepare(create("/early"), caller);
    rig.open(caller);
    seen.push(rig.preparer.sessions.isLive(2n));
    rig.prepare(create("/e", "", { flags: 1 }), caller);
    expect(decode(rig.prepare({ op: Op.closeSession }, caller))).toMatchObject({ paths: ["/e"] });
    rig.prepare(create("/late", "", { flags: 1 }), caller);
    const codes = rig.commit(3).map(({ code }) => code);
    seen.push(rig.preparer.sessions.isLive(2n));
    expect([...codes, ...codesOf(rig)]).toEqual(["SessionExpired", "Ok", "Ok", "Ok", "SessionExpired"]);
    expect([...seen, rig.preparer.sessions.isLive(2n), rig.tree.ephemeralCount]).toEqual([
      false,
      true,
      false,
      false,
      0,
    ]);
  });

  test("the writes behind a closeSession find its ephemerals gone, whichever of them were in flight", () => {
    const rig = new Rig();
    const owner = new Caller(2n);
    rig.open(owner);
    rig.must(create("/p"), create("/q"));
    for (const path of ["/p/a", "/q/a", "/p/b", "/p/set", "/p/taken"]) rig.write(create(path, "", { flags: 1 }), owner);
    rig.prepare(set("/p/set", "x"));
    rig.prepare(multi(remove("/p/taken"), create("/p/taken")));
    const close = () => decode(rig.prepare({ op: Op.closeSession }, owner)).paths;
    expect([close(), close()]).toEqual([["/p/a", "/q/a", "/p/b", "/p/set"], []]);
    // It fails, and must put back the absence of /p/a, and not the node that the store still has.
    rig.prepare(multi(create("/p/a"), remove("/p")));
    for (const request of [set("/p/a", "x"), create("/p/b"), remove("/q"), remove("/p/set")]) rig.prepare(request);
    expect(codesOf(rig).slice(-4)).toEqual(["NoNode", "Ok", "Ok", "NoNode"]);
    expect([...rig.tree.children("/p")].sort()).toEqual(["b", "taken"]);

    // A local session that becomes global again has the same id.
    rig.open(owner);
    rig.write(create("/p/a", "", { flags: 1 }), owner);
    rig.must(set("/p/a", "x"));
  });

  test("closing one keeps a pending node for each parent, and none for each ephemeral", () => {
    const rig = new Rig().must(create("/p"));
    for (let index = 0; index < 100; index++) rig.must(create("/p/e-", "", { flags: 3 }));
    rig.prepare({ op: Op.closeSession });
    expect([...rig.preparer.nodes.looked].filter(Boolean)).toHaveLength(1);
    rig.commit();
    expect(rig.tree.stat("/p")).toMatchObject({ numChildren: 0, pzxid: rig.tree.lastZxid });
  });

  test("a local one may write but own nothing", () => {
    const rig = new Rig({}, { acceptsLocalSessions: true });
    for (const flags of [0, 1]) rig.prepare(create(`/n${flags}`, "", { flags }), new Caller(9n));
    expect(codesOf(rig)).toEqual(["Ok", "SessionExpired"]);
  });

  test("failWith makes an error txn", () => {
    const txn = new Rig().prepareBytes(Op.create, Buffer.alloc(0), undefined, Code.SessionMoved);
    expect(decode(txn)).toMatchObject({ op: Op.error, code: Code.SessionMoved, sessionId: SESSION });
  });

  test.each([
    [19, 19],
    [20, 0],
  ])("closing one with %i long ephemerals lists %i of them and deletes all", (count, listed) => {
    const rig = new Rig({ maxPacketBytes: 2000 });
    for (let index = 0; index < count; index++) rig.prepare(create(`/${"e".repeat(89)}`, "", { flags: 3 }));
    rig.commit(10);
    expect(decode(rig.prepare({ op: Op.closeSession })).paths).toHaveLength(listed);
    rig.commit();
    expect([rig.tree.nodeCount, rig.tree.lastDigestAgreed]).toEqual([5, true]);
  });
});

describe("reconfig", () => {
  const request = { op: Op.reconfig, joining: null, leaving: "3", members: null, fromVersion: -1n };
  const enabled = { reconfigEnabled: true, membership: {} } as Partial<Config>;
  const admin = new Caller(SESSION, [{ scheme: "super", id: "" }]);

  test("must be enabled, in an ensemble, sound, and then allowed by the ACL", () => {
    const hooks = { reconfigure: () => Code.NewConfigNoQuorum };
    expect(new Rig({}, hooks).write(request, admin).code).toBe("ReconfigDisabled");
    expect(new Rig({ reconfigEnabled: true }, hooks).write(request, admin).code).toBe("Unimplemented");
    expect(new Rig(enabled, hooks).write(request).code).toBe("NewConfigNoQuorum");
    expect(new Rig(enabled, { reconfigure: () => "text" }).write(request).code).toBe("NoAuth");
    expect(new Rig(enabled, hooks).write(request, admin).code).toBe("NewConfigNoQuorum");
  });

  test("stores and answers with the hook's text", () => {
    const rig = new Rig(enabled, { reconfigure: ({ leaving }, zxid) => `${leaving} ${zxid.toString(16)}` });
    expect(rig.write(request, admin).body.string()).toBe("3 100000002");
    expect(rig.tree.stat("/zookeeper/config")).toMatchObject({ mzxid: 0x1_0000_0002n, version: -1 });
  });
});

describe("quotas", () => {
  const STATS = "/zookeeper/quota/q/zookeeper_stats";
  const withQuota = (limits: string, enforceQuota = true) =>
    new Rig({ enforceQuota }).must(
      create("/q", "12"),
      create("/zookeeper/quota/q"),
      create("/zookeeper/quota/q/zookeeper_limits", limits),
      create(STATS, "count=0,bytes=0"),
    );

  test("usage follows creates, sets, deletes and a closing session, and is counted afresh on load", () => {
    const rig = withQuota("count=9,bytes=-1");
    const usage = () => rig.tree.data(STATS).toString();
    expect(usage()).toBe("count=1,bytes=2");
    rig.must(create("/q/a", "123"), create("/q/a/e", "1234", { flags: 1 }), set("/q", ""), create("/qq", "other"));
    expect(usage()).toBe("count=3,bytes=7");
    rig.must(set(STATS, "count=50,bytes=50"));
    expect(load(bodyOf(rig.tree.freeze())).data(STATS).toString()).toBe("count=3,bytes=7");
    rig.must({ op: Op.closeSession });
    expect(usage()).toBe("count=49,bytes=46");
  });

  test("a hard limit refuses until it is deleted", () => {
    const rig = withQuota("count=-1,bytes=-1=;byteHardLimit=10;countHardLimit=2").must(create("/q/a", "12345678"));
    for (const request of [create("/q/b"), set("/q", "123")]) expect(rig.write(request).code).toBe("QuotaExceeded");
    rig.must(set("/q", "ab"), remove("/zookeeper/quota/q/zookeeper_limits"), create("/q/b"));
  });

  test.each([
    ["a soft limit", "count=1,bytes=-1", true],
    ["a hard limit without enforceQuota", "count=-1,bytes=-1=;countHardLimit=1", false],
  ])("%s warns once and refuses nothing", (_, limits, enforce) => {
    const rig = withQuota(limits, enforce).must(create("/q/a"), create("/q/b"));
    expect(rig.log.lines).toEqual(["Quota exceeded"]);
  });

  test("text that is no quota limits nothing", () => {
    const rig = withQuota("countHardLimit=x;=;;").must(set(STATS, "junk"), create("/q/a"));
    expect(rig.log.lines).toEqual([]);
  });
});
