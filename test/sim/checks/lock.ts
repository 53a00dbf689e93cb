import { hex } from "../../../src/base/zxid.ts";
import type { Lock } from "../../../src/client/recipes/lock.ts";
import { check } from "../timeline.ts";

/** One lock's holders must not overlap, and their fencing tokens must rise. */
export class LockChecks {
  private holder: { readonly name: string; readonly lock: Lock } | undefined;

  acquired(name: string, lock: Lock): void {
    const { holder } = this;
    if (holder) {
      check(holder.lock.signal.aborted, "mutual exclusion", () => `${name} and ${holder.name} both hold the lock`);
      check(lock.token > holder.lock.token, "fencing", () => `${hex(lock.token)} follows ${hex(holder.lock.token)}`);
    }
    this.holder = { name, lock };
  }
}
