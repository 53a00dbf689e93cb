/** Jute, ZooKeeper's encoding for both wire and disk: big-endian numbers, and a length before all else, -1 for null. */

/** The bytes are not what the format allows. */
export class DecodeError extends Error {
  override readonly name: string = "DecodeError";
}

/** The bytes end too soon. A parser of an unframed stream takes this to mean "wait for more". */
export class TruncatedError extends DecodeError {
  override readonly name = "TruncatedError";
}

/** A buffer with a view of the same range, because a DataView is the quickest way to numbers and slow to make. */
export interface Memory {
  readonly bytes: Buffer;
  readonly view: DataView;
}

const NO_BYTES: Buffer = Buffer.alloc(0);
const NO_VIEW = viewOf(NO_BYTES);

/** Below this a loop beats the fixed cost of making a subarray for `set`. */
const SHORT_COPY_BYTES = 128;

export function viewOf(bytes: Buffer): DataView {
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.byteLength);
}

/** The ranges must not overlap. */
export function copyBytes(from: Memory, start: number, to: Memory, at: number, count: number): void {
  const source = from.view;
  if (count > SHORT_COPY_BYTES) {
    // A Buffer's `buffer` is a call into the runtime, and a DataView's is not.
    to.bytes.set(new Uint8Array(source.buffer, source.byteOffset + start, count), at);
    return;
  }
  const target = to.view;
  let done = 0;
  // V8 checks both views anew on each round of a loop.
  for (; done + 16 <= count; done += 16) {
    target.setInt32(at + done, source.getInt32(start + done, true), true);
    target.setInt32(at + done + 4, source.getInt32(start + done + 4, true), true);
    target.setInt32(at + done + 8, source.getInt32(start + done + 8, true), true);
    target.setInt32(at + done + 12, source.getInt32(start + done + 12, true), true);
  }
  for (; done + 4 <= count; done += 4) target.setInt32(at + done, source.getInt32(start + done, true), true);
  for (; done < count; done++) target.setUint8(at + done, source.getUint8(start + done));
}

/** A cursor over a range of bytes that it does not own. Hot paths keep one and `point` it at each message. */
export class Reader implements Memory {
  bytes: Buffer = NO_BYTES;
  view: DataView = NO_VIEW;
  offset = 0;
  end = 0;

  constructor(bytes?: Buffer) {
    if (bytes) this.point({ bytes, view: viewOf(bytes) }, 0, bytes.length);
  }

  get remaining(): number {
    return this.end - this.offset;
  }

  point(memory: Memory, start: number, end: number): this {
    this.bytes = memory.bytes;
    this.view = memory.view;
    this.offset = start;
    this.end = end;
    return this;
  }

  /** Steps over `count` bytes and returns where they start. */
  skip(count: number): number {
    const start = this.offset;
    if (count > this.end - start) throw new TruncatedError(`${count} bytes are needed and ${this.remaining} are left`);
    this.offset = start + count;
    return start;
  }

  boolean(): boolean {
    return this.view.getUint8(this.skip(1)) !== 0;
  }

  int(): number {
    return this.view.getInt32(this.skip(4));
  }

  long(): bigint {
    return this.view.getBigInt64(this.skip(8));
  }

  /** A long that fits a number, such as a time. */
  longNumber(): number {
    const at = this.skip(8);
    return this.view.getInt32(at) * 2 ** 32 + this.view.getUint32(at + 4);
  }

  /** The length of a buffer, string or vector: -1 for null. */
  length(): number {
    const length = this.int();
    if (length < -1) throw new DecodeError(`a length is negative: ${length}`);
    return length;
  }

  /** A view of the reader's bytes, not a copy. */
  buffer(): Buffer | null {
    const length = this.length();
    return length < 0 ? null : this.bytes.subarray(this.skip(length), this.offset);
  }

  nullableString(): string | null {
    const length = this.length();
    return length < 0 ? null : this.bytes.toString(undefined, this.skip(length), this.offset);
  }

