import type { Address, Clock, Network, Random, Stream, Timer } from "../base/ports.ts";
import { Queue } from "../base/queue.ts";
import type { Zxid } from "../base/zxid.ts";
import { Code, codeName, Op, Xid } from "../protocol/codes.ts";
import {
  type ConnectRequest,
  type ConnectResponse,
  readConnectResponse,
  writeConnectRequest,
} from "../protocol/handshake.ts";
import { FrameTooLargeError, Inbox } from "../protocol/inbox.ts";
import { DecodeError, type Reader, Writer } from "../protocol/jute.ts";
import { Outbox } from "../protocol/outbox.ts";
import { type Request, writeRequest } from "../protocol/requests.ts";
import type { Grant } from "../protocol/resumption.ts";
import type { ErrorCode } from "./errors.ts";

const REPLY_HEADER_BYTES = 16;
const MAX_HANDSHAKE_BYTES = 1024;
/** Far above `jute.maxbuffer`, because a list of children has no limit on the server. */
const MAX_REPLY_BYTES = 256 * 2 ** 20;
const MAX_XID = 2 ** 31 - 1;

export interface ClientPorts {
  readonly clock: Clock;
  readonly network: Network;
  readonly random: Random;
  /** How many servers a name led to at its last dial. Without this, each name is one server. */
  readonly serversBehind?: (host: string) => number;
  /** Says so if the client's own certificate has run out. Servers only hang up on that, and tell no cause. */
  readonly expiredCredential?: () => string | undefined;
}

/** One request and what becomes of it. */
export interface Call {
  /** The opcode and the body. */
  readonly bytes: Buffer;
  /** Follows the body, for a server that checks czxids. */
  readonly czxidCheck?: Buffer;
  /** How many more times it may be sent after a lost connection, whatever became of it: none for a write. */
  retries: number;
  /** How often a write has been found not to have happened. */
  resends?: number;
  /** The caller has given up, so it need not be sent. */
  abandoned?: boolean;
  /** It is sent again, behind a later write that may have happened. Its own turn was at this zxid, if that is known. */
  onOvertaken?(zxid: Zxid | undefined): void;
  /** The body is lent. */
  onReply(code: number, body: Reader): void;
  onFailure(code: ErrorCode, reason?: string): void;
}

export interface SentCall {
  readonly xid: number;
  readonly call: Call;
}

export interface LinkListener {
  onHandshake(response: ConnectResponse): void;
  onNotification(type: number, path: string, zxid: Zxid): void;
  /** Heard before the call's own `onReply`, which is skipped if this destroys the link. */
  onReplyHeader(op: number, code: number, zxid: Zxid): void;
  /** Every call has its reply. */
  onIdle(): void;
  /** The link has failed, and is already destroyed. */
  onDrop(cause: string): void;
}

export function encodeRequest(request: Request, out = new Writer()): Buffer {
  return writeRequest(out.int(request.op), request).written();
}

/** A request of the client's own, which no caller waits for. A new connection starts afresh, so it is never repeated. */
export function chore(bytes: Buffer, onReply: Call["onReply"] = () => {}): Call {
  return { bytes, retries: 0, onReply, onFailure() {} };
}

/** One connection to one server: the handshake, pipelined calls, pings, and noticing silence. */
export class Link {
  readonly address: Address;
  /** When bytes last came from the server. */
  heardAtMs: number;
  /** Set if the server speaks Zabra's extension. */
  grant: Grant | undefined;
  /** Every reply that this link is due for the txns up to here has been handed on. With a grant, so has every event. */
  throughZxid: Zxid = 0n;
  private readonly clock: Clock;
  private readonly listener: LinkListener;
  private readonly inbox = new Inbox();
  private readonly out = new Outbox();
  private readonly sent = new Queue<Call>();
  /** Auth packets have no xid of their own. */
  private readonly sentAuth = new Queue<Call>();
  private readonly dialing: Timer;
  private stream: Stream | undefined;
  private watchdog: Timer;
  private pinger: Timer | undefined;
  private phase: "opening" | "open" | "destroyed" = "opening";
  private sentCount = 0;
  private answeredCount = 0;
  /** When the oldest unanswered call became the oldest. */
  private progressAtMs = 0;

  constructor(address: Address, hello: ConnectRequest, timeoutMs: number, ports: ClientPorts, listener: LinkListener) {
    this.address = address;
    this.clock = ports.clock;
    this.listener = listener;
    this.heardAtMs = this.clock.monotonicMs();
    this.watchdog = this.clock.after(timeoutMs, () => this.drop(`no answer in ${Math.round(timeoutMs)} ms`));
    this.dialing = ports.network.dial(address, timeoutMs, (result) => {
      if (result instanceof Error) return this.drop(result.message);
      this.stream = result;
      result.attach({ onData: (bytes) => this.receive(bytes), onDrain() {}, onClose: (cause) => this.drop(cause) });
      const start = this.beginFrame();
      writeConnectRequest(this.out, hello);
      this.out.endSized(start);
    });
  }

  get unansweredCount(): number {
    return this.sent.length + this.sentAuth.length;
  }

  /**
   * Credentials wait until every earlier call is answered. Otherwise such a call could be sent again on a connection
   * that has them from its start.
   */
  mayTake(call: Call): boolean {
    return this.unansweredCount === 0 || !isAuth(call);
  }

