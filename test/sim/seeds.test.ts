import { join } from "node:path";
import { expect, test } from "vitest";
import { CHECKOUT, run } from "../support/run.ts";
import { GRANT_SEEDS } from "./granter.ts";

const sim = (...args: string[]) => run(process.execPath, [join(CHECKOUT, "build/test/sim/main.js"), ...args]);

const RARE_PATHS = [
  ...["session resumed with another timeout", "ephemerals deleted in slices"],
  ...["DIFF", "TRUNC", "SNAP", "rollover", "reconfig", "learner asks for a snapshot", "learner too far behind"],
  ...["session expiry", "write refused with NoAuth", "read refused with NoAuth", "event withheld by an ACL"],
  ...["write refused with QuotaExceeded", "congested client", "client dropped for not reading"],
  ...["clients held through an election", "held write answered from history", "held write sent again"],
  ...["old files removed for room"],
  ...["edited list takes effect", "empty member hears of a history", "server that no list names"],
  ...["changed byte refused", "handover", "write answered by another server"],
];

test("300 seeds pass, and reach the rare paths", { timeout: 600_000 }, async () => {
  const { code, stdout } = await sim("--seeds", "300", "--jobs", "1");
  expect(stdout).toContain("300 of 300 seeds passed");
  expect(code).toBe(0);
  for (const path of RARE_PATHS) {
    expect(stdout).toMatch(new RegExp(`^ +\\d+  ${path}$`, "m"));
  }
});

test("20 seeds with grants pass", { timeout: 120_000 }, async () => {
  const { stdout } = await sim("--first", `${GRANT_SEEDS}`, "--step", `${GRANT_SEEDS}`, "--seeds", "20", "--jobs", "1");
  expect(stdout).toContain("20 of 20 seeds passed");
  expect(stdout).toMatch(/^ +\d+ {2}stranger sent away$/m);
});

test.for([
  [5385, "a read-only server stands down before it blocks to begin a repair"],
  [6008, "a local session keeps its deadline when it becomes global"],
  [6800, "resumes of local sessions take no memory"],
  [7820, "a voter that has only heard of an open change votes for its joiner"],
  [11440, "a new watch's lost replays cost the others no events"],
  [15965, "an election renews no session whose end was not committed"],
  [16956, "a voter of an open change leads if nobody else can"],
])("seed %i: %s", async ([seed]) => {
  expect((await sim("--seed", `${seed}`)).stdout).toContain(`seed ${seed} passed`);
});

test("a seed replays exactly, and another seed runs differently", async () => {
  const [first, again, other] = [await sim("--seed", "7"), await sim("--seed", "7"), await sim("--seed", "8")];
  const digestOf = ({ stdout }: typeof first) => /passed, digest (\w+)\n$/.exec(stdout)[1];
  expect(again.stdout).toBe(first.stdout);
  expect(digestOf(other)).not.toBe(digestOf(first));
});
