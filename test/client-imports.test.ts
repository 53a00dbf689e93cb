import { readFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { expect, test } from "vitest";
import { CHECKOUT } from "./support/run.ts";

const SHARED = /^(client|base|protocol|node\/ports)\//;

/** Every module that the built entry point can load. */
function modulesOf(file: string, found = new Set<string>()) {
  if (found.has(file)) return found;
  found.add(file);
  for (const [, name] of readFileSync(file, "utf8").matchAll(/(?:\bfrom |\bimport ?\(?)"([^"]+)"/g)) {
    if (name.startsWith(".")) modulesOf(join(dirname(file), name), found);
    else if (!name.startsWith("node:")) found.add(name);
  }
  return found;
}

test.each(["client", "client/recipes"])("importing the %s loads no server code and no dependency", (entry) => {
  const dist = join(CHECKOUT, "dist");
  const modules = [...modulesOf(join(dist, entry, "index.js"))].map((file) => relative(dist, file));
  expect(modules).toContain("client/client.js");
  expect(modules.filter((name) => !SHARED.test(name))).toEqual([]);
});
