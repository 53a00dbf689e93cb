import { crc32 } from "../../../base/crc32.ts";
import type { Reader, Writer } from "../../../protocol/jute.ts";
import { Span } from "../../../protocol/span.ts";

const UNCOVERED = Span.of("/zookeeper/");

/** ZooKeeper's tree digest: the 64-bit sum of one CRC-32 per node, kept in halves because BigInt is slow. */
export class Digest {
  private high = 0;
  private low = 0;

  constructor(readonly isEnabled: boolean) {}

  get value(): bigint {
    return (BigInt(this.high) << 32n) | BigInt(this.low >>> 0);
  }

  covers(path: Span): boolean {
    return this.isEnabled && !path.startsWith(UNCOVERED);
  }

  /** The first part of a node's CRC. It is stored, so that a change of the Stat alone never reads the data again. */
  contentCrc(path: Span, data: Span): number {
    if (!this.isEnabled) return 0;
    // The root counts as the empty path.
    const pathCrc = path.length > 1 ? crc32(path.view, path.start, path.end) : 0;
    return crc32(data.view, data.start, data.end, pathCrc);
  }

  /** The borrow and the carry are found from the top bits, since an unsigned number may not fit V8's small integers. */
  replace(oldCrc: number, newCrc: number): void {
    const { low } = this;
    const less = (low - oldCrc) | 0;
    const borrow = ((~low & oldCrc) | (~(low ^ oldCrc) & less)) >>> 31;
    const more = (less + newCrc) | 0;
    const carry = ((less & newCrc) | ((less | newCrc) & ~more)) >>> 31;
    this.high = (this.high + carry - borrow) | 0;
    this.low = more;
  }

  copyFrom(other: Digest): void {
    this.high = other.high;
    this.low = other.low;
  }

  write(out: Writer): void {
    out.int(this.high).int(this.low);
  }

  /** Compares with the reader's next long, which stays unread. */
  matches(reader: Reader): boolean {
    return reader.view.getInt32(reader.offset) === this.high && reader.view.getInt32(reader.offset + 4) === this.low;
  }
}
