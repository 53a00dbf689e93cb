/** Ways to give a real member the wrong data. */

import { once } from "node:events";
import { readdirSync, rmSync } from "node:fs";
import { type AddressInfo, connect, createServer } from "node:net";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { loadConfig } from "../../src/core/config/load.ts";
import { DataDirectory } from "../../src/core/storage/directory.ts";
import { recover } from "../../src/core/storage/recovery.ts";
import { writeSnapshotNow } from "../../src/core/storage/snapshot/writer.ts";
import { nodeDisk } from "../../src/node/ports/disk.ts";
import { Op } from "../../src/protocol/codes.ts";
import { Reader, Writer } from "../../src/protocol/jute.ts";
import { type Acl, writeAcl } from "../../src/protocol/records.ts";
import type { TestServer } from "./servers.ts";
import { waitFor } from "./wait.ts";
import { withClient } from "./writers.ts";

const SILENT = { debug() {}, info() {}, warn() {}, error() {} };

export const startAll = (servers: TestServer[]) => Promise.all(servers.map((server) => server.start()));
export const stopAll = (servers: TestServer[]) => Promise.all(servers.map((server) => server.stop()));
export const filesOf = (server: TestServer) => readdirSync(join(server.dataDir, "version-2"));
export const wipe = (server: TestServer) => rmSync(join(server.dataDir, "version-2"), { recursive: true });

export function logged(server: TestServer, text: string) {
  return waitFor(() => server.log().includes(text), `server ${server.id} to log "${text}"`);
}

export function createAll(server: TestServer, prefix: string, count: number) {
  return withClient(server, (client) =>
    Promise.all(Array.from({ length: count }, (_, index) => client.create(`/${prefix}${index}`, "right"))),
  );
}

/** The root has these many nodes of each prefix, and no others. */
export async function expectNodes(server: TestServer, counts: Record<string, number>) {
  const names = await withClient(server, (client) => client.sync().then(() => client.children("/")));
  const expected = Object.entries(counts).flatMap(([prefix, length]) => Array.from({ length }, (_, n) => prefix + n));
  expect(names.sort()).toEqual([...expected, "zookeeper"].sort());
}

/** Gives a stopped member a sound snapshot in which one value is wrong, or one ACL. */
export function spoilTree(server: TestServer, path: string, acl?: Acl[]) {
  const { config } = loadConfig(server.configFile, {}, nodeDisk, "/");
  const directory = new DataDirectory(config, nodeDisk);
  const { tree } = recover(directory, config, SILENT, () => undefined);
  const txn = new Writer().long(0n).int(0).long(0n).long(0n);
  if (acl) txn.int(Op.setACL).string(path).vector(acl, writeAcl);
  else txn.int(Op.setData).string(path).string("wrong");
  tree.apply(new Reader(txn.int(0).written()));
  writeSnapshotNow(directory, config, tree);
}

/**
 * Routes the learner's link to the leader through a relay. `change` arms it to change one byte near some text, once, in
 * whichever direction that text comes first.
 */
export async function garblingLink(learner: TestServer, leader: TestServer) {
  let armed: { text: string; offset: number } | undefined;
  const garble = (bytes: Buffer) => {
    const at = armed ? bytes.indexOf(armed.text) : -1;
    if (at < 0) return bytes;
    bytes[at + armed.offset] ^= 0x10;
    armed = undefined;
    return bytes;
  };
  const relay = createServer((near) => {
    const far = connect(leader.ports.quorum, "127.0.0.1");
    for (const socket of [near, far]) {
      socket.on("error", () => {}).on("close", () => [near, far].map((end) => end.destroy()));
    }
    near.on("data", (bytes) => far.write(garble(bytes)));
    far.on("data", (bytes) => near.write(garble(bytes)));
  });
  await once(relay.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void relay.close());
  const { port } = relay.address() as AddressInfo;
  learner.configure({ [`server.${leader.id}`]: `127.0.0.1:${port}:${leader.ports.election}` });
  return { change: (text: string, offset = 0) => (armed = { text, offset }) };
}
