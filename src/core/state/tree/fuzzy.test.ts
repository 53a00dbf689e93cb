/** Java writes its snapshots while txns are applied, and then replays all those txns over them. */

import { expect, test } from "vitest";
import { SimRandom } from "../../../../test/sim/random.ts";
import { randomHistory } from "../../../../test/support/random-history.ts";
import {
  Caller,
  contentsOf,
  create,
  load,
  RecordingLog,
  Rig,
  remove,
  set,
} from "../../../../test/support/store-rig.ts";
import { Op } from "../../../protocol/codes.ts";
import { Reader, Writer } from "../../../protocol/jute.ts";
import { childOf } from "../../../protocol/paths.ts";
import { writeAcl } from "../../../protocol/records.ts";
import { Tree } from "./tree.ts";

const PRIVATE = [
  { perms: 31, scheme: "world", id: "anyone" },
  { perms: 1, scheme: "ip", id: "10.0.0.1" },
];

/** Walks as DataTree.serialize does. `after` is told of "start", "sessions", "acls" and each saved path. */
function fuzzySnapshot(tree: Tree, after: (saved: string) => void) {
  after("start");
  const out = new Writer().vector([...tree.sessions], (_out, [id, timeoutMs]) => _out.long(id).int(timeoutMs));
  after("sessions");
  const acls = [...new Set([...tree.paths()].map((path) => JSON.stringify(tree.acl(path))))];
  out.vector(acls, (_, acl) => out.longNumber(acls.indexOf(acl) + 1).vector(JSON.parse(acl), writeAcl));
  after("acls");
  const waiting = ["/"];
  for (let path = waiting.pop(); path !== undefined; path = waiting.pop()) {
    if (tree.stat(path) === undefined) continue;
    const aclId = acls.indexOf(JSON.stringify(tree.acl(path))) + 1 || acls.length + 1;
    out
      .string(path === "/" ? "" : path)
      .buffer(tree.data(path))
      .longNumber(aclId);
    tree.store.nodes.stat(tree.store.find(path)).save(out);
    waiting.push(...[...tree.children(path)].reverse().map((name) => childOf(path, name)));
    after(path);
  }
  return out.string("/").written();
}

/** Returns the tree as loaded, for a look at what the snapshot caught, having checked a replay over another copy. */
function checkReplay(rig: Rig, changes: Record<string, () => unknown>) {
  const from = rig.applied;
  const body = fuzzySnapshot(rig.tree, (saved) => changes[saved]?.());
  const replayed = load(body);
  for (const txn of rig.txns.slice(from)) replayed.apply(new Reader(txn));
  expect(contentsOf(replayed)).toEqual(contentsOf(rig.tree));
  expect([replayed.digestMismatches, replayed.fuzzy]).toEqual([0, false]);
  return load(body);
}

test("ZOOKEEPER-3125: deleting a child that the snapshot missed advances the parent's pzxid", () => {
  const rig = new Rig().must(create("/p"), create("/p/c"));
  const caught = checkReplay(rig, { "/p": () => rig.must(remove("/p/c")) });
  expect(caught.stat("/p/c")).toBeUndefined();
  expect(caught.stat("/p").pzxid).toBeLessThan(rig.tree.stat("/p").pzxid);
});

test("ZOOKEEPER-3249: a create does not move a later parent's cversion or pzxid back", () => {
  const rig = new Rig().must(create("/p"));
  const first = rig.applied;
  const caught = checkReplay(rig, { acls: () => rig.must(create("/p/a"), remove("/p/a"), create("/p/b")) });
  const { pzxid } = caught.stat("/p");
  caught.apply(new Reader(rig.txns[first]));
  expect([caught.stat("/p").pzxid, caught.store.nodes.stat(caught.store.find("/p")).cversion]).toEqual([pzxid, 2]);
});

test("ZOOKEEPER-3145: closeSession advances the parents of ephemerals that the snapshot missed", () => {
  const rig = new Rig().must(create("/p"), create("/p/e", "", { flags: 1 }));
  const caught = checkReplay(rig, { "/p": () => rig.must({ op: Op.closeSession }) });
  expect(caught.ephemeralCount).toBe(0);
  expect(caught.stat("/p").pzxid).toBeLessThan(rig.tree.stat("/p").pzxid);
});

test("ZOOKEEPER-3127: a multi that the snapshot holds in part is finished, past parts that now fail", () => {
  const rig = new Rig().must(create("/a"), create("/b"));
  const parts = [create("/b/new"), set("/a", "late"), create("/a/new")];
  const caught = checkReplay(rig, { "/a": () => rig.must({ op: Op.multi, parts }) });
  expect([caught.stat("/b/new")?.version, caught.stat("/a/new")]).toEqual([0, undefined]);
});

test("ZOOKEEPER-3144: sessions that open or close around the saving of their table end up right", () => {
  const rig = new Rig().must(create("/p"));
  const visit = (id: bigint, stays: boolean) => {
    const caller = new Caller(id);
    rig.open(caller);
    rig.write(create(`/p/${id}`, "", { flags: 1 }), caller);
    if (!stays) rig.write({ op: Op.closeSession }, caller);
  };
  const caught = checkReplay(rig, {
    start: () => [visit(2n, true), visit(3n, false)],
    sessions: () => [visit(4n, true), rig.write({ op: Op.closeSession }, new Caller(2n))],
  });
  expect([caught.sessions.has(2n), caught.sessions.has(4n), caught.ephemeralsOf(4n)]).toEqual([true, false, ["/p/4"]]);
});

test.each([
  ["ZOOKEEPER-3306: a node made after the ACL table was saved gets its ACL", create("/p/n", "", { acl: PRIVATE })],
  ["ZOOKEEPER-4846: so does one made by create2", create("/p/n", "", { acl: PRIVATE, op: Op.create2 })],
])("%s, and is closed until then", (_, request) => {
  const rig = new Rig().must(create("/p"));
  const caught = checkReplay(rig, { acls: () => rig.must(request) });
  expect(caught.acl("/p/n")).toEqual([{ perms: 0, scheme: "world", id: "anyone" }]);
});

test("a delete that meets a later node of that name, with children, ends up right", () => {
  const rig = new Rig().must(create("/p"));
  const caught = checkReplay(rig, {
    acls: () => rig.must(remove("/p"), create("/p"), create("/p/c"), create("/p/c/d")),
  });
  expect(caught.stat("/p/c/d")).toBeDefined();
});

test.each([1, 2, 3])("any interleaving of the walk with txns replays to the same tree, seed %i", (seed) => {
  const random = new SimRandom(seed);
  const { txns, config } = randomHistory(seed, 2000);
  const live = new Tree(config, new RecordingLog());
  let applied = 0;
  const advance = (count: number) => {
    for (const txn of txns.slice(applied, applied + count)) live.apply(new Reader(txn));
    applied += count;
  };
  while (applied < txns.length) {
    const from = applied;
    const replayed = load(fuzzySnapshot(live, () => advance(random.pick([0, 0, 1, 2, 15]))));
    advance(1);
    for (const txn of txns.slice(from, applied)) replayed.apply(new Reader(txn));
    expect(contentsOf(replayed)).toEqual(contentsOf(live));
  }
});
