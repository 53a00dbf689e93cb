import type { Log } from "../../../base/ports.ts";
import { hex, type SessionId, type Zxid } from "../../../base/zxid.ts";
import { Op, opName, Permission } from "../../../protocol/codes.ts";
import { Reader, Writer } from "../../../protocol/jute.ts";
import { parentOf, QUOTA_ROOT } from "../../../protocol/paths.ts";
import { type Acl, type Identity, readStat, type Stat } from "../../../protocol/records.ts";
import { isTracked } from "../../../protocol/resumption.ts";
import { Span } from "../../../protocol/span.ts";
import { txnCounter, txnCxid, txnOp, txnZxid } from "../../../protocol/txn-header.ts";
import { enterDigest } from "../../../protocol/txns.ts";
import { type Grants, Level } from "../../auth/grants.ts";
import { GRANTS_PATH } from "../../auth/users.ts";
import type { Config } from "../../config/config.ts";
import { OPEN_ACL, worldAcl } from "./acl-table.ts";
import { Applier, type TreeListener } from "./apply.ts";
import { FrozenTree } from "./frozen.ts";
import type { Journal } from "./journal.ts";
import { Quotas } from "./quotas.ts";
import { NO_NODE, type NodeId, ROOT } from "./records.ts";
import { SiblingPaths } from "./sibling-paths.ts";
import { StoredStat } from "./stat.ts";
import { Store } from "./store.ts";

export type { FrozenTree, TreeListener };

export const CONFIG_PATH = "/zookeeper/config";
/** The nodes of an empty store, besides the root. Clients cannot delete them. */
export const SYSTEM_PATHS = ["/zookeeper", QUOTA_ROOT, CONFIG_PATH];
const CONFIG_ACL = worldAcl(Permission.read);

/** As in DataTree, so that the answers of all members to `hash` can be compared. */
const DIGEST_LOG_INTERVAL = 128;
const DIGEST_LOG_LIMIT = 1024;

/** The replicated state: nodes and sessions. */
export class Tree {
  /** For the preparer and for reads, which work on bytes. Only this class changes it. */
  readonly store: Store;
  readonly quotas: Quotas;
  /** `apply` raises it. The replica also sets it, to the start of an epoch. */
  lastZxid: Zxid = 0n;
  /** The tree may hold parts of txns that are still to be applied. A digest that matches ends this, as does UPTODATE. */
  fuzzy = false;
  /** A digest has shown that the snapshot under this tree is fuzzy. Storage clears this as it writes an exact one. */
  hasFuzzySnapshot = false;
  /** Of the latest txn. Undefined if it had no digest. */
  lastDigestAgreed: boolean | undefined;
  /** This tree's digest less the one that it was last compared with. */
  digestDifference = 0n;
  /** It came from a leader as a snapshot with no checksum, and has yet to match a digest. */
  isUnverified = false;
  digestMismatches = 0;
  /** Only the tree of a running server keeps one. */
  journal: Journal | undefined;
  /** Oldest first. */
  readonly digestLog: { readonly zxid: Zxid; readonly digest: bigint }[] = [];
  private readonly applier: Applier;

  /** An empty store, unless the loader passes one that it has filled. */
  constructor(
    private readonly config: Config,
    private readonly log: Log,
    loaded?: Store,
  ) {
    this.store = loaded ?? new Store(config);
    this.quotas = new Quotas(this.store);
    this.applier = new Applier(this.store, this.quotas, new StoredStat(config.extendedTypesEnabled));
    if (loaded) {
      this.fuzzy = true;
      this.quotas.discover();
    } else {
      for (const path of ["", ...SYSTEM_PATHS]) this.addSystemNode(path);
    }
  }

  get listener(): TreeListener | undefined {
    return this.applier.listener;
  }

  set listener(listener: TreeListener | undefined) {
    this.applier.listener = listener;
  }

  get digest(): bigint {
    return this.store.digest.value;
  }

