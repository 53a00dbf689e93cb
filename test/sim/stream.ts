import { assert } from "../../src/base/assert.ts";
import type { Address, Stream, StreamHandler } from "../../src/base/ports.ts";
import { Queue } from "../../src/base/queue.ts";
import type { SimHost, SimNetwork } from "./network.ts";

const CLOSE_WAIT_MS = 5000;
const SCRIBBLE = 0xa5;

/** Bytes on their way, or the end of the stream with its cause. */
interface Segment {
  readonly dueMs: number;
  content: Buffer | string;
}

/** One end of a simulated TCP connection. */
export class SimStream implements Stream {
  readonly host: SimHost;
  readonly local: Address;
  readonly remote: Address;
  unsentBytes = 0;
  peer: SimStream = this;
  /** Sees the bytes of each `write`, which are only lent. It may partition the network or crash a process later. */
  onWrite: ((bytes: Buffer) => void) | undefined;
  /** `onWrite` may set this, to have these bits of one byte of the write arrive flipped. */
  change: { readonly at: number; readonly mask: number } | undefined;
  closedAtMs: number | undefined;
  hasChangedSnapshot = false;
  /** Sees the bytes of each delivery, once the reader has had them. */
  onRead: ((bytes: Buffer) => void) | undefined;
  private readonly network: SimNetwork;
  private handler: StreamHandler | undefined;
  private state: "open" | "closing" | "closed" = "open";
  private paused = false;
  private endSent = false;
  /** The writer's own buffers, not copies: reusing one that the stream has kept garbles the stream. */
  private readonly unsent: Buffer[] = [];
  private readonly incoming = new Queue<Segment>();
  private incomingBytes = 0;
  private lastDueMs = 0;
  private stalledUntilMs = 0;
  private deliveryScheduled = false;

  constructor(network: SimNetwork, host: SimHost, local: Address, remote: Address) {
    this.network = network;
    this.host = host;
    this.local = local;
    this.remote = remote;
    host.streams.add(this);
  }

  attach(handler: StreamHandler): void {
    this.handler = handler;
    this.wake();
  }

  write(written: Buffer): boolean {
    if (this.state !== "open" || written.length === 0) return true;
    this.onWrite?.(written);
    const { change } = this;
    const bytes = change ? Buffer.from(written) : written;
    if (change) bytes.writeUint8(bytes.readUint8(change.at) ^ change.mask, change.at);
    this.change = undefined;
    if (this.unsent.length === 0 && this.peer.incomingBytes + bytes.length <= this.network.windowBytes) {
      this.peer.receive(Buffer.from(bytes));
      return true;
    }
    this.unsent.push(bytes);
    this.unsentBytes += bytes.length;
    if (this.unsent.length === 1) this.host.clock.defer(() => this.send());
    return false;
  }

  pause(): void {
    this.paused = true;
  }

  resume(): void {
    this.paused = false;
    this.wake();
  }

  close(): void {
    if (this.state !== "open") return;
    if (this.unsent.length === 0) this.end("the other side closed the connection");
    else {
      this.state = "closing";
      this.host.clock.after(CLOSE_WAIT_MS, () => this.destroy());
    }
  }

  /** What is already on its way may or may not arrive. */
  destroy(): void {
    if (this.state === "closed") return;
    if (this.network.random.chance(0.5)) this.peer.dropIncoming();
    this.end("read ECONNRESET");
  }

  /** This end is gone and the other is not told until it sends something. */
  vanish(): void {
    this.state = "closed";
    this.closedAtMs ??= this.network.scheduler.nowMs;
    this.unsent.length = 0;
    this.unsentBytes = 0;
    this.host.streams.delete(this);
  }

  /** The network resets the connection: both ends hear of it, and what was on its way is lost. */
  reset(): void {
    for (const end of [this, this.peer]) {
      end.dropIncoming();
      end.receive("read ECONNRESET");
    }
  }

