import { crc32 } from "../../../base/crc32.ts";
import type { Reader, Writer } from "../../../protocol/jute.ts";
import { Span } from "../../../protocol/span.ts";

const UNCOVERED = Span.of("/zookeeper/");
const HALF = 2 ** 32;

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

  replace(oldCrc: number, newCrc: number): void {
    const low = (this.low >>> 0) - (oldCrc >>> 0) + (newCrc >>> 0);
    this.high = (this.high + (low < 0 ? -1 : low >= HALF ? 1 : 0)) | 0;
    this.low = low | 0;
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
