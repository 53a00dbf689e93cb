/** What the simulator's seeds do not reach: the root, /zookeeper, replays, and the node that holds the users. */

import { expect, test } from "vitest";
import { bodyOf, Caller, create, load, Rig, remove, SESSION, set } from "../../../test/support/store-rig.ts";
import { CreateMode, Op, Permission } from "../../protocol/codes.ts";
import { Reader, Writer } from "../../protocol/jute.ts";
import { readStat, readString } from "../../protocol/records.ts";
import { encodeReplay, readReplayed } from "../../protocol/resumption.ts";
import { defaultSecurity } from "../config/read-security.ts";
import { Journal } from "../state/tree/journal.ts";
import { decodeUsers, encodeUsers, GRANTS_ACL, GRANTS_PATH } from "./users.ts";

const operator = new Caller(SESSION, [{ scheme: "super", id: "" }]);
const identity = { scheme: "x509", id: "CN=team,OU=zabra-user-1" };
const user = (path, more = {}) => ({
  name: "team",
  identities: [identity],
  grants: [{ path, access: "rw" }],
  limits: {},
  ...more,
});
const users = (...list) => create(GRANTS_PATH, encodeUsers(list), { acl: GRANTS_ACL });

function granted(path, config = {}) {
  const rig = new Rig(config).must(...["/teams", "/teams/a", "/teams/b", "/other"].map((each) => create(each, "x")));
  expect(rig.write(users(user(path)), operator).code).toBe("Ok");
  return { rig, team: new Caller(SESSION, [identity]) };
}

test("above its grant, a user sees the way there and nothing else", () => {
  const { rig, team } = granted("/teams/a");
  const names = (path) => rig.read({ op: Op.getChildren, path, watch: false }, team).body.vector(readString).sort();
  expect(["/", "", "/teams", "/zookeeper"].map(names)).toEqual([
    ["teams", "zookeeper"],
    ["teams", "zookeeper"],
    ["a"],
    ["config", "quota"],
  ]);
  const { numChildren, ...rest } = readStat(rig.read({ op: Op.exists, path: "/teams", watch: false }, team).body);
  expect([numChildren, Object.values(rest).filter(Boolean)]).toEqual([1, []]);
  expect(rig.write(create("/teams"), team).code).toBe("NodeExists");
  for (const path of ["/", "", "/teams", "/teams/b", "/teams/c", "/teams/ab", "//teams/b", GRANTS_PATH]) {
    for (const op of [Op.getData, Op.getACL, Op.getAllChildrenNumber]) {
      expect(rig.read({ op, path, watch: false }, team).code, path).toBe("NoAuth");
    }
  }
  expect(rig.read({ op: Op.getData, path: "/teams/a/../b", watch: false }, team).code).toBe("NoNode");
  expect(rig.read({ op: Op.getData, path: "/zookeeper/config", watch: true }, team).code).toBe("Ok");
});

test("a recursive watch on the root, and its replay, tell only of the grant", () => {
  const { rig, team } = granted("/teams/a");
  const afterZxid = rig.tree.lastZxid;
  rig.tree.journal = new Journal(afterZxid, 1 << 20);
  expect(rig.read({ op: Op.addWatch, path: "/", mode: 1 }, team).code).toBe("Ok");
  for (const path of ["/teams/b/x", "/teams/a/x", "/teams/c"]) rig.write(create(path), operator);
  expect(team.events).toEqual([[1, "/teams/a/x"]]);
  const out = new Writer();
  const request = encodeReplay({ afterZxid, persistent: ["/teams"], recursive: ["/"] });
  rig.reads.answer(rig.tree, Op.replayEvents, new Reader(request.subarray(4)), team, out, () => {});
  expect(readReplayed(new Reader(out.written())).events.map(({ path }) => path)).toEqual(["/teams/a/x"]);
});

test("a grant of the root, even with skipACL, changes nothing under /zookeeper and does not show the users", () => {
  const { rig, team } = granted("/", { skipAcl: true, reconfigEnabled: true });
  const reconfig = { op: Op.reconfig, joining: null, leaving: "1", members: null, fromVersion: -1n };
  const writes = [
    set(GRANTS_PATH, encodeUsers([])),
    remove(GRANTS_PATH),
    create("/zookeeper/quota/other"),
    create("/zookeeper/x"),
    set("/zookeeper/config", ""),
    reconfig,
  ];
  expect(writes.map((write) => rig.write(write, team).code)).toEqual(writes.map(() => "NoAuth"));
  expect(rig.read({ op: Op.getData, path: GRANTS_PATH, watch: false }, team).code).toBe("NoAuth");
  expect(rig.write(create("/zookeepers"), team).code).toBe("Ok");
});

test("only an operator makes the node, as a plain one with a valid list", () => {
  const rig = new Rig();
  expect(rig.write(users()).code).toBe("NoAuth");
  const wrong = [{ ...users(), flags: CreateMode.ephemeral }, create(GRANTS_PATH, "{"), users(user("/a"), user("/b"))];
  expect(wrong.map((write) => rig.write(write, operator).code)).toEqual(wrong.map(() => "BadArguments"));
  rig.write({ op: Op.multi, parts: [users()] }, operator);
  expect([rig.tree.stat(GRANTS_PATH), rig.tree.grants]).toEqual([undefined, undefined]);
});

test("an empty list keeps the ensemble closed, in a snapshot too, and so does requireGrants with no list", () => {
  const { rig } = granted("/");
  const isOpen = (tree) => tree.allows([identity], Permission.read, "/other");
  expect(isOpen(load(bodyOf(rig.tree.freeze())))).toBe(true);
  rig.write(set(GRANTS_PATH, encodeUsers([])), operator);
  expect([rig.tree, load(bodyOf(rig.tree.freeze()))].map(isOpen)).toEqual([false, false]);
  rig.write(remove(GRANTS_PATH), operator);
  expect([rig.tree, new Rig({ security: defaultSecurity({ requireGrants: true }) }).tree].map(isOpen)).toEqual([
    true,
    false,
  ]);
});

test("a removed user's certificate does not get what anyone has", () => {
  const { rig } = granted("/teams/a");
  rig.write(set(GRANTS_PATH, encodeUsers([user("/other", { name: "anyone", identities: [] })])), operator);
  expect([[], [identity]].map((held) => rig.tree.allows(held, Permission.read, "/other"))).toEqual([true, false]);
});

test("a password does not make one user into another", () => {
  const bound = user("/a", { identities: [{ scheme: "sasl", id: "app" }] });
  const named = user("/b", { name: "app", passwordHash: "0".repeat(32) });
  expect(decodeUsers(encodeUsers([bound, named]))).toBe("sasl:app belongs to two users");
});

test.for([
  [user("/a", { name: "super" }), "reserved"],
  [user("/a", { name: "a,CN=admin" }), "name"],
  [user("/a", { identities: [{ scheme: "ip", id: "127.0.0.1" }] }), "no valid"],
  [user("/a/"), "must not end"],
  [user("/zookeeper/quota"), "operators"],
  [user("/a", { grants: null }), "no list"],
])("a list is refused with %j", ([wrong, cause]) => {
  expect(decodeUsers(encodeUsers([wrong]))).toContain(cause);
});
