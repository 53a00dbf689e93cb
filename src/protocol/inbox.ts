import { DecodeError, type Memory, Reader, viewOf } from "./jute.ts";
import { Outbox } from "./outbox.ts";

/** A frame declares more bytes than the limit allows. */
export class FrameTooLargeError extends DecodeError {
  override readonly name = "FrameTooLargeError";

  constructor(
    readonly frameBytes: number,
    limitBytes: number,
  ) {
    super(`a packet of ${frameBytes} bytes is over the limit of ${limitBytes}`);
  }
}

/**
 * Joins the chunks of a stream so that a parser can stop at any byte. Call `lend` with a chunk, read from `unread`,
 * and call `keep` before the chunk's loan ends. Only what is left over gets copied.
 */
export class Inbox {
  readonly unread = new Reader();
  private readonly kept = new Outbox();
  private readonly frame = new Reader();

  lend(chunk: Buffer): void {
    this.lendRange({ bytes: chunk, view: viewOf(chunk) }, 0, chunk.length);
  }

  lendRange(memory: Memory, start: number, end: number): void {
    const { unread, kept } = this;
    if (unread.remaining === 0) {
      unread.point(memory, start, end);
      return;
    }
    this.keep();
    if (unread.offset > unread.remaining) {
      kept.bytes.copyWithin(0, unread.offset, unread.end);
      kept.length = unread.remaining;
      unread.offset = 0;
    }
    kept.copy(memory, start, end);
    unread.point(kept, unread.offset, kept.length);
  }

  keep(): void {
    const { unread, kept } = this;
    if (unread.remaining > 0 && unread.bytes === kept.bytes) return;
    kept.recycle();
    if (unread.remaining > 0) kept.rest(unread);
    unread.point(kept, 0, kept.length);
    this.frame.point(kept, 0, 0);
  }

  /** The body of the next length-prefixed frame once it is whole, valid until the next call of any method. */
  nextFrame(limitBytes: number): Reader | undefined {
    const { unread } = this;
    if (unread.remaining < 4) return undefined;
    const length = unread.view.getInt32(unread.offset);
    if (length < 0) throw new DecodeError(`a packet has the negative length ${length}`);
    if (length > limitBytes) throw new FrameTooLargeError(length, limitBytes);
    if (unread.remaining - 4 < length) return undefined;
    return this.frame.point(unread, unread.skip(4 + length) + 4, unread.offset);
  }
}
