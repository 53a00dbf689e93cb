import { FatalError } from "../../base/assert.ts";

/** Where `zabra check` puts what it learns. */
export interface Findings {
  fact(name: string, value: string | number): void;
  /** Worth knowing, but the server would start. */
  note(label: "Ignored" | "Warning", text: string): void;
  /** Only this version or a later one may run on these files. */
  noWayBack(text: string): void;
  /** The server would not start, or should not. */
  obstacle(label: "Refused" | "Damage", text: string): void;
}

export function reportRefusal<Result>(findings: Findings, attempt: () => Result): Result | undefined {
  try {
    return attempt();
  } catch (error) {
    if (!(error instanceof FatalError)) throw error;
    findings.obstacle("Refused", error.message);
    return undefined;
  }
}
