import { readFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { expect, test } from "vitest";
import { CHECKOUT } from "./support/run.ts";

const SHARED = /^(client|base|protocol|node\/ports)\//;

const AT_IMPORT = /(?:\bfrom |\bimport )"([^"]+)"/g;
const EVER = /(?:\bfrom |\bimport ?\(?)"([^"]+)"/g;

/** Every module that the built entry point reaches by such imports. */
function modulesOf(file: string, imports: RegExp, found = new Set<string>()) {
  if (found.has(file)) return found;
  found.add(file);
  for (const [, name] of readFileSync(file, "utf8").matchAll(imports)) {
    if (name.startsWith(".")) modulesOf(join(dirname(file), name), imports, found);
    else if (!name.startsWith("node:")) found.add(name);
  }
  return found;
}

test.each(["client", "client/recipes"])("importing the %s loads no server code and no dependency", (entry) => {
  const dist = join(CHECKOUT, "dist");
  const foreign = (imports: RegExp) => {
    const modules = [...modulesOf(join(dist, entry, "index.js"), imports)].map((file) => relative(dist, file));
    expect(modules).toContain("client/client.js");
    return modules.filter((name) => !SHARED.test(name));
  };
  expect(foreign(AT_IMPORT)).toEqual([]);
  // The parser of profiles is loaded only by a program that reads one.
  expect(foreign(EVER).filter((name) => !name.endsWith("/dot-properties"))).toEqual([]);
});
