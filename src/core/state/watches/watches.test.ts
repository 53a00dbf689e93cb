import fc from "fast-check";
import { expect, test } from "vitest";
import { allAtOnce } from "../../../base/turn.ts";
import { EventType, Permission } from "../../../protocol/codes.ts";
import { Reader } from "../../../protocol/jute.ts";
import { FIRST_SHARD_PATHS } from "./shards.ts";
import { WatcherType, Watches } from "./watches.ts";

const OPEN = [{ perms: Permission.all, scheme: "world", id: "anyone" }];
const PATHS = ["/", "/a", "/a/b", "/ab"];
const KINDS = { data: "data", child: "children", persistent: "persistent", recursive: "recursive" };
const { deleted, dataChanged, childrenChanged } = EventType;

function makeWatcher(identities = []) {
  const heard = [];
  const notify = (frame) => {
    const reader = new Reader(frame.copyOfRest());
    const [length, xid, zxid, code, type, state] = ["int", "int", "long", "int", "int", "int"].map((read) =>
      reader[read](),
    );
    expect([length, xid, code, state]).toEqual([frame.remaining - 4, -1, 0, 3]);
    heard.push(`${type} ${reader.string()} ${zxid}`);
  };
  return { sessionId: 1n, identities, heard, notify };
}

/** Each `turn` runs what was deferred, and tells whether there was any. */
function makeClock() {
  const deferred = [];
  const turn = () => deferred.splice(0).map((action) => action()).length > 0;
  return { defer: (action) => deferred.push(action), turn };
}

const present = (listing) => [...listing].filter((entry) => entry !== undefined);
const manyPaths = (count) => Array.from({ length: count }, (_, index) => `/many/${index}`);

function fires({ kind, path }, type, changed) {
  if (kind === "recursive") return type !== childrenChanged && (path === "/" || `${changed}/`.startsWith(`${path}/`));
  if (kind === "child") return path === changed && (type === childrenChanged || type === deleted);
  return path === changed && (kind === "persistent" || type !== childrenChanged);
}

