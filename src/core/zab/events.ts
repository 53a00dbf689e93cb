import type { SessionId, Zxid } from "../../base/zxid.ts";
import type { Reader } from "../../protocol/jute.ts";
import type { Write } from "../../protocol/write.ts";
import type { Membership } from "../config/membership.ts";

export type CatchUpKind = "DIFF" | "TRUNC" | "SNAP";

/** How a server's clients came through a change of leader. */
export type HoldReport = {
  readonly heldMs: number;
  readonly clients: number;
  /** Writes in flight that the new history showed to be committed, and those that were sent again. */
  readonly answeredWrites: number;
  readonly resentWrites: number;
};

/** The moments of a replica's life. The tracer, the metrics and the simulator's checkers listen, and change nothing. */
export interface ReplicaEvents {
  /** The tree has been read from the disk, or replaced by a leader's. */
  loaded(): void;
  /** A client has opened its session on this server, or come back to it. */
  connected(sessionId: SessionId): void;
  /** It has logged in, or added an identity. */
  identified(sessionId: SessionId): void;
  /** A client of this server has sent a write. This and the next lend the request's body. */
  received(sessionId: SessionId, op: number, request: Reader): void;
  /** A read or a sync has been answered. */
  answered(sessionId: SessionId, op: number, request: Reader, replyBytes: number): void;
  /** The leader is about to turn a write into a txn. */
  preparing(write: Write, origin: number): void;
  /** This and the next come before the step, and lend the txn. */
  logging(txn: Reader): void;
  applying(txn: Reader): void;
  applied(txn: Reader): void;
  /** This server has all up to `zxid` on disk, and says so. */
  acknowledged(zxid: Zxid): void;
  ackReceived(from: number, zxid: Zxid): void;
  committed(zxid: Zxid, quorum: readonly number[]): void;
  /** The server has no role, and why. */
  roleEnded(cause: string): void;
  looking(): void;
  /** Without `tookPart`, the leader had a quorum without this server. */
  elected(tookPart: boolean): void;
  /** This server has accepted its leader's epoch, and waits for the history. */
  synchronizing(asObserver: boolean): void;
  /** A learner has the leader's history. This server is one or the other. */
  caughtUp(kind: CatchUpKind, asLeader: boolean): void;
  /** All that the tree holds is committed, and clients are about to see it. */
  serving(): void;
  established(leader: number, epoch: number): void;
  released(report: HoldReport): void;
  proposingMembership(membership: Membership): void;
  membershipActivated(): void;
}

/** Call `events.name?.(…)`. An event that nobody listens to costs one comparison. */
export type Events = Readonly<Partial<ReplicaEvents>>;

export class EventHub {
  readonly events: Events = {};
  private readonly listeners = new Set<Events>();

  /** `listener` is a plain object. Returns the way to stop listening. */
  listen(listener: Events): () => void {
    const connect = (): void => {
      for (const name of Object.keys(listener) as (keyof ReplicaEvents)[]) {
        const calls = [...this.listeners].flatMap((each) => each[name] ?? []) as ((...args: unknown[]) => void)[];
        const callAll = (...args: unknown[]): void => {
          for (const call of calls) call(...args);
        };
        Object.assign(this.events, { [name]: calls.length > 1 ? callAll : calls[0] });
      }
    };
    this.listeners.add(listener);
    connect();
    return () => this.listeners.delete(listener) && connect();
  }
}
