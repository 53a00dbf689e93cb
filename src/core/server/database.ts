import { assert, FatalError } from "../../base/assert.ts";
import type { Ports } from "../../base/ports.ts";
import { epochOf, hex, type Zxid } from "../../base/zxid.ts";
import { Op } from "../../protocol/codes.ts";
import { DecodeError, Reader, Writer } from "../../protocol/jute.ts";
import { ENDING_TIMEOUT_MS, txnOp, txnResumedAt, txnSession } from "../../protocol/txn-header.ts";
import { decodeTxn } from "../../protocol/txns.ts";
import type { Config } from "../config/config.ts";
import type { Clients } from "../frontend/clients.ts";
import { Journal } from "../state/tree/journal.ts";
import { TreeLoader } from "../state/tree/loader.ts";
import { CONFIG_PATH, Tree } from "../state/tree/tree.ts";
import { Storage } from "../storage/storage.ts";
import type { Tuning } from "../zab/context.ts";
import type { Events } from "../zab/events.ts";
import type { History, StateReceiver } from "../zab/history.ts";
import { type Cursor, TxnWindow } from "../zab/window.ts";

/** A follower may be ahead of its leader by what is committed during one crossing of their link. */
const KEPT_ACL_DIGESTS = 16_384;

export interface DatabaseOwner {
  readonly clients: Pick<Clients, "admission" | "audit" | "route" | "deadlines">;
  /** Called each time that `applyThrough` has finished. */
  applied(): void;
  /** Where in the window the role's slowest cursor stands, or Infinity. */
  readonly unreadPosition: number;
}

/**
 * Holds one history in three forms: the files, the window of recent txns, and the tree. `append` logs a txn, and
 * `applyThrough` applies it once it is committed.
 */
export class Database extends Storage implements History {
  tree: Tree;
  window: TxnWindow;
  onDigestMismatch: () => void = () => undefined;
  private unapplied: Cursor;
  private readonly reply = new Writer();
  /** The tree's digest of ACLs before each of the txns that were applied to it last. */
  private readonly aclDigests = new Int32Array(KEPT_ACL_DIGESTS);
  private appliedTxns = 0;

  constructor(
    config: Config,
    ports: Ports,
    private readonly tuning: Tuning,
    private readonly events: Events,
    private readonly owner: DatabaseOwner,
  ) {
    super(config, ports);
    this.tree = new Tree(config, ports.log);
    this.window = new TxnWindow(0n, tuning.windowBytes);
    this.unapplied = this.window.cursorAfter(0n);
  }

  get appliedZxid(): Zxid {
    return this.tree.lastZxid;
  }

  get digest(): bigint | undefined {
    return this.config.digestEnabled ? this.tree.digest : undefined;
  }

  aclDigestAt(zxid: Zxid): number | undefined {
    const txnsAgo = Number(this.appliedZxid - zxid);
    if (!this.config.digestEnabled || txnsAgo < 0 || txnsAgo > Math.min(this.appliedTxns, KEPT_ACL_DIGESTS))
      return undefined;
    return txnsAgo === 0 ? this.tree.store.aclDigest : this.aclDigests[(this.appliedTxns - txnsAgo) % KEPT_ACL_DIGESTS];
  }

  get hasSuspectSnapshot(): boolean {
    const { tree } = this;
    if (!tree.isUnverified || tree.fuzzy || tree.digestDifference === 0n) return false;
    // A Java leader can get its digests wrong after a setData of the root, though never beyond that epoch.
    return epochOf(tree.stat("/")?.mzxid ?? 0n) < epochOf(tree.lastZxid);
  }

  compareDigest(zxid: Zxid, digest: bigint | undefined): void {
    if (digest === undefined || !this.config.digestEnabled) this.tree.digestDifference = 0n;
    // After a restart the tree may be further on, by txns of this leader whose digests it has compared.
    else if (zxid === this.appliedZxid) this.tree.compareWithLeader(digest);
  }

  override setAside(): string[] {
    const movedTo = super.setAside();
    this.load();
    return movedTo;
  }

  /** Reads the disk. */
  load(): void {
    const { windowBytes } = this.tuning;
    let window: TxnWindow | undefined;
    const replayed = (txn: Reader, previousZxid: Zxid): void => {
      window ??= new TxnWindow(previousZxid, windowBytes);
      window.append(txn);
      window.trim(window.endPosition, Infinity);
    };
    const tree = this.recover(replayed, (loaded) => this.startJournal(loaded));
    this.adopt(tree, window);
  }

  /** `LogWriter.append` takes it to the disk, and the end of its fsync reaches the role as `onDurable`. */
  override append(txn: Reader): void {
    this.events.logging?.(txn);
    super.append(txn);
    this.window.append(txn);
  }

