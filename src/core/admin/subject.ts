import { VERSION, ZOOKEEPER_VERSION } from "../../base/version.ts";
import { later, makeZxid, type Zxid } from "../../base/zxid.ts";
import type { Identity } from "../../protocol/records.ts";
import type { Member } from "../config/member.ts";
import type { Replica } from "../server/replica.ts";
import { Leader } from "../zab/leader/leader.ts";
import type { LearnerHandler } from "../zab/leader/learner-handler.ts";

/** Tools read the number before the first dash, and some match on ", built on". Our builds carry no date. */
export const FULL_VERSION = `${ZOOKEEPER_VERSION}-zabra-${VERSION}, built on 1970-01-01 00:00 UTC`;

export const NOT_SERVING = "This ZooKeeper instance is not currently serving requests";
export const NEEDS_CERTIFICATE = "is not executed because it needs";

export interface FileFacts {
  readonly name: string;
  readonly bytes: number;
  readonly modifiedMs: number;
}

/** What the commands report that only the host knows. Undefined is what this system does not tell. */
export interface Machine {
  environment(): Readonly<Record<string, string>>;
  files(directory: string): FileFacts[];
  openDescriptors(): number | undefined;
  maxDescriptors(): number | undefined;
  droppedLogLines?(): number;
  /** Asks another member for a four-letter word, as a member. Only one that speaks TLS with the others can. */
  readonly askMember?: (
    member: Member,
    word: string,
    timeoutMs: number,
    done: (answer: string | Error) => void,
  ) => void;
}

/** What a command reports on. */
export interface Subject {
  readonly replica: Replica;
  readonly machine: Machine;
  /** Who asks. Without it, paths and names are shown as to an anonymous client. */
  readonly caller?: readonly Identity[];
}

/** A new leader shows (epoch,0), which is how scripts learn the epoch. A learner shows its last txn, as in ZooKeeper. */
export function shownZxid({ mode, tree, database }: Replica): Zxid {
  return mode === "leader" ? later(tree.lastZxid, makeZxid(database.currentEpoch, 0)) : tree.lastZxid;
}

export function hasQuorum({ mode }: Replica): boolean {
  return mode !== "looking" && mode !== "read-only";
}

export function leadership({ peer, writeProcessor }: Replica): Leader | undefined {
  return writeProcessor && peer?.role instanceof Leader ? peer.role : undefined;
}

/** Undefined unless this server leads. */
export function learnersOf(replica: Replica): LearnerHandler[] | undefined {
  const leader = leadership(replica);
  return leader && [...leader.learners.values()];
}

export function leaderId(replica: Replica): number | undefined {
  return hasQuorum(replica) ? replica.elections?.recent.at(-1)?.leader : undefined;
}

export function uptimeMs({ ports, startedMs }: Replica): number {
  return Math.floor(ports.clock.monotonicMs() - startedMs);
}
