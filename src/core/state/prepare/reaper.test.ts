import { expect, test } from "vitest";
import { Caller, create, Rig, remove, set } from "../../../../test/support/store-rig.ts";
import { Op } from "../../../protocol/codes.ts";
import type { Config } from "../../config/config.ts";
import { Reaper } from "./reaper.ts";

const container = (path: string) => create(path, "", { op: Op.createContainer, flags: 4 });
const withTtl = (path: string, ttlMs: bigint) => create(path, "", { op: Op.createTTL, flags: 5, ttlMs });

/** The reaper keeps one timer, so one slot is a whole clock. */
function reaping(config: Partial<Config> = {}) {
  const rig = new Rig({ containerCheckIntervalMs: 1000, ...config });
  let timer: { dueMs: number; action: () => void } | undefined;
  const clock = {
    monotonicMs: () => rig.timeMs,
    wallMs: () => rig.timeMs,
    defer: () => expect.unreachable(),
    after(delayMs: number, action: () => void) {
      timer = { dueMs: rig.timeMs + delayMs, action };
      return { cancel: () => (timer = undefined) };
    },
  };
  const reaper = new Reaper(rig.tree, rig.config, clock, (write) =>
    rig.prepareBytes(write.op, write.body.copyOfRest(), new Caller(write.sessionId)),
  );
  const pass = (ms: number) => {
    const endMs = rig.timeMs + ms;
    while (timer && timer.dueMs <= endMs) {
      rig.timeMs = Math.max(rig.timeMs, timer.dueMs);
      timer.action();
      rig.commit();
    }
    rig.timeMs = endMs;
    return [...rig.tree.children("/")].slice(1);
  };
  return { rig, reaper, pass };
}

test("a container goes once it has had children and has none", () => {
  const { rig, pass } = reaping();
  rig.must(container("/unused"), container("/busy"), create("/busy/c"), container("/done"), create("/done/c"));
  rig.must(remove("/done/c"), create("/plain"), create("/plain/c"), remove("/plain/c"));
  expect(pass(5000)).toEqual(["unused", "busy", "plain"]);
});

test("an unused container goes after maxNeverUsedIntervalMs", () => {
  const { rig, pass } = reaping({ containerMaxNeverUsedMs: 2500 });
  rig.must(container("/unused"));
  expect([pass(2400), pass(1500)]).toEqual([["unused"], []]);
});

test("a TTL runs from the last change, and waits for the children", () => {
  const { rig, pass } = reaping();
  rig.must(withTtl("/idle", 2500n), withTtl("/touched", 2500n), withTtl("/parent", 1n), create("/parent/c"));
  pass(2000);
  rig.must(set("/touched", "x"));
  expect([pass(1500), pass(2000)]).toEqual([["touched", "parent"], ["parent"]]);
});

test("a write in flight saves the node", () => {
  const { rig, pass } = reaping();
  rig.must(withTtl("/renewed", 500n), container("/replaced"), create("/replaced/c"), remove("/replaced/c"));
  pass(900);
  for (const request of [set("/renewed", "x"), remove("/replaced"), create("/replaced")]) rig.prepare(request);
  expect(pass(200)).toEqual(["renewed", "replaced"]);
});

test("deletes keep to maxPerMinute, and end with stop", () => {
  const { rig, reaper, pass } = reaping({ containerMaxPerMinute: 60 });
  rig.must(...Array.from({ length: 10 }, (_, index) => withTtl(`/n${index}`, 1n)));
  expect(pass(3500)).toHaveLength(7);
  reaper.stop();
  expect(pass(60_000)).toHaveLength(7);
});
