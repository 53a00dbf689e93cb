import type { Stream } from "../base/ports.ts";
import { type Memory, Writer } from "./jute.ts";
import { giveBack, MAX_SPARE_BYTES, takeSpare } from "./spares.ts";

/** An idle writer keeps this much, so that small messages need no other buffer. */
const KEPT_BYTES = 1024;

/**
 * Gathers bytes until they are passed on, so that all that a turn has to say on a stream costs one write. There are
 * some for each connection, so one holds a large buffer only while it has a use for it.
 */
export class Outbox extends Writer {
  /** The next burst is likely to be like the last. */
  private lastLength = 0;
  /** The last buffer that the stream has kept. It is used again once all has left. */
  private lent: Memory | undefined;

  flushTo(stream: Stream): void {
    if (this.lent && stream.unsentBytes === 0) {
      giveBack(this.lent);
      this.lent = undefined;
    }
    if (this.length === 0) return;
    if (stream.write(this.written())) {
      this.recycle();
    } else {
      this.lent = { bytes: this.bytes, view: this.view };
      this.release();
    }
  }

  /** Empties the writer. Views of it are void. */
  recycle(): void {
    if (this.bytes.length > KEPT_BYTES) {
      giveBack(this);
      this.release();
    }
    this.length = 0;
  }

  override release(): void {
    this.lastLength = Math.min(this.length, MAX_SPARE_BYTES / 32);
    super.release();
  }

  protected override grow(capacity: number): void {
    const { bytes, view } = this;
    this.moveTo(takeSpare(Math.max(capacity, this.lastLength)));
    giveBack({ bytes, view });
  }
}
