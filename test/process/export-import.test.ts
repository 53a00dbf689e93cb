import { readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { inBatches } from "../support/data-files.ts";
import { launch, run, scratchDirectory, zabra } from "../support/run.ts";
import { startServers, type TestEnsemble, ZABRA_BIN } from "../support/servers.ts";
import {
  AS_OWNER,
  clientForTest,
  expectSampleIsCopied,
  exportToFile,
  OWNER,
  OWNER_ACL,
  plantSample,
  subtreeOf,
} from "../support/subtrees.ts";
import { waitFor } from "../support/wait.ts";

/** `ZABRA_EXPORT_NODES=1000000` runs the last test at full size, and prints its figures. */
const NODES = Number(process.env.ZABRA_EXPORT_NODES ?? 5000);

let ensembles: TestEnsemble[] = [];
let here: string;
let there: string;

beforeAll(async () => {
  ensembles = await Promise.all([1, 2].map(() => startServers({ settings: { extendedTypesEnabled: true } })));
  [here, there] = ensembles.map(({ connectString }) => connectString);
});
afterAll(() => Promise.all(ensembles.map((ensemble) => ensemble.stop())));

/** An anonymous importer keeps a password in its home. */
let env: { HOME: string };
beforeEach(() => {
  env = { HOME: scratchDirectory() };
});

const importInto = (servers: string, file: string, ...words: string[]) =>
  zabra(["import", file, "--server", servers, ...words], { env });

function writeExport(...nodes: object[]) {
  const file = join(scratchDirectory(), "export");
  const lines = [
    { format: "zabra-export", version: 1 },
    ...nodes.map((node) => ({ data: "", acl: ["world:anyone:cdrwa"], ...node })),
    { end: true, nodes: nodes.length },
  ];
  writeFileSync(file, lines.map((line) => JSON.stringify(line)).join("\n"));
  return file;
}

test("incident: a subtree is copied to another ensemble", () => expectSampleIsCopied(here, there));

test("import shows the differences, and overwrites only when told to", async () => {
  const zk = await clientForTest(here);
  for (const name of ["acl", "data", "gone", "same"]) await zk.create(`/diff/${name}`, "", { recursive: true });
  const original = await subtreeOf(zk, "/diff");
  const file = await exportToFile("/diff", "-server", here);
  await zk.setAcl("/diff/acl", [{ scheme: "world", id: "anyone", perms: 17 }]);
  await zk.set("/diff/data", null);
  await zk.delete("/diff/gone");
  const changed = await subtreeOf(zk, "/diff");

  expect((await importInto(here, file, "--dry-run", "--overwrite")).stdout.split("\n")).toEqual([
    "overwrite  /diff/acl  (differs in acl)",
    "overwrite  /diff/data  (differs in data)",
    "create     /diff/gone",
    "Nothing was written. Without --dry-run: 1 nodes created, 2 overwritten, 2 already the same",
    "",
  ]);
  expect(await subtreeOf(zk, "/diff")).toEqual(changed);
  const lines = (await importInto(here, file, "--json")).stdout.trimEnd().split("\n");
  expect(lines.map((line) => JSON.parse(line))).toMatchObject([
    { change: "keep", path: "/diff/acl", differs: ["acl"] },
    { change: "keep", path: "/diff/data", differs: ["data"] },
    { change: "create", path: "/diff/gone", nodes: 1 },
    { summary: { created: 1, kept: 2, same: 2 } },
  ]);
  expect(await subtreeOf(zk, "/diff")).toEqual(changed.toSpliced(3, 0, original[3]));
  await zabra(["import", "-", "--server", here, "--overwrite"], { input: readFileSync(file, "utf8") });
  expect(await subtreeOf(zk, "/diff")).toEqual(original);
});

test("a live export obeys ACLs, and one from a backup keeps every node and its kind", async () => {
  const [zk, target] = [await clientForTest(here, OWNER), await clientForTest(there, OWNER)];
  await plantSample(zk, "/kinds");
  await zk.create("/kinds/box", "", { container: true });
  await zk.create("/kinds/ttl", "", { ttlMs: 3_600_000 });
  await zk.create("/masked", "", {
    acl: [
      { scheme: "auth", id: "", perms: 31 },
      { scheme: "world", id: "anyone", perms: 1 },
    ],
  });
  for (const [path, cause] of [
    ["/kinds", "/kinds/secret: its ACL does not let"],
    ["/masked", "only with the admin permission"],
    ["/none", "no node /none"],
  ]) {
    const { code, stdout, stderr } = await zabra(["export", path, "--server", here]);
    expect([code, stdout.includes('"end"'), stderr]).toEqual([1, false, expect.stringContaining(cause)]);
  }

  const exportBackup = async (ensemble: TestEnsemble) => {
    const backup = join(scratchDirectory(), "backup");
    await zabra(["backup", ensemble.member(1).configFile, backup]);
    return exportToFile("/kinds", "--backup", backup);
  };
  // An anonymous importer can fill parents that it has no rights on, and leaves no rights behind.
  const file = await exportBackup(ensembles[0]);
  expect(await importInto(there, file)).toMatchObject({ code: 0 });
  expect(await subtreeOf(target, "/kinds")).toEqual(await subtreeOf(zk, "/kinds"));
  expect(readFileSync(await exportBackup(ensembles[1]), "utf8")).toMatch(
    /"kind":"container".*"kind":"ttl","ttlMs":3600000/s,
  );
  expect((await importInto(there, file)).stdout).toContain("unreadable /kinds/secret ");
  expect(await importInto(there, file, "--overwrite")).toMatchObject({
    code: 2,
    stderr: "zabra: 2 nodes could not be overwritten\n",
  });
});

test("a live export keeps kinds, and the counter of an emptied queue", async () => {
  const [zk, target] = [await clientForTest(here), await clientForTest(there)];
  await zk.create("/live/box", "", { container: true, recursive: true });
  await zk.create("/live/box/n", "", { sequential: true });
  await zk.create("/live/ttl", "", { ttlMs: 3_600_000 });
  await zk.create("/live/queue");
  for (let count = 0; count < 7; count++)
    await zk.delete((await zk.create("/live/queue/n", "", { sequential: true })).path);
  const file = await exportToFile("/live", "--server", here);
  expect(await importInto(there, file)).toMatchObject({ code: 0 });
  const copy = await zabra(["export", "/live", "--server", there]);
  expect(copy.stdout).toMatch(/"kind":"container".*"kind":"ttl","ttlMs":3600000/s);
  expect(copy.stderr).toBe("Exported 5 nodes\n");
  expect((await target.create("/live/queue/n", "", { sequential: true })).path).toBe("/live/queue/n0000000007");

  await target.delete("/live/ttl");
  await target.create("/live/ttl");
  expect(await importInto(there, file, "--overwrite")).toMatchObject({
    code: 2,
    stdout: expect.stringContaining("keep       /live/ttl  (differs in kind)"),
  });
});

test("the largest value that a client can set is imported, also after an interruption", async () => {
  const [zk, target] = [await clientForTest(here, OWNER), await clientForTest(there, OWNER)];
  const largest = Buffer.alloc(0xfffff - 20 - "/large".length, 0xff);
  await zk.create("/large", "", { acl: OWNER_ACL });
  await expect(zk.set("/large", Buffer.alloc(largest.length + 1))).rejects.toMatchObject({ code: "TooLarge" });
  await zk.set("/large", largest);
  const file = await exportToFile("/large", "--server", here, ...AS_OWNER);
  expect(await importInto(there, file)).toMatchObject({ code: 0 });
  await target.create("/later", null, { acl: OWNER_ACL });
  expect(await importInto(there, file, "--to", "/later", ...AS_OWNER)).toMatchObject({ code: 0 });
  for (const path of ["/large", "/later"])
    expect([(await target.get(path)).data.equals(largest), (await target.getAcl(path)).acl]).toEqual([true, OWNER_ACL]);
  expect(await importInto(there, file, "--to", "/longer")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("jute.maxbuffer"),
  });
  expect(await target.exists("/longer")).toBeNull();
});

