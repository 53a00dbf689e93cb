import type { Clock, Timer } from "../../src/base/ports.ts";

const START_WALL_MS = 1_700_000_000_000;

class ScheduledAction implements Timer {
  readonly atMs: number;
  readonly order: number;
  action: (() => void) | undefined;

  constructor(atMs: number, order: number, action: () => void) {
    this.atMs = atMs;
    this.order = order;
    this.action = action;
  }

  cancel(): void {
    this.action = undefined;
  }

  precedes(other: ScheduledAction): boolean {
    return this.atMs < other.atMs || (this.atMs === other.atMs && this.order < other.order);
  }
}

/** The one timeline of a simulated world. Time moves only by running the next action. */
export class Scheduler {
  nowMs = 0;
  private readonly heap: ScheduledAction[] = [];
  private scheduled = 0;

  after(delayMs: number, action: () => void): Timer {
    const { heap } = this;
    const entry = new ScheduledAction(this.nowMs + Math.max(0, delayMs), this.scheduled++, action);
    let at = heap.length;
    for (let parent = heap[(at - 1) >> 1]; parent && entry.precedes(parent); parent = heap[(at - 1) >> 1]) {
      heap[at] = parent;
      at = (at - 1) >> 1;
      if (at === 0) break;
    }
    heap[at] = entry;
    return entry;
  }

  /** Runs the next action if it is due by `deadlineMs`; otherwise moves to the deadline and returns false. */
  step(deadlineMs: number): boolean {
    for (let next = this.heap[0]; next && next.atMs <= deadlineMs; next = this.heap[0]) {
      this.removeFirst();
      if (!next.action) continue;
      this.nowMs = next.atMs;
      next.action();
      return true;
    }
    this.nowMs = Math.max(this.nowMs, deadlineMs);
    return false;
  }

  runFor(durationMs: number): void {
    this.runUntil(() => false, durationMs);
  }

  /** Returns false if the condition does not hold within the limit. */
  runUntil(condition: () => boolean, limitMs = 60_000): boolean {
    const deadlineMs = this.nowMs + limitMs;
    while (!condition()) if (!this.step(deadlineMs)) return condition();
    return true;
  }

  private removeFirst(): void {
    const { heap } = this;
    const last = heap.pop();
    if (!last || heap.length === 0) return;
    let at = 0;
    for (;;) {
      const left = heap[2 * at + 1];
      if (!left) break;
      const right = heap[2 * at + 2];
      const first = right?.precedes(left) ? right : left;
      if (!first.precedes(last)) break;
      heap[at] = first;
      at = 2 * at + (first === left ? 1 : 2);
    }
    heap[at] = last;
  }
}

/** One process's view of the timeline. All that the process does runs through it, so it can be paused or killed. */
export class SimClock implements Clock {
  readonly scheduler: Scheduler;
  wallOffsetMs = 0;
  /** The length of a turn of the event loop: input that arrives within it comes before a deferred action. */
  turnMs = 0.01;
  /** Hears what the process throws. */
  onError: (error: unknown) => void = (error) => {
    throw error;
  };
  private life = 0;
  /** What came due while the process could not run. */
  private held: (() => void)[] = [];
  private isPaused = false;
  private blockedCalls = 0;

  constructor(scheduler = new Scheduler()) {
    this.scheduler = scheduler;
  }

  get paused(): boolean {
    return this.isPaused || this.blockedCalls > 0;
  }

  monotonicMs(): number {
    return this.scheduler.nowMs;
  }

  wallMs(): number {
    return START_WALL_MS + Math.floor(this.scheduler.nowMs + this.wallOffsetMs);
  }

  after(delayMs: number, action: () => void): Timer {
    const life = this.life;
    let cancelled = false;
    const fire = (): void => {
      if (cancelled || life !== this.life) return;
      if (this.paused) this.held.push(fire);
      else this.run(action);
    };
    const entry = this.scheduler.after(delayMs, fire);
    return {
      cancel: () => {
        cancelled = true;
        entry.cancel();
      },
    };
  }

  defer(action: () => void): void {
    this.after(this.turnMs, action);
  }

  /** Runs code of this process now. */
  run(action: () => void): void {
    try {
      action();
    } catch (error) {
      this.onError(error);
    }
  }

  /** As SIGSTOP: time goes on and nothing runs. */
  pause(): void {
    this.isPaused = true;
  }

  resume(): void {
    this.isPaused = false;
    this.runHeld();
  }

  /** A call blocks. The action under way runs to its end, and no other runs until the returned function is called. */
  block(): () => void {
    const { life } = this;
    this.blockedCalls++;
    return () => {
      if (life !== this.life) return;
      this.blockedCalls--;
      this.runHeld();
    };
  }

  /** Forgets every pending action, as the death of the process does. The clock then serves the next process. */
  kill(): void {
    this.life++;
    this.held = [];
    this.isPaused = false;
    this.blockedCalls = 0;
  }

  private runHeld(): void {
    for (const fire of this.held.splice(0)) fire();
  }
}