  applyThrough(zxid: Zxid): void {
    const { unapplied, owner, events } = this;
    unapplied.through(zxid);
    try {
      for (let txn = unapplied.next(); txn; txn = unapplied.next()) {
        events.applying?.(txn);
        this.aclDigests[this.appliedTxns++ % KEPT_ACL_DIGESTS] = this.tree.store.aclDigest;
        this.apply(txn);
        events.applied?.(txn);
      }
    } catch (error) {
      // Txns are checked before they are logged, so this is a bug. A caller would take a DecodeError for a bad packet,
      // and go on without the txn.
      if (!(error instanceof DecodeError)) throw error;
      throw new FatalError(`The txn after ${hex(this.appliedZxid)} cannot be applied: ${error.message}`);
    }
    this.window.trim(unapplied.position, owner.unreadPosition);
    owner.applied();
  }

  override truncate(zxid: Zxid): boolean {
    if (zxid < this.snapshotZxid) return false;
    super.truncate(zxid);
    if (zxid < this.appliedZxid) {
      this.load();
    } else {
      this.window.truncate(zxid);
      this.unapplied = this.window.cursorAfter(this.appliedZxid);
    }
    return true;
  }

  receiveState(zxid: Zxid): StateReceiver {
    const loader = new TreeLoader(this.config, this.ports.log);
    let received: Tree | undefined;
    return {
      feed(input) {
        received = loader.feed(input);
        return received !== undefined;
      },
      configText: () => received?.data(CONFIG_PATH)?.toString(),
      install: (isVerified, done) => {
        const tree = received;
        assert(tree, "the state is not complete");
        tree.lastZxid = zxid;
        tree.fuzzy = !isVerified;
        // A second copy is not suspected: if that fails too, the fault is in the leader's digests.
        tree.isUnverified = !isVerified && !this.hasSuspectSnapshot;
        return this.install(tree, () => {
          this.startJournal(tree);
          this.adopt(tree, undefined);
          done();
        });
      },
    };
  }

  /**
   * Applies a committed txn to the tree, and answers the client whose write it was, if that client is connected here.
   * Watch events are queued as the tree changes, so they come before any reply that shows the change.
   */
  private apply(txn: Reader): void {
    const { tree, reply } = this;
    const { admission, audit, route, deadlines } = this.owner.clients;
    const op = txnOp(txn);
    if (audit && route.isServing) {
      const paths = ephemeralsDeletedBy(txn, tree);
      if (paths) audit.ephemeralsDeleted(txnSession(txn), paths);
    }
    if (op === Op.closeSession) deadlines.sessionEnded(txnSession(txn));
    const session = admission.attached.size > 0 ? admission.attached.get(txnSession(txn)) : undefined;
    const writer = session?.claim(txn) ? session : undefined;
    reply.length = 0;
    const code = tree.apply(txn, writer && reply);
    if (tree.lastDigestAgreed === false) this.onDigestMismatch();
    if (writer) {
      writer.answerWrite(txn, code, reply);
      return;
    }
    const resumedAt = txnResumedAt(txn);
    if (resumedAt !== undefined && tree.sessions.has(txnSession(txn))) deadlines.sessionResumed(txnSession(txn));
    if (!session) return;
    if (resumedAt !== undefined) session.resumed(resumedAt === (this.config.serverId | 0));
    else if (op === Op.createSession && isEnding(txn, tree)) session.ending();
    else if (op === Op.createSession) admission.created(session);
    // A session that is still opening is about to be told that it has expired.
    else if (session.isOpen && op === Op.closeSession) session.connection.close();
  }

  private startJournal(tree: Tree): void {
    tree.journal = new Journal(tree.lastZxid, this.tuning.windowBytes);
  }

  private adopt(tree: Tree, window: TxnWindow | undefined): void {
    tree.digestMismatches += this.tree.digestMismatches;
    this.tree = tree;
    this.appliedTxns = 0;
    this.window = window ?? new TxnWindow(tree.lastZxid, this.tuning.windowBytes);
    this.unapplied = this.window.cursorAfter(tree.lastZxid);
    this.events.loaded?.();
  }
}

function isEnding(txn: Reader, tree: Tree): boolean {
  return tree.sessions.get(txnSession(txn)) === ENDING_TIMEOUT_MS;
}

/** For a txn that is yet to be applied. A session that is ending loses its ephemerals in the leader's own multis. */
function ephemeralsDeletedBy(txn: Reader, tree: Tree): string[] | undefined {
  if (txnOp(txn) === Op.closeSession) return tree.ephemeralsOf(txnSession(txn));
  if (txnOp(txn) !== Op.multi || !isEnding(txn, tree)) return undefined;
  const slice = decodeTxn(new Reader(txn.copyOfRest()));
  return slice.op === Op.multi ? slice.parts.flatMap((part) => ("path" in part ? part.path : [])) : undefined;
}
