import type { Clock, Timer } from "../../base/ports.ts";
import type { SessionId, Zxid } from "../../base/zxid.ts";
import type { Write } from "../../protocol/write.ts";
import type { Tree } from "../state/tree/tree.ts";

/** A slice's txn lists the path of each node, and a closeSession does not. So a slice takes fewer nodes. */
const SLICES_PER_CLOSE = 25;

/** A client's closeSession, and the server that it came through. */
export interface CloseRequest {
  readonly origin: number;
  readonly write: Write;
}

/** Each proposes one txn and returns its zxid, or undefined if the leader is stepping down. */
export interface CloserOwner {
  markEnding(sessionId: SessionId): Zxid | undefined;
  deleteEphemerals(sessionId: SessionId, count: number): Zxid | undefined;
  close(sessionId: SessionId, request: CloseRequest | undefined): Zxid | undefined;
}

/**
 * Ends sessions without holding up the servers. A closeSession txn deletes all of a session's ephemerals in one turn of
 * every server, and a member that is silent for that long is given up. So only so many nodes are on their way out at a
 * time. A session that would exceed that is first marked in the log as ending, after which no leader lets it be used.
 * It then waits for its turn, and is closed: with all its nodes if they fit one txn, or else once slices have taken them.
 */
export class SessionCloser {
  /** The sessions that are marked, oldest first, each with its client's request to close it, if one has come. */
  private readonly ending = new Map<SessionId, CloseRequest | undefined>();
  /** The txns up to this one have deleted `nodesInFlight` nodes, or marked a session. */
  private awaitedZxid: Zxid = 0n;
  private nodesInFlight = 0;
  /** It has lost some of its nodes already, so nothing is gained by deleting the rest at once. */
  private sliced: SessionId | undefined;
  private readonly sliceNodes: number;
  private timer: Timer | undefined;

  constructor(
    private readonly tree: Tree,
    private readonly clock: Clock,
    private readonly maxNodes: number,
    private readonly owner: CloserOwner,
  ) {
    this.sliceNodes = Math.ceil(maxNodes / SLICES_PER_CLOSE);
  }

  has(sessionId: SessionId): boolean {
    return this.ending.size > 0 && this.ending.has(sessionId);
  }

  /** Goes on ending a session that an earlier leader marked. */
  resume(sessionId: SessionId): void {
    this.ending.set(sessionId, undefined);
    this.applied();
  }

  forget(sessionId: SessionId): void {
    this.ending.delete(sessionId);
  }

  end(sessionId: SessionId, request: CloseRequest | undefined): void {
    if (!this.ending.has(sessionId)) {
      if (this.closeIfItFits(sessionId, request)) return;
      this.await(this.owner.markEnding(sessionId), 0);
    }
    this.ending.set(sessionId, request ?? this.ending.get(sessionId));
  }

  applied(): void {
    if (this.tree.lastZxid < this.awaitedZxid) return;
    this.nodesInFlight = 0;
    if (this.ending.size > 0) this.timer ??= this.clock.after(0, () => this.proceed());
  }

  stop(): void {
    this.timer?.cancel();
    this.ending.clear();
  }

  private proceed(): void {
    this.timer = undefined;
    if (this.tree.lastZxid < this.awaitedZxid) return;
    for (const [sessionId, request] of this.ending) {
      if (!this.closeIfItFits(sessionId, request)) {
        if (this.nodesInFlight > 0) return;
        this.sliced = sessionId;
        this.await(this.owner.deleteEphemerals(sessionId, this.sliceNodes), this.sliceNodes);
        return;
      }
      this.ending.delete(sessionId);
    }
  }

  private closeIfItFits(sessionId: SessionId, request: CloseRequest | undefined): boolean {
    const room = Math.max(0, (sessionId === this.sliced ? this.sliceNodes : this.maxNodes) - this.nodesInFlight);
    const count = this.tree.store.ephemerals.newestOf(sessionId, room + 1).length;
    if (count > room) return false;
    const zxid = this.owner.close(sessionId, request);
    if (count > 0) this.await(zxid, count);
    return true;
  }

  private await(zxid: Zxid | undefined, nodes: number): void {
    this.awaitedZxid = zxid ?? this.awaitedZxid;
    this.nodesInFlight += nodes;
  }
}
