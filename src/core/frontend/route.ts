import type { Clock, Random } from "../../base/ports.ts";
import type { Zxid } from "../../base/zxid.ts";
import { CXID_NUMBER, plainCxid } from "../../protocol/resumption.ts";
import { GRANTS_LEASE_MS } from "../auth/users.ts";
import type { LeaderRoute } from "../zab/context.ts";
import type { Connection } from "./connection.ts";

const SCAN_BUDGET_MS = 10;

/** The way from this server's clients to whoever leads. It outlives roles. */
export class Route {
  isServing = false;
  /** The leader has changed or is changing, and requests wait. See `Hold`. */
  isHeld = false;
  /** The server is stopping, and only finishes what it has begun. */
  isDraining = false;
  /** Undefined in read-only mode, and while the server does not serve. */
  leader: LeaderRoute | undefined;
  /** A client of a Java leader may have seen (epoch,0), which names no txn and is covered once we are in the epoch. */
  epochZxid: Zxid = 0n;
  /** The latest time at which a quorum is known to have followed the leader. */
  private confirmedMs = -Infinity;
  private isConfirming = false;
  /** The tree holds all that was committed before this time. It is kept up only while there are grants. */
  private syncedMs = -Infinity;
  private isSyncing = false;
  private readonly waiting = new Set<Connection>();
  /** When this turn's first search of the journal began. */
  private scanningSinceMs: number | undefined;
  private cxidCount: number;

  constructor(
    private readonly serverId: number,
    private readonly clock: Clock,
    random: Random,
  ) {
    this.cxidCount = Math.floor(random.fraction() * CXID_NUMBER);
  }

  open(leader: LeaderRoute | undefined, epochZxid: Zxid): void {
    this.isServing = true;
    this.leader = leader;
    this.epochZxid = epochZxid;
  }

  close(): void {
    this.isServing = this.isConfirming = this.isSyncing = false;
    this.leader = undefined;
  }

  /**
   * A txn finds its request by session and cxid. A client's own xid will not do for that: clients count from 1 again on
   * each connection, and a write sent on an earlier one may still be on its way, through this server or another.
   * So the cxid has this server's id, and a number of its own.
   */
  nextCxid(): number {
    this.cxidCount = (this.cxidCount + 1) & CXID_NUMBER;
    return plainCxid(this.serverId, this.cxidCount);
  }

  /**
   * Whether this server may answer a session from its own tree. A client takes any answer as proof that its session
   * lives, for two thirds of its timeout. So a quorum must have confirmed the leader within the last third.
   */
  vouchesFor(timeoutMs: number, nowMs: number): boolean {
    const { leader } = this;
    // A standalone server is its own quorum, and a read-only one promises nothing.
    if (!leader || (leader.resumesLoggedAfter ?? leader.pingedMs) === undefined) return true;
    // A Java leader cannot be asked. While its pings come, it at least hears of this server's clients.
    const ageMs = nowMs - (leader.pingedMs ?? this.confirmedMs);
    if (ageMs > timeoutMs / 6 && !this.isConfirming) this.confirm(leader);
    return ageMs < timeoutMs / 3;
  }

  /** Whether the tree has each change of grants that was due to be in force by then. If not, `wake` follows. */
  isCurrentFor(offeredMs: number): boolean {
    const ageMs = offeredMs - this.syncedMs;
    if (ageMs > GRANTS_LEASE_MS / 4 && !this.isSyncing && this.leader) {
      const askedMs = this.clock.monotonicMs();
      this.isSyncing = true;
      this.leader.sync(0n, () => {
        this.isSyncing = false;
        this.syncedMs = askedMs;
        this.wake();
      });
    }
    return ageMs < GRANTS_LEASE_MS;
  }

  /**
   * Spreads searches of the journal over turns of the event loop. All of a dead server's clients come at once, and each
   * may need the whole journal searched. Done in one turn, that could keep this server silent until its peers give it up.
   */
  mayScan(): boolean {
    const nowMs = this.clock.monotonicMs();
    if (this.scanningSinceMs !== undefined) return nowMs - this.scanningSinceMs < SCAN_BUDGET_MS;
    this.scanningSinceMs = nowMs;
    this.clock.defer(() => {
      this.scanningSinceMs = undefined;
      this.wake();
    });
    return true;
  }

  /** The connection is resumed at the next `wake`, as when a hold ends. Returns false, as a request that waits does. */
  wait(connection: Connection): false {
    this.waiting.add(connection);
    return false;
  }

  forget(connection: Connection): void {
    this.waiting.delete(connection);
  }

  wake(): void {
    for (const connection of this.waiting) connection.markDirty();
    this.waiting.clear();
  }

  private confirm(leader: LeaderRoute): void {
    const askedMs = this.clock.monotonicMs();
    this.isConfirming = true;
    leader.confirm(() => {
      this.isConfirming = false;
      if (leader.pingedMs === undefined) this.confirmedMs = askedMs;
      this.wake();
    });
  }
}
