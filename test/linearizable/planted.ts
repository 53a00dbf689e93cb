/** Mistakes that only the judge is asked to catch, as edits to a copy of the built code. */

import { cpSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { CHECKOUT } from "../support/run.ts";
import type { Fault } from "./faults.ts";

interface Planted {
  name: string;
  /** Those that bring it out. */
  faults: Fault[];
  /** Files in dist, where the whole server is one. */
  edits: [file: string, right: string | RegExp, wrong: string][];
}

const SERVER = "cli/server.mjs";

export const PLANTED: Planted[] = [
  {
    name: "a server answers sync by itself",
    faults: ["cut off a minority of followers"],
    edits: [[SERVER, /leader\.sync\(this\.sessionId, queue\.confirmSync\);(?=\s+return true)/, "queue.confirmSync();"]],
  },
  {
    name: "a multi ignores the version in its check",
    faults: [],
    edits: [[SERVER, /if \(!isExpected\(node\.stat\.version, version\)\)(?=[^;]+;\s+path\.write)/, "if (false)"]],
  },
  {
    name: "a lock waits only for the contender two places ahead",
    faults: [],
    edits: [["client/recipes/line.js", "line.indexOf(name))", "Math.max(0, line.indexOf(name) - 1))"]],
  },
  {
    name: "a member on an empty volume votes",
    faults: ["empty a volume, and leave it with the members that are behind"],
    edits: [
      [SERVER, "mayVote = this.rightToVote.isGranted", "mayVote = true"],
      [SERVER, "history.repairing || wantsSnapshot", "wantsSnapshot"],
    ],
  },
];

/** Returns the copy's dist. */
export function plant({ edits }: Planted, copy: string) {
  for (const name of ["dist", "package.json"]) cpSync(join(CHECKOUT, name), join(copy, name), { recursive: true });
  symlinkSync(join(CHECKOUT, "node_modules"), join(copy, "node_modules"));
  for (const [name, right, wrong] of edits) {
    const file = join(copy, "dist", name);
    const parts = readFileSync(file, "utf8").split(right);
    if (parts.length !== 2) throw new Error(`dist/${name} has ${parts.length - 1} places that read ${right}`);
    writeFileSync(file, parts.join(wrong));
  }
  return join(copy, "dist");
}
