import { Queue } from "../../../base/queue.ts";
import { makeZxid, type Zxid } from "../../../base/zxid.ts";
import { Code } from "../../../protocol/codes.ts";
import { Reader, Writer } from "../../../protocol/jute.ts";
import type { Span } from "../../../protocol/span.ts";
import { txnCxid } from "../../../protocol/txn-header.ts";
import { type AccessList, OPEN_ACL } from "./acl-table.ts";

const SEGMENTS = 64;
/** A segment is full a little early, so that its last record seldom makes it grow. */
const SEGMENT_SLACK_BYTES = 1024;
const SESSION_BYTES = 8;
const ZXID_AT = 12;

class Segment {
  /** Where its last record starts. */
  lastAt = 0;

  constructor(readonly records: Writer) {}

  get lastZxid(): Zxid {
    return this.records.view.getBigInt64(this.lastAt + 4);
  }
}

/** The newest records of one kind, each under the zxid of its txn, with no object for each. */
export class Ring {
  private readonly full = new Queue<Segment>();
  private readonly segmentBytes: number;
  private fullBytes = 0;
  private last = new Segment(new Writer());

  constructor(
    /** It holds every record of every txn after this one. */
    public afterZxid: Zxid,
    private readonly keptBytes: number,
  ) {
    this.segmentBytes = Math.ceil(keptBytes / SEGMENTS);
  }

  /** Write the record to the result, and then call `end`. */
  begin(txn: Reader): Writer {
    if (this.last.records.length >= this.segmentBytes) this.rotate();
    const { records } = this.last;
    const at = records.reserve(12);
    this.last.lastAt = at;
    records.view.setInt32(at + 4, txn.view.getInt32(txn.offset + ZXID_AT));
    records.view.setInt32(at + 8, txn.view.getInt32(txn.offset + ZXID_AT + 4));
    return records;
  }

  end(): void {
    this.last.records.endSized(this.last.lastAt);
  }

  /** Lends each record of a txn after this one, oldest first, until `visit` returns false. A record starts with its zxid. */
  scan(afterZxid: Zxid, visit: (record: Reader) => boolean): void {
    const record = new Reader();
    let isReached = false;
    for (const segment of [...this.full, this.last]) {
      const { records } = segment;
      if (records.length === 0 || segment.lastZxid <= afterZxid) continue;
      for (let at = 0; at < records.length; ) {
        const start = at + 4;
        at = start + records.view.getInt32(at);
        isReached ||= records.view.getBigInt64(start) > afterZxid;
        if (isReached && !visit(record.point(records, start, at))) return;
      }
    }
  }

  private rotate(): void {
    this.full.push(this.last);
    this.fullBytes += this.last.records.length;
    let oldest: Segment | undefined;
    while (this.fullBytes > this.keptBytes) {
      oldest = this.full.shift() as Segment;
      this.fullBytes -= oldest.records.length;
      if (oldest.lastZxid > this.afterZxid) this.afterZxid = oldest.lastZxid;
    }
    // Fresh memory costs page faults, so the oldest is used again unless a large record has made it grow.
    const capacity = this.segmentBytes + Math.min(this.segmentBytes, SEGMENT_SLACK_BYTES);
    this.last = oldest?.records.bytes.length === capacity ? oldest : new Segment(new Writer(capacity));
    this.last.records.length = 0;
  }
}

/**
 * What a tree's latest txns did, for clients that were away. The txns themselves will not do: one does not hold the
 * whole Stat that it leads to, nor the ACL that its node had. A journal belongs to one tree and goes with it, so it
 * never tells of a txn that was taken back.
 */
export class Journal {
  /** Session i64, cxid, code and the reply's body: of each write whose outcome is kept, and of each resume. */
  readonly results: Ring;
  /** Type, path and the node's ACL, which is left out if it is the open one. */
  readonly events: Ring;
  /** The tree has been served from, so it is exact even where no digest can show that. */
  isTreeExact = false;
  /** For the body of a reply that no client of this server waits for. */
  readonly reply = new Writer();
  /** The zxids between the end of each epoch and the start of the next, both left out. */
  private leaps: { readonly after: Zxid; readonly before: Zxid }[] = [];
  private epoch = -1;

  constructor(afterZxid: Zxid, keptBytes: number) {
    this.results = new Ring(afterZxid, keptBytes);
    this.events = new Ring(afterZxid, keptBytes);
  }

  /** Call it for each txn, with the zxid of the one before. */
  follow(txn: Reader, previousZxid: Zxid): void {
    const epoch = txn.view.getInt32(txn.offset + ZXID_AT);
    if (epoch === this.epoch) return;
    this.epoch = epoch;
    this.leaps = this.leaps.filter(({ before }) => before > this.events.afterZxid);
    this.leaps.push({ after: previousZxid, before: makeZxid(epoch, 0) });
  }

  /** A client that has seen such a zxid has seen a history that a restore or a recovery has since replaced. */
  leapsOver(zxid: Zxid): boolean {
    return this.leaps.some(({ after, before }) => after < zxid && zxid < before);
  }

  /** This txn was applied to a fuzzy or a wrong tree, where its results and events mean nothing. */
  skip(zxid: Zxid): void {
    this.results.afterZxid = this.events.afterZxid = zxid;
  }

  addResult(txn: Reader, code: number, reply: Writer): void {
    const out = this.results.begin(txn).copy(txn, txn.offset, txn.offset + SESSION_BYTES);
    const length = code === Code.Ok ? reply.length : 0;
    out.int(txnCxid(txn)).int(code).int(length).copy(reply, 0, length);
    this.results.end();
  }

  addEvent(txn: Reader, type: number, path: Span, acl: AccessList): void {
    const out = path.write(this.events.begin(txn).int(type));
    if (acl !== OPEN_ACL) acl.write(out);
    this.events.end();
  }
}
