import { join } from "node:path";
import { expect, test } from "vitest";
import { prepareEnsemble } from "../support/ensembles.ts";
import { countFrom } from "../support/faults.ts";
import { curatorClasspath, SMALL_JVM } from "../support/java.ts";
import { changeLeaders, USUAL_TIMING } from "../support/leader-changes.ts";
import { CHECKOUT, launch } from "../support/run.ts";

const CHANGES = countFrom("LEADER_CHANGES", 3);

/** The hold is long enough for a busy machine. The last two are for the recipe of nodes with a TTL. */
const SETTINGS = {
  ...USUAL_TIMING,
  clientHoldTime: 20_000,
  extendedTypesEnabled: true,
  "znode.container.checkIntervalMs": 100,
};

test("each of Curator's recipes works on, with no retry, while the leader is killed, stopped and paused", {
  timeout: 120_000 + CHANGES * 20_000,
}, async () => {
  const ensemble = await prepareEnsemble({ servers: 3, observers: 1, settings: SETTINGS });
  const [voter, two, three, observer] = ensemble.members;
  await ensemble.start();
  const main = [join(CHECKOUT, "test/interop/CuratorRecipes.java"), voter.address, observer.address];
  const curator = launch("java", [...SMALL_JVM, "-cp", curatorClasspath(), ...main]);
  async function expectRounds(when: string) {
    curator.child.stdin.write(`${when}\n`);
    const [line] = await curator.printed(new RegExp(`^(${when}:|failed) .*\n`, "m"));
    expect(line).toBe(`${when}: 24 recipes\n`);
  }

  await expectRounds("at first");
  await changeLeaders(ensemble, [two, three], CHANGES, (fault, epoch) => expectRounds(`after ${fault} in ${epoch}`));
  await expectRounds("at last");
});
