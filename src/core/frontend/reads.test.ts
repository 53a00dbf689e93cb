import { expect, test } from "vitest";
import { Caller, create, Rig, remove, SESSION, set } from "../../../test/support/store-rig.ts";
import { Code, EventType, Op } from "../../protocol/codes.ts";
import { Reader, TruncatedError, Writer } from "../../protocol/jute.ts";
import { readAcl, readStat, readString } from "../../protocol/records.ts";
import { readMultiHeader } from "../../protocol/requests.ts";
import { Watches } from "../state/watches/watches.ts";
import { Reads } from "./reads.ts";

const ANN = { scheme: "digest", id: "ann:hash" };
const NO_LISTS = { data: [], exist: [], child: [], persistent: [], recursive: [] };
const { created, deleted, dataChanged, childrenChanged } = EventType;

test.each([Op.exists, Op.getData, Op.getChildren, Op.getChildren2, Op.getACL, Op.getAllChildrenNumber])(
  "opcode %i checks the ACL, and a refusal leaves no body and no watch",
  (op) => {
    const rig = new Rig().must(create("/n", "", { acl: [{ perms: 31, ...ANN }] }));
    const refused = rig.read({ op, path: "/n", watch: true });
    expect([refused.code, refused.body.remaining, rig.watches.count]).toEqual(["NoAuth", 0, 0]);
    expect(rig.read({ op, path: "/n", watch: false }, new Caller(SESSION, [ANN])).code).toBe("Ok");
  },
);

test("only exists watches a missing node", () => {
  const rig = new Rig();
  for (const op of [Op.getData, Op.getChildren]) expect(rig.read({ op, path: "/a", watch: true }).code).toBe("NoNode");
  expect(rig.read({ op: Op.exists, path: "/b", watch: true }).code).toBe("NoNode");
  rig.must(create("/a"), create("/a/c"), create("/b"), set("/b", "again"));
  expect(rig.caller.events).toEqual([[created, "/b"]]);
});

test("getData keeps null apart from empty", () => {
  const rig = new Rig().must(create("/null", "", { data: null }), create("/empty"));
  const { body } = rig.read({ op: Op.getData, path: "/null", watch: false });
  expect([body.buffer(), readStat(body).dataLength, body.remaining]).toEqual([null, 0, 0]);
  expect(rig.read({ op: Op.getData, path: "/empty", watch: false }).body.buffer()).toEqual(Buffer.alloc(0));
});

test("getACL hides password hashes from all but admins", () => {
  const acl = [
    { perms: 31, ...ANN },
    { perms: 1, scheme: "world", id: "anyone" },
  ];
  const rig = new Rig().must(create("/n", "", { acl }));
  const firstId = (caller?: Caller) => rig.read({ op: Op.getACL, path: "/n" }, caller).body.vector(readAcl)[0].id;
  expect([firstId(), firstId(new Caller(SESSION, [ANN]))]).toEqual(["ann:x", "ann:hash"]);
});

test("getEphemerals takes a prefix of the text, and shows only the caller's", () => {
  const rig = new Rig().must(...["/ab", "/a", "/c"].map((path) => create(path, "", { flags: 1 })));
  const list = (path: string, caller?: Caller) =>
    rig.read({ op: Op.getEphemerals, path }, caller).body.vector(readString);
  expect([list("/a"), list(" / "), list("/", new Caller(2n))]).toEqual([["/ab", "/a"], ["/ab", "/a", "/c"], []]);
});

test("each part of a multiRead fails alone, and none sets a watch", () => {
  const rig = new Rig().must(create("/a"), create("/a/b"));
  const parts = [Op.getData, Op.getChildren].map((op, index) => ({ op, path: index ? "/a" : "/no", watch: true }));
  const { body } = rig.read({ op: Op.multiRead, parts });
  expect([readMultiHeader(body), body.int()]).toEqual([Op.error, Code.NoNode]);
  expect([readMultiHeader(body), body.vector(readString), readMultiHeader(body)]).toEqual([
    Op.getChildren,
    ["b"],
    undefined,
  ]);
  expect(rig.watches.count).toBe(0);
});

