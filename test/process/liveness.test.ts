/** Faults that last: an ensemble must go on serving through them, with bounded memory. */

import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { Op } from "../../src/protocol/codes.ts";
import { prepareEnsemble } from "../support/ensembles.ts";

const MIB = 1024 ** 2;

function residentBytes({ pid }) {
  return 1024 * Number(/^VmRSS:\s+(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1]);
}

test("an observer does not make the leader keep every txn", async () => {
  const ensemble = await prepareEnsemble({ servers: 1, observers: 1, settings: { standaloneEnabled: false } });
  await ensemble.start();
  const [leader, observer] = ensemble.members;
  const client = await observer.connect();
  await client.create("/a");
  const before = residentBytes(leader);
  const data = Buffer.alloc(1_000_000);
  for (let count = 0; count < 320; count++) await client.ok({ op: Op.setData, path: "/a", data, version: -1 });
  expect(residentBytes(leader) - before).toBeLessThan(200 * MIB);
});
