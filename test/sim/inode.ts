import type { SimRandom } from "./random.ts";

/** Zeros follow `bytes`, up to `count`. */
type Write = { readonly position: number; readonly bytes: Buffer; readonly count: number };
type Change = Write | { readonly size: number };

const SECTOR_BYTES = 512;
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

/** A write as one write for each sector that it touches. */
function* bySector({ position, bytes, count }: Write): Generator<[sector: number, part: Write]> {
  for (let start = 0; start < count; ) {
    const sector = Math.floor((position + start) / SECTOR_BYTES);
    const end = Math.min(count, (sector + 1) * SECTOR_BYTES - position);
    yield [sector, { position: position + start, bytes: bytes.subarray(start, end), count: end - start }];
    start = end;
  }
}

/** A file's bytes. Zeros at the end are only counted, so preallocation costs no memory. */
class Image {
  size = 0;
  bytes = Buffer.alloc(0);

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

  /** Where the zeros at the end begin. */
  get dataBytes(): number {
    return withoutTrailingZeros(this.bytes).length;
  }

  flip(position: number, bit: number): void {
    this.bytes.writeUint8(this.bytes.readUint8(position) ^ (1 << bit), position);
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
  private hasLostWrites = false;
  /** How many changes the file has had. */
  changeCount = 0;
  /** What it takes of the disk. A file that was extended has a hole at its end, which takes nothing. */
  usedBytes = 0;

  get size(): number {
    return this.cached.size;
  }

  /** What a power cut would surely leave, with any number of zeros at the end. Lent until the next change. */
  get durableBytes(): Buffer {
    return this.durable.bytes;
  }

  get isSynced(): boolean {
    return this.unsynced.length === 0 && !this.hasLostWrites;
  }

  read(into: Buffer, position: number): number {
    return this.cached.read(into, position);
  }

  write(bytes: Buffer, position: number): void {
    this.change({ position, bytes: Buffer.from(withoutTrailingZeros(bytes)), count: bytes.length });
    this.usedBytes = Math.max(this.usedBytes, position + bytes.length);
    if (this.hasLostWrites && bytes.length > 0) this.dirtyRestOfSector(position + bytes.length);
  }

  truncate(size: number): void {
    this.change({ size });
    this.usedBytes = Math.min(this.usedBytes, size);
  }

  /** Makes the file durable as it was when `changeCount` had the given value. */
  sync(changeCount = this.changeCount): void {
    const count = this.unsynced.length - (this.changeCount - changeCount);
    for (const change of this.unsynced.splice(0, Math.max(0, count))) this.durable.apply(change);
  }

  /** Keeps some sectors of the unsynced changes; none at all without `random`. */
  losePower(random: SimRandom | undefined): void {
    if (this.isSynced) return;
    if (random) this.keepSomeSectors(random);
    this.unsynced = [];
    this.hasLostWrites = false;
    this.cached = this.durable.copy();
  }

  /** As on Linux: pages that could not be written stay in the cache, marked clean, so no later sync writes them. */
  failSync(random: SimRandom): void {
    this.keepSomeSectors(random);
    this.hasLostWrites ||= this.unsynced.some((change) => !("size" in change));
    this.unsynced = [{ size: this.size }];
  }

  /** Flips a bit of what is durable, if there is any. Rot takes time, in which the kernel writes back the rest. */
  rot(random: SimRandom): boolean {
    const { dataBytes } = this.durable;
    this.sync();
    const end = Math.min(dataBytes, this.durable.dataBytes);
    if (end === 0) return false;
    this.durable.flip(random.between(0, end - 1), random.between(0, 7));
    this.hasLostWrites = false;
    this.cached = this.durable.copy();
    return true;
  }

  /** A sector goes to the disk as the cache has it. That shows only where a failed sync has left the two apart. */
  private dirtyRestOfSector(position: number): void {
    const rest = Buffer.alloc((SECTOR_BYTES - (position % SECTOR_BYTES)) % SECTOR_BYTES);
    const count = this.cached.read(rest, position);
    const last = this.unsynced.at(-1) as Write;
    const bytes = Buffer.concat([last.bytes, Buffer.alloc(last.count - last.bytes.length), rest.subarray(0, count)]);
    this.unsynced[this.unsynced.length - 1] = { ...last, bytes, count: bytes.length };
  }

  /** Each sector is left as it was at some moment of its own. */
  private keepSomeSectors(random: SimRandom): void {
    const lossChance = random.pick([0.1, 0.3, 0.6]);
    const stale = new Set<number>();
    for (const change of this.unsynced) {
      if (!("size" in change)) {
        for (const [sector, part] of bySector(change)) {
          if (random.chance(lossChance)) stale.add(sector);
          if (!stale.has(sector)) this.durable.apply(part);
        }
      } else if (!random.chance(lossChance)) {
        this.durable.apply(change);
      } else if (change.size < this.durable.size) {
        // What is written after a cut goes to new blocks, which the uncut file does not have.
        return;
      }
    }
  }

  private change(change: Change): void {
    this.cached.apply(change);
    this.unsynced.push(change);
    this.changeCount++;
  }
}
