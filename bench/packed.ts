import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

/** A project that has installed the packed package and any others, as a user's would. It goes when this process ends. */
export function projectWith(...packages: string[]) {
  const scratch = mkdtempSync(join(tmpdir(), "zabra-bench-"));
  process.on("exit", () => rmSync(scratch, { recursive: true, force: true }));
  const run = (command: string, ...args: string[]) => execFileSync(command, args, { cwd: scratch, encoding: "utf8" });
  writeFileSync(join(scratch, "package.json"), "{}");
  const checkout = fileURLToPath(new URL("..", import.meta.url));
  const tarball = run("npm", "pack", "--silent", "--ignore-scripts", checkout).trim().split("\n").at(-1);
  run("npm", "install", "--silent", "--prefer-offline", "--no-audit", "--omit=optional", `./${tarball}`, ...packages);
  return { scratch, run };
}
