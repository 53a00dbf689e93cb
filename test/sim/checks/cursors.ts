import type { Replica } from "../../../src/core/server/replica.ts";
import { Cursor } from "../../../src/core/zab/window.ts";

/** These lead out of a role, to the rest of the replica or to the simulator. */
const WAYS_OUT = new Set(["context", "ports", "clock", "stream", "listener", "processor", "heartbeat"]);

/** The bytes of txns that a server's role keeps alive: all after the earliest cursor that it holds, in any field. */
export function pinnedBytes({ peer, database }: Replica): number {
  let earliest = database.window.endPosition;
  const found = new Set<unknown>([peer?.role]);
  for (const value of found) {
    if (typeof value !== "object" || value === null || ArrayBuffer.isView(value)) continue;
    if (value instanceof Cursor) earliest = Math.min(earliest, value.position);
    else if (value instanceof Map) for (const each of value.values()) found.add(each);
    else for (const [key, each] of Object.entries(value)) if (!WAYS_OUT.has(key)) found.add(each);
  }
  return database.window.endPosition - earliest;
}
