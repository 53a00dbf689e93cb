/**
 * Each call costs a fixed span of time. The node says until when time is taken, and a process takes the next span for
 * a batch of calls, which it may make once that span begins. Time is the leader's, as the node's `mtime` shows it, so
 * the processes' clocks need not agree.
 */

import type { Clock } from "../../base/ports.ts";
import { onAbort, sleep } from "../abort.ts";
import { Client } from "../client.ts";
import { errorOf } from "../errors.ts";
import { retrying } from "../retrying.ts";
import type { Abortable } from "../types.ts";
import { checkCount, checkPath } from "./lock.ts";

/** The most time that one batch takes, unless a single call costs more. */
const MAX_BATCH_MS = 100;
/** Calls that are not made this soon are forfeited, or idle processes could save up for a burst. */
const BATCH_LIFE_MS = 1000;

export interface RateLimitOptions extends Abortable {
  /** How many calls all processes together may make in each `perMs`. */
  readonly limit: number;
  /** Default 1000. */
  readonly perMs?: number;
}

export interface RateLimit extends AsyncDisposable {
  /** Waits until one more call is allowed. */
  take(options?: Abortable): Promise<void>;
  /** Rejects the calls that wait. */
  close(): void;
}

/** Calls are spread evenly over the period, so time that nobody used is not made up for. */
export async function openRateLimit(zk: Client, path: string, options: RateLimitOptions): Promise<RateLimit> {
  const { limit, perMs = 1000, signal } = options;
  checkPath(path);
  checkCount(path, "limit", limit, 2 ** 32);
  checkCount(path, "perMs", perMs, 2 ** 32);
  signal?.throwIfAborted();
  return new Limiter(zk, path, perMs / limit);
}

class Limiter implements RateLimit {
  private readonly clock: Clock;
  private readonly closed = new AbortController();
  /** In order of arrival. Each is given undefined, or a failure. */
  private readonly waiters = new Set<(failure?: { error: unknown }) => void>();
  private batch = { size: 0, left: 0, startMs: -Infinity };
  /** The leader's clock less ours, or a little less. */
  private offsetMs = -Infinity;
  private isRefilling = false;

  constructor(
    private readonly zk: Client,
    private readonly path: string,
    private readonly costMs: number,
  ) {
    this.clock = Client.portsOf(zk).clock;
  }

  async take({ signal }: Abortable = {}): Promise<void> {
    signal?.throwIfAborted();
    this.closed.signal.throwIfAborted();
    if (this.spend()) return;
    await new Promise<void>((resolve, reject) => {
      const wake = (failure?: { error: unknown }): void => {
        this.waiters.delete(wake);
        stopListening();
        if (failure) reject(failure.error);
        else resolve();
      };
      const stopListening = onAbort(signal, () => wake({ error: signal?.reason }));
      this.waiters.add(wake);
      if (!this.isRefilling) void this.refill();
    });
  }

  close(): void {
    this.closed.abort(errorOf("SessionClosed", { path: this.path, reason: "the rate limit was closed" }));
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.close();
  }

  private spend(): boolean {
    const { batch } = this;
    if (batch.left === 0 || this.clock.monotonicMs() > batch.startMs + BATCH_LIFE_MS) return false;
    batch.left--;
    return true;
  }

  private async refill(): Promise<void> {
    this.isRefilling = true;
    try {
      while (this.waiters.size > 0) {
        const size = this.nextSize();
        // A span that is taken twice after a lost reply is only wasted.
        const startMs = await retrying(() => this.reserve(size), this.closed.signal);
        await this.sleepUntil(startMs);
        this.batch = { size, left: size, startMs };
        for (const wake of this.waiters) {
          if (!this.spend()) break;
          wake();
        }
      }
    } catch (error) {
      for (const wake of this.waiters) wake({ error });
    }
    this.isRefilling = false;
  }

  /** What this process has lately used in half a batch's life, so that it takes little that others could use. */
  private nextSize(): number {
    const { size, left, startMs } = this.batch;
    const expected = ((size - left) * BATCH_LIFE_MS) / 2 / Math.max(1, this.clock.monotonicMs() - startMs);
    const wanted = Math.max(this.waiters.size, Math.min(Math.ceil(expected), 4 * size));
    return Math.max(1, Math.min(wanted, Math.floor(MAX_BATCH_MS / this.costMs)));
  }

  /** Returns when the span begins, on our clock. The node holds its end, and the time at which that was decided. */
  private async reserve(size: number): Promise<number> {
    let [startMs, nowMs] = [0, 0];
    const change: Parameters<Client["update"]>[1] = (data, stat) => {
      const [endMs = 0, decidedMs = 0] = this.parse(data);
      const writtenMs = Number(stat?.mtime ?? 0);
      nowMs = Math.max(writtenMs, this.clock.monotonicMs() + this.offsetMs);
      // If a write seems older than its decision, the leader's clock has gone back, and the end goes back with it.
      startMs = Math.max(nowMs, endMs - Math.max(0, decidedMs - writtenMs));
      return `${startMs + size * this.costMs} ${Math.floor(nowMs)}`;
    };
    const writtenMs = Number((await this.zk.update(this.path, change, this.closed)).stat.mtime);
    this.offsetMs = writtenMs - this.clock.monotonicMs();
    return startMs - Math.max(0, nowMs - writtenMs) - this.offsetMs;
  }

  private parse(data: Buffer | undefined): number[] {
    const times = data?.length ? data.toString().split(" ").map(Number) : [0, 0];
    if (times.length === 2 && times.every(Number.isFinite)) return times;
    throw errorOf("BadArguments", { path: this.path, reason: "the node holds something else than a rate limit" });
  }

  private async sleepUntil(dueMs: number): Promise<void> {
    const delayMs = dueMs - this.clock.monotonicMs();
    if (delayMs <= 0) return;
    await sleep(this.clock, delayMs, this.zk.signal, this.closed.signal);
  }
}
