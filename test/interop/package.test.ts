/** The package as users get it. These tests install its dependencies from the registry. */

import { cpSync, existsSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { freePortRange } from "../support/port-range.ts";
import { CHECKOUT, launch, run, scratchDirectory } from "../support/run.ts";

// An install from git fetches the compiler and builds.
vi.setConfig({ testTimeout: 300_000 });

const PROGRAM = `
import { connect } from "zabra";
import { withLock } from "zabra/recipes";
import { startEnsemble } from "zabra/testing";

const ensemble = await startEnsemble({ servers: 3 });
const zk = await connect(ensemble.connectString);
await zk.create("/config", "v1");
const { data, stat } = await zk.get("/config");          // data is a Buffer
await zk.set("/config", "v2", { version: stat.version });
await withLock(zk, "/locks/job", async ({ token, signal }) => { /* token is a bigint */ });
await ensemble.killLeader();                             // resolves once a new leader serves
await zk.close();
await ensemble.stop();
`;

const TYPES = `
const bytes: Buffer = data;
const token: bigint = await withLock(zk, "/l", (lock) => lock.token);
const [made, changed] = await zk.multi([{ op: "create", path: "/a" }, { op: "set", path: "/a", data: "" }]);
const results: [string, bigint] = [made.path, changed.mzxid];
// @ts-expect-error
made.mzxid;
// @ts-expect-error
const text: string = data;
`;

const COMMON_JS = `
import { connect, NoNodeError } from "zabra";
import { withLock } from "zabra/recipes";
import { startEnsemble } from "zabra/testing";

export async function main(): Promise<[bigint, boolean]> {
  const ensemble = await startEnsemble();
  const zk = await connect(ensemble.connectString);
  const token = await withLock(zk, "/l", (lock) => lock.token);
  await zk.put("/bytes", Buffer.from("a"));
  // The client meets a refused connection on the way.
  await ensemble.restartServer(1);
  const isOwnClass = await zk.get("/none").then(() => false, (error) => error instanceof NoNodeError);
  await zk.close();
  await ensemble.stop();
  return [token, isOwnClass];
}
`;

const JEST_TEST = `
test("works", async () => expect(String(await require("./program.js").main())).toMatch(/^\\d+,true$/), 120000);
`;

async function succeed(cwd: string, command: string, ...args: string[]) {
  const { code, stdout, stderr } = await run(command, args, { cwd });
  expect(code, stdout + stderr).toBe(0);
  return stdout;
}

/** The working tree without what is built, since packing builds and other tests run from dist/. */
async function copyOfSource() {
  const source = scratchDirectory();
  const files = await succeed(CHECKOUT, "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard");
  for (const file of files.split("\0").filter((name) => name && existsSync(join(CHECKOUT, name)))) {
    cpSync(join(CHECKOUT, file), join(source, file));
  }
  return source;
}

async function projectWith(type: string, ...specifiers: string[]) {
  const project = join(scratchDirectory(), "new project");
  mkdirSync(project);
  writeFileSync(join(project, "package.json"), JSON.stringify({ type, private: true }));
  await succeed(project, "npm", "install", "--prefer-offline", "--no-audit", "--no-fund", ...specifiers);
  return project;
}

async function expectClusterToServe(cwd: string) {
  const port = await freePortRange();
  const cluster = launch("node_modules/.bin/zabra", ["cluster", "--port", `${port}`], { cwd });
  const [, servers] = await cluster.printed(/Connect string: (\S+)\n/);
  expect(await succeed(cwd, "node_modules/zabra/bin/zkCli.sh", "-server", servers, "ls", "/")).toMatch(
    /SyncConnected.*\n\[zookeeper\]\n$/,
  );
  const status = await succeed(cwd, "node_modules/zabra/bin/zkServer.sh", "status", "zabra-data/cluster/zoo1.cfg");
  expect(status).toMatch(/Mode: (leader|follower)/);
  cluster.child.kill("SIGTERM");
  expect((await cluster.ended).code).toBe(0);
}

test("from npm pack: the cluster serves, and a program type-checks, runs and exits by itself", async () => {
  const source = await copyOfSource();
  symlinkSync(join(CHECKOUT, "node_modules"), join(source, "node_modules"));
  const tarball = (await succeed(source, "npm", "pack", "--silent")).trim().split("\n").at(-1) ?? "";
  const project = await projectWith("module", join(source, tarball));
  await expectClusterToServe(project);
  writeFileSync(join(project, "program.js"), PROGRAM);
  expect(await run(process.execPath, ["program.js"], { cwd: project })).toEqual({ code: 0, stdout: "", stderr: "" });
  expect(existsSync(join(project, "node_modules/@types/node"))).toBe(false);
  await succeed(project, "npm", "install", "--prefer-offline", "--no-audit", "--no-fund", "@types/node@20");
  writeFileSync(join(project, "typed.ts"), PROGRAM + TYPES);
  const flags = ["--strict", "--noEmit", "--module", "nodenext", "--target", "es2022"];
  await succeed(project, join(CHECKOUT, "node_modules/.bin/tsc"), ...flags, "typed.ts");
});

test("in a CommonJS project: a program compiles in both of TypeScript's modes, and runs under Node and Jest", async () => {
  // Without scripts, packing takes what is already built.
  const source = await copyOfSource();
  cpSync(join(CHECKOUT, "dist"), join(source, "dist"), { recursive: true });
  await succeed(source, "npm", "pkg", "delete", "scripts");
  const tarball = (await succeed(source, "npm", "pack", "--silent")).trim();
  const project = await projectWith(
    "commonjs",
    join(source, tarball),
    "typescript@5.9.3",
    "@types/node@20",
    "jest@29.7.0",
  );
  writeFileSync(join(project, "program.ts"), COMMON_JS);
  for (const mode of ["node16", "commonjs"]) {
    await succeed(
      project,
      "node_modules/.bin/tsc",
      "--strict",
      "--module",
      mode,
      "--target",
      "es2022",
      "--types",
      "node",
      "program.ts",
    );
  }
  const script = `require("./program.js").main().then(async ([, isOwnClass]) =>
    console.log(isOwnClass, require("zabra").NoNodeError === (await import("zabra")).NoNodeError))`;
  expect(await succeed(project, process.execPath, "--eval", script)).toMatch(/true.* .*true/);
  writeFileSync(join(project, "program.test.js"), JEST_TEST);
  await succeed(project, "node_modules/.bin/jest");
});

test("from a git URL: the cluster serves", async () => {
  const source = await copyOfSource();
  await succeed(source, "git", "init", "--quiet");
  await succeed(source, "git", "add", "--all");
  await succeed(source, "git", "-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-qm", "Copy");
  await expectClusterToServe(await projectWith("module", `git+file://${source}`));
});
