/** The package on each runtime that it supports. Bun, Deno and publint are installed from the registry. */

import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { makeCertificate } from "../support/certificates.ts";
import { Fixture } from "../support/client/fixture.ts";
import { CHECKOUT, run, scratchDirectory } from "../support/run.ts";

const PROGRAM = join(CHECKOUT, "test/interop/on-any-runtime.mjs");
const fixture = new Fixture("zabra");

/** They are not development dependencies, which every install from git would fetch. */
async function install(name: string, version: string) {
  const cwd = join(CHECKOUT, `node_modules/.cache/${name}-${version}`);
  const command = join(cwd, "node_modules/.bin", name);
  if (existsSync(command)) return command;
  mkdirSync(cwd, { recursive: true });
  writeFileSync(join(cwd, "package.json"), JSON.stringify({ private: true, dependencies: { [name]: version } }));
  const { code, stderr } = await run("npm", ["install", "--prefer-offline", "--no-audit", "--no-fund"], { cwd });
  expect(code, stderr).toBe(0);
  return command;
}

test.each([
  ["Node", async () => [process.execPath]],
  ["Bun", async () => [await install("bun", "1.5.0"), "--no-install"]],
  ["Deno", async () => [await install("deno", "2.9.6"), "run", "--allow-all", "--no-lock"]],
])("the client, the recipes and the test servers work on %s", async (_, commandLine) => {
  const { authority, secureAddress } = fixture;
  const [tls, expiredTls] = [false, true].map((expired) => {
    const { cert, key } = makeCertificate("ann", { issuer: authority, expired });
    return { ca: authority.cert, cert, key };
  });
  const settings = join(scratchDirectory(), "settings.json");
  writeFileSync(settings, JSON.stringify({ secureAddress, tls, expiredTls }));
  const [command, ...flags] = await commandLine();
  const env = { DENO_NO_UPDATE_CHECK: "1", DO_NOT_TRACK: "1" };
  expect(await run(command, [...flags, PROGRAM, settings], { env })).toEqual({ code: 0, stdout: "ok\n", stderr: "" });
});

test("publint finds no fault in the package", async () => {
  // Packing could build again, under the other tests.
  const result = await run(await install("publint", "0.3.25"), ["--strict", "--pack", "false"], { cwd: CHECKOUT });
  expect(result.code, result.stdout + result.stderr).toBe(0);
});
