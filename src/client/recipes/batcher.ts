import type { Clock } from "../../base/ports.ts";
import { Queue } from "../../base/queue.ts";
import { abortable } from "../abort.ts";
import { errorOf, hasCode } from "../errors.ts";

const MAX_WAITING_CALLS = 1_000_000;

interface Waiter<Item, Result> {
  readonly item: Item;
  readonly signal: AbortSignal | undefined;
  resolve(result: Result): void;
  reject(error: unknown): void;
}

/** Serves one batch of calls at a time. The calls that come meanwhile make up the next, and so share one write. */
export class Batcher<Item, Result> {
  private waiting = new Queue<Waiter<Item, Result>>();
  private serving: Promise<void> | undefined;
  /** What the shares of a batch may add up to. It shrinks when a batch is too large for the servers. */
  private room = 1;

  /** `serve` gives a result for each item. The items' shares of a batch add up to at most 1, unless there is only one. */
  constructor(
    private readonly clock: Clock,
    private readonly serve: (items: Item[]) => Promise<Result[]>,
    private readonly shareOf: (item: Item) => number = () => 0,
  ) {}

  /** A call that is aborted before its batch begins is left out. */
  async add(item: Item, signal: AbortSignal | undefined): Promise<Result> {
    if (this.waiting.length >= MAX_WAITING_CALLS) {
      throw errorOf("Throttled", { reason: `${MAX_WAITING_CALLS} calls are already waiting` });
    }
    const result = new Promise<Result>((resolve, reject) => this.waiting.push({ item, signal, resolve, reject }));
    this.serving ??= this.serveAll();
    return await (signal ? abortable(result, signal) : result);
  }

  /** Resolves once every call so far has its outcome. */
  async drain(): Promise<void> {
    await this.serving;
  }

  private async serveAll(): Promise<void> {
    while (this.waiting.length > 0) {
      // The callers that were just answered get a turn in which to call again.
      await new Promise<void>((resolve) => this.clock.defer(resolve));
      const batch = this.nextBatch();
      if (batch.length === 0) continue;
      try {
        const results = await this.serve(batch.map(({ item }) => item));
        for (const [index, { resolve }] of batch.entries()) resolve(results[index] as Result);
      } catch (error) {
        const share = batch.reduce((sum, { item }) => sum + this.shareOf(item), 0);
        if (hasCode(error, "TooLarge") && batch.length > 1 && share > 0) this.putBack(batch, share / 4);
        else for (const { reject } of batch) reject(error);
      }
    }
    this.serving = undefined;
  }

  private putBack(batch: readonly Waiter<Item, Result>[], room: number): void {
    const all = [...batch, ...this.waiting];
    this.room = room;
    this.waiting = new Queue();
    for (const waiter of all) this.waiting.push(waiter);
  }

  private nextBatch(): Waiter<Item, Result>[] {
    const batch: Waiter<Item, Result>[] = [];
    for (let share = 0, next = this.waiting.peek(); next; next = this.waiting.peek()) {
      share += this.shareOf(next.item);
      if (share > this.room && batch.length > 0) break;
      this.waiting.shift();
      if (!next.signal?.aborted) batch.push(next);
    }
    return batch;
  }
}
