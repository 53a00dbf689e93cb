import type { Clock, Stream, Timer } from "../../../base/ports.ts";

/** Twice the largest ensemble. */
const MAX_WAITING = 512;

/** Holds connections to a peer port until they say who they are. Strangers cost bounded time and memory. */
export class PendingHandshakes {
  private readonly waiting = new Map<Stream, Timer>();

  constructor(
    private readonly clock: Clock,
    private readonly patienceMs: number,
  ) {}

  /** When it is full the oldest goes, so that idle connections cannot shut a real peer out. */
  enter(stream: Stream): void {
    const [oldest] = this.waiting.keys();
    if (oldest && this.waiting.size >= MAX_WAITING) this.expel(oldest);
    const deadline = this.clock.after(this.patienceMs, () => this.expel(stream));
    this.waiting.set(stream, deadline);
  }

  holds(stream: Stream): boolean {
    return this.waiting.has(stream);
  }

  leave(stream: Stream): void {
    this.waiting.get(stream)?.cancel();
    this.waiting.delete(stream);
  }

  expel(stream: Stream): void {
    this.leave(stream);
    stream.destroy();
  }

  clear(): void {
    for (const stream of this.waiting.keys()) this.expel(stream);
  }
}
