import { Queue } from "../base/queue.ts";
import type { Subscription } from "./types.ts";

export const MAX_UNREAD_EVENTS = 100_000;

/** Pushed events, read with `for await`. A reader that falls too far behind gets `overflow` in place of its backlog. */
export class EventStream<T> implements Subscription<T> {
  private unread = new Queue<T>();
  private readonly readers = new Queue<() => void>();
  private ended = false;
  private failure: { error: unknown } | undefined;

  constructor(
    private readonly overflow: T,
    private readonly onStop: () => void,
  ) {}

  push(event: T): void {
    if (this.ended) return;
    if (this.unread.length >= MAX_UNREAD_EVENTS) {
      this.unread = new Queue();
      this.unread.push(this.overflow);
    }
    this.unread.push(event);
    this.readers.shift()?.();
  }

  /** The reader still gets what is queued, and then the error if there is one. */
  end(failure?: { error: unknown }): void {
    if (this.ended) return;
    this.ended = true;
    this.failure = failure;
    this.onStop();
    while (this.readers.length > 0) this.readers.shift()?.();
  }

  /** Like `end`, but drops what is queued. */
  abort(error: unknown): void {
    this.unread = new Queue();
    this.end({ error });
  }

  close(): void {
    this.unread = new Queue();
    this.end();
    this.failure = undefined;
  }

  async next(): Promise<IteratorResult<T, undefined>> {
    while (this.unread.length === 0 && !this.ended) await new Promise<void>((wake) => this.readers.push(wake));
    if (this.unread.length > 0) return { done: false, value: this.unread.shift() as T };
    if (this.failure) throw this.failure.error;
    return { done: true, value: undefined };
  }

  async return(): Promise<IteratorResult<T, undefined>> {
    this.close();
    return { done: true, value: undefined };
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.close();
  }
}
