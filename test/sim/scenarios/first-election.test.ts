import { expect, test } from "vitest";
import { SimRandom } from "../random.ts";
import { PLAIN_SETUP } from "../setup.ts";
import { World } from "../world.ts";
import { Stage } from "./stage.ts";

test("servers that start together elect in the first epoch, however their dials cross", () => {
  for (let seed = 1; seed <= 200; seed++) {
    const random = new SimRandom(seed);
    const world = new World({ ...PLAIN_SETUP, voters: 5, tickMs: 2000 }, random);
    world.network.latencyMs = () => random.scaled(0.05, 30);
    new Stage(world, 0).serve(1, 2, 3);
    expect([world.leader.id, world.leader.replica.database.currentEpoch], `seed ${seed}`).toEqual([3, 1]);
  }
});
