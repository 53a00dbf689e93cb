import type { Clock } from "../../base/ports.ts";
import { background, type Pause } from "../../base/turn.ts";
import { Listing } from "../state/tree/listing.ts";
import { NO_NODE } from "../state/tree/records.ts";
import type { Tree } from "../state/tree/tree.ts";
import type { Connection } from "./connection.ts";
import type { Reads } from "./reads.ts";

/**
 * Keeps a node with very many children from stalling other clients. A request to list it waits while the names are
 * gathered over several turns, and is then answered like any read. Such requests take turns, in the order they came.
 */
export class Listings {
  /** The path that each connection wants listed. */
  private readonly waiting = new Map<Connection, string>();
  /** The connection whose turn it is. It may have one such request answered. */
  private served: Connection | undefined;
  /**
   * Those that could not use their turn go first when they ask again. During a long wait the leader's confirmation can
   * grow too old to answer by, and it would do so again at the back of the line.
   */
  private readonly missed = new Set<Connection>();
  private isBusy = false;

  constructor(
    private readonly state: { readonly tree: Tree },
    private readonly reads: Reads,
    private readonly clock: Clock,
    readonly namesPerTurn: number,
  ) {}

  /** Whether it is this connection's turn. If not, the connection is resumed when its turn comes. */
  mayAnswer(connection: Connection, path: string): boolean {
    if (connection === this.served) {
      this.served = undefined;
      return true;
    }
    this.waiting.set(connection, path);
    if (!this.isBusy) background(this.clock, this.serveInTurn());
    return false;
  }

  forget(connection: Connection): void {
    this.waiting.delete(connection);
    this.missed.delete(connection);
  }

  private *serveInTurn(): Generator<Pause, void> {
    const { reads, waiting, missed } = this;
    for (;;) {
      if (this.served && !this.served.isClosed) missed.add(this.served);
      const next = [...waiting].find(([each]) => missed.has(each)) ?? waiting.entries().next().value;
      this.served = undefined;
      this.isBusy = next !== undefined;
      this.turnTo(next?.[1]);
      if (!next) return;
      const [connection] = next;
      missed.delete(connection);
      yield;
      while (waiting.has(connection) && reads.listing?.advance(this.namesPerTurn) === false) yield;
      waiting.delete(connection);
      this.served = connection;
      connection.markDirty();
      yield;
    }
  }

  /** A watch sends many clients to the same node, so its names are kept until too many of them are stale. */
  private turnTo(path: string | undefined): void {
    const { reads } = this;
    const { store } = this.state.tree;
    const node = path === undefined ? NO_NODE : store.find(path);
    if (reads.listing?.isOf(store, node) && reads.listing.staleNames < this.namesPerTurn) return;
    reads.listing?.close();
    reads.listing = node === NO_NODE ? undefined : new Listing(store, node, reads.maxReplyBytes);
  }
}
