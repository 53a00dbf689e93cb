import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { expect, test } from "vitest";
import { VERSION } from "../src/base/version.ts";

const SRC = resolve(import.meta.dirname, "../src");
const CORE = "base protocol config auth tree watches sessions prepare storage election zab server admin".split(" ");
const ORDER = [...CORE, ..."dashboard host client recipes testing cli sim".split(" ")];

const files = readdirSync(SRC, { recursive: true, encoding: "utf8" })
  .filter((name) => name.endsWith(".ts") && !name.endsWith(".test.ts"))
  .map((name) => {
    const text = readFileSync(join(SRC, name), "utf8");
    const imports = [...text.matchAll(/(?:\bfrom |\bimport\()"([^"]+)"/g)].map(([, target]) => target);
    const folders = imports
      .filter((target) => target.startsWith("."))
      .map((target) => relative(SRC, resolve(SRC, dirname(name), target)).split("/")[0]);
    return { name, folder: name.split("/")[0], text, imports, folders };
  });

test("a folder imports only from those before it", () => {
  expect(new Set(files.map(({ folder }) => folder))).toEqual(new Set(ORDER));
  const upward = files.flatMap(({ name, folder, folders }) =>
    folders
      .filter((other) => !ORDER.slice(0, ORDER.indexOf(folder) + 1).includes(other))
      .map((to) => `${name} > ${to}`),
  );
  expect(upward).toEqual([]);
});

test("election and Zab know nothing of the tree or the disk's format", () => {
  const used = files
    .filter(({ folder }) => folder === "election" || folder === "zab")
    .flatMap(({ folders }) => folders);
  expect(new Set(used)).toEqual(new Set(["base", "protocol", "config", "auth", "election", "zab"]));
});

test("the core has no clock, chance, promise or I/O of its own", () => {
  const impure =
    /Date\.now|new Date\(\)|Math\.random|randomBytes|performance\.now|set(Timeout|Interval|Immediate)\(|new Promise|\basync |\bprocess\.[a-z]/;
  const pureModules = ["node:module", "node:path", "node:crypto", "node:zlib", "node:buffer"];
  const faults = files
    .filter(({ folder }) => CORE.includes(folder))
    .flatMap(({ name, text, imports }) => {
      const modules = imports.filter((target) => target.startsWith("node:") && !pureModules.includes(target));
      return [...modules, ...(impure.exec(text)?.slice(0, 1) ?? [])].map((fault) => `${name}: ${fault}`);
    });
  expect(faults).toEqual([]);
});

test("the version is the package's", () => {
  expect(VERSION).toBe(JSON.parse(readFileSync(join(SRC, "../package.json"), "utf8")).version);
});