  /** The figure that ZooKeeper reports, which counts the root twice: 5 for an empty store. */
  get nodeCount(): number {
    return this.store.nodes.count + 1;
  }

  get ephemeralCount(): number {
    return this.store.ephemerals.count;
  }

  /** The bytes of all paths and data. */
  get approximateDataBytes(): number {
    return this.store.contentBytes + "/".length;
  }

  /** No txn has ever made a node under the root, set its data, or added a user. */
  get isPristine(): boolean {
    const { pzxid, mzxid } = this.stat("/") as Stat;
    return pzxid === 0n && mzxid === 0n && !this.stat(GRANTS_PATH);
  }

  /** Undefined while the ensemble is open, and ACLs alone decide. */
  get grants(): Grants | undefined {
    return this.store.grants;
  }

  /** Whether the grants allow it at this path, and the node's ACL too if there is a node. */
  allows(identities: readonly Identity[], permission: number, path: string): boolean {
    const { skipAcl, security } = this.config;
    const needed = permission === Permission.read ? Level.read : Level.write;
    if (this.grants && this.grants.levelOf(identities, Span.of(path)) < needed) return false;
    return (
      skipAcl || (this.ifFound(path, (node) => this.store.acl(node).allows(permission, identities, security)) ?? true)
    );
  }

  /** Global sessions and their timeouts. */
  get sessions(): ReadonlyMap<SessionId, number> {
    return this.store.sessions;
  }

  /**
   * The one way to apply a txn: live, in sync and in replay. Returns the code of the client's reply and, if that is Ok,
   * writes its body to `reply`. The listener is called meanwhile. Throws DecodeError if the txn is malformed.
   */
  apply(txn: Reader, reply?: Writer): number {
    const code = this.journal ? this.applyAndNote(txn, reply, this.journal) : this.applier.apply(txn, reply);
    const zxid = txnZxid(txn);
    if (zxid > this.lastZxid) this.lastZxid = zxid;
    this.compareDigest(txn, this.applier.body);
    if (txnCounter(txn) % DIGEST_LOG_INTERVAL === 0) this.logDigest(zxid);
    return code;
  }

  /** Compares with the digest that the leader's tree has at `lastZxid`. */
  compareWithLeader(expected: bigint): void {
    this.fuzzy = false;
    if (expected === this.digest) this.agreed();
    else this.differed(expected, "the end of a sync");
  }

  /** The tree should be exact by now, so its last comparison counts after all. */
  endFuzziness(): void {
    const wasExcused = this.fuzzy && this.digestDifference !== 0n;
    this.fuzzy = false;
    if (wasExcused) this.differed(this.digest - this.digestDifference, "the end of a sync");
  }

  /** Shows the membership in /zookeeper/config. Each server does this itself, with no txn. */
  setConfig(text: string, version: bigint, timeMs = 0): void {
    // Snapshots of ZooKeeper 3.4 lack the node.
    for (const path of SYSTEM_PATHS) if (this.store.find(path) === NO_NODE) this.addSystemNode(path);
    const txn = new Writer().long(0n).int(0).long(version).longNumber(timeMs).int(Op.setData);
    // Each election sets it anew, and clients that were held must not hear of a change that is none.
    const { listener } = this;
    if (this.data(CONFIG_PATH)?.toString() === text) this.listener = undefined;
    this.applier.apply(new Reader(txn.string(CONFIG_PATH).string(text).int(-1).written()), undefined);
    this.listener = listener;
  }

  /** The exact state at `lastZxid`. Several may be open while txns are applied. */
  freeze(): FrozenTree {
    return new FrozenTree(this.store, this.lastZxid);
  }

  ephemeralsOf(session: SessionId): string[] {
    const paths = new SiblingPaths(this.store.nodes);
    return this.store.ephemerals.of(session).map((node) => paths.of(node).toString());
  }

  ephemeralOwners(): Iterable<SessionId> {
    return this.store.ephemerals.owners();
  }

