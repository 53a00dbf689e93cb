/** A byte that changes between a leader and a learner, as when a router's memory fails and TCP's checksum misses it. */

import type { Machine } from "./machine.ts";
import type { SimRandom } from "./random.ts";
import type { World } from "./world.ts";

/** Where a txn's type begins. */
const TXN_OP = 28;

/** Arms the next snapshot or txn that is sent to the target. */
export function linkFaults(world: World, random: SimRandom): Record<string, (target: Machine) => boolean> {
  const arm = (target: Machine, part: "snapshot" | "txn", offsetIn: (length: number) => number): true => {
    target.excuses.push(/bad packet/);
    world.byteChanges.set(`${part} ${target.name}`, offsetIn);
    return true;
  };
  return {
    "changed byte in a snapshot": (target) => arm(target, "snapshot", (length) => random.between(0, length - 1)),
    "changed byte in a txn's type": (target) => arm(target, "txn", () => TXN_OP),
  };
}