test("an import that is killed leaves protected nodes shut to its neighbours, and can go on", async () => {
  const [neighbour, owner] = [await clientForTest(there), await clientForTest(there, OWNER)];
  const acl = [`digest:${OWNER_ACL[0].id}:cdrwa`];
  const fileWith = (nextSequence: number) =>
    writeExport({ path: "/shut", acl, nextSequence }, { path: "/shut/n0000000001", acl });
  const importer = launch(process.execPath, [ZABRA_BIN, "import", fileWith(9_000_000), "--server", there], { env });
  await waitFor(() => owner.exists("/shut"));
  importer.child.kill("SIGKILL");
  await importer.ended;
  expect((await owner.getAcl("/shut")).acl.map(({ scheme }) => scheme)).toEqual(["digest", "digest"]);
  await expect(neighbour.get("/shut")).rejects.toMatchObject({ code: "NoAuth" });
  expect(statSync(join(env.HOME, ".zabra_import_password")).mode & 0o777).toBe(0o600);
  expect(await importInto(there, fileWith(2))).toMatchObject({ code: 0 });
  expect([(await owner.getAcl("/shut")).acl, await owner.children("/shut")]).toEqual([OWNER_ACL, ["n0000000001"]]);
});

test("--overwrite shuts a node before it writes a secret there", async () => {
  const [neighbour, owner] = [await clientForTest(there), await clientForTest(there, OWNER)];
  await neighbour.create("/was-open", "public");
  const acl = [`digest:${OWNER_ACL[0].id}:cdrwa`];
  const top = { path: "/was-open", data: "secret", acl };
  const failing = writeExport(top, { path: "/was-open/child", acl: ["nonsense:x:r"] });
  expect(await importInto(there, failing, "--overwrite")).toMatchObject({ code: 1 });
  expect(`${(await owner.get("/was-open")).data}`).toBe("secret");
  await expect(neighbour.get("/was-open")).rejects.toMatchObject({ code: "NoAuth" });
  expect(await importInto(there, writeExport(top), "--overwrite")).toMatchObject({ code: 0 });
  expect((await owner.getAcl("/was-open")).acl).toEqual(OWNER_ACL);
});

