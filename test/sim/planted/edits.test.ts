import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { CHECKOUT } from "../../support/run.ts";
import { PLANTED_FAULTS } from "../planted-faults.ts";

test.for(PLANTED_FAULTS)("the code has one place for the fault that $name", ({ edits }) => {
  for (const [name, right] of edits) {
    const parts = readFileSync(join(CHECKOUT, "build/src", name), "utf8").split(right);
    expect(parts.length - 1, `places in ${name} that read ${right}`).toBe(1);
  }
});
