import { hex } from "../../../src/base/zxid.ts";
import type { Lock } from "../../../src/client/recipes/lock.ts";
import { check } from "../timeline.ts";

export type Claim = "exclusive" | "read" | "write" | "permit";

/** Those who hold one path at once must be readers, or within a semaphore's limit. Fencing tokens must rise. */
export class LockChecks {
  private holders: { readonly name: string; readonly claim: Claim; readonly lock: Lock }[] = [];
  private lastToken = 0n;
  private lastWriterToken = 0n;

  constructor(private readonly permits: number) {}

  acquired(name: string, claim: Claim, lock: Lock): void {
    const holders = [...this.holders, { name, claim, lock }].filter((holder) => !holder.lock.signal.aborted);
    this.holders = holders;
    const isShared = holders.every((holder) => holder.claim === "read");
    check(isShared || holders.length <= (claim === "permit" ? this.permits : 1), "mutual exclusion", () => {
      return `${holders.map((holder) => `${holder.name} (${holder.claim})`).join(" and ")} hold it at once`;
    });
    if (claim === "permit") return;
    const before = claim === "read" ? this.lastWriterToken : this.lastToken;
    check(lock.token > before, "fencing", () => `${hex(lock.token)} follows ${hex(before)}`);
    if (lock.token > this.lastToken) this.lastToken = lock.token;
    if (claim !== "read") this.lastWriterToken = lock.token;
  }
}
