import { crc32 } from "node:zlib";
import { describe, expect, test } from "vitest";
import { SimRandom } from "../../../../test/sim/random.ts";
import { randomHistory } from "../../../../test/support/random-history.ts";
import {
  bodyOf,
  contentsOf,
  create,
  load,
  RecordingLog,
  Rig,
  SESSION,
  set,
} from "../../../../test/support/store-rig.ts";
import { OPEN_ACL } from "../../../../test/support/wire.ts";
import { Op } from "../../../protocol/codes.ts";
import { DecodeError, Reader, Writer } from "../../../protocol/jute.ts";
import { parentOf } from "../../../protocol/paths.ts";
import { writeAcl } from "../../../protocol/records.ts";
import { Span } from "../../../protocol/span.ts";
import { decodeTxn, type Txn, type TxnBody } from "../../../protocol/txns.ts";
import { defaultConfig } from "../../config/config.ts";
import { ROOT } from "./records.ts";
import { Tree } from "./tree.ts";

const newTree = (log = new RecordingLog()) => new Tree(defaultConfig({ extendedTypesEnabled: true }), log);

/** The obvious implementation: a Map of objects, and a digest worked out from scratch. */
class Model {
  readonly nodes = new Map(["/", "/zookeeper", "/zookeeper/quota"].map((path) => [path, Model.node(0n, 0)]));

  static node(zxid: bigint, time: number) {
    const stat = {
      czxid: zxid,
      mzxid: zxid,
      pzxid: zxid,
      ctime: time,
      mtime: time,
      version: 0,
      creates: 0,
      aversion: 0,
    };
    return { ...stat, owner: 0n, data: Buffer.alloc(0), acl: OPEN_ACL };
  }

  apply(txn: Txn, body: TxnBody = txn) {
    const { zxid, timeMs } = txn;
    if ("ephemeral" in body) {
      let owner = body.ephemeral ? txn.sessionId : 0n;
      if (body.op === Op.createContainer) owner = -(2n ** 63n);
      if (body.op === Op.createTTL) owner = -(2n ** 56n) + body.ttlMs;
      this.nodes.set(body.path, { ...Model.node(zxid, timeMs), owner, data: body.data, acl: body.acl });
      const parent = this.nodes.get(parentOf(body.path));
      Object.assign(parent, { creates: parent.creates + 1, pzxid: zxid });
    } else if (body.op === Op.setData) {
      const node = this.nodes.get(body.path);
      Object.assign(node, { data: body.data, version: node.version + 1, mzxid: zxid, mtime: timeMs });
    } else if (body.op === Op.setACL) {
      const node = this.nodes.get(body.path);
      Object.assign(node, { acl: body.acl, aversion: node.aversion + 1 });
    } else if (body.op === Op.delete) {
      this.nodes.delete(body.path);
      this.nodes.get(parentOf(body.path)).pzxid = zxid;
    } else if (body.op === Op.closeSession) {
      for (const [path, node] of this.nodes) if (node.owner === txn.sessionId) this.apply(txn, { op: Op.delete, path });
    } else if (body.op === Op.multi && body.parts.every((part) => part.op !== Op.error)) {
      for (const part of body.parts) this.apply(txn, part);
    }
  }

  digest() {
    let sum = 0n;
    for (const [path, node] of this.nodes) {
      if (path.startsWith("/zookeeper/")) continue;
      const out = new Writer().raw(Buffer.from(path === "/" ? "" : path)).raw(node.data ?? Buffer.alloc(0));
      out.long(node.czxid).long(node.mzxid).long(node.pzxid).longNumber(node.ctime).longNumber(node.mtime);
      sum += BigInt(crc32(out.int(node.version).int(node.creates).int(node.aversion).long(node.owner).written()));
    }
    return sum;
  }