test("the root is exported without /zookeeper, and moves under another path", async () => {
  const zk = await clientForTest(there);
  await zk.create("/rooted/a/b", "x", { recursive: true });
  const file = await exportToFile("/", "--server", `${there}/rooted`);
  await importInto(there, file, "--to", "/moved");
  expect(await subtreeOf(zk, "/moved")).toEqual(await subtreeOf(zk, "/rooted"));
  const whole = await exportToFile("/", "--server", there, ...AS_OWNER);
  expect(readFileSync(whole, "utf8")).not.toContain('"/zookeeper');
});

test("a sequence counter that is too far behind fails the import, until it may be raised", async () => {
  const file = writeExport({ path: "/far", nextSequence: 3001 }, { path: "/far/n0000003000" });
  expect(await importInto(here, file, "--max-sequence-steps", "100")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("may collide"),
  });
  expect(await importInto(here, file)).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("goes from 1 to 3001"),
  });
  const zk = await clientForTest(here);
  expect((await zk.create("/far/n", "", { sequential: true })).path).toBe("/far/n0000003001");
});

test(`${NODES} nodes go through a small heap, after a damaged file and an interruption`, {
  timeout: 120_000 + NODES,
}, async () => {
  const [source, target] = [await clientForTest(here, OWNER), await clientForTest(there, OWNER)];
  const parentOf = (index: number) => `/big/${Math.floor(index / 1000)}`;
  await source.create("/big");
  await inBatches(NODES, async (index) => {
    await source.create(
      index % 1000 === 0 ? parentOf(index) : `${parentOf(index)}/${index}`,
      `${index}`.padEnd(100, "x"),
    );
  });
  await source.setAcl("/big", [{ scheme: "world", id: "anyone", perms: 1 }]);

  const file = join(scratchDirectory(), "big");
  const measured = async (command: string) => {
    const peak = 'process.on("exit",()=>console.error("peak",process.resourceUsage().maxRSS>>10,"MiB"))';
    const node = [process.execPath, "--max-old-space-size=48", "--import", `data:text/javascript,${peak}`, ZABRA_BIN];
    const startMs = performance.now();
    const { code, stderr } = await run("sh", ["-c", `exec "$@" ${command}`, "sh", ...node], { env });
    expect(code, stderr).toBe(0);
    if (process.env.ZABRA_EXPORT_NODES)
      console.log(command, `${Math.round(performance.now() - startMs)} ms,`, stderr.match(/peak.*/)?.[0]);
  };
  await measured(`export /big --server ${here} > ${file}`);

  const text = readFileSync(file, "latin1");
  const lastData = text.lastIndexOf("xxx");
  for (const bad of [`${text.slice(0, lastData)}y${text.slice(lastData + 1)}`, text.slice(0, lastData)]) {
    writeFileSync(`${file}.bad`, bad, "latin1");
    expect(await importInto(there, `${file}.bad`)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(`line ${NODES + 2}: `),
    });
  }
  expect(await target.exists("/big")).toBeNull();

  // The server refuses this ACL, so the first run ends there, with its parents half filled.
  writeFileSync(`${file}.bad`, text.replace(/("\/big\/1\/1500".*)world:anyone(.*),"check":"\w+"/, "$1nonsense:x$2"));
  expect(await importInto(there, `${file}.bad`)).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/InvalidACL.*Run the import again/),
  });
  expect((await target.getAcl("/big")).acl).toHaveLength(2);
  await measured(`import ${file} --server ${there}`);
  await measured(`export /big --server ${there} > ${file}.copy`);
  const afterHeader = (content: string) => content.slice(content.indexOf("\n"));
  expect(afterHeader(readFileSync(`${file}.copy`, "latin1")) === afterHeader(text)).toBe(true);
});
