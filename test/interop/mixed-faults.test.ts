import { test } from "vitest";
import { countFrom, surviveFaults } from "../support/faults.ts";
import type { Kind } from "../support/servers.ts";

/** Half of them for each ensemble. */
const FAULTS = countFrom("MIXED_FAULTS", 8);

test.for<Kind[]>([
  ["apache", "apache", "zabra"],
  ["zabra", "zabra", "apache"],
])("kills and pauses of %s, %s and %s lose no acknowledged write", { timeout: 120_000 + FAULTS * 20_000 }, (kinds) =>
  surviveFaults(kinds, ({ kills, pauses }) => kills + pauses >= FAULTS / 2),
);
