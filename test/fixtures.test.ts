/** Every release must open the data directories that earlier ones wrote. Add to test/fixtures; never rewrite one. */

import { cpSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { hex } from "../src/base/zxid.ts";
import { defaultConfig } from "../src/core/config/config.ts";
import { Storage } from "../src/core/storage/storage.ts";
import { NodeClock, nodeRandom } from "../src/node/ports/clock.ts";
import { nodeDisk } from "../src/node/ports/disk.ts";
import { CHECKOUT, scratchDirectory } from "./support/run.ts";
import { SILENT, THREE_VOTERS } from "./support/storage-rig.ts";

const FIXTURES = join(CHECKOUT, "test/fixtures/data-directories");

test.each(readdirSync(FIXTURES))("%s opens with the tree that its server showed", (name) => {
  const dataDir = scratchDirectory();
  cpSync(join(FIXTURES, name), dataDir, { recursive: true });
  const expected = JSON.parse(readFileSync(join(dataDir, "expected.json"), "utf8"));
  const membership = expected.epoch > 0 ? THREE_VOTERS : undefined;
  const complaints = [];
  const log = { ...SILENT, warn: (text) => complaints.push(text), error: (text) => complaints.push(text) };
  const ports = { clock: new NodeClock(), random: nodeRandom, disk: nodeDisk, log };
  const storage = new Storage(defaultConfig({ dataDir, membership, extendedTypesEnabled: true }), ports);
  const tree = storage.recover(() => undefined);

  const paths = [...tree.paths()].filter((path) => path.startsWith("/app"));
  const nodes = paths.map((path) => [
    path,
    { data: tree.data(path)?.toString() ?? null, acl: tree.acl(path), stat: tree.stat(path) },
  ]);
  const found = {
    lastZxid: tree.lastZxid,
    epoch: storage.currentEpoch,
    sessions: [...tree.sessions.keys()],
    nodes: Object.fromEntries(nodes),
  };
  expect(JSON.parse(JSON.stringify(found, (_, value) => (typeof value === "bigint" ? hex(value) : value)))).toEqual(
    expected,
  );
  expect([complaints, tree.lastDigestAgreed, storage.snapshotZxid > 0n]).toEqual([[], true, true]);
});
