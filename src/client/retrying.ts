import { type ErrorCode, hasCode } from "./errors.ts";

/** Repeats an action that is safe to repeat, while it fails with this code. The session's end stops it, with another code. */
export async function retrying<T>(
  action: () => Promise<T>,
  signal?: AbortSignal,
  code: ErrorCode = "ConnectionLoss",
): Promise<T> {
  for (;;) {
    try {
      return await action();
    } catch (error) {
      // The reason of a lock's signal may have that code too, and would be met again at once.
      if (signal?.aborted || !hasCode(error, code)) throw error;
    }
  }
}
