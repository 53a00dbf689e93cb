import { writeSync } from "node:fs";
import { Queue } from "../base/queue.ts";

/** About 100,000 audit lines. */
const MAX_WAITING_BYTES = 16 * 1024 ** 2;
const RETRY_MS = 2;

/**
 * Writes log lines to a descriptor that does not block. When its reader stalls, lines wait up to a bound, and past it
 * they are dropped and counted: a server that waited for its log would lose its sessions.
 */
export class LogOutput {
  droppedLines = 0;
  /** The reader has caught up after this many lines were dropped. */
  onRecovered: (lines: number) => void = () => undefined;
  private readonly waiting = new Queue<Buffer>();
  private waitingBytes = 0;
  /** Of the first line that waits. */
  private writtenBytes = 0;
  private unreportedLines = 0;
  private lastDropped: string | undefined;
  private retry: NodeJS.Timeout | undefined;

  constructor(private readonly descriptor: number) {}

  write(line: string): void {
    // Once it has begun to drop, it goes on until there is room again, so that the log has one gap and not many.
    if (this.unreportedLines > 0 || this.waitingBytes >= MAX_WAITING_BYTES) {
      this.droppedLines++;
      this.unreportedLines++;
      this.lastDropped = line;
      return;
    }
    this.enqueue(line);
    if (!this.retry) this.drain();
  }

  /** For the exit: blocks until all is written or the time is up. Returns how many lines are lost and unreported. */
  flush(limitMs: number): number {
    // The last line says why the server stops.
    if (this.lastDropped !== undefined) {
      this.enqueue(this.lastDropped);
      this.lastDropped = undefined;
      this.droppedLines--;
      this.unreportedLines--;
    }
    const deadlineMs = performance.now() + limitMs;
    const sleeper = new Int32Array(new SharedArrayBuffer(4));
    for (this.drain(); this.waiting.length > 0 && performance.now() < deadlineMs; this.drain()) {
      Atomics.wait(sleeper, 0, 0, RETRY_MS);
    }
    return this.waiting.length + this.unreportedLines;
  }

  private enqueue(line: string): void {
    const bytes = Buffer.from(line);
    this.waiting.push(bytes);
    this.waitingBytes += bytes.length;
  }

  private readonly drain = (): void => {
    clearTimeout(this.retry);
    this.retry = undefined;
    for (let line = this.waiting.peek(); line && this.writeLine(line); line = this.waiting.peek()) {
      this.waiting.shift();
      this.waitingBytes -= line.length;
      this.writtenBytes = 0;
    }
    if (this.waiting.length > 0) this.retry = setTimeout(this.drain, RETRY_MS).unref();
    const lines = this.unreportedLines;
    if (lines === 0 || this.waitingBytes > MAX_WAITING_BYTES / 2) return;
    this.unreportedLines = 0;
    this.lastDropped = undefined;
    this.onRecovered(lines);
  };

  /** False if the rest must wait. */
  private writeLine(line: Buffer): boolean {
    try {
      while (this.writtenBytes < line.length) this.writtenBytes += writeSync(this.descriptor, line, this.writtenBytes);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === "EAGAIN") return false;
      // A reader that has gone away, or a full disk, is no reason to stop serving.
      this.droppedLines++;
    }
    return true;
  }
}
