import type { Reader, Writer } from "../../../src/protocol/jute.ts";
import type { Request } from "../../../src/protocol/requests.ts";
import type { Caller } from "./access.ts";

const TAG_MARK = 0x7461_6721;
const TAG_BYTES = 8;

/** A write as its client sent it. */
export interface SentWrite {
  /** Its place among all the writes of the run, in the order sent. */
  readonly tag: number;
  readonly request: Request;
  readonly caller: Caller;
  /** The write before it on the same connection. */
  readonly previous: SentWrite | undefined;
}

/**
 * Tells the clients' writes apart. An xid cannot: clients use it again on each connection, and a server may forward
 * a write under another. So each write ends in a tag, which servers carry to the leader and never read.
 */
export class SentWrites {
  private readonly writes: SentWrite[] = [];

  get nextTag(): number {
    return this.writes.length;
  }

  add(fields: Omit<SentWrite, "tag">): SentWrite {
    const write = { tag: this.writes.length, ...fields };
    this.writes.push(write);
    return write;
  }

  /** Undefined for a request that a server made up, or that the shipped client sent. */
  identify({ view, remaining, end }: Reader): SentWrite | undefined {
    const isTagged = remaining >= TAG_BYTES && view.getInt32(end - TAG_BYTES) === TAG_MARK;
    return isTagged ? this.writes[view.getInt32(end - 4)] : undefined;
  }
}

export function writeTag(out: Writer, { tag }: SentWrite): void {
  out.int(TAG_MARK).int(tag);
}
