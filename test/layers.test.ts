import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { expect, test } from "vitest";
import { VERSION } from "../src/base/version.ts";

const SRC = resolve(import.meta.dirname, "../src");

const CORE = "config auth state sessions storage zab frontend server admin".split(" ").map((name) => `core/${name}`);
const DETERMINISTIC = ["base", "protocol", ...CORE];
const LAYERS = [...DETERMINISTIC, "node/ports", "client", "dashboard", "node", "testing", "cli"];

const layerOf = (name) => LAYERS.find((layer) => name.startsWith(`${layer}/`));

const files = readdirSync(SRC, { recursive: true, encoding: "utf8" })
  .filter((name) => /(?<!\.test)\.tsx?$/.test(name))
  .map((name) => {
    const text = readFileSync(join(SRC, name), "utf8");
    const targets = [...text.matchAll(/(?:\bfrom |\bimport\()"([^"]+)"/g)].map(([, target]) => target);
    const imports = targets
      .filter((target) => target.startsWith("."))
      .map((target) => relative(SRC, resolve(SRC, dirname(name), target)));
    return { name, layer: layerOf(name), text, targets, imports };
  });

const layersUsedBy = (layer) =>
  new Set(files.filter((file) => file.layer === layer).flatMap(({ imports }) => imports.map(layerOf)));

test("a layer imports only from those before it", () => {
  expect(new Set(files.map(({ layer }) => layer))).toEqual(new Set(LAYERS));
  const upward = files.flatMap(({ name, layer, imports }) =>
    imports.filter((to) => LAYERS.indexOf(layerOf(to)) > LAYERS.indexOf(layer)).map((to) => `${name} > ${to}`),
  );
  expect(upward).toEqual([]);
});

test("no file imports itself by way of others, not even for a type", () => {
  const importsOf = new Map(files.map(({ name, imports }) => [name, imports]));
  const done = new Set();
  const circles = [];
  const visit = (name, trail) => {
    if (trail.includes(name)) circles.push([...trail.slice(trail.indexOf(name)), name].join(" > "));
    else if (!done.has(name)) {
      for (const next of importsOf.get(name) ?? []) visit(next, [...trail, name]);
      done.add(name);
    }
  };
  for (const { name } of files) visit(name, []);
  expect(circles).toEqual([]);
});

test("each folder says its job in a README.md", () => {
  const folders = readdirSync(SRC, { recursive: true, withFileTypes: true }).map((entry) => entry.parentPath);
  const saysItsJob = (readme) => existsSync(readme) && /^[^#\s]/m.test(readFileSync(readme, "utf8"));
  expect([...new Set(folders)].filter((folder) => !saysItsJob(join(folder, "README.md")))).toEqual([]);
});

test("the client depends on no server folder", () => {
  expect(layersUsedBy("client")).toEqual(new Set(["base", "protocol", "node/ports", "client"]));
  expect(layersUsedBy("node/ports")).toEqual(new Set(["base", "node/ports"]));
});

test("Zab knows nothing of the tree or the disk's format", () => {
  expect(layersUsedBy("core/zab")).toEqual(new Set(["base", "protocol", "core/config", "core/auth", "core/zab"]));
});

test("the core has no clock, chance, promise or I/O of its own", () => {
  const impure =
    /Date\.now|new Date\(\)|Math\.random|random(Bytes|Int|UUID)|getRandomValues|performance\.now|set(Timeout|Interval|Immediate)\(|new Promise|\basync |\bprocess\.[a-z]/;
  const pureModules = ["node:module", "node:path", "node:crypto", "node:zlib", "node:buffer"];
  const faults = files
    .filter(({ layer }) => DETERMINISTIC.includes(layer))
    .flatMap(({ name, text, targets }) => {
      const modules = targets.filter((target) => target.startsWith("node:") && !pureModules.includes(target));
      return [...modules, ...(impure.exec(text)?.slice(0, 1) ?? [])].map((fault) => `${name}: ${fault}`);
    });
  // The one exception is the secret seed of the hash tables, which no output depends on.
  expect(faults).toEqual(["core/state/tree/hash.ts: randomBytes"]);
});

test("the version is the package's", () => {
  expect(VERSION).toBe(JSON.parse(readFileSync(join(SRC, "../package.json"), "utf8")).version);
});
