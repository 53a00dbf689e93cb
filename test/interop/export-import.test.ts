import { test } from "vitest";
import { serversForTest } from "../support/data-files.ts";
import { expectSampleIsCopied } from "../support/subtrees.ts";

test("a subtree is copied from Apache ZooKeeper to Zabra, and the other way", async () => {
  const apache = await (await serversForTest({ servers: ["apache"] })).start();
  const zabra = await (await serversForTest()).start();
  await expectSampleIsCopied(apache.address, zabra.address);
  await expectSampleIsCopied(zabra.address, apache.address);
});
