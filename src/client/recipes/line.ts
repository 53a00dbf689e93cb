/** The line of sequential nodes under a lock's path, named as Curator names them. */

import type { Random } from "../../base/ports.ts";

export type LockMode = "exclusive" | "read" | "write";

export type ContenderKind = LockMode | "permit";

/** Those of InterProcessMutex, InterProcessReadWriteLock and InterProcessSemaphoreV2. */
const MARKS = { exclusive: "lock-", read: "__READ__", write: "__WRIT__", permit: "lease-" } as const;
const PLACE = /(?:lock-|__READ__|__WRIT__)(-?\d{9,10})$/;

/** The random part lets a contender find its node after a lost reply. */
export function newNamePrefix(kind: ContenderKind, random: Random): string {
  const uuid = random
    .bytes(16)
    .toString("hex")
    .replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
  return `_c_${uuid}-${MARKS[kind]}`;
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
  const reads = (contender: string) => contender.includes(MARKS.read);
  return line.slice(0, line.indexOf(name)).findLast((ahead) => !reads(ahead) || !reads(name));
}
