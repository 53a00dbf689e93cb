import type { Clock } from "../../base/ports.ts";
import { Timings } from "../../base/summary.ts";
import { txnTimeMs } from "../../protocol/txn-header.ts";
import type { CatchUpKind, EventHub, HoldReport } from "../zab/events.ts";

const MAX_REMEMBERED_ELECTIONS = 20;

export interface ElectionRecord {
  /** When this server began to serve again, by the wall clock. */
  readonly atMs: number;
  /** Why it had stopped. */
  readonly cause: string;
  readonly durationMs: number;
  readonly leader: number;
  readonly epoch: number;
  readonly isRejoin: boolean;
  /** Set once the clients that were held through it are served again. */
  hold?: HoldReport;
}

/** What the metrics and the dashboard tell of a member's elections, and of the phases that follow them. */
export class ElectionStats {
  /** Oldest first. */
  readonly recent: ElectionRecord[] = [];
  /** The learners that this server has caught up as their leader. */
  readonly catchUpsLed: Record<CatchUpKind, number> = { DIFF: 0, TRUNC: 0, SNAP: 0 };
  /** From looking until a leader was chosen. */
  readonly electionMs = new Timings();
  /** From the end of one spell of serving until the next. */
  readonly outageMs = new Timings();
  /** Those of the outages that ended with this server leading. */
  readonly leaderOutageMs = new Timings();
  /** From the end of discovery until the leader said that this server is up to date. */
  readonly syncMs = { follower: new Timings(), observer: new Timings() };
  /** From the making of a txn until a quorum had it on disk, while this server led. */
  readonly quorumAckMs = new Timings();
  /** How long clients were held, in each change of leader that had some. */
  readonly heldMs = new Timings();
  answeredWrites = 0;
  resentWrites = 0;
  lookingCount = 0;

  constructor(hub: EventHub, clock: Clock) {
    let lookingSinceMs = 0;
    let hasVoted = false;
    let outage: { readonly cause: string; readonly sinceMs: number } | undefined;
    let sync: { readonly timings: Timings; readonly sinceMs: number } | undefined;
    /** Only at a leader, whose clock the txns' times are by. It applies what it has committed at once. */
    let committedAtMs: number | undefined;
    hub.listen({
      roleEnded: (cause) => {
        outage ??= { cause, sinceMs: clock.monotonicMs() };
        sync = committedAtMs = undefined;
      },
      synchronizing: (asObserver) => {
        sync = { timings: this.syncMs[asObserver ? "observer" : "follower"], sinceMs: clock.monotonicMs() };
      },
      committed: () => {
        if (!sync) committedAtMs = clock.wallMs();
      },
      applying: (txn) => {
        if (committedAtMs !== undefined) this.quorumAckMs.record(Math.max(committedAtMs - txnTimeMs(txn), 0));
      },
      looking: () => {
        this.lookingCount++;
        lookingSinceMs = clock.monotonicMs();
      },
      elected: (tookPart) => {
        hasVoted = tookPart;
        this.electionMs.record(clock.monotonicMs() - lookingSinceMs);
      },
      caughtUp: (kind, asLeader) => asLeader && this.catchUpsLed[kind]++,
      released: (report) => {
        if (report.clients > 0) this.heldMs.record(report.heldMs);
        this.answeredWrites += report.answeredWrites;
        this.resentWrites += report.resentWrites;
        const election = this.recent.at(-1);
        if (election) election.hold = report;
      },
      established: (leader, epoch) => {
        const durationMs = Math.round(clock.monotonicMs() - (outage?.sinceMs ?? 0));
        this.outageMs.record(durationMs);
        if (sync) sync.timings.record(clock.monotonicMs() - sync.sinceMs);
        else this.leaderOutageMs.record(durationMs);
        const before = this.recent.at(-1);
        const isRejoin = before ? before.epoch === epoch : !hasVoted;
        this.recent.push({ atMs: clock.wallMs(), cause: outage?.cause ?? "", durationMs, leader, epoch, isRejoin });
        if (this.recent.length > MAX_REMEMBERED_ELECTIONS) this.recent.shift();
        outage = undefined;
      },
    });
  }
}