test("watches agree with a plain list of them", () => {
  const step = fc.record({
    action: fc.constantFrom("add", "add", "add", "change", "change", "remove", "removeAny", "leave", "turn"),
    who: fc.nat(2),
    path: fc.constantFrom(...PATHS),
    kind: fc.constantFrom(...Object.keys(KINDS)),
    type: fc.constantFrom(...Object.values(EventType)),
  });
  const property = fc.property(fc.array(step, { maxLength: 60, size: "max" }), (steps) => {
    const clock = makeClock();
    const watches = new Watches({ skipAcl: false }, clock);
    const watchers = [makeWatcher(), makeWatcher(), makeWatcher()];
    const expected = [[], [], []];
    let model = [];
    for (const [zxid, { action, who, path, kind, type }] of steps.entries()) {
      const isAny = action === "removeAny";
      const same = (watch) => watch.who === who && watch.path === path && (isAny || watch.kind === kind);
      if (action === "add") {
        watches.add(path, kind, watchers[who]);
        if (!model.some(same)) model.push({ who, path, kind });
      } else if (action === "change") {
        watches.nodeChanged(type, path, OPEN, BigInt(zxid));
        const fired = model.filter((watch) => fires(watch, type, path));
        for (const hearer of new Set(fired.map((watch) => watch.who))) expected[hearer].push(`${type} ${path} ${zxid}`);
        model = model.filter((watch) => !(fired.includes(watch) && ["data", "child"].includes(watch.kind)));
      } else if (action === "turn") {
        clock.turn();
      } else if (action === "leave") {
        watches.removeAll(watchers[who]);
        model = model.filter((watch) => watch.who !== who);
      } else {
        const asked = [path, WatcherType[isAny ? "any" : KINDS[kind]], watchers[who]];
        expect([watches.has(...asked), watches.remove(...asked)]).toEqual(Array(2).fill(model.some(same)));
        model = model.filter((watch) => !same(watch));
      }
    }
    expect([watches.count, watchers.map(({ heard }) => heard)]).toEqual([model.length, expected]);
    const pair = (watcher, path) => `${watchers.indexOf(watcher)}${path}`;
    const reported = [
      ...new Set(model.filter(({ kind }) => kind !== "child").map(({ who, path }) => who + path)),
    ].sort();
    expect(
      present(watches.byPath())
        .flatMap(([path, all]) => all.map((one) => pair(one, path)))
        .sort(),
    ).toEqual(reported);
    expect(
      [...watches.byWatcher()].flatMap(([one, all]) => present(all).map((path) => pair(one, path))).sort(),
    ).toEqual(reported);
    expect(present(watches.paths()).sort()).toEqual([...new Set(model.map(({ path }) => path))].sort());
    for (const path of PATHS) expect(watches.countAt(path)).toBe(model.filter((watch) => watch.path === path).length);
    expect(allAtOnce(watches.totals())).toEqual({ paths: present(watches.byPath()).length, watches: reported.length });
    while (clock.turn());
    expect(watches.all.reduce((sum, table) => sum + table.storedCount, 0)).toBe(model.length);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test.each([false, true])("only those who may read a node hear of it, unless skipACL is %s", (skipAcl) => {
  const watches = new Watches({ skipAcl, security: { schemes: new Set(["sasl"]) } }, makeClock());
  const owner = { scheme: "sasl", id: "bob" };
  const watchers = [makeWatcher([owner]), makeWatcher()];
  for (const watcher of watchers) watches.add("/a", "data", watcher);
  watches.nodeChanged(dataChanged, "/a", [{ ...owner, perms: Permission.read }], 1n);
  expect([watches.count, ...watchers.map(({ heard }) => heard.length)]).toEqual([0, 1, skipAcl ? 1 : 0]);
});

test.each(Object.keys(KINDS))("a watcher that leaves as it is told costs no other its %s event", (kind) => {
  const watches = new Watches({ skipAcl: false }, makeClock());
  const leaver = { ...makeWatcher(), notify: () => watches.removeAll(leaver) };
  const stayer = makeWatcher();
  for (const watcher of [leaver, stayer]) watches.add("/a", kind, watcher);
  watches.nodeChanged(deleted, "/a", OPEN, 1n);
  watches.removeAll(stayer);
  expect([stayer.heard, watches.count]).toEqual([["2 /a 1"], 0]);
});

test("past its limits the table refuses new watches until there is room", () => {
  const watches = new Watches({ skipAcl: false }, makeClock(), { watches: 2, pathCharacters: 8 });
  const watcher = makeWatcher();
  const add = (path) => watches.add(path, "data", watcher);
  expect(["/a", "/too-long", "/b", "/c", "/a"].map(add)).toEqual([true, false, true, false, true]);
  watches.nodeChanged(deleted, "/a", OPEN, 1n);
  expect(add("/c")).toBe(true);
  // Watches that have ended give up their room, even before their turn to be swept up.
  watches.removeAll(watcher);
  expect(["/longer", "/d"].map(add)).toEqual([true, false]);
});

test("a large table finds each watch once, wherever it lies", () => {
  const watches = new Watches({ skipAcl: false }, makeClock());
  let heard = 0;
  const watcher = { sessionId: 1n, identities: [], notify: () => heard++ };
  const paths = manyPaths(2 * FIRST_SHARD_PATHS);
  for (const path of paths) watches.add(path, "data", watcher);
  // This makes room in the first shard, which must not take a second copy of a later path.
  for (const path of paths.slice(0, 100)) watches.nodeChanged(deleted, path, OPEN, 1n);
  for (const path of paths.toReversed()) watches.add(path, "data", watcher);
  expect([watches.count, present(watches.paths()).sort()]).toEqual([paths.length, paths.toSorted()]);
  for (const path of [...paths, ...paths]) watches.nodeChanged(deleted, path, OPEN, 1n);
  expect([watches.count, heard]).toEqual([0, 100 + paths.length]);
});

test("a listing ends, and misses no lasting watch, while another is set again and again", () => {
  const watches = new Watches({ skipAcl: false }, makeClock());
  const watcher = { sessionId: 1n, identities: [], notify() {} };
  const paths = manyPaths(FIRST_SHARD_PATHS + 1000);
  for (const path of paths) watches.add(path, "data", watcher);
  const listed = new Set();
  for (const path of watches.paths()) {
    listed.add(path);
    watches.nodeChanged(deleted, path, OPEN, 1n);
    watches.add(path, "data", watcher);
  }
  expect(listed.size).toBe(paths.length);
});

test("many watches end at once with their watcher, and are swept up over several turns", () => {
  const clock = makeClock();
  const watches = new Watches({ skipAcl: false }, clock);
  const [leaver, stayer] = [makeWatcher(), makeWatcher()];
  const paths = manyPaths(2 * FIRST_SHARD_PATHS);
  for (const path of paths) watches.add(path, "data", leaver);
  watches.removeAll(leaver);
  expect([watches.count, present(watches.byPath())]).toEqual([0, []]);
  let turns = 0;
  for (; clock.turn(); turns++) {
    // At either end, so on both sides of the sweep.
    for (const path of [paths[turns], paths.at(-1 - turns)]) watches.add(path, "data", stayer);
    watches.nodeChanged(deleted, paths.at(-1 - turns), OPEN, 1n);
  }
  expect(turns).toBeGreaterThan(4);
  expect([leaver.heard, stayer.heard.length, watches.count, watches.data.storedCount]).toEqual([
    [],
    turns,
    turns,
    turns,
  ]);
  expect([...watches.paths()].sort()).toEqual(paths.slice(0, turns).sort());
});
