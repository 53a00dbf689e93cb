import { assert } from "../../base/assert.ts";
import type { Ports, Timer } from "../../base/ports.ts";
import type { Zxid } from "../../base/zxid.ts";
import type { Reader } from "../../protocol/jute.ts";
import type { Config } from "../config/config.ts";
import { TreeLoader } from "../state/tree/loader.ts";
import { type FrozenTree, Tree } from "../state/tree/tree.ts";
import { Storage } from "../storage/storage.ts";
import type { History, StateReceiver, Tuning } from "../zab/context.ts";
import type { Events } from "../zab/events.ts";
import { type Cursor, TxnWindow } from "../zab/window.ts";

export interface DatabaseListener {
  /** Applies the txn to the tree, and tells whoever is waiting for it. */
  apply(txn: Reader): void;
  /** After each run of `apply`. */
  applied(): void;
}

/** Keeps the disk, the recent txns and the tree one history. A txn is logged first and applied only when told. */
export class Database implements History {
  readonly storage: Storage;
  tree: Tree;
  window: TxnWindow;
  private unapplied: Cursor;

  constructor(
    private readonly config: Config,
    private readonly ports: Ports,
    private readonly tuning: Tuning,
    private readonly events: Events,
    private readonly listener: DatabaseListener,
  ) {
    this.storage = new Storage(config, ports);
    this.tree = new Tree(config, ports.log);
    this.window = new TxnWindow(0n, tuning.windowBytes);
    this.unapplied = this.window.cursorAfter(0n);
  }

  get acceptedEpoch(): number {
    return this.storage.acceptedEpoch;
  }

  get currentEpoch(): number {
    return this.storage.currentEpoch;
  }

  get leastNewEpoch(): number {
    return this.storage.leastNewEpoch;
  }

  get loggedZxid(): Zxid {
    return this.storage.loggedZxid;
  }

  get durableZxid(): Zxid {
    return this.storage.durableZxid;
  }

  get appliedZxid(): Zxid {
    return this.tree.lastZxid;
  }

  get unsyncedBytes(): number {
    return this.storage.unsyncedBytes;
  }

  get diskStalledMs(): number {
    return this.storage.diskStalledMs;
  }

  get repairing(): boolean {
    return this.storage.repairing;
  }

  get trouble(): string | undefined {
    if (!this.repairing) return undefined;
    return "It is under repair. Its data is set aside. It does not vote until it has synced with a leader that a quorum of the others follows.";
  }

  /** Reads the disk. */
  load(): void {
    const { windowBytes } = this.tuning;
    let window: TxnWindow | undefined;
    const tree = this.storage.recover((txn, previousZxid) => {
      window ??= new TxnWindow(previousZxid, windowBytes);
      window.append(txn);
      window.trim(window.endPosition);
    });
    this.adopt(tree, window);
    this.events.loaded?.();
  }

  saveAcceptedEpoch(epoch: number): void {
    this.storage.saveAcceptedEpoch(epoch);
  }

  saveCurrentEpoch(epoch: number): void {
    this.storage.saveCurrentEpoch(epoch);
  }

  finishRepair(): void {
    this.storage.finishRepair();
  }

  append(txn: Reader): void {
    this.events.logging?.(txn);
    this.storage.append(txn);
    this.window.append(txn);
  }

  whenDurable(done: () => void): Timer {
    return this.storage.whenDurable(done);
  }

  flush(): void {
    this.storage.flush();
  }

  applyThrough(zxid: Zxid): void {
    const { unapplied, listener, events } = this;
    unapplied.through(zxid);
    for (let txn = unapplied.next(); txn; txn = unapplied.next()) {
      events.applying?.(txn);
      listener.apply(txn);
      events.applied?.(txn);
    }
    this.window.trim(unapplied.position);
    listener.applied();
  }

  truncate(zxid: Zxid): boolean {
    if (zxid < this.storage.snapshotZxid) return false;
    this.storage.truncate(zxid);
    if (zxid < this.appliedZxid) {
      this.load();
    } else {
      this.window.truncate(zxid);
      this.unapplied = this.window.cursorAfter(this.appliedZxid);
    }
    return true;
  }

  freeze(): FrozenTree {
    return this.tree.freeze();
  }

  receiveState(zxid: Zxid): StateReceiver {
    const loader = new TreeLoader(this.config, this.ports.log);
    let received: Tree | undefined;
    return {
      feed(input) {
        received = loader.feed(input);
        return received !== undefined;
      },
      install: (done) => {
        const tree = received;
        assert(tree, "the state is not complete");
        tree.lastZxid = zxid;
        return this.storage.install(tree, () => {
          this.adopt(tree, undefined);
          done();
        });
      },
    };
  }

  private adopt(tree: Tree, window: TxnWindow | undefined): void {
    tree.digestMismatches += this.tree.digestMismatches;
    this.tree = tree;
    this.window = window ?? new TxnWindow(tree.lastZxid, this.tuning.windowBytes);
    this.unapplied = this.window.cursorAfter(tree.lastZxid);
  }
}
