import { test } from "vitest";
import { countFrom, surviveFaults } from "../support/faults.ts";

const KILLS = countFrom("CRASH_KILLS", 8);

test(`${KILLS} kills, with pauses between, lose no acknowledged write`, { timeout: 120_000 + KILLS * 20_000 }, () =>
  surviveFaults(["zabra", "zabra", "zabra"], ({ kills, pauses }) => kills >= KILLS && pauses >= 2),
);
