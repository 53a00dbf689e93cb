import { writeSync } from "node:fs";
import { Socket, type SocketConstructorOpts } from "node:net";
import type { Address, Stream, StreamHandler } from "../../base/ports.ts";

/** How long `close` waits for the other side to take what is left and hang up. */
const LINGER_MS = 10_000;

/** One for all plain sockets: each read is handled before the next is made. */
const readBuffer = Buffer.allocUnsafeSlow(256 * 1024);

/** Bun and Deno give their sockets a `_handle` too, but it is not libuv's, and cannot move to another socket. */
const IS_NODE = !process.versions.bun && !process.versions.deno;

/** The two undocumented parts of a socket that the plain path needs. port-contracts.test.ts fails if Node changes them. */
interface WithHandle {
  _handle?: { readonly fd: number } | null;
}

/** A Stream on a connected socket. It stays paused until `attach`. */
export class SocketStream implements Stream {
  readonly remote: Address;
  readonly local: Address;
  private handler: StreamHandler | undefined;
  private paused = false;
  private backlogged = false;
  /** Nothing more is written. */
  private closing = false;
  /** The owner has let go, or has been told of the end. */
  private silent = false;
  private endCause: string | undefined;

  /**
   * Takes over a TCP socket that nothing has read from. It bypasses Node's stream machinery both ways: reads go into
   * one shared buffer instead of a new one each, and a write is one system call while the kernel has room.
   * Another runtime, or a Node whose sockets have no `_handle`, is served by the public interface.
   */
  static plain(socket: Socket): SocketStream {
    // Node offers `onread` only on a socket that we construct, so the connection moves to a new one.
    const handle = (socket as unknown as WithHandle)._handle;
    if (!IS_NODE || handle === undefined) return SocketStream.over(socket);
    (socket as unknown as WithHandle)._handle = null;
    socket.destroy();
    const onread = { buffer: readBuffer, callback: (count: number) => stream.receive(readBuffer.subarray(0, count)) };
    const adopted = new Socket({ handle, onread, allowHalfOpen: true } as SocketConstructorOpts);
    const stream: SocketStream = new SocketStream(adopted, handle?.fd ?? -1, undefined);
    return stream;
  }

  /** Takes over any socket, such as a TLS one, by its public interface. */
  static over(socket: Socket, certificateSubject?: string): SocketStream {
    const stream = new SocketStream(socket, -1, certificateSubject);
    socket.on("data", (bytes: Buffer) => stream.receive(bytes));
    return stream;
  }

  private constructor(
    private readonly socket: Socket,
    /** Of a plain socket, or else -1. */
    private readonly descriptor: number,
    readonly certificateSubject: string | undefined,
  ) {
    this.remote = addressOf(socket.remoteAddress, socket.remotePort);
    this.local = addressOf(socket.localAddress, socket.localPort);
    socket.pause();
    socket.on("end", () => this.ended("closed by the other side"));
    socket.on("error", (error: NodeJS.ErrnoException) => this.ended(error.code ?? error.message));
    socket.on("close", () => this.ended("closed"));
  }

  get unsentBytes(): number {
    return this.socket.writableLength;
  }

  attach(handler: StreamHandler): void {
    this.handler = handler;
    if (this.endCause !== undefined) setImmediate(() => this.reportEnd());
    else if (!this.paused) this.socket.resume();
  }

  write(bytes: Buffer): boolean {
    const { socket } = this;
    // A destroyed socket's descriptor may already belong to another.
    if (this.closing || socket.destroyed) return true;
    const sent = this.descriptor >= 0 && !this.backlogged ? writeWhatFits(this.descriptor, bytes) : 0;
    if (sent === bytes.length) return true;
    socket.write(bytes.subarray(sent), this.afterWrite);
    this.backlogged = socket.writableLength > 0;
    return !this.backlogged;
  }

  pause(): void {
    this.paused = true;
    if (!this.closing) this.socket.pause();
  }

  resume(): void {
    this.paused = false;
    if (this.handler) this.socket.resume();
  }

  close(): void {
    this.silent = true;
    this.linger();
  }

  destroy(): void {
    this.silent = true;
    this.closing = true;
    this.socket.destroy();
  }

  private receive(bytes: Buffer): void {
    if (!this.silent) this.handler?.onData(bytes);
  }

  private readonly afterWrite = (error?: Error | null): void => {
    if (error || !this.backlogged || this.socket.writableLength > 0) return;
    this.backlogged = false;
    if (!this.silent) this.handler?.onDrain();
  };

  private ended(cause: string): void {
    this.endCause ??= cause;
    this.linger();
    this.reportEnd();
  }

  private reportEnd(): void {
    if (this.silent || !this.handler || this.endCause === undefined) return;
    this.silent = true;
    this.handler.onClose(this.endCause);
  }

  /** Reads on and drops the bytes: closing with some unread sends a reset, which can destroy our last reply. */
  private linger(): void {
    const { socket } = this;
    if (this.closing) return;
    this.closing = true;
    if (socket.destroyed) return;
    const timeout = setTimeout(() => socket.destroy(), LINGER_MS).unref();
    socket.once("close", () => clearTimeout(timeout));
    socket.end().resume();
  }
}

/** Any failure, a full kernel buffer or a reset, is left for the socket's own write to meet again and handle. */
function writeWhatFits(descriptor: number, bytes: Buffer): number {
  try {
    return writeSync(descriptor, bytes, 0, bytes.length);
  } catch {
    return 0;
  }
}

/** A socket that is already reset has no address. One bound to every interface shows IPv4 peers as ::ffff:a.b.c.d. */
function addressOf(host = "0.0.0.0", port = 0): Address {
  return { host: host.replace(/^::ffff:(?=\d+\.)/, ""), port };
}
