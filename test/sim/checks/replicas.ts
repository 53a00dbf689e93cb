import { isDeepStrictEqual } from "node:util";
import { counterOf, hex, type Zxid } from "../../../src/base/zxid.ts";
import type { Membership } from "../../../src/core/config/membership.ts";
import type { Replica } from "../../../src/core/server/replica.ts";
import type { Tree } from "../../../src/core/state/tree/tree.ts";
import { Reader, Writer } from "../../../src/protocol/jute.ts";
import { readStat, type Stat } from "../../../src/protocol/records.ts";
import { txnZxid } from "../../../src/protocol/txn-header.ts";
import { check, type Timeline } from "../timeline.ts";
import type { DurabilityChecks } from "./durability.ts";
import { writeStat } from "./model.ts";
import type { Entry, Proposals } from "./proposals.ts";

/** Between whole comparisons with the model, digests stand in. */
const TXNS_PER_COMPARISON = 64;

/** Holds what every server logs, applies and serves to Zab's promises. */
export class ReplicaChecks {
  /** The latest that any server has activated. */
  membership: Membership | undefined;
  /** Trees that a fault has changed in memory. Their servers must find that out by themselves. */
  readonly wrongTrees = new WeakSet<object>();
  /** It holds until one is activated. */
  private firstMembership: Membership | undefined;
  private readonly leaders = new Map<number, string>();
  /** For each proposed membership, the version that it changes. */
  private readonly changes = new Map<Zxid, Zxid>();

  constructor(
    private readonly proposals: Proposals,
    private readonly timeline: Timeline,
    private readonly durability: DurabilityChecks,
  ) {}

  /** A change has been proposed that may yet take effect. */
  get hasOpenChange(): boolean {
    return [...this.changes.keys()].some((version) => version > (this.membership?.version ?? 0n));
  }

  watch(who: string, replica: Replica): void {
    const { proposals } = this;
    const { database, roster } = replica;
    let applying: Entry;
    this.firstMembership ??= roster?.committed;
    replica.hub.listen({
      loaded: () => this.compare(who, replica.tree),
      preparing: (write) => proposals.received(write),
      logging: (txn) => {
        if (replica.writeProcessor) this.proposed(who, replica, txn);
        else this.follows(who, "logs", txn, database.loggedZxid);
      },
      applying: (txn) => {
        applying = this.follows(who, "applies", txn, replica.tree.lastZxid);
        if (replica.mode !== "looking" && replica.mode !== "read-only") this.deliver(who, applying);
      },
      applied: () => {
        const entry = applying;
        if (entry.index % TXNS_PER_COMPARISON === 0) this.compare(who, replica.tree);
        if (this.wrongTrees.has(replica.tree)) return;
        entry.digest ??= replica.tree.digest;
        check(entry.digest === replica.tree.digest, "equal replicas", () => `${who} differs at ${hex(entry.zxid)}`);
      },
      serving: () => {
        if (replica.writeProcessor) this.leads(who, replica);
        this.deliver(who, this.compare(who, replica.tree));
      },
      released: ({ clients, answeredWrites, resentWrites }) => {
        if (clients > 0) this.timeline.count("paths", "clients held through an election");
        if (answeredWrites > 0) this.timeline.count("paths", "held write answered from history", answeredWrites);
        if (resentWrites > 0) this.timeline.count("paths", "held write sent again", resentWrites);
      },
      // A change is saved before its txn is logged, so after a crash it can take effect with no txn.
      proposingMembership: ({ version }) => {
        if (roster && replica.writeProcessor) this.changes.set(version, roster.committed.version);
      },
      membershipActivated: () => roster && this.activated(who, roster.committed),
    });
  }

