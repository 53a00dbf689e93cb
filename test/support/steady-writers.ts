/**
 * One program for each real client library, all with the same protocol.
 *
 * ZABRA_PROFILE may name a profile. The arguments are a session timeout, a depth, and pairs of an address and a path. For each pair the program opens a
 * session, takes a lock and keeps `depth` writes to the path in flight. The Nth write must make version N, which it does
 * only if all before it took effect once and in order. The program prints:
 * - `ready`, once it has its locks;
 * - `noticed PATH WHAT`, for a change of state, a lost lock, or a write that failed or made another version;
 * - each line of its input, followed by the longest time in ms between two answers since the line before;
 * - `wrote PATH COUNT`, when its input has ended and the last write is answered.
 */

import { spawnSync } from "node:child_process";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { expect } from "vitest";
import { curatorClasspath, SMALL_JVM } from "./java.ts";
import { CHECKOUT, launch } from "./run.ts";

function commands() {
  if (spawnSync("/usr/bin/python3", ["-c", "import kazoo"]).status !== 0) {
    throw new Error("This test needs: apt-get install python3-kazoo");
  }
  const source = (name: string) => join(CHECKOUT, "test/interop", name);
  return {
    curator: ["java", ...SMALL_JVM, "-cp", curatorClasspath(), source("SteadyWriter.java")],
    kazoo: ["/usr/bin/python3", source("steady_writer.py")],
    zabra: [process.execPath, source("steady-writer.mjs")],
  };
}

/** Each library gets a session at each address. */
export async function startSteadyWriters(addresses: string[], { timeoutMs = 40_000, depth = 4, profile = "" } = {}) {
  const options = { cwd: dirname(profile), env: { ZABRA_PROFILE: profile } };
  const noticed: string[] = [];
  const programs = Object.entries(commands()).map(([name, [command, ...args]]) => {
    const paths = addresses.map((_, index) => `/${name}-${index}`);
    const places = addresses.flatMap((address, index) => [address, paths[index]]);
    const program = launch(command, [...args, String(timeoutMs), String(depth), ...places], options);
    createInterface(program.child.stdout).on("line", (line) => line.startsWith("noticed") && noticed.push(line));
    return { name, paths, ...program };
  });
  await Promise.all(programs.map(({ printed }) => printed(/^ready$/m)));
  let questions = 0;
  return {
    noticed,
    paths: programs.flatMap(({ paths }) => paths),

    /** By library, since the last call. */
    async longestGapsMs(): Promise<Record<string, number>> {
      const question = `gap-${++questions}`;
      const answers = programs.map(async ({ name, child, printed }) => {
        child.stdin.write(`${question}\n`);
        return [name, Number((await printed(new RegExp(`^${question} (\\d+)\n`, "m")))[1])];
      });
      return Object.fromEntries(await Promise.all(answers));
    },

    /** Ends the programs, and returns how many writes were sent to each path. */
    async finish() {
      const counts = new Map<string, number>();
      for (const { child } of programs) child.stdin.end();
      for (const { code, stdout, stderr } of await Promise.all(programs.map(({ ended }) => ended))) {
        expect(code, stderr).toBe(0);
        for (const [, path, count] of stdout.matchAll(/^wrote (\S+) (\d+)$/gm)) counts.set(path, Number(count));
      }
      return counts;
    },
  };
}
