import { assert } from "../../base/assert.ts";
import { counterOf, epochOf, makeZxid, type Zxid } from "../../base/zxid.ts";
import { Reader, Writer } from "../../protocol/jute.ts";
import { giveBack, takeSpare } from "../../protocol/spares.ts";
import { txnCounter, txnEpoch, txnZxid } from "../../protocol/txn-header.ts";

const MAX_SEGMENT_BYTES = 256 * 1024;
const SEGMENTS_PER_WINDOW = 8;

/** Length-prefixed txns. It never grows past the capacity that it was made with. */
class Segment extends Writer {
  next: Segment | undefined;
  isRecycled = false;

  constructor(
    capacity: number,
    /** The zxid before its first txn. */
    readonly afterZxid: Zxid,
    /** The bytes of all segments before it. */
    readonly position: number,
  ) {
    super();
    if (capacity > 0) this.moveTo(takeSpare(capacity));
  }

  recycle(): void {
    giveBack(this);
    this.release();
    this.isRecycled = true;
  }
}

/**
 * A place in the window. If its position is passed to `trim`, it keeps all later txns alive, even those that the window
 * has let go. Any other is good only until the next `trim`.
 */
export class Cursor {
  private readonly txn = new Reader();
  private lastEpoch = -1;
  private lastCounter = 0;

  constructor(
    public segment: Segment,
    public offset: number,
  ) {}

  get position(): number {
    return this.segment.position + this.offset;
  }

  /** Sets the last zxid that `next` may return. Comparing halves spares a BigInt for each txn. */
  through(zxid: Zxid): this {
    this.lastEpoch = epochOf(zxid);
    this.lastCounter = counterOf(zxid);
    return this;
  }

  /** Lends the next txn until the next call. */
  next(): Reader | undefined {
    const txn = this.peek();
    if (txn) this.offset = txn.end;
    return txn;
  }

  /** As `next`, for several txns as they lie, each after its length. It takes no more once it has so many bytes. */
  nextBatch(enoughBytes: number): Reader | undefined {
    const first = this.next();
    if (!first) return undefined;
    const start = first.offset - 4;
    while (this.offset < this.segment.length && this.offset - start < enoughBytes && this.next());
    return this.txn.point(this.segment, start, this.offset);
  }

  peek(): Reader | undefined {
    assert(!this.segment.isRecycled, "a cursor was left behind");
    while (this.offset === this.segment.length) {
      if (!this.segment.next) return undefined;
      this.segment = this.segment.next;
      this.offset = 0;
    }
    const start = this.offset + 4;
    const txn = this.txn.point(this.segment, start, start + this.segment.view.getInt32(this.offset));
    const epoch = txnEpoch(txn);
    const isWithin = epoch === this.lastEpoch ? txnCounter(txn) <= this.lastCounter : epoch < this.lastEpoch;
    return isWithin ? txn : undefined;
  }
}

/**
 * The newest txns of the history, with no gap and no object for each. Applying, sending and acknowledging are all
 * cursors on it, so a slow peer needs no queue of its own. Peers are never served from the disk's log, which may
 * have a hole where a snapshot was installed (ZOOKEEPER-2418, 2846).
 */
export class TxnWindow {
  private first: Segment;
  private last: Segment;
  private lastEpoch: number;
  private lastCounter: number;

  constructor(
    baseZxid: Zxid,
    private readonly keptBytes: number,
  ) {
    this.first = new Segment(0, baseZxid, 0);
    this.last = this.first;
    this.lastEpoch = epochOf(baseZxid);
    this.lastCounter = counterOf(baseZxid);
  }

  /** The window holds every txn after this one. */
  get baseZxid(): Zxid {
    return this.first.afterZxid;
  }

  get lastZxid(): Zxid {
    return makeZxid(this.lastEpoch, this.lastCounter);
  }

  get endPosition(): number {
    return this.last.position + this.last.length;
  }

  append(txn: Reader): void {
    const size = 4 + txn.remaining;
    if (this.last.length + size > this.last.bytes.length) {
      const capacity = Math.max(size, Math.min(MAX_SEGMENT_BYTES, Math.ceil(this.keptBytes / SEGMENTS_PER_WINDOW)));
      this.last.next = new Segment(capacity, this.lastZxid, this.endPosition);
      this.last = this.last.next;
    }
    this.last.int(txn.remaining).rest(txn);
    this.lastEpoch = txnEpoch(txn);
    this.lastCounter = txnCounter(txn);
  }

  /**
   * Lets go of old txns beyond the size that is kept, but of none at or after `position`. Their memory is used again,
   * unless the slowest cursor, at `unreadPosition`, still needs it.
   */
  trim(position: number, unreadPosition: number): void {
    const limit = Math.min(position, this.endPosition - this.keptBytes);
    for (let old = this.first; old.next && old.next.position <= limit; old = this.first) {
      this.first = old.next;
      // A cursor stays at the end of a segment until it reads on.
      if (this.first.position < Math.min(position, unreadPosition)) old.recycle();
    }
  }

  cursorAfter(zxid: Zxid): Cursor {
    const cursor = new Cursor(this.segmentOf(zxid), 0).through(zxid);
    while (cursor.next());
    return cursor;
  }

  /** The last zxid of the history that is not above this one. */
  floor(zxid: Zxid): Zxid {
    const segment = this.segmentOf(zxid);
    const cursor = new Cursor(segment, 0).through(zxid);
    let found = segment.afterZxid;
    for (let txn = cursor.next(); txn; txn = cursor.next()) found = txnZxid(txn);
    return found;
  }

  /** Cursors made before this are void. */
  truncate(zxid: Zxid): void {
    const last = this.floor(zxid);
    const { segment, offset } = this.cursorAfter(zxid);
    segment.length = offset;
    segment.next = undefined;
    this.last = segment;
    this.lastEpoch = epochOf(last);
    this.lastCounter = counterOf(last);
  }

  private segmentOf(zxid: Zxid): Segment {
    assert(zxid >= this.baseZxid, "the zxid is older than the window");
    let segment = this.first;
    while (segment.next && segment.next.afterZxid <= zxid) segment = segment.next;
    return segment;
  }
}
