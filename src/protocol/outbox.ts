import type { Stream } from "../base/ports.ts";
import { type Memory, Writer } from "./jute.ts";

/** An idle writer keeps this much, so that small messages need no other buffer. */
const KEPT_BYTES = 1024;
const MAX_SPARE_BYTES = 8 * 1024 ** 2;

/** Empty buffers that all writers share, by the logarithm of their size. */
const spares: Memory[][] = Array.from({ length: 33 }, () => []);
let spareBytes = 0;

/**
 * Gathers bytes until they are passed on, so that all that a turn has to say on a stream costs one write. There are
 * some for each connection, so one holds a large buffer only while it has a use for it.
 */
export class Outbox extends Writer {
  /** The next burst is likely to be like the last. */
  private lastLength = 0;

  flushTo(stream: Stream): void {
    if (this.length === 0) return;
    if (stream.write(this.written())) this.recycle();
    else this.release();
  }

  /** Empties the writer. Views of it are void. */
  recycle(): void {
    const { bytes, view } = this;
    if (bytes.length > KEPT_BYTES) {
      if (spareBytes + bytes.length <= MAX_SPARE_BYTES) {
        spares[sizeClassOf(bytes.length)]?.push({ bytes, view });
        spareBytes += bytes.length;
      }
      this.release();
    }
    this.length = 0;
  }

  override release(): void {
    this.lastLength = Math.min(this.length, MAX_SPARE_BYTES / 32);
    super.release();
  }

  protected override grow(capacity: number): void {
    const sizeClass = sizeClassOf(Math.max(capacity, this.lastLength));
    const spare = spares[sizeClass]?.pop();
    if (spare) spareBytes -= spare.bytes.length;
    if (spare) this.moveTo(spare);
    else super.grow(2 ** sizeClass);
  }
}

function sizeClassOf(bytes: number): number {
  return 32 - Math.clz32(bytes - 1);
}
