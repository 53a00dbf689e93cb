import type { Stream } from "../../base/ports.ts";

/** Closed streams whose output has yet to leave. They keep it for a while, so it counts against the clients' budget. */
export class ClosingSockets {
  private readonly streams = new Set<Stream>();
  /** Their unsent bytes at the last count. A closed stream does not tell when it has drained. */
  private bytes = 0;

  add(stream: Stream): void {
    if (stream.unsentBytes === 0) return;
    this.streams.add(stream);
    this.bytes += stream.unsentBytes;
  }

  recount(): void {
    this.bytes = 0;
    for (const stream of this.streams) {
      this.bytes += stream.unsentBytes;
      if (stream.unsentBytes === 0) this.streams.delete(stream);
    }
  }

  /** Destroys the oldest, until the rest fit. */
  limitTo(maxBytes: number): void {
    if (this.bytes <= maxBytes) return;
    this.recount();
    for (const stream of this.streams) {
      if (this.bytes <= maxBytes) return;
      this.bytes -= stream.unsentBytes;
      this.streams.delete(stream);
      stream.destroy();
    }
  }
}
