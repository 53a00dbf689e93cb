import type { Clock } from "../../base/ports.ts";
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
  /** It may have one such request answered in this turn. */
  private served: Connection | undefined;
  private isBusy = false;

  constructor(
    private readonly state: { readonly tree: Tree },
    private readonly reads: Reads,
    private readonly clock: Clock,
    readonly namesPerTurn: number,
  ) {}

  /** If not, the connection is resumed when it may. */
  mayAnswer(connection: Connection, path: string): boolean {
    if (connection === this.served) {
      this.served = undefined;
      return true;
    }
    this.waiting.set(connection, path);
    if (!this.isBusy) this.beginNext();
    return false;
  }

  forget(connection: Connection): void {
    this.waiting.delete(connection);
  }

  private readonly beginNext = (): void => {
    const { reads, clock, waiting } = this;
    const [next] = waiting;
    reads.listing?.close();
    reads.listing = this.served = undefined;
    this.isBusy = next !== undefined;
    if (!next) return;
    const [connection, path] = next;
    const { store } = this.state.tree;
    const node = store.find(path);
    if (node !== NO_NODE) reads.listing = new Listing(store, node, reads.maxReplyBytes);
    const step = (): void => {
      if (waiting.has(connection) && reads.listing?.advance(this.namesPerTurn) === false) {
        clock.defer(step);
        return;
      }
      waiting.delete(connection);
      this.served = connection;
      connection.markDirty();
      clock.defer(this.beginNext);
    };
    clock.defer(step);
  };
}
