import type { Zxid } from "../../base/zxid.ts";
import type { LeaderRoute } from "../zab/context.ts";

/** The way from this server's clients to whoever leads. It outlives roles. */
export class Route {
  isServing = false;
  /** Undefined in read-only mode, and while the server does not serve. */
  leader: LeaderRoute | undefined;
  /** A client of a Java leader may have seen (epoch,0), which names no txn and is covered once we are in the epoch. */
  epochZxid: Zxid = 0n;
  /** The server is stopping, and only finishes what it has begun. */
  isDraining = false;
}
