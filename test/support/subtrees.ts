/** For tests of export and import. */

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { acl, type Client, type ConnectOptions, connect } from "../../src/client/index.ts";
import { isNullData } from "../../src/client/operations.ts";
import { listSubtree, pipelined } from "../../src/client/subtree.ts";
import { scratchDirectory, zabra } from "./run.ts";

export const OWNER = { auth: [{ scheme: "digest", credential: "owner:secret" }] };
export const AS_OWNER = ["--auth", "digest:owner:secret"];
export const OWNER_ACL = [acl.digest("owner", "secret")];

export async function clientForTest(servers: string, options?: ConnectOptions) {
  const zk = await connect(servers, options);
  onTestFinished(() => zk.close());
  return zk;
}

/** Every sort of data and ACL, a read-only parent, a queue with gaps in its numbers, and an ephemeral. */
export async function plantSample(zk: Client, top: string) {
  await zk.create(top, null);
  await zk.create(`${top}/bytes`, Buffer.of(0xff, 0, 10));
  await zk.create(`${top}/empty`, "");
  await zk.create(`${top}/text é`, '\ufeffline\r\n\u2028"\x1b\x9b😀');
  await zk.create(`${top}/secret`, "s", { acl: OWNER_ACL });
  await zk.create(`${top}/secret/key`, "k", { acl: [...OWNER_ACL, { scheme: "ip", id: "10.0.0.0/8", perms: 1 }] });
  await zk.create(`${top}/frozen/child`, "c", { recursive: true });
  await zk.setAcl(`${top}/frozen`, [{ scheme: "world", id: "anyone", perms: 1 }]);
  await zk.create(`${top}/queue`);
  for (let index = 0; index < 6; index++) {
    const { path } = await zk.create(`${top}/queue/item-`, `${index}`, { sequential: true });
    if (index < 3) await zk.delete(path);
  }
  await zk.create(`${top}/queue/at-1700000000`);
  await zk.create(`${top}/holder`, "", { ephemeral: true });
}

/** All but the ephemerals, with paths relative to the top. */
export async function subtreeOf(zk: Client, top: string) {
  await zk.sync();
  const paths = await listSubtree(top, (path) => zk.children(path));
  const nodes = await pipelined(paths, async (path) => {
    const [{ data, stat }, { acl }] = await Promise.all([zk.get(path), zk.getAcl(path)]);
    const content = JSON.stringify([path.slice(top.length), isNullData(data) ? null : data.toString("hex"), acl]);
    return stat.ephemeralOwner === 0n ? [content] : [];
  });
  return nodes.flat();
}

export async function exportToFile(...words: string[]) {
  const { code, stdout, stderr } = await zabra(["export", ...words]);
  expect(code, stderr).toBe(0);
  const file = join(scratchDirectory(), "export.jsonl");
  writeFileSync(file, stdout);
  return file;
}

/** The sample goes from one ensemble to another, and its queue goes on where it was. */
export async function expectSampleIsCopied(from: string, to: string) {
  const [source, target] = [await clientForTest(from, OWNER), await clientForTest(to, OWNER)];
  const top = `/sample-${source.sessionId}`;
  await plantSample(source, top);
  const file = await exportToFile(top, "--server", from, ...AS_OWNER);
  const copy = `/copies${top}`;
  const words = ["import", file, "--server", to, "--to", copy, ...AS_OWNER];
  expect(await zabra(words)).toMatchObject({
    code: 0,
    stdout: `create     ${copy}  (13 nodes)\n13 nodes created, 1 ephemeral and left out\n`,
  });
  expect(await subtreeOf(target, copy)).toEqual(await subtreeOf(source, top));
  expect((await zabra(words)).stdout).toBe("0 nodes created, 13 already the same, 1 ephemeral and left out\n");
  const { path } = await target.create(`${copy}/queue/item-`, "", { sequential: true });
  expect(Number(path.slice(-10))).toBeGreaterThan(5);
}