  /** Null reads as empty: some clients send one for the other. */
  string(): string {
    return this.nullableString() ?? "";
  }

  /** Null reads as empty. The array grows as items are read, so a false count allocates nothing. */
  vector<T>(readItem: (reader: Reader) => T): T[] {
    const items: T[] = [];
    for (let left = this.length(); left > 0; left--) items.push(readItem(this));
    return items;
  }

  /** A copy of what is left, which stays unread. */
  copyOfRest(): Buffer {
    return Buffer.from(this.bytes.subarray(this.offset, this.end));
  }
}

/**
 * A growing buffer. Set `length` back to discard what was written.
 * Keep its subclasses few: V8 inlines a property for four shapes at most, and a fifth slows every request.
 */
export class Writer implements Memory {
  bytes: Buffer = NO_BYTES;
  view: DataView = NO_VIEW;
  length = 0;

  constructor(capacity = 0) {
    if (capacity > 0) this.grow(capacity);
  }

  /** Makes room for `count` bytes and returns where they start. It may replace `bytes` and `view`. */
  reserve(count: number): number {
    const start = this.length;
    if (start + count > this.bytes.length) this.grow(Math.max(start + count, 2 * this.bytes.length, 128));
    this.length = start + count;
    return start;
  }

  boolean(value: boolean): this {
    const at = this.reserve(1);
    this.view.setUint8(at, value ? 1 : 0);
    return this;
  }

  int(value: number): this {
    const at = this.reserve(4);
    this.view.setInt32(at, value);
    return this;
  }

  long(value: bigint): this {
    const at = this.reserve(8);
    this.view.setBigInt64(at, value);
    return this;
  }

  longNumber(value: number): this {
    return this.int(Math.floor(value / 2 ** 32)).int(value >>> 0);
  }

  buffer(value: Uint8Array | null): this {
    return value === null ? this.int(-1) : this.int(value.length).raw(value);
  }

  string(value: string | null): this {
    if (value === null) return this.int(-1);
    const start = this.beginSized();
    const at = this.reserve(value.length);
    // Paths are short and nearly always ASCII, where a loop beats a call into the runtime.
    for (let index = 0; index < value.length; index++) {
      const code = value.charCodeAt(index);
      if (code > 0x7f) {
        this.length = at;
        return this.raw(Buffer.from(value)).endSized(start);
      }
      this.bytes[at + index] = code;
    }
    return this.endSized(start);
  }

  vector<T>(items: readonly T[], writeItem: (writer: Writer, item: T) => unknown): this {
    this.int(items.length);
    for (const item of items) writeItem(this, item);
    return this;
  }

  raw(value: Uint8Array): this {
    const at = this.reserve(value.length);
    this.bytes.set(value, at);
    return this;
  }

  copy(from: Memory, start: number, end: number): this {
    copyBytes(from, start, this, this.reserve(end - start), end - start);
    return this;
  }

  /** Appends what the reader has left, which stays unread. */
  rest(reader: Reader): this {
    return this.copy(reader, reader.offset, reader.end);
  }

  /** Leaves room for the length of what follows; pass the result to `endSized`. */
  beginSized(): number {
    return this.reserve(4);
  }

  endSized(start: number): this {
    this.view.setInt32(start, this.length - start - 4);
    return this;
  }

  /** A view of what was written, valid until the next write. */
  written(): Buffer {
    return this.bytes.subarray(0, this.length);
  }

  /** Empties the writer and lets go of its memory, so views of it stay valid. */
  release(): void {
    this.bytes = NO_BYTES;
    this.view = NO_VIEW;
    this.length = 0;
  }

  protected grow(capacity: number): void {
    const bytes = Buffer.allocUnsafe(capacity);
    this.moveTo({ bytes, view: viewOf(bytes) });
  }

  protected moveTo({ bytes, view }: Memory): void {
    if (this.length > 0) bytes.set(this.written());
    this.bytes = bytes;
    this.view = view;
  }
}
