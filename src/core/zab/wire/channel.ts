/** Quorum packets: type i32, zxid i64, a data buffer and a vector of auth ids, with no length in front. */

import type { Stream, StreamHandler } from "../../../base/ports.ts";
import { makeZxid, type Zxid } from "../../../base/zxid.ts";
import { Inbox } from "../../../protocol/inbox.ts";
import { DecodeError, Reader, Writer } from "../../../protocol/jute.ts";
import { Outbox } from "../../../protocol/outbox.ts";
import { type Identity, readIdentity } from "../../../protocol/records.ts";
import { txnCounter, txnEpoch } from "../../../protocol/txn-header.ts";
import type { Features } from "./features.ts";
import { FrameReader, FrameWriter } from "./frames.ts";
import { Packet } from "./packets.ts";
import { seal, unseal } from "./seal.ts";

export const CHANGED_HANDSHAKE = "the handshake changed on its way";

/** What one learner gets in one turn, so that catching it up never holds up the others. */
export const SLICE_BYTES = 256 * 1024;

const HEADER_BYTES = 16;
const NULL = -1;

/** Far above `jute.maxbuffer`, because Java lists all of a session's ephemerals in one txn. */
export function maxPeerPacketBytes(maxClientPacketBytes: number): number {
  return Math.max(64 * 1024 ** 2, 4 * maxClientPacketBytes);
}

export interface ChannelListener {
  /** Input has come: call `next` until it returns false. A DecodeError from here closes the channel. */
  readable(): void;
  drained(): void;
  closed(cause: string): void;
}

/** One end of a link between a leader and a learner. The fields describe the packet that `next` last found. */
export class Channel implements StreamHandler {
  type = 0;
  epoch = 0;
  counter = 0;
  /** Null reads as empty. */
  readonly data = new Reader();
  isOpen = true;
  /** Set whenever something is sent, for its owner to clear. */
  hasSent = false;
  private readonly outbox = new Outbox();
  /** The bytes as they come. Until frames begin these are the packets, and the next field is the same inbox. */
  private readonly wire = new Inbox();
  private inbox = this.wire;
  /** See `offerChecksums`. */
  private checksums: "none" | "offered" | "agreed" = "none";
  private sentFrames: FrameWriter | undefined;
  private receivedFrames: FrameReader | undefined;
  private readonly authIds = new Reader();
  private isReading = false;
  private knownAuthBytes: Buffer = Buffer.alloc(0);
  private knownIdentities: readonly Identity[] = [];

  constructor(
    readonly stream: Stream,
    public limitBytes: number,
    public listener: ChannelListener,
  ) {}

  get zxid(): Zxid {
    return makeZxid(this.epoch, this.counter);
  }

  /** Where packets are gathered until the next flush. Get it once for each packet: it may begin a new frame. */
  get out(): Writer {
    this.sentFrames?.open(this.outbox);
    return this.outbox;
  }

  get isFull(): boolean {
    return this.outbox.length >= SLICE_BYTES;
  }

  /** The bytes after the last packet, for what is not in packets. */
  get raw(): Reader {
    return this.inbox.unread;
  }

  start(alreadyRead: Buffer): void {
    this.stream.attach(this);
    if (alreadyRead.length > 0) this.onData(alreadyRead);
  }

  /**
   * For a member that knows `Features.frames`, before the first packet. The packets of the handshake then have seals,
   * unless the other end's first has none. In each direction all that follows LEADERINFO or ACKEPOCH travels in frames.
   */
  offerChecksums(): void {
    this.checksums = "offered";
  }

  /** The seals and the features that the handshake states must tell the same. */
  expectChecksums({ frames }: Features): void {
    if (frames !== (this.checksums === "agreed")) throw new DecodeError(CHANGED_HANDSHAKE);
  }

  onData(bytes: Buffer): void {
    this.wire.lend(bytes);
    this.read();
  }

  onDrain(): void {
    this.listener.drained();
  }

  onClose(cause: string): void {
    this.isOpen = false;
    this.listener.closed(cause);
  }

  /** Offers the listener whatever is unread. */
  read(): void {
    if (this.isReading) return;
    this.isReading = true;
    try {
      do this.listener.readable();
      while (this.takeFrame());
    } catch (error) {
      if (!(error instanceof DecodeError)) throw error;
      this.destroy();
      this.listener.closed(`bad packet: ${error.message}`);
    }
    this.isReading = false;
    if (!this.isOpen) return;
    if (this.receivedFrames) this.inbox.keep();
    this.wire.keep();
  }

  next(): boolean {
    while (!this.takePacket()) if (!this.takeFrame()) return false;
    if (!this.receivedFrames && this.checksums !== "none") this.checkSeal();
    return true;
  }

