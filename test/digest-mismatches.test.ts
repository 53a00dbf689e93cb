import { expect, test } from "vitest";
import { digestMismatches } from "./support/digest-mismatches.ts";

const LEAVES = "FinalRequestProcessor - shutdown of request processor complete";
const LOOKS = "QuorumPeer - Peer state changed: looking";
const FOLLOWS = "QuorumPeer - Peer state changed: following";
const MISMATCH = "DataTree - Message:Digests are not matching";

test.each([
  ["as it leaves a role", [LEAVES], 0],
  ["in the election that follows", [LEAVES, LOOKS], 0],
  ["in its next role", [LEAVES, LOOKS, FOLLOWS], 1],
  ["in its first role", [LOOKS, FOLLOWS], 1],
])("a Java server's mismatch %s", (_, before, count) => {
  expect(digestMismatches([{ id: 1, log: () => [...before, MISMATCH].join("\n") }])).toHaveLength(count);
});
