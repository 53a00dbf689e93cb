import type { LogFields, Ports, Stream, StreamHandler } from "../../base/ports.ts";
import type { SessionId } from "../../base/zxid.ts";
import { type ConnectRequest, readConnectRequest } from "../../protocol/handshake.ts";
import { FrameTooLargeError, Inbox } from "../../protocol/inbox.ts";
import { DecodeError, type Reader } from "../../protocol/jute.ts";
import { Outbox } from "../../protocol/outbox.ts";
import type { Config } from "../config/config.ts";
import type { ClosingSockets } from "./closing-sockets.ts";
import type { ClientLimits } from "./limits.ts";
import { type ClientStats, ConnectionTraffic } from "./stats.ts";

/** Output is written at the end of the turn, or at once when there is this much, so that many can share one buffer. */
const SEND_AT_ONCE_BYTES = 256 * 1024;

/** Pausing a socket costs two system calls, so a little input may pile up first. */
const MAX_STALLED_INPUT_BYTES = 64 * 1024;

const MAX_HANDSHAKE_BYTES = 4096;
const WORD = /^[a-z]{4}$/;

/** A four-letter word and the stream to answer it on. */
export interface WordCall {
  readonly word: string;
  /** What came in the same packet. */
  readonly rest: Buffer;
  readonly stream: Stream;
  /** Closes once what was written has left. A call that stands idle for the handshake's time is closed anyway. */
  end(): void;
}

/** Returns the handler for the stream's later data and events. */
export type WordHandler = (call: WordCall) => Partial<StreamHandler> | undefined;

/** Hears a connection's first bytes, which are a handshake or a four-letter word. */
export interface Greeter {
  /** Sets the connection's `session`, or closes it. */
  admit(connection: Connection, request: ConnectRequest): void;
  readonly answerWord: WordHandler;
}

/** The session, as its connection sees it. A run is the requests that came together, and share one look at the clock. */
export interface RequestHandler {
  readonly sessionId: SessionId;
  readonly timeoutMs: number;
  readonly isOpen: boolean;
  readonly outstanding: number;
  readonly waitingBytes: number;
  readonly isHeldUp: boolean;
  beginRun(nowMs: number): void;
  /** False if the request must wait. The connection offers it again once something has changed. */
  take(frame: Reader): boolean;
  endRun(): void;
  /** The client has been heard from. */
  touch(): void;
  /** The connection has closed. */
  detach(): void;
}

export interface ConnectionOwner {
  readonly config: Config;
  readonly ports: Pick<Ports, "clock">;
  readonly stats: ClientStats;
  readonly limits: ClientLimits;
  readonly closingSockets: ClosingSockets;
  /** No reply or event may leave. */
  readonly isCorked: boolean;
  endWhenUncorked(connection: Connection): void;
  charge(connection: Connection, bytes: number): void;
  markDirty(connection: Connection): void;
  remove(connection: Connection): void;
  warn(message: string, connection: Connection, fields: LogFields): void;
}

/** One stream on the client port: its framing, its flow control and its end. */
export class Connection implements StreamHandler {
  readonly out = new Outbox();
  readonly openedAtMs: number;
  traffic = new ConnectionTraffic();
  session: RequestHandler | undefined;
  isClosed = false;
  lastActiveMs: number;
  /** Its share of the server's budget. */
  heldBytes = 0;
  /** It is in the list to be flushed at the end of the turn. */
  private isDirty = false;
  private readonly inbox = new Inbox();
  private wordCall: Partial<StreamHandler> | undefined;
  private isStalled = false;
  private isPaused = false;
  private unsentBytes = 0;

  constructor(
    readonly stream: Stream,
    readonly isSecure: boolean,
    private readonly owner: ConnectionOwner,
    private readonly greeter: Greeter,
  ) {
    this.openedAtMs = owner.ports.clock.wallMs();
    this.lastActiveMs = owner.ports.clock.monotonicMs();
  }

  get isCongested(): boolean {
    return this.out.length + this.unsentBytes > this.owner.limits.congestedBytes;
  }

  /** When the connection is closed if it stays silent, by the monotonic clock. */
  get idleDeadlineMs(): number {
    const { tickMs, handshakeTimeoutMs } = this.owner.config;
    return this.lastActiveMs + (this.session?.isOpen ? this.session.timeoutMs + 2 * tickMs : handshakeTimeoutMs);
  }

  onData(bytes: Buffer): void {
    this.owner.stats.counters.bytesReceived += bytes.length;
    if (this.wordCall) {
      this.wordCall.onData?.(bytes);
      return;
    }
    if (this.isClosed) return;
    this.inbox.lend(bytes);
    this.consume();
    // A client whose requests are kept waiting is not silent, so it is not timed out.
    if (this.isStalled && !this.isClosed) this.session?.touch();
  }

  onDrain(): void {
    this.unsentBytes = 0;
    if (!this.wordCall) {
      this.markDirty();
      return;
    }
    this.lastActiveMs = this.owner.ports.clock.monotonicMs();
    this.wordCall.onDrain?.();
  }

