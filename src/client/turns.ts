import type { Clock, Timer } from "../base/ports.ts";
import { abortable } from "./abort.ts";

/** Turns only spare work. So one that lasts this long ends, since its action may be waiting for a later one. */
const MAX_TURN_MS = 1000;

/** Runs the actions of one key one after another, in the order of their calls. */
export class Turns {
  private readonly lastByKey = new Map<string, Promise<unknown>>();

  constructor(private readonly clock: Clock) {}

  /** With none ahead of it, the action starts before this returns. One that is aborted holds up no other. */
  async take<T>(key: string, signal: AbortSignal | undefined, action: () => Promise<T>): Promise<T> {
    const ahead = this.lastByKey.get(key);
    let endTurn = (): void => {};
    const turn = new Promise<void>((resolve) => (endTurn = resolve));
    const last: Promise<unknown> = Promise.allSettled([ahead, abortable(turn, signal)]).then(() => {
      if (this.lastByKey.get(key) === last) this.lastByKey.delete(key);
    });
    this.lastByKey.set(key, last);
    let limit: Timer | undefined;
    try {
      if (ahead) await abortable(ahead, signal);
      limit = this.clock.after(MAX_TURN_MS, endTurn);
      return await action();
    } finally {
      limit?.cancel();
      endTurn();
    }
  }
}
