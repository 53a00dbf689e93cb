import type { Connection } from "./connection.ts";

/** Beside `globalOutstandingLimit`, which counts requests of any size alike. */
const MAX_OUTSTANDING_BYTES = 64 * 1024 ** 2;

/** Bounds the writes and syncs that this server has on their way. Past the limit, connections are not read. */
export class Throttle {
  outstanding = 0;
  private outstandingBytes = 0;
  private readonly waiting = new Set<Connection>();

  constructor(private readonly maxOutstanding: number) {}

  /** A connection that is refused is woken when there is room. */
  hasRoom(connection: Connection): boolean {
    if (this.outstanding < this.maxOutstanding && this.outstandingBytes < MAX_OUTSTANDING_BYTES) return true;
    this.waiting.add(connection);
    return false;
  }

  acquire(bytes: number): void {
    this.outstanding++;
    this.outstandingBytes += bytes;
  }

  release(bytes: number): void {
    this.outstanding--;
    this.outstandingBytes -= bytes;
  }

  forget(connection: Connection): void {
    this.waiting.delete(connection);
  }

  /** Wakes the connections that have waited longest first. One that is refused again goes to the back. */
  wake(): void {
    if (this.waiting.size === 0) return;
    for (const connection of this.waiting) {
      if (this.outstanding >= this.maxOutstanding || this.outstandingBytes >= MAX_OUTSTANDING_BYTES) return;
      this.waiting.delete(connection);
      connection.resume();
    }
  }
}
