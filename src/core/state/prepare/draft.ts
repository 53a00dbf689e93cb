import type { SessionId, Zxid } from "../../../base/zxid.ts";
import { Writer } from "../../../protocol/jute.ts";
import type { Identity } from "../../../protocol/records.ts";
import { TXN_HEADER_BYTES } from "../../../protocol/txn-header.ts";
import { javaBufferLimit, TXN_DIGEST_BYTES } from "../../../protocol/txns.ts";
import type { Write } from "../../../protocol/write.ts";
import type { Header } from "../tree/stat.ts";

/** For what a quorum packet puts around a txn. */
const ENVELOPE_BYTES = 64;

/** The txn being written. One is reused for every write. */
export class Draft implements Header {
  out = new Writer();
  offset = 0;
  sessionId: SessionId = 0n;
  identities: readonly Identity[] = [];
  zxid: Zxid = 0n;
  timeMs = 0;

  constructor(public maxPacketBytes: number) {}

  get view(): DataView {
    return this.out.view;
  }

  /** A txn can outgrow its request, and one that a Java peer cannot read would stop it for good (ZOOKEEPER-3496). */
  get isTooLarge(): boolean {
    return this.out.length - this.offset > javaBufferLimit(this.maxPacketBytes) - ENVELOPE_BYTES - TXN_DIGEST_BYTES;
  }

  begin(write: Write, zxid: Zxid, timeMs: number, out: Writer): void {
    this.out = out;
    this.offset = out.length;
    this.sessionId = write.sessionId;
    this.identities = write.identities;
    this.zxid = zxid;
    this.timeMs = timeMs;
    out.long(write.sessionId).int(write.cxid).long(zxid).longNumber(timeMs).int(write.op);
  }

  /** Discards the body, and gives the txn another type. */
  restartAs(op: number): Writer {
    this.out.length = this.offset + TXN_HEADER_BYTES - 4;
    return this.out.int(op);
  }
}
