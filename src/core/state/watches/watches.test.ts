import fc from "fast-check";
import { expect, test } from "vitest";
import { EventType, Permission } from "../../../protocol/codes.ts";
import { Reader } from "../../../protocol/jute.ts";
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

function fires({ kind, path }, type, changed) {
  if (kind === "recursive") return type !== childrenChanged && (path === "/" || `${changed}/`.startsWith(`${path}/`));
  if (kind === "child") return path === changed && (type === childrenChanged || type === deleted);
  return path === changed && (kind === "persistent" || type !== childrenChanged);
}

test("watches agree with a plain list of them", () => {
  const step = fc.record({
    action: fc.constantFrom("add", "add", "add", "change", "change", "remove", "removeAny", "leave"),
    who: fc.nat(2),
    path: fc.constantFrom(...PATHS),
    kind: fc.constantFrom(...Object.keys(KINDS)),
    type: fc.constantFrom(...Object.values(EventType)),
  });
  const property = fc.property(fc.array(step, { maxLength: 60, size: "max" }), (steps) => {
    const watches = new Watches({ skipAcl: false });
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
    expect([...watches.byPath()].flatMap(([path, all]) => all.map((one) => pair(one, path))).sort()).toEqual(reported);
    expect([...watches.byWatcher()].flatMap(([one, all]) => all.map((path) => pair(one, path))).sort()).toEqual(
      reported,
    );
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test.each([false, true])("only those who may read a node hear of it, unless skipACL is %s", (skipAcl) => {
  const watches = new Watches({ skipAcl, security: { schemes: new Set(["sasl"]) } });
  const owner = { scheme: "sasl", id: "bob" };
  const watchers = [makeWatcher([owner]), makeWatcher()];
  for (const watcher of watchers) watches.add("/a", "data", watcher);
  watches.nodeChanged(dataChanged, "/a", [{ ...owner, perms: Permission.read }], 1n);
  expect([watches.count, ...watchers.map(({ heard }) => heard.length)]).toEqual([0, 1, skipAcl ? 1 : 0]);
});

test.each(Object.keys(KINDS))("a watcher that leaves as it is told costs no other its %s event", (kind) => {
  const watches = new Watches({ skipAcl: false });
  const leaver = { ...makeWatcher(), notify: () => watches.removeAll(leaver) };
  const stayer = makeWatcher();
  for (const watcher of [leaver, stayer]) watches.add("/a", kind, watcher);
  watches.nodeChanged(deleted, "/a", OPEN, 1n);
  watches.removeAll(stayer);
  expect([stayer.heard, watches.count]).toEqual([["2 /a 1"], 0]);
});

test("past its limits the table refuses new watches until there is room", () => {
  const watches = new Watches({ skipAcl: false }, { watches: 2, pathCharacters: 8 });
  const watcher = makeWatcher();
  const add = (path) => watches.add(path, "data", watcher);
  expect(["/a", "/too-long", "/b", "/c", "/a"].map(add)).toEqual([true, false, true, false, true]);
  watches.nodeChanged(deleted, "/a", OPEN, 1n);
  expect(add("/c")).toBe(true);
});
