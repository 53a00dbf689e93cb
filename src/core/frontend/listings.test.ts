import { expect, test } from "vitest";
import { create, Rig } from "../../../test/support/store-rig.ts";
import { Op } from "../../protocol/codes.ts";
import { Listings } from "./listings.ts";

test("a connection that could not use its turn does not wait behind all the others again", () => {
  const rig = new Rig().must(create("/p"), create("/p/a"), create("/p/b"));
  const deferred = [];
  const listings = new Listings(rig, { maxReplyBytes: 1000 }, { defer: (action) => deferred.push(action) }, 1);
  const turns = [];
  const ask = (connection) => listings.mayAnswer(connection, "/p");
  const connections = [..."abcd"].map((name) => ({
    markDirty() {
      turns.push(name);
      // The first waits for the leader's confirmation, which comes after its turn is over.
      if (turns.length === 1) deferred.push(() => deferred.push(() => ask(this)));
      else expect(ask(this)).toBe(true);
    },
  }));
  for (const connection of connections) ask(connection);
  while (deferred.length > 0) deferred.shift()();
  expect(turns.join("")).toBe("abacd");
});

test("clients that wait for the same node share its names, until too many are stale", () => {
  const rig = new Rig().must(create("/p"), create("/q"), ...[..."abcde"].map((name) => create(`/p/${name}`)));
  const deferred = [];
  const reads = { maxReplyBytes: 1000, listing: undefined };
  const listings = new Listings(rig, reads, { defer: (action) => deferred.push(action) }, 2);
  const used = [];
  for (const [path, deleted] of [["/p", "a"], ["/p", "b"], ["/p"], ["/q"]]) {
    const connection = {
      markDirty() {
        expect(listings.mayAnswer(connection, path)).toBe(true);
        used.push(reads.listing);
        if (deleted) rig.must({ op: Op.delete, path: `/p/${deleted}`, version: -1 });
      },
    };
    listings.mayAnswer(connection, path);
  }
  while (deferred.length > 0) deferred.shift()();
  expect(used.map((listing) => used.indexOf(listing))).toEqual([0, 0, 2, 3]);
  expect(reads.listing).toBeUndefined();
});
