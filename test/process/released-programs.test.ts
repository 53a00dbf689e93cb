/** Programs that were written against the first release, and are never changed. */

import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { startEnsemble } from "../../src/testing/index.ts";
import { CHECKOUT, run } from "../support/run.ts";

const PROGRAMS = join(CHECKOUT, "test/fixtures/released-programs");

test("a program that uses every export compiles and runs", async () => {
  const flags = ["--ignoreConfig", "--strict", "--module", "nodenext", "--target", "es2022"];
  // Inside the checkout, where "zabra" names this package.
  const out = join(CHECKOUT, "build/released-programs");
  const places = ["--rootDir", PROGRAMS, "--outDir", out, join(PROGRAMS, "surface.ts")];
  expect(await run(join(CHECKOUT, "node_modules/.bin/tsc"), [...flags, ...places])).toMatchObject({
    code: 0,
    stdout: "",
  });
  const result = await run(process.execPath, [join(out, "surface.js")]);
  expect(result).toEqual({ code: 0, stdout: "Every export works\n", stderr: "" });
});

test("its examples run", async () => {
  const ensemble = await startEnsemble();
  onTestFinished(() => ensemble.stop());
  const lastLines = {
    "counter.js": "The counter is 5",
    "failover.js": "After the leader's death: v2",
    "watch.js": "deleted /example-watch",
    "workers.js": "second leads: second",
  };
  for (const [name, line] of Object.entries(lastLines)) {
    const { code, stdout, stderr } = await run(process.execPath, [join(PROGRAMS, name), ensemble.connectString]);
    expect([code, stderr, stdout.trimEnd().split("\n").at(-1)]).toEqual([0, "", line]);
  }
});