  /** A copy. This and the next two give undefined if there is no such node. */
  data(path: string): Buffer | null | undefined {
    return this.ifFound(path, (node) => {
      const data = this.store.nodes.data(node);
      return data.isNull ? null : Buffer.from(data.bytes.subarray(data.start, data.end));
    });
  }

  stat(path: string): Stat | undefined {
    return this.ifFound(path, (node) => {
      const out = new Writer();
      this.store.nodes.showStat(node, out);
      return readStat(new Reader(out.written()));
    });
  }

  acl(path: string): readonly Acl[] | undefined {
    return this.ifFound(path, (node) => this.store.acl(node).entries);
  }

  /** Names, in no promised order. Lazy, and good only until the next txn is applied. */
  *children(path: string): Generator<string> {
    const { nodes } = this.store;
    const first = this.ifFound(path, (node) => nodes.firstChild(node)) ?? NO_NODE;
    for (let node = first; node !== NO_NODE; node = nodes.nextSibling(node)) yield nodes.name(node).toString();
  }

  /** Every path, parents first. Lazy, and good only until the next txn is applied. */
  *paths(): Generator<string> {
    for (let node = ROOT; node !== NO_NODE; node = this.store.nodes.nextBelow(ROOT, node)) {
      yield this.store.pathText(node);
    }
  }

  private applyAndNote(txn: Reader, reply: Writer | undefined, journal: Journal): number {
    journal.follow(txn, this.lastZxid);
    if (this.fuzzy && !journal.isTreeExact) {
      journal.skip(txnZxid(txn));
      return this.applier.apply(txn, reply);
    }
    // The cxid of a resume has the same bits set, so that is noted too.
    if (!isTracked(txnCxid(txn))) return this.applier.apply(txn, reply, journal);
    const body = reply ?? journal.reply;
    body.length = 0;
    const code = this.applier.apply(txn, body, journal);
    journal.addResult(txn, code, body);
    return code;
  }

  private ifFound<T>(path: string, read: (node: NodeId) => T): T | undefined {
    const node = this.store.find(path);
    return node === NO_NODE ? undefined : read(node);
  }

  private addSystemNode(text: string): void {
    const { store } = this;
    const path = Span.of(text);
    const isConfig = text === CONFIG_PATH;
    const aclId = store.acls.acquire((isConfig ? CONFIG_ACL : OPEN_ACL).encoded);
    const stat = new StoredStat(false);
    if (isConfig) stat.aversion = -1;
    const parent = text === "" ? NO_NODE : store.find(parentOf(text));
    store.add(parent, path, path.lastSlash() + 1, Span.of(""), aclId, stat);
  }

  private logDigest(zxid: Zxid): void {
    if (this.fuzzy || !this.store.digest.isEnabled) return;
    if (this.digestLog.push({ zxid, digest: this.digest }) > DIGEST_LOG_LIMIT) this.digestLog.shift();
  }

  private compareDigest(txn: Reader, tail: Reader): void {
    const { digest } = this.store;
    const agreed = digest.isEnabled && enterDigest(tail) ? digest.matches(tail) : undefined;
    this.lastDigestAgreed = agreed;
    if (agreed) this.agreed();
    else if (agreed === false) this.differed(tail.long(), opName(txnOp(txn)));
  }

  private agreed(): void {
    this.fuzzy = this.isUnverified = false;
    this.digestDifference = 0n;
  }

  private differed(expected: bigint, after: string): void {
    this.digestDifference = BigInt.asIntN(64, this.digest - expected);
    if (this.fuzzy) {
      this.hasFuzzySnapshot = true;
      return;
    }
    this.journal?.skip(this.lastZxid);
    const count = ++this.digestMismatches;
    // A tree that has diverged fails on every txn, so only the 1st, 2nd, 4th, 8th... are logged.
    if (!Number.isInteger(Math.log2(count))) return;
    this.log.error("Digest mismatch: this server's tree differs from that of the leader that made this txn", {
      zxid: hex(this.lastZxid),
      txn: after,
      expected: hex(expected),
      actual: hex(this.digest),
      mismatches: count,
    });
  }
}
