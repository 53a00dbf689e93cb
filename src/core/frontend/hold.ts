import type { Ports, Timer } from "../../base/ports.ts";
import { repeat } from "../../base/turn.ts";
import { epochOf } from "../../base/zxid.ts";
import type { LeaderRoute } from "../zab/context.ts";
import type { Events } from "../zab/events.ts";
import type { Admission } from "./admission.ts";
import type { Connections } from "./connections.ts";
import type { Route } from "./route.ts";
import type { Session } from "./session.ts";

const CHECK_INTERVAL_MS = 50;

export interface HoldParts {
  readonly route: Route;
  readonly admission: Admission;
  readonly connections: Connections;
  readonly events: Events;
  /** The hold has run out. */
  gaveUp(): void;
}

/**
 * Keeps a server's clients connected from the loss of one leader until the next serves. To them it is a delay.
 *
 * 1. `begin`: no more requests are taken, and no output leaves.
 * 2. The server takes the new leader's history. Its txns answer pending writes and fire watches as ever, but they are
 *    not yet known to be committed, which is why the output waits.
 * 3. `resume`: the leader is established, so the output may leave. A `sync` then settles what is still in doubt: if the
 *    same leader has come back, our earlier writes may be among its proposals.
 * 4. `release`: the writes that are left were never committed, and go to the leader again.
 *
 * Wherever the truth cannot be known the connection is closed, and its client is left with ZooKeeper's "maybe".
 */
export class Hold {
  private check: Timer | undefined;
  private sinceMs = 0;
  private pendingWrites = new Map<Session, number>();
  /** The last epoch in which clients were served. */
  private servedEpoch = 0;

  constructor(
    private readonly limitMs: number,
    private readonly ports: Pick<Ports, "clock" | "log">,
    private readonly parts: HoldParts,
  ) {}

  begin(lost: LeaderRoute): void {
    const { route, connections } = this.parts;
    if (lost.resumesLoggedAfter === undefined) this.closeThoseThatMayHaveMoved();
    connections.cork();
    if (route.isHeld) return;
    route.isHeld = true;
    this.servedEpoch = epochOf(route.epochZxid);
    this.sinceMs = this.ports.clock.monotonicMs();
    this.pendingWrites = new Map(this.sessions.map((session) => [session, session.pendingWrites]));
    this.check = repeat(this.ports.clock, CHECK_INTERVAL_MS, () => this.closeOverdue());
  }

  /**
   * If a snapshot or a TRUNC has replaced the tree, the held clients have missed txns or seen some twice. And a tree that
   * has failed a digest may be right again, while what it answered meanwhile is not.
   */
  resume(leader: LeaderRoute, isSameTree: boolean, wasWrong: boolean): void {
    const { connections } = this.parts;
    if (isSameTree && !wasWrong) connections.uncork();
    else connections.discardCorked();
    if (!isSameTree) {
      for (const { isOpen, isCreating, hasSentEarly, connection } of this.sessions) {
        if (isOpen || isCreating || hasSentEarly) connection.close();
      }
    }
    if ((leader.resumesLoggedAfter ?? Infinity) > this.servedEpoch) this.closeThoseThatMayHaveMoved();
    leader.sync(0n, () => this.release(leader));
  }

  /** Closes every session's connection, as ZooKeeper does when it loses its leader. */
  end(): void {
    this.parts.connections.discardCorked();
    for (const { connection } of this.sessions) connection.close();
    this.finish();
  }

  private get sessions(): Session[] {
    return [...this.parts.admission.attached.values()];
  }

  private release(leader: LeaderRoute): void {
    const { route, admission, events } = this.parts;
    if (!route.isHeld) return;
    let answeredWrites = 0;
    for (const [session, count] of this.pendingWrites) {
      if (!session.connection.isClosed) answeredWrites += count - session.pendingWrites;
    }
    this.finish();
    let resentWrites = 0;
    for (const session of this.sessions) {
      if (session.hasMoved) session.connection.close();
      else if (session.isOpen) resentWrites += session.resend(leader);
      else admission.proceed(session);
    }
    const heldMs = Math.round(this.ports.clock.monotonicMs() - this.sinceMs);
    const report = { heldMs, clients: admission.attached.size, answeredWrites, resentWrites };
    events.released?.(report);
    if (report.clients > 0) this.ports.log.info("Held clients through a change of leader", report);
  }

  private finish(): void {
    this.check?.cancel();
    this.pendingWrites.clear();
    this.parts.route.isHeld = false;
    this.parts.route.wake();
  }

  /**
   * A client may give this server up, resume its session elsewhere and write again. Its older writes, which wait here
   * or in the socket, must not land after that (ZOOKEEPER-417). Only a leader that logs resumes lets us know.
   * A local session cannot move, and most clients send nothing until their handshake is answered.
   */
  private closeThoseThatMayHaveMoved(): void {
    for (const { isOpen, isLocal, pendingWrites, hasSentEarly, connection } of this.sessions) {
      if (isOpen ? !isLocal || pendingWrites > 0 : hasSentEarly) connection.close();
    }
  }

  /** After half its timeout a client is sent away, while it still has time to save its session elsewhere. */
  private closeOverdue(): void {
    const heldMs = this.ports.clock.monotonicMs() - this.sinceMs;
    if (heldMs < this.limitMs) {
      for (const { connection, timeoutMs } of this.sessions) if (heldMs >= timeoutMs / 2) connection.close(true);
      return;
    }
    const fields = { clients: this.parts.admission.attached.size, heldMs: Math.round(heldMs) };
    if (fields.clients > 0) this.ports.log.warn("No leader came in time, so the held clients are sent away", fields);
    this.parts.gaveUp();
  }
}
