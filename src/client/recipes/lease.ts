import type { Clock, Timer } from "../../base/ports.ts";
import { onAbort } from "../abort.ts";
import { Client } from "../client.ts";
import { errorOf, hasCode } from "../errors.ts";

/** Parts of the session timeout. The rest is the margin for a follower to pass our pings on to the leader. */
const LEASE_SHARE = 1 / 2;
const RENEWAL_SHARE = 1 / 6;

/**
 * Says when an ephemeral node may be gone with its session.
 *
 * The connection proves nothing either way. A follower that is cut off answers pings for `syncLimit` ticks while the
 * leader expires the session, and a client without a connection keeps its session until the timeout. So the lease
 * runs on the clock alone, from the sending of the last `sync` that was answered, since a `sync` goes through the
 * leader. A new leader gives every session a whole timeout, so an election cannot shorten it.
 */
export class Lease {
  private readonly lost = new AbortController();
  readonly signal: AbortSignal = this.lost.signal;
  private readonly clock: Clock;
  private readonly stopListening: (() => void)[];
  private expiry: Timer | undefined;
  private renewal: Timer | undefined;
  private awaitsQuorum = false;

  /** `confirmedAtMs` is when the last answered `sync` was sent. */
  constructor(
    private readonly zk: Client,
    private readonly path: string,
    private confirmedAtMs: number,
  ) {
    this.clock = Client.portsOf(zk).clock;
    this.stopListening = [
      onAbort(zk.signal, () => this.end(zk.signal.reason)),
      zk.onState((state) => state === "connected" && this.reconnected()),
    ];
    if (zk.signal.aborted) this.end(zk.signal.reason);
    this.extend(confirmedAtMs);
  }

  static leftMs(zk: Client, confirmedAtMs: number): number {
    return confirmedAtMs + zk.sessionTimeoutMs * LEASE_SHARE - Client.portsOf(zk).clock.monotonicMs();
  }

  end(reason?: unknown): void {
    for (const stop of this.stopListening) stop();
    this.expiry?.cancel();
    this.renewal?.cancel();
    this.lost.abort(reason);
  }

  private get renewalMs(): number {
    return this.zk.sessionTimeoutMs * RENEWAL_SHARE;
  }

  private extend(confirmedAtMs: number): void {
    if (this.signal.aborted) return;
    this.confirmedAtMs = confirmedAtMs;
    this.setExpiry();
    this.renewal?.cancel();
    this.renewal = this.clock.after(confirmedAtMs + this.renewalMs - this.clock.monotonicMs(), () => this.renew());
  }

  private setExpiry(): void {
    const reason = "it may be lost: no leader has confirmed the session for half of its timeout";
    this.expiry?.cancel();
    this.expiry = this.clock.after(Lease.leftMs(this.zk, this.confirmedAtMs), () =>
      this.end(errorOf("ConnectionLoss", { path: this.path, reason })),
    );
  }

  private renew(): void {
    if (this.signal.aborted) return;
    const sentAtMs = this.clock.monotonicMs();
    // The client would bear with a silent server for longer than the lease lasts.
    this.renewal?.cancel();
    this.renewal = this.clock.after(this.renewalMs, () => Client.leaveIfSilent(this.zk, sentAtMs));
    this.zk.sync().then(
      () => this.extend(sentAtMs),
      (error) => {
        if (hasCode(error, "NotReadOnly")) this.awaitsQuorum = true;
        else if (hasCode(error, "ConnectionLoss")) this.renew();
        else this.end(error);
      },
    );
  }

  private reconnected(): void {
    // The new server may have granted a shorter timeout.
    this.setExpiry();
    if (this.awaitsQuorum) this.renew();
    this.awaitsQuorum = false;
  }
}