  /** A run of requests nearly always has the same ids, and comparing is cheaper than decoding. */
  identities(): readonly Identity[] {
    const { authIds, knownAuthBytes } = this;
    let isKnown = authIds.remaining === knownAuthBytes.length;
    for (let index = 0; isKnown && index < knownAuthBytes.length; index++) {
      isKnown = authIds.bytes[authIds.offset + index] === knownAuthBytes[index];
    }
    if (!isKnown) {
      this.knownAuthBytes = authIds.copyOfRest();
      this.knownIdentities = authIds.vector(readIdentity);
    }
    return this.knownIdentities;
  }

  send(type: number, zxid: Zxid, data: Uint8Array | null = null): void {
    if (this.checksums === "none" || this.sentFrames) this.out.int(type).long(zxid).buffer(data).int(NULL);
    else this.sendSealed(type, zxid, data);
  }

  /** A packet with the txn's zxid and no data. */
  sendAbout(type: number, txn: Reader): void {
    this.out.int(type).int(txnEpoch(txn)).int(txnCounter(txn)).int(NULL).int(NULL);
  }

  sendTxn(type: number, txn: Reader): void {
    this.out.int(type).int(txnEpoch(txn)).int(txnCounter(txn)).int(txn.remaining).rest(txn).int(NULL);
  }

  /** A packet with no zxid. */
  sendBytes(type: number, data: Reader): void {
    this.out.int(type).int(NULL).int(NULL).int(data.remaining).rest(data).int(NULL);
  }

  flush(): void {
    this.sentFrames?.close(this.outbox);
    if (this.outbox.length > 0) this.hasSent = true;
    if (this.isOpen) this.outbox.flushTo(this.stream);
  }

  /** Sends what is gathered first. */
  close(): void {
    this.flush();
    if (this.isOpen) this.stream.close();
    this.isOpen = false;
  }

  destroy(): void {
    this.isOpen = false;
    this.stream.destroy();
  }

  unexpected(when: string): never {
    throw new DecodeError(`a packet of type ${this.type} came ${when}`);
  }

  private takePacket(): boolean {
    const input = this.inbox.unread;
    const { view, offset, end } = input;
    if (!this.isOpen || end - offset < HEADER_BYTES) return false;
    const dataStart = offset + HEADER_BYTES;
    const dataEnd = this.endOfSized(dataStart - 4);
    if (dataEnd + 4 > end) return false;
    let packetEnd = dataEnd + 4;
    for (let strings = 2 * view.getInt32(dataEnd); strings > 0; strings--) {
      if (packetEnd + 4 > end) return false;
      packetEnd = this.endOfSized(packetEnd);
    }
    if (packetEnd > end) return false;
    this.type = view.getInt32(offset);
    this.epoch = view.getInt32(offset + 4);
    this.counter = view.getUint32(offset + 8);
    this.data.point(input, dataStart, dataEnd);
    this.authIds.point(input, dataEnd, packetEnd);
    input.offset = packetEnd;
    return true;
  }

  /** Passes the next frame's body on to be read where it lies, once it is whole and has its checksum. */
  private takeFrame(): boolean {
    if (!this.receivedFrames || !this.isOpen) return false;
    const input = this.wire.unread;
    const start = this.receivedFrames.next(input, this.limitBytes);
    if (start >= 0) this.inbox.lendRange(input, start, input.offset);
    return start >= 0;
  }

  private sendSealed(type: number, zxid: Zxid, data: Uint8Array | null): void {
    const sealed = seal(data ? new Writer().raw(data) : new Writer(), 0, new Writer().int(type).long(zxid).int(NULL));
    this.outbox.int(type).long(zxid).buffer(sealed.written()).int(NULL);
    if (endsHandshake(type)) this.sentFrames = new FrameWriter();
  }

  private checkSeal(): void {
    const envelope = new Writer().int(this.type).long(this.zxid).rest(this.authIds);
    const isSealed = unseal(this.data, envelope, CHANGED_HANDSHAKE);
    if (!isSealed && this.checksums === "agreed") throw new DecodeError(CHANGED_HANDSHAKE);
    this.checksums = isSealed ? "agreed" : "none";
    if (!isSealed || !endsHandshake(this.type)) return;
    this.receivedFrames = new FrameReader();
    this.inbox = new Inbox();
  }

  /** Where the buffer or string whose length stands at `at` ends. */
  private endOfSized(at: number): number {
    const input = this.inbox.unread;
    const length = input.view.getInt32(at);
    const end = at + 4 + Math.max(length, 0);
    if (length < NULL || end - input.offset > this.limitBytes) {
      throw new DecodeError(`a length of ${length} is negative or over the limit of ${this.limitBytes}`);
    }
    return end;
  }
}

function endsHandshake(type: number): boolean {
  return type === Packet.leaderInfo || type === Packet.ackEpoch;
}
