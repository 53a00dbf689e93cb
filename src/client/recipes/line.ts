/** The line of sequential nodes under a lock's path, named as Curator names them. */

import type { Random } from "../../base/ports.ts";

export type LockMode = "exclusive" | "read" | "write";

export type ContenderKind = LockMode | "permit";

/** Those of InterProcessMutex, InterProcessReadWriteLock and InterProcessSemaphoreV2. */
const MARKS = { exclusive: "lock-", read: "__READ__", write: "__WRIT__", permit: "lease-" } as const;
/** Also knows Curator's LeaderLatch, and kazoo's `__lock__` and `__rlock__`. The Go client uses `lock-`. */
const PLACE = /(?:lock-|latch-|__READ__|__WRIT__|__r?lock__)(-?\d{9,10})$/;
const READER = /__READ__|__rlock__/;

export function newUuid(random: Random): string {
  return random
    .bytes(16)
    .toString("hex")
    .replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}

/** The random part lets a contender find its node after a lost reply. */
export function newNamePrefix(kind: ContenderKind, random: Random): string {
  return `_c_${newUuid(random)}-${MARKS[kind]}`;
}

/** The contenders among a node's children, first in line first. */
export function lineOf(children: readonly string[]): string[] {
  return children
    .map((name) => ({ name, place: Number(PLACE.exec(name)?.[1]) }))
    .filter(({ place }) => !Number.isNaN(place))
    .sort((a, b) => a.place - b.place)
    .map(({ name }) => name);
}

/** The nearest contender that `name` must wait for, so that a release wakes only those it may let in. */
export function blockerOf(line: readonly string[], name: string): string | undefined {
  const reads = (contender: string) => READER.test(contender);
  return line.slice(0, line.indexOf(name)).findLast((ahead) => !reads(ahead) || !reads(name));
}