  /** Nothing reaches this end for a while. */
  stall(durationMs: number): void {
    this.stalledUntilMs = this.network.scheduler.nowMs + durationMs;
  }

  /** Schedules the next delivery, if anything can be delivered. */
  wake(): void {
    const next = this.incoming.peek();
    if (!next || this.deliveryScheduled || !this.listening) return;
    this.deliveryScheduled = true;
    const delayMs = Math.max(next.dueMs, this.stalledUntilMs) - this.network.scheduler.nowMs;
    this.host.clock.after(delayMs, () => this.deliver());
  }

  private get listening(): boolean {
    if (this.state !== "open" || this.paused || !this.handler) return false;
    return !this.network.isBlocked(this.peer.host, this.host);
  }

  private end(cause: string): void {
    this.vanish();
    if (this.endSent) return;
    this.endSent = true;
    this.peer.receive(cause);
  }

  private receive(content: Buffer | string): void {
    if (this.state === "closed") {
      if (this.host.powered) this.end("read ECONNRESET");
      return;
    }
    const { network } = this;
    this.lastDueMs = Math.max(this.lastDueMs, network.scheduler.nowMs + network.latencyMs() + this.host.extraLatencyMs);
    if (typeof content !== "string") this.incomingBytes += content.length;
    this.incoming.push({ dueMs: this.lastDueMs, content });
    this.wake();
  }

  /** The stream ends here: no later bytes may follow the hole. */
  private dropIncoming(): void {
    while (this.incoming.length > 0) this.incoming.shift();
    this.incomingBytes = 0;
  }

  private send(): void {
    if (this.unsent.length === 0) return;
    for (let next = this.unsent[0]; next; next = this.unsent[0]) {
      const count = Math.min(next.length, this.network.windowBytes - this.peer.incomingBytes);
      if (count <= 0) return;
      this.peer.receive(Buffer.from(next.subarray(0, count)));
      this.unsentBytes -= count;
      if (count < next.length) this.unsent[0] = next.subarray(count);
      else this.unsent.shift();
    }
    if (this.state === "closing") this.end("the other side closed the connection");
    else this.handler?.onDrain();
  }

  private deliver(): void {
    this.deliveryScheduled = false;
    const { handler, network, peer } = this;
    const first = this.incoming.peek();
    if (!first || !handler || !this.listening) return;
    // Times are sums of fractions, so "due" allows for their rounding.
    const nowMs = network.scheduler.nowMs + 1e-6;
    if (Math.max(first.dueMs, this.stalledUntilMs) <= nowMs) {
      if (typeof first.content === "string") {
        this.end(first.content);
        handler.onClose(first.content);
        return;
      }
      const chunk = this.takeChunk(nowMs);
      if (peer.unsent.length > 0) peer.host.clock.after(network.latencyMs(), () => peer.send());
      handler.onData(chunk);
      this.onRead?.(chunk);
      chunk.fill(SCRIBBLE);
    }
    this.wake();
  }

  /** All the bytes that are due, or by chance only the start of them. */
  private takeChunk(nowMs: number): Buffer {
    const { random, splitChance } = this.network;
    const parts: Buffer[] = [];
    for (let next = this.incoming.peek(); next && next.dueMs <= nowMs; next = this.incoming.peek()) {
      const { content } = next;
      if (typeof content === "string") break;
      if (content.length > 1 && random.chance(splitChance)) {
        const count = random.between(1, content.length - 1);
        parts.push(content.subarray(0, count));
        next.content = content.subarray(count);
        this.stalledUntilMs = nowMs + this.network.latencyMs() / 2;
        break;
      }
      parts.push(content);
      this.incoming.shift();
    }
    const chunk = parts.length === 1 ? parts[0] : Buffer.concat(parts);
    assert(chunk, "a delivery has bytes");
    this.incomingBytes -= chunk.length;
    return chunk;
  }
}
