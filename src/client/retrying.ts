import { hasCode } from "./errors.ts";

/** Repeats an action that is safe to repeat. The session's end stops it, with another code. */
export async function retrying<T>(action: () => Promise<T>, signal?: AbortSignal): Promise<T> {
  for (;;) {
    try {
      return await action();
    } catch (error) {
      // The reason of a lock's signal is a ConnectionLoss too, and would be met again at once.
      if (signal?.aborted || !hasCode(error, "ConnectionLoss")) throw error;
    }
  }
}
