import { abortable } from "./abort.ts";

/** Runs the actions of one key one at a time, in the order of their calls. */
export class Turns {
  private readonly lastByKey = new Map<string, Promise<unknown>>();

  /** With none ahead of it, the action starts before this returns. One that is aborted holds up no other. */
  async take<T>(key: string, signal: AbortSignal | undefined, action: () => Promise<T>): Promise<T> {
    const ahead = this.lastByKey.get(key);
    const result = ahead ? abortable(ahead, signal).then(action) : action();
    const last: Promise<unknown> = Promise.allSettled([ahead, abortable(result, signal)]).then(() => {
      if (this.lastByKey.get(key) === last) this.lastByKey.delete(key);
    });
    this.lastByKey.set(key, last);
    return await result;
  }
}
