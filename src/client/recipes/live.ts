import { messageOf } from "../../base/assert.ts";
import { hasCode } from "../errors.ts";
import type { Abortable } from "../types.ts";

/** A value that is kept current. A loop gets it now and at each change, and a slow one only the newest. */
export interface Live<T> extends AsyncIterable<T>, AsyncDisposable {
  /** The last good one, also once the session has ended. */
  readonly value: T;
  close(): void;
}

export interface LiveOptions extends Abortable {
  /** Hears of each node with bad contents. Default: a process warning. */
  readonly onError?: (error: Error) => void;
}

export function warn(error: unknown): void {
  process.emitWarning(error instanceof Error ? error : messageOf(error));
}

export class LiveValue<T> implements Live<T> {
  private readonly readers = new Set<() => void>();
  private ending: { failure?: { error: unknown } } | undefined;

  /** It follows `updates`, which `stop` must end. */
  constructor(
    public value: T,
    updates: AsyncIterable<T>,
    private readonly stop: () => void,
  ) {
    this.follow(updates).then(
      () => this.end(),
      (error) => this.end(hasCode(error, "SessionClosed") ? undefined : { error }),
    );
  }

  /** It throws if the session is lost, and ends when the value or the client is closed. */
  async *[Symbol.asyncIterator](): AsyncGenerator<T, void> {
    for (;;) {
      const shown = this.value;
      yield shown;
      while (Object.is(this.value, shown)) {
        if (this.ending?.failure) throw this.ending.failure.error;
        if (this.ending) return;
        await new Promise<void>((wake) => this.readers.add(wake));
      }
    }
  }

  close(): void {
    this.end();
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.close();
  }

  private async follow(updates: AsyncIterable<T>): Promise<void> {
    for await (const value of updates) {
      if (this.ending) continue;
      this.value = value;
      this.wakeReaders();
    }
  }

  private end(failure?: { error: unknown }): void {
    this.ending ??= { failure };
    this.stop();
    this.wakeReaders();
  }

  private wakeReaders(): void {
    for (const wake of this.readers) wake();
    this.readers.clear();
  }
}