  send(call: Call): void {
    if (this.unansweredCount === 0) this.progressAtMs = this.clock.monotonicMs();
    const queue = isAuth(call) ? this.sentAuth : this.sent;
    queue.push(call);
    const start = this.beginFrame();
    this.out.int(queue === this.sent ? xidAt(this.sentCount++) : Xid.auth).raw(call.bytes);
    if (call.czxidCheck && this.grant?.checksCzxid) this.out.raw(call.czxidCheck);
    this.out.endSized(start);
  }

  /** The calls that have no reply. Credentials are the oldest of them, by `mayTake`. */
  unanswered(): SentCall[] {
    const first = this.sentCount - this.sent.length;
    return [
      ...Array.from(this.sentAuth, (call) => ({ xid: Xid.auth, call })),
      ...Array.from(this.sent, (call, index) => ({ xid: xidAt(first + index), call })),
    ];
  }

  drop(cause: string): void {
    if (this.phase === "destroyed") return;
    this.destroy();
    this.listener.onDrop(cause);
  }

  destroy(): void {
    this.phase = "destroyed";
    this.dialing.cancel();
    this.watchdog.cancel();
    this.pinger?.cancel();
    this.stream?.destroy();
  }

  /** All frames of one turn of the event loop leave in one write. */
  private beginFrame(): number {
    if (this.out.length === 0) this.clock.defer(() => this.flush());
    return this.out.beginSized();
  }

  private flush(): void {
    if (this.phase !== "destroyed" && this.stream) this.out.flushTo(this.stream);
  }

  private receive(bytes: Buffer): void {
    this.heardAtMs = this.clock.monotonicMs();
    this.inbox.lend(bytes);
    try {
      while (this.phase !== "destroyed") {
        const frame = this.inbox.nextFrame(this.phase === "open" ? MAX_REPLY_BYTES : MAX_HANDSHAKE_BYTES);
        if (!frame) break;
        if (this.phase === "open") this.readReply(frame);
        else if (frame.remaining === REPLY_HEADER_BYTES) this.refused(frame);
        else this.open(readConnectResponse(frame));
      }
    } catch (error) {
      if (!(error instanceof DecodeError)) throw error;
      if (error instanceof FrameTooLargeError) this.sent.shift()?.onFailure("TooLarge", error.message);
      this.drop(`the answer is not ZooKeeper's protocol (${error.message})`);
    }
    this.inbox.keep();
  }

  /** ZooKeeper's read-only server answers the handshake with an error reply when it has no local sessions. */
  private refused(header: Reader): void {
    header.int();
    header.long();
    this.drop(`the server refused a session with ${codeName(header.int())}`);
  }

  private open(response: ConnectResponse): void {
    this.phase = "open";
    this.grant = response.grant;
    this.throughZxid = response.grant?.zxid ?? 0n;
    this.watchdog.cancel();
    if (response.timeoutMs > 0) {
      this.watchSilence(response.timeoutMs);
      this.pingEvery(response.timeoutMs / 4);
    }
    this.listener.onHandshake(response);
  }

  private readReply(frame: Reader): void {
    const xid = frame.int();
    const zxid = frame.long();
    const code = frame.int();
    if (xid === Xid.ping) {
      this.reach(zxid);
      return;
    }
    if (xid === Xid.notification) {
      const type = frame.int();
      frame.int(); // The keeper state, which is always "connected".
      this.listener.onNotification(type, frame.string(), zxid);
      return;
    }
    const queue = xid === Xid.auth ? this.sentAuth : this.sent;
    const call = queue.peek();
    if (!call || (xid !== Xid.auth && xid !== xidAt(this.answeredCount++))) {
      throw new DecodeError(`a reply has the unexpected xid ${xid}`);
    }
    // A newer connection owns the session, so this one is of no more use.
    if (code === Code.SessionMoved) {
      this.drop("the session has moved to another connection");
      return;
    }
    this.progressAtMs = this.heardAtMs;
    this.listener.onReplyHeader(call.bytes.readInt32BE(), code, zxid);
    if (this.phase === "destroyed") return;
    // The call stays queued until its reply has been decoded, so that a garbled reply cannot strand it.
    call.onReply(code, frame);
    queue.shift();
    this.reach(zxid);
    if (this.unansweredCount === 0) this.listener.onIdle();
  }

  /** Only a reply shows this. An event does not: its txn may fire others, and then answer a write. */
  private reach(zxid: Zxid): void {
    if (zxid > this.throughZxid) this.throughZxid = zxid;
  }

  /** Gives up on the server with a third of the timeout left, which is the time to find another. */
  private watchSilence(sessionTimeoutMs: number): void {
    const now = this.clock.monotonicMs();
    const since = this.unansweredCount > 0 ? Math.min(this.heardAtMs, this.progressAtMs) : this.heardAtMs;
    const leftMs = since + (sessionTimeoutMs * 2) / 3 - now;
    if (leftMs <= 0) this.drop(`no answer in ${Math.round(now - since)} ms`);
    else this.watchdog = this.clock.after(Math.ceil(leftMs), () => this.watchSilence(sessionTimeoutMs));
  }

  private pingEvery(intervalMs: number): void {
    this.pinger = this.clock.after(intervalMs, () => {
      const start = this.beginFrame();
      this.out.int(Xid.ping).int(Op.ping).endSized(start);
      this.pingEvery(intervalMs);
    });
  }
}

function isAuth(call: Call): boolean {
  return call.bytes.readInt32BE() === Op.auth;
}

/** Replies come in the order of requests, so a count gives the xid at both ends. Negative xids are reserved. */
function xidAt(count: number): number {
  return (count % MAX_XID) + 1;
}
