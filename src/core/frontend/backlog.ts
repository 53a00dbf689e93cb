import { Reader } from "../../protocol/jute.ts";
import { Outbox } from "../../protocol/outbox.ts";

/** Arrival time f64, xid, opcode, the body's length, and the size that counts against the server's limit. */
const HEADER_BYTES = 24;

/** A connection's unanswered requests, oldest first, as bytes: a busy server would otherwise make an object for each. */
export class Backlog {
  count = 0;
  private readonly entries = new Outbox();
  private readonly body = new Reader();
  private head = 0;

  get arrivedMs(): number {
    return this.entries.view.getFloat64(this.head);
  }

  get xid(): number {
    return this.entries.view.getInt32(this.head + 8);
  }

  get op(): number {
    return this.entries.view.getInt32(this.head + 12);
  }

  get weightBytes(): number {
    return this.entries.view.getInt32(this.head + 20);
  }

  push(arrivedMs: number, xid: number, op: number, weightBytes: number, body: Reader | undefined): void {
    const { entries } = this;
    if (this.head > entries.length - this.head) {
      entries.bytes.copyWithin(0, this.head, entries.length);
      entries.length -= this.head;
      this.head = 0;
    }
    const at = entries.reserve(8);
    entries.view.setFloat64(at, arrivedMs);
    entries.int(xid).int(op);
    entries.int(body?.remaining ?? 0).int(weightBytes);
    if (body) entries.rest(body);
    this.count++;
  }

  /** The oldest request's body, lent until the next `push`. */
  peekBody(): Reader {
    const start = this.head + HEADER_BYTES;
    return this.body.point(this.entries, start, start + this.entries.view.getInt32(this.head + 16));
  }

  shift(): void {
    const { entries } = this;
    this.head += HEADER_BYTES + entries.view.getInt32(this.head + 16);
    if (--this.count > 0) return;
    this.head = 0;
    entries.recycle();
    this.body.point(entries, 0, 0);
  }

  *[Symbol.iterator](): Iterator<{ readonly op: number; readonly body: Reader }> {
    const { entries } = this;
    for (let at = this.head; at < entries.length; ) {
      const body = new Reader().point(entries, at + HEADER_BYTES, at + HEADER_BYTES + entries.view.getInt32(at + 16));
      const op = entries.view.getInt32(at + 12);
      at = body.end;
      yield { op, body };
    }
  }
}