  /** The whole tree must be the model's at its zxid. */
  compare(who: string, tree: Tree): Entry {
    const entry = this.proposals.entryOf(tree.lastZxid, who);
    if (this.wrongTrees.has(tree)) return entry;
    const { nodes, sessions } = entry.step;
    const same = (isSame: boolean, what: string): void =>
      check(isSame, "equal replicas", () => `${who} differs from the model at ${hex(entry.zxid)} in ${what}`);
    const out = new Writer();
    let count = 0;
    for (const path of tree.paths()) {
      if (path === "/zookeeper" || path === "/zookeeper/config") continue;
      const node = nodes.get(path || "/");
      same(node !== undefined, `having ${path}`);
      if (!node) continue;
      count++;
      out.length = 0;
      const expected = readStat(new Reader().point(writeStat(out, node), 0, out.length));
      const stat = tree.stat(path) as Stat;
      for (const key in stat) same(stat[key as keyof Stat] === expected[key as keyof Stat], path);
      same(node.data.equals(tree.data(path) ?? Buffer.alloc(0)), `the data of ${path}`);
      same(isDeepStrictEqual(tree.acl(path), node.acl), `the ACL of ${path}`);
    }
    same(count === nodes.size, "lacking a node");
    const open = [...tree.sessions].filter(([, timeoutMs]) => timeoutMs > 0);
    same(open.length === sessions.size && open.every(([id]) => sessions.has(id)), "its sessions");
    return entry;
  }

  private deliver(who: string, entry: Entry): void {
    this.proposals.deliver(who, entry);
    this.durability.require(who, entry, this.membership ?? this.firstMembership);
  }

  private proposed(who: string, { database, roster, ports }: Replica, bytes: Reader): void {
    const txn = this.proposals.propose(who, bytes.copyOfRest(), database.loggedZxid, ports.clock.monotonicMs());
    if (!roster && counterOf(txn.zxid) === 0) this.timeline.count("paths", "standalone past 0xffffffff");
  }

  /** A server takes txns as their leader made them, in its order, and skips none. */
  private follows(who: string, verb: string, txn: Reader, afterZxid: Zxid): Entry {
    const entry = this.proposals.entryOf(txnZxid(txn), who);
    const isSame = entry.bytes.compare(txn.bytes, txn.offset, txn.end) === 0;
    check(isSame, "integrity", () => `${who} ${verb} other bytes for ${hex(entry.zxid)} than were proposed`);
    check(entry.parent === this.proposals.entryOf(afterZxid, who), "primary order", () => {
      return `${who} ${verb} ${hex(entry.zxid)} after ${hex(afterZxid)}, but it follows ${hex(entry.parent?.zxid ?? 0n)}`;
    });
    return entry;
  }

  private leads(who: string, { database, roster, tree }: Replica): void {
    const { proposals, leaders } = this;
    const epoch = database.currentEpoch;
    if (roster) {
      check(!leaders.has(epoch), "one leader per epoch", () => `${who} leads ${epoch}, as ${leaders.get(epoch)} did`);
      leaders.set(epoch, who);
      this.timeline.count("work", "leaders established");
      // Its quorum's acks may have been on their way for so long that it is already deposed.
      if (epoch < Math.max(...leaders.keys())) return;
      const latest = this.membership?.version ?? 0n;
      check(counterOf(latest) === 0 || roster.committed.version >= latest, "no change is forgotten", () => {
        return `${who} leads without the membership ${hex(latest)}`;
      });
    }
    const { last } = proposals;
    let entry: Entry | undefined = proposals.entryOf(tree.lastZxid, who);
    while (entry && entry.index > last.index) entry = entry.parent;
    check(entry === last, "committed txns survive", () => {
      return `${who} leads from ${hex(tree.lastZxid)}, without the committed ${hex(last.zxid)}`;
    });
  }

  /** Each membership must be a change of the one before. The first has the counter 0, in whichever epoch. */
  private activated(who: string, membership: Membership): void {
    const plain = (version: Zxid): Zxid => (counterOf(version) === 0 ? 0n : version);
    const version = plain(membership.version);
    const latest = plain(this.membership?.version ?? 0n);
    if (version > latest) {
      const base = this.changes.get(version);
      check(base !== undefined && plain(base) === latest, "one line of memberships", () => {
        return `${who} activates ${hex(version)}, which is no change of ${hex(latest)}`;
      });
      for (const [other] of this.changes) if (other > latest && other < version) this.changes.delete(other);
      this.timeline.count("paths", "reconfig");
      // From here on a quorum of the new voters may elect a leader by itself.
      this.durability.require(who, this.proposals.last, membership);
    } else {
      check(version === 0n || this.changes.has(version), "one line of memberships", () => {
        return `${who} activates ${hex(version)}, which was passed over`;
      });
    }
    if (version > latest || !this.membership) this.membership = membership;
  }
}
