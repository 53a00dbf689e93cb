/** The manual's links lead somewhere, in a checkout and in the installed package. */

import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join, posix } from "node:path";
import { expect, test } from "vitest";
import { CHECKOUT } from "./support/run.ts";

const read = (path: string): string => readFileSync(join(CHECKOUT, path), "utf8");

const MANIFEST: { files: string[]; scripts: Record<string, string> } = JSON.parse(read("package.json"));
const NOT_OURS = new Set(["node_modules", "dist", "build", "zabra-data"]);

function pagesIn(folder: string): string[] {
  return readdirSync(join(CHECKOUT, folder), { withFileTypes: true }).flatMap((entry) => {
    const path = posix.join(folder, entry.name);
    if (entry.name.startsWith(".") || NOT_OURS.has(path)) return [];
    return entry.isDirectory() ? pagesIn(path) : path.endsWith(".md") ? path : [];
  });
}

const proseOf = (page: string): string => read(page).replace(/^ *```[\s\S]*?^ *```/gm, "");

/** The relative ones, with their paths from the repository's root. */
function linksOf(page: string): { path: string; anchor?: string }[] {
  const prose = proseOf(page).replace(/`[^`\n]*`/g, "");
  const targets = [...prose.matchAll(/\]\(([^)\s]+)\)/g)].map(([, target = ""]) => target);
  return targets
    .filter((target) => !/^[a-z]+:/.test(target))
    .map((target) => {
      const [file, anchor] = target.split("#");
      return { path: file ? posix.join(posix.dirname(page), file) : page, anchor };
    });
}

/** As GitHub makes them from headings. */
function anchorsOf(page: string): string[] {
  return [...proseOf(page).matchAll(/^#+ (.*)/gm)].map(([, heading = ""]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );
}

test("every relative link and anchor resolves", () => {
  const links = pagesIn(".").flatMap((page) => linksOf(page).map((link) => ({ page, ...link })));
  const broken = links.filter(
    ({ path, anchor }) => !existsSync(join(CHECKOUT, path)) || (anchor && !anchorsOf(path).includes(anchor)),
  );
  expect(links.some(({ anchor }) => anchor)).toBe(true);
  expect(broken).toEqual([]);
});

test("the README lists every page of docs/", () => {
  expect(linksOf("README.md").map(({ path }) => path)).toEqual(expect.arrayContaining(pagesIn("docs")));
});

test("the package ships what its pages link to, apart from source and tests", () => {
  const isShipped = (path: string) => ["README.md", ...MANIFEST.files].includes(path.split("/")[0] as string);
  const missing = (page: string) => linksOf(page).flatMap(({ path }) => (isShipped(path) ? [] : path));
  const isCode = (path: string) => /^(src|test|bench)(\/|$)/.test(path);
  expect(missing("README.md")).toEqual([]);
  expect(
    pagesIn("docs")
      .flatMap(missing)
      .filter((path) => !isCode(path)),
  ).toEqual([]);
});

test("testing.md has the command of every suite", () => {
  const suites = Object.keys(MANIFEST.scripts).filter((name) => /^(test:|sim)/.test(name));
  expect(suites.filter((name) => !read("docs/testing.md").includes(`npm run ${name}`))).toEqual([]);
});
