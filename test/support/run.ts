import { type SpawnOptions, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { onTestFinished } from "vitest";
import { ZABRA_BIN } from "../../src/testing/member.ts";
import { expectCheckToFailToo } from "./failed-starts.ts";
import { waitFor } from "./wait.ts";

export const CHECKOUT = fileURLToPath(new URL("../..", import.meta.url));

export interface RunOptions extends SpawnOptions {
  input?: string;
}

/** Starts a program that ends with the test at the latest. `env` is added to this process's. */
export function launch(command: string, args: readonly string[], options: SpawnOptions = {}) {
  const child = spawn(command, args, { ...options, env: { ...process.env, ...options.env }, stdio: "pipe" });
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"] as const) {
    child[name].setEncoding("utf8").on("data", (text) => (output[name] += text));
  }
  // A program may end without reading its input.
  child.stdin.on("error", () => {});
  const ended = once(child, "close").then(([code]) => ({ code, ...output }));
  onTestFinished(async () => {
    child.kill();
    await ended;
  });
  const printed = (pattern: RegExp) =>
    waitFor(() => pattern.exec(output.stdout + output.stderr), `${pattern}`, 60_000).catch((cause) => {
      throw new Error(`${command} printed:\n${output.stdout}${output.stderr}`, { cause });
    });
  return { child, ended, printed };
}

export function run(command: string, args: readonly string[], { input, ...options }: RunOptions = {}) {
  const { child, ended } = launch(command, args, options);
  child.stdin.end(input);
  return ended;
}

export async function zabra(args: readonly string[], options?: RunOptions) {
  const result = await run(process.execPath, [ZABRA_BIN, ...args], options);
  const [verb, configFile] = args;
  if (verb === "server" && configFile) {
    expectCheckToFailToo(configFile, result.code, result.stdout, { ...process.env, ...options?.env });
  }
  return result;
}

/** Removed when the test ends. */
export function scratchDirectory() {
  const directory = mkdtempSync(join(tmpdir(), "zabra-test-"));
  onTestFinished(() => rmSync(directory, { recursive: true, force: true }));
  return directory;
}
