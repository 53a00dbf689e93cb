import { expect, test } from "vitest";
import { SimRandom } from "../../../../test/sim/random.ts";
import { create, Rig, remove, set } from "../../../../test/support/store-rig.ts";
import { Span } from "../../../protocol/span.ts";
import { Digest } from "./digest.ts";
import { NameIndex } from "./name-index.ts";
import { EXTRA, NO_EXTRA, NO_NODE, Records } from "./records.ts";
import { Slabs } from "./slabs.ts";
import { StoredStat } from "./stat.ts";

test("slots of any size never overlap, and emptied pages are given back", () => {
  const random = new SimRandom(1);
  const slabs = new Slabs();
  const held: { slot: number; size: number; fill: number }[] = [];
  const bytesOf = ({ slot, size }: (typeof held)[0]) => {
    const span = slabs.locate(slot, size, new Span());
    return span.bytes.subarray(span.start, span.end);
  };
  const freeOne = () => {
    const [item] = held.splice(random.between(0, held.length - 1), 1);
    if (!bytesOf(item).equals(Buffer.alloc(item.size, item.fill)))
      throw new Error(`${item.size} bytes were overwritten`);
    slabs.free(item.slot, item.size);
  };
  for (let step = 0; step < 6000; step++) {
    const edge = 2 ** random.between(0, 14) + random.between(-1, 1);
    const size = random.pick([edge, 9000, Math.floor(random.scaled(1, 200_000))]);
    const item = { slot: slabs.allocate(size), size, fill: step & 255 };
    bytesOf(item).fill(item.fill);
    held.push(item);
    if (random.chance(0.6)) freeOne();
  }
  const peak = slabs.reservedBytes;
  while (held.length > 0) freeOne();
  expect(slabs.reservedBytes).toBeLessThan(peak / 2);
});

test("the index finds every node through growth, removal and equal hashes", () => {
  const random = new SimRandom(2);
  const index = new NameIndex();
  const hashes = new Map<number, number>();
  const has = (node: number, hash: number) => {
    let found = index.first(hash);
    while (found !== NO_NODE && found !== node) found = index.next(hash);
    return found === node;
  };
  const removed = new Map<number, number>();
  for (let node = 1; node <= 40_000; node++) {
    const fresh = (random.fraction() * 2 ** 32) | 0;
    hashes.set(node, random.chance(0.1) ? (hashes.get(node - 1) ?? fresh) : fresh);
    index.add(hashes.get(node), node);
    const victim = random.between(1, node);
    if (!random.chance(0.5) || !hashes.has(victim)) continue;
    index.remove(hashes.get(victim), victim);
    removed.set(victim, hashes.get(victim));
    hashes.delete(victim);
  }
  expect([...hashes].filter(([node, hash]) => !has(node, hash))).toEqual([]);
  expect([...removed].filter(([node, hash]) => has(node, hash))).toEqual([]);
});

test("a record gives back any Stat, and only an unusual one takes an extra row", () => {
  const random = new SimRandom(3);
  const records = new Records();
  const [given, taken] = [new StoredStat(true), new StoredStat(true)];
  const node = records.allocate();
  given.words.set([1, 2, 3, 4, 1, 2, 5, 6, 7, 8, 9]);
  records.writeStat(node, given);
  expect([records.readStat(node, taken).words, records.get(node, EXTRA)]).toEqual([given.words, NO_EXTRA]);
  for (let round = 0; round < 300; round++) {
    const fresh = records.allocate();
    const words = [1, 2, 3, 4, 1, 2, 5, 6, 7, 8, 9, 0, 0, 0, 0];
    // It changes one word, and then changes it back.
    for (const stat of [words.with(round % 15, random.bytes(4).readInt32BE()), words]) {
      given.words.set(stat);
      records.writeStat(fresh, given);
      expect([...records.readStat(fresh, taken).words]).toEqual(stat);
    }
    if (random.chance(0.5)) records.remove(fresh);
  }
});

test("the digest carries and borrows between its halves", () => {
  const random = new SimRandom(4);
  const digest = new Digest(true);
  const pick = () => random.pick([0, 1, -1, 2 ** 31 - 1, -(2 ** 31), random.bytes(4).readInt32BE()]);
  let sum = 0n;
  for (let round = 0; round < 2000; round++) {
    const [old, crc] = [pick(), pick()];
    digest.replace(old, crc);
    sum += BigInt(crc >>> 0) - BigInt(old >>> 0);
    expect(digest.value).toBe(sum);
  }
});

test("churn with new names, sizes and ACLs leaves memory flat", () => {
  const rig = new Rig();
  const round = (number: number) => {
    const paths = Array.from({ length: 1000 }, (_, index) => `/n-${number}-${index}`);
    const acl = [
      { perms: 31, scheme: "world", id: "anyone" },
      { perms: 1, scheme: "ip", id: `10.0.0.${number}` },
    ];
    for (const path of paths) rig.prepare(create(path, Buffer.alloc(100), { acl }));
    for (const path of paths) rig.prepare(set(path, Buffer.alloc(400)));
    for (const path of paths) rig.prepare(remove(path));
    expect(new Set(rig.commit().map(({ code }) => code))).toEqual(new Set(["Ok"]));
    return [rig.tree.store.nodes.reservedBytes, rig.tree.store.acls.size, rig.tree.approximateDataBytes];
  };
  const first = round(0);
  for (let number = 1; number < 6; number++) expect(round(number)).toEqual(first);
});
