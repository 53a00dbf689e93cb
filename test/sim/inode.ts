import type { SimRandom } from "./random.ts";

type Change = { readonly size: number } | { readonly position: number; readonly bytes: Buffer; readonly count: number };

const ZEROS = Buffer.alloc(65_536);

/** The bytes up to the last one that is not zero. */
function withoutTrailingZeros(bytes: Buffer): Buffer {
  let end = bytes.length;
  for (let step = ZEROS.length; step >= 256; step /= 16) {
    while (end >= step && bytes[end - 1] === 0 && ZEROS.compare(bytes, end - step, end, 0, step) === 0) end -= step;
  }
  while (end > 0 && bytes[end - 1] === 0) end--;
  return bytes.subarray(0, end);
}

/** A file's bytes. Zeros at the end are only counted, so preallocation costs no memory. */
class Image {
  size = 0;
  private bytes = Buffer.alloc(0);

  read(into: Buffer, position: number): number {
    const count = Math.max(0, Math.min(into.length, this.size - position));
    const stored = position < this.bytes.length ? this.bytes.copy(into, 0, position, position + count) : 0;
    into.fill(0, stored, count);
    return count;
  }

  apply(change: Change): void {
    if ("size" in change) {
      if (change.size < this.bytes.length) this.bytes.fill(0, change.size);
      this.size = change.size;
      return;
    }
    const { position, bytes, count } = change;
    const end = position + bytes.length;
    if (bytes.length > 0) {
      if (end > this.bytes.length) this.bytes = Buffer.concat([this.bytes], Math.max(end, 2 * this.bytes.length));
      this.bytes.set(bytes, position);
    }
    const zerosEnd = Math.min(position + count, this.bytes.length);
    if (end < zerosEnd) this.bytes.fill(0, end, zerosEnd);
    if (count > 0) this.size = Math.max(this.size, position + count);
  }

  copy(): Image {
    const copy = new Image();
    copy.size = this.size;
    copy.bytes = Buffer.from(this.bytes);
    return copy;
  }
}

/** A file as the page cache has it, as the platter has it, and the changes that lie between the two. */
export class Inode {
  private cached = new Image();
  private readonly durable = new Image();
  private unsynced: Change[] = [];
  /** How many changes the file has had. */
  changeCount = 0;

  get size(): number {
    return this.cached.size;
  }

  read(into: Buffer, position: number): number {
    return this.cached.read(into, position);
  }

  write(bytes: Buffer, position: number): void {
    this.change({ position, bytes: Buffer.from(withoutTrailingZeros(bytes)), count: bytes.length });
  }

  truncate(size: number): void {
    this.change({ size });
  }

  /** Makes the file durable as it was when `changeCount` had the given value. */
  sync(changeCount = this.changeCount): void {
    const count = this.unsynced.length - (this.changeCount - changeCount);
    for (const change of this.unsynced.splice(0, count)) this.durable.apply(change);
  }

  /** Keeps some prefix of the unsynced changes, the last one perhaps torn; none at all without `random`. */
  loseUnsynced(random: SimRandom | undefined): void {
    if (this.unsynced.length === 0) return;
    if (random) {
      const kept = random.between(0, this.unsynced.length);
      for (const change of this.unsynced.slice(0, kept)) this.durable.apply(change);
      const torn = this.unsynced[kept];
      if (torn && "bytes" in torn && random.chance(0.5)) {
        const count = random.between(0, torn.count);
        this.durable.apply({ position: torn.position, bytes: torn.bytes.subarray(0, count), count });
      }
    }
    this.unsynced = [];
    this.cached = this.durable.copy();
  }

  private change(change: Change): void {
    this.cached.apply(change);
    this.unsynced.push(change);
    this.changeCount++;
  }
}
