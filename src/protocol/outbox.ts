import type { Stream } from "../base/ports.ts";
import { Writer } from "./jute.ts";

/** A buffer that one large message has swollen past this is not kept for reuse. */
const MAX_KEPT_BYTES = 1024 * 1024;

/** Gathers all that a turn has to say on a stream, so that it costs one write. */
export class Outbox extends Writer {
  flushTo(stream: Stream): void {
    if (this.length === 0) return;
    if (stream.write(this.written()) && this.bytes.length <= MAX_KEPT_BYTES) this.length = 0;
    else this.release();
  }
}
