import { DecodeError, type Memory, Reader, viewOf, type Writer } from "./jute.ts";
import { pathProblem } from "./paths.ts";

export const SLASH = 0x2f;
const DOT = 0x2e;
const NOTHING: Memory = new Reader();

/** A path or a value where it lies, so that the hot paths make no string or buffer. Owners keep one and aim it anew. */
export class Span implements Memory {
  bytes = NOTHING.bytes;
  view = NOTHING.view;
  start = 0;
  end = 0;
  /** Null is empty, except that clients get it back as null. */
  isNull = false;

  static of(text: string): Span {
    const bytes = Buffer.from(text);
    return new Span().point({ bytes, view: viewOf(bytes) }, 0, bytes.length);
  }

  get length(): number {
    return this.end - this.start;
  }

  /** As jute writes it: -1 for null. */
  get encodedLength(): number {
    return this.isNull ? -1 : this.end - this.start;
  }

  point(memory: Memory, start: number, end: number): this {
    // Storing a reference costs more than comparing it, and it is mostly the same.
    if (this.view !== memory.view) {
      this.bytes = memory.bytes;
      this.view = memory.view;
    }
    this.start = start;
    this.end = end;
    this.isNull = false;
    return this;
  }

  /** Aims at the reader's next string or buffer, and steps over it. */
  read(reader: Reader): this {
    const length = reader.length();
    this.point(reader, reader.skip(Math.max(length, 0)), reader.offset);
    this.isNull = length < 0;
    return this;
  }

  /** Aims at the reader's next ACL, which is a vector, and steps over it. */
  readAcl(reader: Reader): this {
    const start = reader.offset;
    for (let left = reader.length(); left > 0; left--) {
      reader.skip(4);
      this.read(reader).read(reader);
    }
    return this.point(reader, start, reader.offset);
  }

  write(out: Writer): Writer {
    return out.int(this.encodedLength).copy(this, this.start, this.end);
  }

  /** Where the parent's path ends, or -1. */
  lastSlash(): number {
    const { bytes, start } = this;
    for (let at = this.end - 1; at >= start; at--) if (bytes[at] === SLASH) return at;
    return -1;
  }

  /** As `lastSlash`, for a node that a txn creates or deletes. Throws DecodeError unless it has a parent and a name. */
  endOfParent(): number {
    const slash = this.lastSlash();
    if (slash >= 0 && slash !== this.end - 1 && slash !== this.start + 1) return slash;
    throw new DecodeError(`a txn has the invalid path ${JSON.stringify(this.toString())}`);
  }

  hasNul(): boolean {
    const { bytes, end } = this;
    for (let at = this.start; at < end; at++) if (bytes[at] === 0) return true;
    return false;
  }

  /** Whether this begins with all of `prefix`. */
  startsWith(prefix: Span): boolean {
    return prefix.length <= this.length && isSameBytes(this, this.start, prefix, prefix.start, prefix.length);
  }

  equals(other: Span): boolean {
    return other.length === this.length && this.startsWith(other);
  }

  /** Plain ASCII paths pass here. Anything unusual goes to the full rules. */
  isValidPath(): boolean {
    const { bytes, start, end } = this;
    let isPlain = end > start && bytes[start] === SLASH;
    let previous = SLASH;
    for (let at = start + 1; isPlain && at < end; at++) {
      const byte = bytes[at] as number;
      isPlain = byte >= 0x20 && byte < 0x7f && !(previous === SLASH && (byte === SLASH || byte === DOT));
      previous = byte;
    }
    return (isPlain && previous !== SLASH) || pathProblem(this.toString()) === undefined;
  }

  toString(): string {
    return this.bytes.toString(undefined, this.start, this.end);
  }
}

export function isSameBytes(a: Memory, atA: number, b: Memory, atB: number, count: number): boolean {
  const first = a.view;
  const second = b.view;
  let done = 0;
  for (; done + 4 <= count; done += 4) {
    if (first.getInt32(atA + done, true) !== second.getInt32(atB + done, true)) return false;
  }
  for (; done < count; done++) if (first.getUint8(atA + done) !== second.getUint8(atB + done)) return false;
  return true;
}
