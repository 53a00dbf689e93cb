import { Column } from "./column.ts";
import { HASH, NEXT_IN_BUCKET, NO_NODE, type NodeId, type Records } from "./records.ts";

/** Chains of nodes by their HASH. Linear hashing: it grows by one bucket at a time, so it never pauses to rehash. */
export class NameIndex {
  private readonly records: Records;
  private readonly buckets = new Column();
  private count = 0;
  /** There are `base + split` buckets. Those below `split` have been divided already. */
  private base = 64;
  private split = 0;

  constructor(records: Records) {
    this.records = records;
  }

  /** The start of the chain, which goes on through NEXT_IN_BUCKET. */
  first(hash: number): NodeId {
    return this.buckets.get(this.bucketOf(hash));
  }

  add(node: NodeId, hash: number): void {
    this.records.set(node, HASH, hash);
    this.link(node);
    if (++this.count > this.base + this.split) this.addBucket();
  }

  remove(node: NodeId): void {
    const { records } = this;
    const bucket = this.bucketOf(records.get(node, HASH));
    const next = records.get(node, NEXT_IN_BUCKET);
    let before = this.buckets.get(bucket);
    if (before === node) {
      this.buckets.set(bucket, next);
    } else {
      while (records.get(before, NEXT_IN_BUCKET) !== node) before = records.get(before, NEXT_IN_BUCKET);
      records.set(before, NEXT_IN_BUCKET, next);
    }
    this.count--;
  }

  private bucketOf(hash: number): number {
    const bucket = hash & (this.base - 1);
    return bucket < this.split ? hash & (2 * this.base - 1) : bucket;
  }

  private link(node: NodeId): void {
    const bucket = this.bucketOf(this.records.get(node, HASH));
    this.records.set(node, NEXT_IN_BUCKET, this.buckets.get(bucket));
    this.buckets.set(bucket, node);
  }

  private addBucket(): void {
    let node = this.buckets.get(this.split);
    this.buckets.set(this.split, NO_NODE);
    if (++this.split === this.base) {
      this.base *= 2;
      this.split = 0;
    }
    while (node !== NO_NODE) {
      const next = this.records.get(node, NEXT_IN_BUCKET);
      this.link(node);
      node = next;
    }
  }
}