  view(path: string) {
    const { owner, creates, data, acl, ...stat } = this.nodes.get(path);
    const below = [...this.nodes.keys(), "/zookeeper/config"].filter(
      (other) => other !== "/" && parentOf(other) === path,
    );
    const counts = { cversion: 2 * creates - below.length, numChildren: below.length, dataLength: data?.length ?? 0 };
    return { data, acl, stat: { ...stat, ...counts, ephemeralOwner: owner > 0n ? owner : 0n } };
  }
}

test("an empty store has ZooKeeper's nodes, figures and digest", () => {
  const tree = newTree();
  expect([...tree.paths()]).toEqual(["/", "/zookeeper", "/zookeeper/quota", "/zookeeper/config"]);
  expect([tree.nodeCount, tree.approximateDataBytes, tree.digest]).toEqual([5, 44, 1371985504n]);
  expect(tree.acl("/zookeeper/config")).toEqual([{ perms: 1, scheme: "world", id: "anyone" }]);
});

test.each([1, 2, 3])("agrees with a naive model, seed %i", (seed) => {
  const { tree, txns } = randomHistory(seed, 1200);
  const model = new Model();
  for (const [index, bytes] of txns.entries()) {
    const txn = decodeTxn(new Reader(bytes));
    model.apply(txn);
    if (index % 50 === 0) expect(txn.digest).toBe(model.digest());
  }
  expect(model.nodes.size).toBeGreaterThan(10);
  expect(tree.digest).toBe(model.digest());
  expect([...tree.paths()].sort()).toEqual([...model.nodes.keys(), "/zookeeper/config"].sort());
  for (const path of model.nodes.keys()) {
    expect({ data: tree.data(path), acl: tree.acl(path), stat: tree.stat(path) }).toEqual(model.view(path));
  }
  expect(tree.ephemeralCount).toBe([...model.nodes.values()].filter(({ owner }) => owner > 0n).length);
});

test("a path deeper than the stack is written, read, counted and deleted", () => {
  const depth = 30_000;
  const rig = new Rig({ digestEnabled: false });
  // Straight into the store, because a request for each level would take quadratic time.
  const name = Span.of("d");
  for (let level = 0, node = ROOT; level < depth; level++) node = rig.tree.store.nodes.add(node, name, 0, name);
  const leaf = `${"/d".repeat(depth)}/leaf`;
  rig.must(create(leaf, "", { flags: 1 }), set(leaf, "x"));
  rig.must(create("/zookeeper/quota/d"), create("/zookeeper/quota/d/zookeeper_stats"));
  expect(rig.tree.data("/zookeeper/quota/d/zookeeper_stats")?.toString()).toBe("count=30001,bytes=30001");
  expect(rig.read({ op: Op.getAllChildrenNumber, path: "/d" }).body.int()).toBe(depth);
  expect(rig.tree.ephemeralsOf(SESSION)).toEqual([leaf]);
  expect(rig.must({ op: Op.closeSession }).tree.stat(leaf)).toBeUndefined();
});

test("names that JavaScript objects treat specially are ordinary", () => {
  const names = ["__proto__", "constructor", "toString"];
  const rig = new Rig();
  expect(names.map((name) => rig.tree.stat(`/${name}`))).toEqual([undefined, undefined, undefined]);
  rig.must(...names.map((name) => create(`/${name}`, name)));
  expect([...rig.tree.children("/")]).toEqual(["zookeeper", ...names]);
  expect(rig.tree.data("/__proto__")?.toString()).toBe("__proto__");
});

test("setConfig sets the node's data and mzxid, and moves neither digest nor zxid", () => {
  const tree = newTree();
  tree.setConfig("version=7", 7n, 1234);
  expect(tree.data("/zookeeper/config")?.toString()).toBe("version=7");
  expect(tree.stat("/zookeeper/config")).toMatchObject({ mzxid: 7n, mtime: 1234, version: -1, aversion: -1 });
  expect([tree.digest, tree.lastZxid]).toEqual([1371985504n, 0n]);
});

