import { expect, onTestFinished, test } from "vitest";
import { Op } from "../../src/protocol/codes.ts";
import { startServers } from "../support/servers.ts";
import { OPEN_ACL } from "../support/wire.ts";

const BATCH = 10_000;
/** Enough that the server gathers their names over several turns. */
const CHILDREN = 16 * BATCH;

const create = (name) => ({ op: Op.create, path: `/wide/${name}`, data: Buffer.alloc(0), acl: OPEN_ACL, flags: 0 });

test("a long list of children shows one moment, while multis replace them", async () => {
  const ensemble = await startServers();
  onTestFinished(() => ensemble.stop());
  const server = await ensemble.waitForLeader();
  const [writer, ...readers] = await Promise.all([1, 2, 3].map(() => server.connect()));
  await writer.create("/wide");
  for (let from = 0; from < CHILDREN; from += BATCH) {
    await writer.ok({ op: Op.multi, parts: Array.from({ length: BATCH }, (_, index) => create(from + index)) });
  }

  let isListing = true;
  const replaceOldest = async () => {
    for (let oldest = 0; isListing; oldest++) {
      const parts = [{ op: Op.delete, path: `/wide/${oldest}`, version: -1 }, create(oldest + CHILDREN)];
      await writer.ok({ op: Op.multi, parts });
    }
  };
  const listUntilChanged = async (reader) => {
    for (let oldest = 0; oldest < 20; ) {
      const numbers = Int32Array.from(await reader.children("/wide"), Number).sort();
      [oldest] = numbers;
      expect(numbers.length).toBe(CHILDREN);
      expect(numbers.findIndex((number, index) => number !== oldest + index)).toBe(-1);
    }
  };
  const listing = Promise.all(readers.map(listUntilChanged)).finally(() => {
    isListing = false;
  });
  await Promise.all([listing, replaceOldest()]);
});
