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

export const RESTORES: readonly Scenario[] = [
  onOneMember("restored-on-one", false, ordersOf([1, 2, 3])),
  onOneMember("restored-with-reconfig", true, ordersOf([1, 2, 3])),
  onOneMember("restored-on-one-of-five", true, [[5, 4, 3, 1, 2]]),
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