describe("a digest that differs", () => {
  const { txns } = new Rig().must(create("/a"), create("/b"), set("/b", "1"), set("/b", "2"), set("/b", "3"));

  test("is counted each time, and logged ever more rarely", () => {
    const log = new RecordingLog();
    const tree = newTree(log);
    for (const txn of txns.slice(3)) tree.apply(new Reader(txn));
    expect([tree.digestMismatches, tree.lastDigestAgreed, log.lines.length]).toEqual([3, false, 2]);
  });

  test("is not counted while the tree is fuzzy, which the first match ends", () => {
    const tree = Object.assign(newTree(), { fuzzy: true });
    tree.apply(new Reader(txns[3]));
    expect([tree.digestMismatches, tree.lastDigestAgreed, tree.fuzzy]).toEqual([0, false, true]);
    tree.apply(new Reader(txns[1]));
    expect([tree.lastDigestAgreed, tree.fuzzy]).toEqual([true, false]);
  });
});

describe("txns of other ZooKeeper versions", () => {
  const header = (op: number, zxid: bigint) => new Writer().long(SESSION).int(1).long(zxid).longNumber(5).int(op);
  const oldCreate = (path: string, zxid: bigint) =>
    new Reader(header(Op.create, zxid).string(path).int(-1).vector(OPEN_ACL, writeAcl).boolean(true).written());

  test("a create without the parent's cversion counts one", () => {
    const tree = newTree();
    for (const zxid of [1n, 2n]) tree.apply(oldCreate(`/n${zxid}`, zxid));
    expect(tree.stat("/")).toMatchObject({ pzxid: 2n, cversion: 1, numChildren: 3 });
    expect([tree.data("/n1"), tree.lastDigestAgreed]).toEqual([null, undefined]);
    expect(decodeTxn(oldCreate("/n", 1n))).toMatchObject({ parentCversion: -1, digest: undefined });
  });

  test.each([
    ["no body", (out: Writer) => out, undefined],
    ["no body and a digest", (out: Writer) => out.int(2).long(99n), 99n],
    ["an empty list and a digest", (out: Writer) => out.int(0).int(2).long(99n), 99n],
    ["a list as long as a digest", (out: Writer) => out.int(1).string("/abc"), undefined],
    ["a digest of a later version", (out: Writer) => out.int(0).int(3).long(99n), undefined],
  ])("closeSession with %s deletes the ephemerals", (_, finish, digest) => {
    const tree = newTree();
    tree.apply(oldCreate("/abc", 1n));
    const close = new Reader(finish(header(Op.closeSession, 2n)).written());
    tree.apply(close);
    expect([tree.stat("/abc"), tree.ephemeralCount, tree.stat("/")?.pzxid]).toEqual([undefined, 0, 2n]);
    expect([decodeTxn(close).digest, tree.lastDigestAgreed]).toEqual([digest, digest && false]);
  });

  test("a mutated txn is applied or refused with a DecodeError, and the tree stays whole", () => {
    const random = new SimRandom(7);
    const tree = newTree();
    let refused = 0;
    for (const txn of randomHistory(7, 2000).txns) {
      const mutated = Buffer.from(txn.subarray(0, random.chance(0.1) ? random.between(0, txn.length) : undefined));
      if (mutated.length > 0) mutated[random.between(0, mutated.length - 1)] = random.pick([0, 1, 47, 127, 255]);
      for (const use of [decodeTxn, (reader: Reader) => tree.apply(reader, new Writer())]) {
        try {
          use(new Reader(mutated));
        } catch (error) {
          if (!(error instanceof DecodeError)) throw error;
          refused++;
        }
      }
    }
    expect(refused).toBeGreaterThan(100);
    const copy = load(bodyOf(tree.freeze()));
    expect([copy.digest, contentsOf(copy).nodes]).toEqual([tree.digest, contentsOf(tree).nodes]);
  });
});
