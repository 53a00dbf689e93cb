/** The last release of Zabra, compiled from this repository's history, for tests of upgrades. */

import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const RELEASE = "b56775a";

const CHECKOUT = fileURLToPath(new URL("../..", import.meta.url));

const CACHE = join(CHECKOUT, "node_modules/.cache");

/** The path of its `zabra` command. The first call builds it, without its dashboard. A shallow clone cannot. */
export function releasedBin() {
  const home = join(CACHE, `zabra-${RELEASE}`);
  if (!existsSync(home)) {
    mkdirSync(CACHE, { recursive: true });
    const cwd = mkdtempSync(`${home}-`);
    try {
      const files = ["src", "package.json", "package-lock.json", "tsconfig.json"];
      execFileSync("git", ["archive", "--output", join(cwd, "source.tar"), RELEASE, ...files], { cwd: CHECKOUT });
      execFileSync("tar", ["-xf", "source.tar"], { cwd });
      // It has dependencies that this checkout has since dropped.
      execFileSync("npm", ["ci", "--omit=dev", "--ignore-scripts", "--prefer-offline", "--no-audit"], { cwd });
      execFileSync(join(CHECKOUT, "node_modules/.bin/tsc"), ["--noCheck", "--declaration", "false"], { cwd });
      // Another test may have built it meanwhile.
      if (!existsSync(home)) renameSync(cwd, home);
    } finally {
      rmSync(cwd, { recursive: true, force: true });
    }
  }
  return join(home, "dist/cli/main.js");
}
