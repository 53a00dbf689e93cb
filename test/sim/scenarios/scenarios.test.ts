import { expect, test } from "vitest";
import { runScenario, SCENARIOS } from "./index.ts";

test.for(SCENARIOS)("$name: $what", async (scenario) => {
  const { failure, timeline } = await runScenario(scenario);
  expect(failure, timeline.slice(-80).join("\n")).toBeUndefined();
});
