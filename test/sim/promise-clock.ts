import { setImmediate } from "node:timers/promises";
import { SimClock } from "./clock.ts";

/** The clock of shipped clients. They run on promises, which must settle before simulated time moves on. */
export class PromiseClock extends SimClock {
  hasWorkToSettle = true;
  private failure: unknown;

  override run(action: () => void): void {
    this.hasWorkToSettle = true;
    super.run(action);
  }

  sleep(ms: number): Promise<void> {
    return new Promise((resolve) => this.after(ms, resolve));
  }

  /** If the task fails, so does the run. */
  spawn(task: Promise<unknown>): void {
    task.catch((error) => {
      this.failure ??= error;
    });
  }

  async settle(): Promise<void> {
    this.hasWorkToSettle = false;
    await setImmediate();
    if (this.failure) throw this.failure;
  }
}