  onClose(): void {
    if (!this.isClosed && !this.wordCall) this.owner.stats.counters.dropped++;
    this.abort();
  }

  /** Asks for the connection to be resumed and flushed when the turn ends. */
  markDirty(): void {
    if (!this.isDirty) this.owner.markDirty(this);
    this.isDirty = true;
  }

  /** A whole packet has been added to `out`. */
  countSent(): void {
    this.traffic.sent++;
    this.owner.stats.traffic.sent++;
    this.markDirty();
  }

  warn(message: string, fields: LogFields): void {
    this.owner.warn(message, this, fields);
  }

  /** Brings the server's budget up to date, which may drop this connection or others. */
  account(): void {
    if (this.isClosed) return;
    if (this.out.length >= SEND_AT_ONCE_BYTES) this.send();
    const before = this.heldBytes;
    const inputBytes = this.inbox.unread.remaining + (this.session?.waitingBytes ?? 0);
    this.heldBytes = this.out.length + this.unsentBytes + inputBytes;
    this.owner.charge(this, this.heldBytes - before);
  }

  flush(): void {
    this.isDirty = false;
    if (!this.isClosed) this.send();
    this.account();
  }

  /** Goes on with the requests that were waiting. */
  resume(): void {
    if (!this.isClosed && (this.isStalled || this.session?.isHeldUp)) this.consume();
  }

  /** Output that is ready is sent first. Corked output is sent once it is uncorked, unless it is discarded. */
  close(discardsCorked = false): void {
    if (this.isClosed) return;
    if (this.owner.isCorked && this.out.length > 0 && !discardsCorked) this.owner.endWhenUncorked(this);
    else this.endStream();
    this.forget();
  }

  endStream(): void {
    this.send();
    this.stream.close();
    if (this.session) this.owner.closingSockets.add(this.stream);
  }

  abort(): void {
    if (this.isClosed) return;
    this.stream.destroy();
    this.forget();
  }

  refuse(error: unknown): void {
    if (!(error instanceof DecodeError)) throw error;
    const { owner } = this;
    owner.stats.counters.malformed++;
    if (error instanceof FrameTooLargeError && this.session) {
      const fields = { bytes: error.frameBytes, "jute.maxbuffer": owner.config.maxPacketBytes };
      this.warn("Closed a connection whose request is over the limit", fields);
    } else {
      this.warn("Closed a connection that sent a malformed packet", { cause: error.message });
    }
    this.close();
  }

  private send(): void {
    if (this.owner.isCorked) return;
    this.owner.stats.counters.bytesSent += this.out.length;
    this.out.flushTo(this.stream);
    this.unsentBytes = this.stream.unsentBytes;
  }

  private forget(): void {
    this.isClosed = true;
    this.owner.remove(this);
    this.session?.detach();
    this.wordCall?.onClose?.("closed");
  }

  private consume(): void {
    const { inbox } = this;
    try {
      if (!this.session) this.greet();
      if (this.session) this.serve(this.session);
    } catch (error) {
      this.refuse(error);
    }
    if (this.isClosed) return;
    inbox.keep();
    this.account();
    if (this.isClosed) return;
    const mustPause = this.isStalled && inbox.unread.remaining > MAX_STALLED_INPUT_BYTES;
    if (mustPause === this.isPaused) return;
    this.isPaused = mustPause;
    if (mustPause) this.stream.pause();
    else this.stream.resume();
  }

  private greet(): void {
    const { unread } = this.inbox;
    const word = unread.bytes.toString("latin1", unread.offset, Math.min(unread.offset + 4, unread.end));
    if (WORD.test(word)) {
      unread.skip(4);
      this.answerWord(word, unread);
      return;
    }
    const frame = this.inbox.nextFrame(MAX_HANDSHAKE_BYTES);
    if (!frame) return;
    this.count(1);
    this.owner.stats.counters.handshakes++;
    this.greeter.admit(this, readConnectRequest(frame));
  }

  private answerWord(word: string, unread: Reader): void {
    const rest = unread.copyOfRest();
    unread.skip(rest.length);
    this.count(1);
    const end = (): void => {
      this.owner.stats.traffic.sent++;
      this.close();
    };
    this.wordCall = this.greeter.answerWord({ word, rest, stream: this.stream, end }) ?? {};
    if (rest.length > 0 && !this.isClosed) this.wordCall.onData?.(rest);
  }

  private serve(session: RequestHandler): void {
    const { inbox } = this;
    const nowMs = this.owner.ports.clock.monotonicMs();
    let taken = 0;
    this.isStalled = false;
    session.beginRun(nowMs);
    while (!this.isClosed) {
      const start = inbox.unread.offset;
      const frame = inbox.nextFrame(this.owner.config.maxPacketBytes);
      if (!frame) break;
      if (this.isCongested || !session.take(frame)) {
        inbox.unread.offset = start;
        this.isStalled = true;
        break;
      }
      taken++;
    }
    if (taken === 0) return;
    this.lastActiveMs = nowMs;
    this.count(taken);
    session.endRun();
  }

  private count(received: number): void {
    this.traffic.received += received;
    this.owner.stats.traffic.received += received;
  }
}
