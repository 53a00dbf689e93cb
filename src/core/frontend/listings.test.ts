import { expect, test } from "vitest";
import { create, Rig } from "../../../test/support/store-rig.ts";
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
