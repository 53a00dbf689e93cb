/** An ensemble is rebuilt from a backup. The history goes back, so the checkers that follow it are off. */

import type { Tree } from "../../../src/core/state/tree/tree.ts";
import { backupOf, repair, restore } from "../restores.ts";
import { memberLine } from "../setup.ts";
import { check } from "../timeline.ts";
import type { Scenario, Stage } from "./stage.ts";

/** Returns a backup of what the members had, with all of them down. */
function disaster(stage: Stage, ids: readonly number[]): Buffer {
  stage.serve(...ids);
  stage.write(1);
  stage.serve(...ids);
  const backup = backupOf(stage.server(1).replica?.tree as Tree);
  stage.kill(...ids);
  for (const machine of stage.world.machines) machine.isChecked = false;
  stage.isOver = true;
  return backup;
}

function earlyBackup(stage: Stage): Buffer {
  stage.serve(1, 2, 3);
  stage.write(1);
  return backupOf(stage.server(1).replica?.tree as Tree);
}

function untilAllServe(stage: Stage, ids: readonly number[], digest: bigint | undefined): void {
  stage.until(`${ids} serve`, () => ids.every((id) => stage.server(id).isInQuorum));
  const differing = ids.filter((id) => stage.server(id).replica?.tree.digest !== digest);
  check(differing.length === 0, "the backup is served", () => `${differing} have another tree`);
}

function ordersOf(ids: readonly number[]): number[][] {
  if (ids.length === 0) return [[]];
  return ids.flatMap((id) => ordersOf(ids.filter((other) => other !== id)).map((rest) => [id, ...rest]));
}

function onOneMember(name: string, reconfig: boolean, orders: readonly number[][]): Scenario {
  const ids = (orders[0] ?? []).toSorted();
  return {
    name,
    what: "one member is restored, the others are blank or repaired, and they start in each order, soon or late",
    setup: { voters: ids.length, reconfig },
    play(stage) {
      const backup = disaster(stage, ids);
      let round = 0;
      for (const order of orders) {
        for (const [isBlank, gapMs] of [true, false].flatMap((blank) =>
          [3, 4000, 25_000].map((ms) => [blank, ms] as const),
        )) {
          stage.server(1).install(ids.map((id) => memberLine(id, "participant")));
          const digest = restore(stage.server(1), backup, round++);
          for (const machine of ids.slice(1).map((id) => stage.server(id))) {
            if (isBlank) machine.wipe();
            else repair(machine);
          }
          for (const id of order) {
            stage.start(id);
            stage.wait(gapMs);
            const mayFound = isBlank && !stage.server(1).replica;
            const { leader } = stage.world;
            check(mayFound || !leader || leader.replica?.tree.digest === digest, "the backup is served", () =>
              stage.world.describeServers(),
            );
          }
          stage.until("s1 serves", () => stage.server(1).isInQuorum);
          untilAllServe(stage, ids, digest);
          stage.kill(...ids);
        }
      }
    },
  };
}

/** All start together, so that the election decides. Neither history may take the other's place. */
function expectBothKept(stage: Stage, restoredDigest: bigint, othersDigest: bigint | undefined): void {
  stage.server(1).excuses.push(/kept out/);
  stage.start(1, 2, 3);
  stage.wait(30_000);
  const digests = [1, 2, 3].map((id) => stage.server(id).replica?.tree.digest);
  const areKept = `${digests}` === `${[restoredDigest, othersDigest, othersDigest]}`;
  check(areKept && !stage.server(1).isInQuorum, "two histories stay apart", () => stage.world.describeServers());
  stage.kill(1);
  repair(stage.server(1));
  stage.start(1);
  untilAllServe(stage, [1, 2, 3], othersDigest);
}

export const RESTORES: readonly Scenario[] = [
  onOneMember("restored-on-one", false, ordersOf([1, 2, 3])),
  onOneMember("restored-with-reconfig", true, ordersOf([1, 2, 3])),
  onOneMember("restored-on-one-of-five", true, [[5, 4, 3, 1, 2]]),
  {
    name: "restored-beside-data",
    what: "one member is restored, and the others have acknowledged writes that the backup lacks",
    play(stage) {
      const backup = earlyBackup(stage);
      disaster(stage, [1, 2, 3]);
      stage.start(2, 3);
      stage.until("s2 serves", () => stage.server(2).isInQuorum);
      const digest = stage.server(2).replica?.tree.digest;
      stage.kill(2, 3);
      expectBothKept(stage, restore(stage.server(1), backup, 0), digest);
    },
  },
  {
    name: "restored-from-two-files",
    what: "one member is given another backup than the rest, of the same epoch",
    play(stage) {
      const early = earlyBackup(stage);
      const late = disaster(stage, [1, 2, 3]);
      const [digest] = [2, 3].map((id) => restore(stage.server(id), late, 0));
      expectBothKept(stage, restore(stage.server(1), early, 0), digest);
    },
  },
  {
    name: "restored-late",
    what: "all are restored, but one starts only when the others have served, and one is down and one empty",
    play(stage) {
      const backup = disaster(stage, [1, 2, 3]);
      const digests = [1, 2, 3].map((id) => restore(stage.server(id), backup, 0));
      stage.start(1, 2);
      untilAllServe(stage, [1, 2], digests[0]);
      stage.kill(1, 2);
      stage.server(2).wipe();
      stage.start(2, 3);
      // For all that these two know, s1 has acknowledged writes.
      stage.wait(30_000);
      check(!stage.world.leader, "the backup is no later history", () => stage.world.describeServers());
      stage.start(1);
      untilAllServe(stage, [1, 2, 3], digests[0]);
    },
  },
];
