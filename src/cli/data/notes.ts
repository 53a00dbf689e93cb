import type { Log, LogFields } from "../../base/ports.ts";

/** A log for a command: warnings and errors go to `note` as plain text, and the rest is dropped. */
export function logAsNotes(note: (text: string) => void): Log {
  const write = (message: string, fields: LogFields = {}): void => {
    const details = Object.entries(fields).map(([name, value]) => `${name} ${value}`);
    note(details.length > 0 ? `${message} (${details.join(", ")})` : message);
  };
  return { debug: () => undefined, info: () => undefined, warn: write, error: write };
}
