import { test } from "vitest";
import { startWriters } from "../support/ensembles.ts";
import { changeRoles, growAndShrink } from "../support/reconfiguring.ts";
import type { Kind } from "../support/servers.ts";

test.for<[Kind, Kind]>([
  ["zabra", "apache"],
  ["apache", "zabra"],
])("a mixed ensemble grows, drops a leader that is %s, swaps kinds and changes roles", async ([leading, other]) => {
  const swapped = (kind: Kind) => (kind === leading ? other : leading);
  const { ensemble, remaining } = await growAndShrink([other, leading, leading, other, leading], swapped);
  const writers = await startWriters(remaining, "/roles");
  await changeRoles(ensemble, remaining, await ensemble.waitForLeader(remaining));
  await writers.verify();
});
