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
  remove,
  set,
} from "../../../../test/support/store-rig.ts";
import { DecodeError, Reader, Writer } from "../../../protocol/jute.ts";
import { defaultConfig } from "../../config/config.ts";
import { TreeLoader } from "./loader.ts";

const newLoader = () => new TreeLoader(defaultConfig({ extendedTypesEnabled: true }), new RecordingLog());

describe("a frozen tree", () => {
  test.each([1, 2, 3])("is exact while writes go on and others are open, seed %i", (seed) => {
    const random = new SimRandom(seed);
    let open = [];
    let finished = 0;
    randomHistory(seed, 1500, (rig) => {
      rig.commit();
      if (open.length < 3 && random.chance(0.03)) {
        open.push({ frozen: rig.tree.freeze(), out: new Writer(), expected: contentsOf(rig.tree) });
      }
      open = open.filter(({ frozen, out, expected }) => {
        if (!random.chance(0.3) || !frozen.write(out, random.between(1, 400))) return true;
        expect(contentsOf(load(out.written()))).toEqual(expected);
        expect(frozen.digest).toBe(expected.digest);
        finished++;
        return false;
      });
    });
    expect(finished).toBeGreaterThan(10);
  });

  test("puts parents first when a child has taken a lower id", () => {
    const rig = new Rig().must(create("/x"), create("/y"), create("/p"), remove("/x"), remove("/y"));
    rig.must(create("/p/q"), create("/p/q/r"));
    expect(contentsOf(load(bodyOf(rig.tree.freeze())))).toEqual(contentsOf(rig.tree));
  });

  test("keeps to its budget, saves a changing node once, and costs nothing once closed", () => {
    const rig = new Rig().must(...Array.from({ length: 200 }, (_, index) => create(`/n${index}`, Buffer.alloc(1000))));
    const size = bodyOf(rig.tree.freeze()).length;
    const frozen = rig.tree.freeze();
    for (let step = 0; step < 400; step++) rig.must(set(`/n${step % 150}`, "changed"));
    const out = new Writer();
    for (let before = 0; !frozen.write(out, 5000); before = out.length) expect(out.length - before).toBeLessThan(6200);
    expect(out.length).toBe(size);
    rig.tree.freeze().close();
    expect(rig.tree.store.observers).toEqual([]);
  });
});

describe("the loader", () => {
  const { tree } = randomHistory(9, 600);
  const body = bodyOf(tree.freeze());

  test.each([1, 7, 100, 3000])("gives the same tree from pieces of up to %i bytes, and stops at the end", (most) => {
    const random = new SimRandom(most);
    const stream = Buffer.concat([body, Buffer.from("next")]);
    const loader = newLoader();
    const input = new Reader(stream);
    input.end = 0;
    let loaded: ReturnType<TreeLoader["feed"]>;
    while (loaded === undefined) {
      input.end = Math.min(stream.length, input.end + random.between(1, most));
      loaded = loader.feed(input);
    }
    expect([input.offset, loaded.fuzzy]).toEqual([body.length, true]);
    expect(contentsOf(loaded)).toEqual(contentsOf(tree));
  });

  test("meets mutated bytes with a DecodeError, a wait for more, or a whole tree", () => {
    const random = new SimRandom(3);
    const outcomes = new Set<string>();
    for (let round = 0; round < 600; round++) {
      const mutated = Buffer.from(body);
      mutated[random.between(0, body.length - 1)] = random.pick([0, 1, 47, 127, 255]);
      let loaded: ReturnType<TreeLoader["feed"]>;
      try {
        loaded = newLoader().feed(new Reader(mutated));
      } catch (error) {
        if (!(error instanceof DecodeError)) throw error;
        outcomes.add("refused");
        continue;
      }
      outcomes.add(loaded ? "loaded" : "waiting");
      if (loaded) expect(load(bodyOf(loaded.freeze())).digest).toBe(loaded.digest);
    }
    expect([...outcomes].sort()).toEqual(["loaded", "refused", "waiting"]);
  });

  const snapshotOf = (...paths: string[]) => {
    const out = new Writer().int(0).int(0);
    for (const path of paths) out.string(path).int(0).long(-1n).raw(Buffer.alloc(60));
    return out.string("/").written();
  };

  const many = Array.from({ length: 6000 }, (_, index) => `/n${index}`);

  test("finds each parent, whether it came just before its child or long before", () => {
    const late = many.filter((_, index) => index % 3 === 0).map((path) => `${path}/late`);
    const nested = many.flatMap((path) => [`${path}/a`, `${path}/a/b`]);
    const paths = [...many, ...nested, ...late, "/n1/a/b/c"];
    const loaded = load(snapshotOf("", ...paths));
    expect(paths.filter((path) => loaded.store.pathText(loaded.store.find(path) || 1) !== path)).toEqual([]);
    expect(loaded.stat("/n3")?.numChildren).toBe(2);
  });

  test.each([
    ["no root", snapshotOf(), /no root/],
    ["a child before its parent", snapshotOf("", "/a/b", "/a"), /"\/a\/b" without its parent/],
    ["a node twice", snapshotOf("", "/a", "/a"), /"\/a" twice/],
    ["a node twice, far apart", snapshotOf("", ...many, "/n7", "/z"), /"\/n7" twice/],
    ["a node twice, with a child of each", snapshotOf("", "/a", "/a/b", "/a", "/a/c"), /"\/a" twice/],
    ["the root twice", snapshotOf("", ""), /without its parent/],
    ["a length past the limit", new Writer().int(0).int(0).int(0).int(3_000_000).written(), /jute.maxbuffer/],
  ])("refuses %s", (_, bytes, message) => {
    expect(() => newLoader().feed(new Reader(bytes))).toThrow(message);
  });

  test("takes ZooKeeper 3.4's tree, to which setConfig adds the config node", () => {
    const old = load(snapshotOf("", "/zookeeper", "/zookeeper/quota"));
    old.setConfig("text", 0n);
    expect([old.data("/zookeeper/config")?.toString(), old.digest]).toEqual(["text", 1371985504n]);
  });
});
