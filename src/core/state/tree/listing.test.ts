import { expect, test } from "vitest";
import { SimRandom } from "../../../../test/sim/random.ts";
import { create, Rig, remove } from "../../../../test/support/store-rig.ts";
import { Reader, Writer } from "../../../protocol/jute.ts";
import { Listing } from "./listing.ts";

function namesIn(listing) {
  const out = new Writer();
  return listing.show(out) ? new Reader(out.written()).vector((reader) => reader.string()) : "too large";
}

test.each([1, 2, 3])("a listing shows the children that there are when it ends, seed %i", (seed) => {
  const random = new SimRandom(seed);
  const rig = new Rig().must(create("/p"), create("/other"));
  const { store } = rig.tree;
  const toggle = () => {
    const path = `${random.pick(["/p", "/p", "/other"])}/${"n".repeat(random.between(1, 12))}`;
    rig.must(rig.tree.stat(path) ? remove(path) : create(path));
  };
  for (let round = 0; round < 300; round++) {
    const listing = new Listing(store, store.find("/p"), 1000);
    do for (let changes = random.between(0, 6); changes > 0; changes--) toggle();
    while (!listing.advance(random.between(1, 3)));
    toggle();
    expect(namesIn(listing)).toEqual([...rig.tree.children("/p")]);
    listing.close();
  }
  expect(store.observers).toEqual([]);
});

test("a listing is not of a new node that has its parent's id", () => {
  const rig = new Rig().must(create("/p"), create("/p/a"));
  const { store } = rig.tree;
  const parent = store.find("/p");
  const listing = new Listing(store, parent, 1000);
  listing.advance(1);
  rig.must(remove("/p/a"), remove("/p"), create("/q"));
  expect(store.find("/q")).toBe(parent);
  expect(listing.isOf(store, parent)).toBe(false);
});

test("only the names that are left count against the limit", () => {
  const rig = new Rig().must(create("/p"), ...[..."abcd"].map((name) => create(`/p/${name}`)));
  const { store } = rig.tree;
  const [full, shrunk] = [1, 2].map(() => new Listing(store, store.find("/p"), 14));
  expect(namesIn(full)).toBe("too large");
  shrunk.advance(3);
  rig.must(remove("/p/a"), remove("/p/b"));
  expect(namesIn(shrunk)).toEqual(["c", "d"]);
});
