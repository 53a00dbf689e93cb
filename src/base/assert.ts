/** A rule of our own was broken. Nothing catches it: the process stops before it can spread the damage. */
export class InvariantError extends Error {
  override readonly name = "InvariantError";
}

/** A fault that the operator must mend, such as a bad config or a full disk. Its message is all that is printed. */
export class FatalError extends Error {
  override readonly name: string = "FatalError";
}

export function assert(condition: unknown, message: string): asserts condition {
  if (!condition) throw new InvariantError(message);
}

export function unreachable(value: never): never {
  throw new InvariantError(`unhandled case: ${String(value)}`);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Runs `action`, and turns whatever it throws into a FatalError that begins with `what`. */
export function orFatal<Result>(what: string, action: () => Result): Result {
  try {
    return action();
  } catch (error) {
    throw new FatalError(`${what}: ${messageOf(error)}`);
  }
}