test("a reply past the limit is refused whole", () => {
  const rig = new Rig().must(create("/a", Buffer.alloc(400)), create(`/a/${"n".repeat(1000)}`));
  rig.reads = new Reads(rig.config, rig.watches, 1000);
  const parts = new Array(3).fill({ op: Op.getData, path: "/a", watch: false });
  for (const request of [
    { op: Op.multiRead, parts },
    { op: Op.getChildren, path: "/a", watch: true },
  ]) {
    const { code, body } = rig.read(request);
    expect([code, body.remaining, rig.watches.count]).toEqual(["MarshallingError", 0, 0]);
  }
});

test("a watch past the limit is refused", () => {
  const rig = new Rig();
  rig.reads = new Reads(rig.config, new Watches(rig.config, { defer() {} }, { watches: 0, pathCharacters: 100 }));
  for (const op of [Op.exists, Op.getData, Op.getChildren, Op.addWatch, Op.setWatches]) {
    const { code, body } = rig.read({
      ...NO_LISTS,
      op,
      path: "/",
      watch: true,
      mode: 0,
      relativeZxid: 0n,
      data: ["/"],
    });
    expect([code, body.remaining]).toEqual(["QuotaExceeded", 0]);
  }
});

test("setWatches reports what was missed, and sets the rest", () => {
  const rig = new Rig().must(create("/same"), create("/set"), create("/gone"), create("/parent"));
  const relativeZxid = rig.tree.lastZxid;
  rig.must(set("/set", "x"), remove("/gone"), create("/parent/c"), create("/new"));
  const lists = { data: ["/same", "/set", "/gone"], exist: ["/new", "/later"], child: ["/same", "/parent", "/gone"] };
  rig.read({ op: Op.setWatches2, relativeZxid, ...lists, persistent: ["/set"], recursive: ["/parent"] });
  expect(rig.caller.events.splice(0)).toEqual([
    [dataChanged, "/set"],
    [deleted, "/gone"],
    [created, "/new"],
    [childrenChanged, "/parent"],
    [deleted, "/gone"],
  ]);
  rig.must(set("/same", "x"), create("/same/c"), create("/later"), set("/set", "y"), remove("/parent/c"));
  expect(rig.caller.events.map(([, path]) => path)).toEqual(["/same", "/same", "/later", "/set", "/parent/c"]);
});

test("setWatches tells a client nothing of a node that it may not read", () => {
  const rig = new Rig().must(create("/n", "", { acl: [{ perms: 31, ...ANN }] }));
  const request = { ...NO_LISTS, op: Op.setWatches, relativeZxid: 0n, data: ["/n"], exist: ["/n"], child: ["/n"] };
  const ann = new Caller(SESSION, [ANN]);
  for (const caller of [rig.caller, ann]) rig.read(request, caller);
  expect(rig.caller.events).toEqual([]);
  expect(ann.events.map(([type]) => type)).toEqual([dataChanged, created, childrenChanged]);
});

test("addWatch answers with four bytes, and its watch can be checked and removed", () => {
  const rig = new Rig();
  expect(rig.read({ op: Op.addWatch, path: "/a", mode: 1 }).body.copyOfRest()).toEqual(Buffer.alloc(4));
  const steps = [
    [Op.addWatch, 2, "MarshallingError"],
    [Op.checkWatches, 6, "MarshallingError"],
    [Op.checkWatches, 2, "NoWatcher"],
    [Op.checkWatches, 5, "Ok"],
    [Op.removeWatches, 3, "Ok"],
    [Op.removeWatches, 3, "NoWatcher"],
  ];
  for (const [op, mode, code] of steps) expect(rig.read({ op, path: "/a", mode }).code).toBe(code);
});

test("a truncated body throws before anything is written, and other ops are left alone", () => {
  const { reads, tree, caller } = new Rig();
  const out = new Writer();
  const answer = (op: number, body: Reader) => reads.answer(tree, op, body, caller, out, () => expect.unreachable());
  expect(() => answer(Op.getData, new Reader(new Writer().string("/").written()))).toThrow(TruncatedError);
  const body = new Reader(Buffer.alloc(20));
  expect([answer(Op.setData, body), body.offset, out.length]).toEqual([undefined, 0, 0]);
});
