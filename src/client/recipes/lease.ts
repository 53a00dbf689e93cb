import type { Clock, Timer } from "../../base/ports.ts";
import { Client } from "../client.ts";
import { errorOf } from "../errors.ts";

/** Parts of the session timeout. The rest is the margin for a follower to pass our pings on to the leader. */
const LEASE_SHARE = 1 / 2;
const RENEWAL_SHARE = 1 / 6;

/**
 * Says when a held lock may be lost. A live connection is not proof enough: a follower that is cut off answers pings
 * for `syncLimit` ticks while the leader expires the session. A `sync` goes through the leader, so that renews the lease.
 */
export class Lease {
  private readonly lost = new AbortController();
  readonly signal: AbortSignal = this.lost.signal;
  private readonly zk: Client;
  private readonly path: string;
  private readonly clock: Clock;
  private readonly stopListening: () => void;
  private expiry: Timer | undefined;
  private renewal: Timer | undefined;

  /** `confirmedAtMs` is when the last answered `sync` was sent. */
  constructor(zk: Client, path: string, confirmedAtMs: number) {
    this.zk = zk;
    this.path = path;
    this.clock = Client.portsOf(zk).clock;
    this.stopListening = zk.onState(() => this.end(zk.signal.reason ?? this.doubt("the connection was lost")));
    this.extend(confirmedAtMs);
  }

  static leftMs(zk: Client, confirmedAtMs: number): number {
    return confirmedAtMs + zk.sessionTimeoutMs * LEASE_SHARE - Client.portsOf(zk).clock.monotonicMs();
  }

  end(reason?: unknown): void {
    this.stopListening();
    this.expiry?.cancel();
    this.renewal?.cancel();
    this.lost.abort(reason);
  }

  private extend(confirmedAtMs: number): void {
    const { zk, clock } = this;
    if (this.signal.aborted) return;
    this.expiry?.cancel();
    this.expiry = clock.after(Lease.leftMs(zk, confirmedAtMs), () =>
      this.end(this.doubt("the leader does not answer")),
    );
    this.renewal = clock.after(confirmedAtMs + zk.sessionTimeoutMs * RENEWAL_SHARE - clock.monotonicMs(), () => {
      const sentAtMs = clock.monotonicMs();
      zk.sync().then(
        () => this.extend(sentAtMs),
        (error) => this.end(error),
      );
    });
  }

  private doubt(cause: string): Error {
    return errorOf("ConnectionLoss", { path: this.path, reason: `the lock may be lost: ${cause}` });
  }
}
