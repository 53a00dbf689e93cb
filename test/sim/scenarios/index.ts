import { SimRandom } from "../random.ts";
import { judge, type RunResult } from "../run.ts";
import { PLAIN_SETUP } from "../setup.ts";
import { World } from "../world.ts";
import { CHANGED_BYTES } from "./changed-bytes.ts";
import { CLIENT_BOUNDS } from "./client-bounds.ts";
import { DIVERGENCE } from "./divergence.ts";
import { DURABILITY } from "./durability.ts";
import { EDGES } from "./edges.ts";
import { FOLLOWER_COMMITS } from "./follower-commits.ts";
import { GRANTS } from "./grants.ts";
import { HOLDING } from "./holding.ts";
import { LIVENESS } from "./liveness.ts";
import { MEMBERS } from "./members.ts";
import { RESTORES } from "./restores.ts";
import { ROOM } from "./room.ts";
import { SESSIONS } from "./sessions.ts";
import { type Scenario, Stage } from "./stage.ts";

export const SCENARIOS: readonly Scenario[] = [
  ...DURABILITY,
  ...FOLLOWER_COMMITS,
  ...DIVERGENCE,
  ...EDGES,
  ...MEMBERS,
  ...RESTORES,
  ...ROOM,
  ...CHANGED_BYTES,
  ...CLIENT_BOUNDS,
  ...HOLDING,
  ...LIVENESS,
  ...SESSIONS,
  ...GRANTS,
];

/** Each take is played with this many seeds, which vary the delays and what a power loss keeps. */
const SEEDS_PER_TAKE = 3;

/** Plays it until it fails, or has no disk call left to crash at. The result is that of the last play. */
export async function runScenario(scenario: Scenario): Promise<RunResult & { plays: number }> {
  for (let plays = 1; ; plays++) {
    const world = new World({ ...PLAIN_SETUP, ...scenario.setup }, new SimRandom(plays));
    const stage = new Stage(world, Math.floor((plays - 1) / SEEDS_PER_TAKE));
    const result = await judge(world, plays, async () => {
      scenario.play(stage);
      stage.finish();
    });
    if (result.failure || (!stage.hasCrashed && plays % SEEDS_PER_TAKE === 0)) return { ...result, plays };
  }
}
