/** A server's history, as Zab sees it: a txn is bytes with a zxid, and the state is a stream. */

import type { FileChanges } from "../../base/files.ts";
import type { Timer } from "../../base/ports.ts";
import type { Zxid } from "../../base/zxid.ts";
import type { Reader, Writer } from "../../protocol/jute.ts";
import type { TxnWindow } from "./window.ts";

/** The applied state at one zxid, whatever is applied later. */
export interface StateImage {
  readonly zxid: Zxid;
  /** True once all is written. */
  write(out: Writer, budgetBytes: number): boolean;
  close(): void;
}

export interface StateReceiver {
  /** Takes whole records. True once the state is complete. */
  feed(input: Reader): boolean;
  /** What the complete state has in /zookeeper/config. */
  configText(): string | undefined;
  /** Replaces the history, on disk first. Until `done` the old one stands. A verified state is known to be exact. */
  install(isVerified: boolean, done: () => void): Timer;
}

type NoteName = "ensembleId" | "refused" | "recovering" | "restored" | "replaces" | "members";

export interface History {
  /** The paper's f.p: the last epoch that this server has promised. Saving either epoch blocks until it is durable. */
  readonly acceptedEpoch: number;
  saveAcceptedEpoch(epoch: number): void;
  /** The paper's f.a: the epoch of the leader whose history it has. */
  readonly currentEpoch: number;
  saveCurrentEpoch(epoch: number): void;
  /** After a restore, the promises of a quorum no longer show which epochs have been used. */
  readonly leastNewEpoch: number;

  readonly loggedZxid: Zxid;
  readonly durableZxid: Zxid;
  /** After a restart this is all that was logged, committed or not. */
  readonly appliedZxid: Zxid;
  readonly window: TxnWindow;
  append(txn: Reader): void;
  /** The role sets it. It is called when an fsync has raised `durableZxid`. */
  onDurable: () => void;
  applyThrough(zxid: Zxid): void;
  /** The role sets it. It is called when a txn's digest is not the tree's, before that txn's client is answered. */
  onDigestMismatch: () => void;
  /** False, with nothing changed, if a snapshot holds later txns. */
  truncate(zxid: Zxid): boolean;
  receiveState(zxid: Zxid): StateReceiver;

  readonly unsyncedBytes: number;
  /** How long the oldest fsync that is under way has been waiting, or 0. */
  readonly diskStalledMs: number;
  /** Calls back, in a later turn, once all that is logged by now is durable. It never blocks. */
  whenDurable(done: () => void): Timer;
  /** Calls back once the disk has answered an fsync, even if nothing waits to be synced. It never blocks. */
  probeDisk(done: () => void): Timer;
  /** Returns once all that is logged is durable. */
  flush(): void;
  /** The txn log takes nothing more, and is not called durable, until these changes are. */
  readonly configWrites: { readonly areDone: boolean; add(changes: FileChanges): void; finishNow(): void };

  /** Small texts that are kept with the history. `set` is durable on return, and `setting` takes steps that need not block. */
  readonly notes: {
    get(name: NoteName): string | undefined;
    set(name: NoteName, text: string | undefined): void;
    setting(name: NoteName, text: string): FileChanges;
  };
  addNoteInBackground(name: NoteName, text: string): void;

  /** It has no history and has promised nothing: it is new, or has lost its volume. */
  readonly isEmpty: boolean;
  /** The server has forgotten txns that it acknowledged, and must not be counted until it has synced. */
  readonly repairing: boolean;
  /** Marks an empty member as `zabra repair` does. */
  beginRepair(): void;
  finishRepair(): void;
  /** As `zabra repair`. Returns the directories that now hold the old history. */
  setAside(): string[];

  readonly tree: {
    /** Set while there are grants. This server then works only with members that enforce them. */
    readonly grants?: object | undefined;
    /** No txn that is applied has changed the tree. */
    readonly isPristine: boolean;
    /** The tree's digest less the one that it was last compared with: a txn's, or the leader's. */
    readonly digestDifference: bigint;
    /** All that a fuzzy snapshot may hold has been applied. */
    endFuzziness(): void;
    freeze(): StateImage;
  };
  /** ZooKeeper's digest of the nodes. Undefined if digests are off. */
  readonly digest: bigint | undefined;
  /** Zabra's digest of their ACLs, also as of a few txns ago. Undefined if digests are off, or it is not known. */
  aclDigestAt(zxid: Zxid): number | undefined;
  /** The leader's tree has this digest at this zxid. */
  compareDigest(zxid: Zxid, digest: bigint | undefined): void;
  /** The tree came as a snapshot that nothing has vouched for, and it fails a digest that can be trusted. */
  readonly hasSuspectSnapshot: boolean;
}
