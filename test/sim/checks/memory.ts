import { Queue } from "../../../src/base/queue.ts";
import type { Replica } from "../../../src/core/server/replica.ts";
import { Cursor } from "../../../src/core/zab/window.ts";

/** Of one queue, array, map or set. It leaves room for an item about each member or client address. */
const MAX_ITEMS_AT_REST = 16;

/**
 * What a server without clients, sessions or writes under way still holds that it should have let go: a cursor that
 * keeps old txns alive, or a collection with more than a few items. It searches all the objects that the replica
 * reaches, so a new queue is checked without being named here.
 */
export function findLeak(replica: Replica): string | undefined {
  const { tree, ports, config, database } = replica;
  // The tree is the users' data, and the window is bounded by its size, whatever the number of its parts.
  const seen = new Set<unknown>([tree, tree.store, tree.sessions, config, database.window, ...Object.values(ports)]);
  // The last elections are kept on purpose, for the dashboard.
  seen.add(replica.elections?.recent);
  const open: [path: string, value: object][] = [["replica", replica]];
  for (const [path, value] of open) {
    if (value instanceof Cursor) {
      const heldBytes = database.window.endPosition - value.position;
      if (heldBytes > 0) return `${path} keeps ${heldBytes} bytes of txns`;
      continue;
    }
    const isCollection = [Array, Map, Set, Queue].some((type) => value instanceof type);
    const items =
      isCollection && Object.entries(value instanceof Map ? [...value.values()] : [...(value as unknown[])]);
    if (items && items.length > MAX_ITEMS_AT_REST) return `${path} has ${items.length} items`;
    for (const [key, child] of items || Object.entries(value)) {
      if (typeof child !== "object" || child === null || ArrayBuffer.isView(child) || seen.has(child)) continue;
      seen.add(child);
      // The simulator's streams, files and timers lead to the rest of the world.
      if (!/^(Sim|Scheduled)/.test(child.constructor?.name)) open.push([`${path}.${key}`, child]);
    }
  }
  return undefined;
}
