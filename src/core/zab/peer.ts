import type { Stream, Timer } from "../../base/ports.ts";
import { Summary } from "../../base/summary.ts";
import { hex } from "../../base/zxid.ts";
import type { CatchUpKind, Context, RoleListener } from "./context.ts";
import { Election } from "./election/election.ts";
import { Leader } from "./leader/leader.ts";
import { QuorumPort } from "./leader/quorum-port.ts";
import { Learner } from "./learner/learner.ts";

/** Roles that fail one after another, as with a wrong password, must not spin. */
const FIRST_BACKOFF_MS = 25;
const MAX_BACKOFF_MS = 1000;
const MAX_REMEMBERED_ELECTIONS = 20;

export interface ElectionRecord {
  /** When this server began to serve again, by the wall clock. */
  readonly atMs: number;
  /** Why it had stopped. */
  readonly cause: string;
  readonly durationMs: number;
  readonly leader: number;
  readonly epoch: number;
}

/** One member of an ensemble: it looks for a leader, then leads or learns until that ends, and looks again. */
export class Peer implements RoleListener {
  role: Leader | Learner | undefined;
  /** Oldest first. */
  readonly elections: ElectionRecord[] = [];
  /** The syncs that this server has completed, on either side. */
  readonly syncs: Record<CatchUpKind, number> = { DIFF: 0, TRUNC: 0, SNAP: 0 };
  /** Those of them in which it was the leader. */
  readonly syncsLed: Record<CatchUpKind, number> = { DIFF: 0, TRUNC: 0, SNAP: 0 };
  /** From looking until a leader was chosen. */
  readonly electionMs = new Summary();
  /** From the end of one spell of serving until the next. */
  readonly outageMs = new Summary();
  lookingCount = 0;
  private lookingSinceMs = 0;
  private readonly election: Election;
  private readonly quorumPort: QuorumPort;
  /** Why and since when this server has not served. */
  private outage: { readonly cause: string; readonly sinceMs: number } | undefined;
  private lastCause = "";
  private backoffMs = 0;
  private backoff: Timer | undefined;
  private onStopped: (() => void) | undefined;

  constructor(private readonly context: Context) {
    const { config, ports, roster, auth } = context;
    this.quorumPort = new QuorumPort(context);
    this.election = new Election(config, ports, roster, auth, {
      elected: (leader, supporters) => {
        this.electionMs.record(ports.clock.monotonicMs() - this.lookingSinceMs);
        this.assume(leader, supporters);
      },
      deserted: (id) => this.role?.deserted(id),
    });
  }

  start(): void {
    this.ended("the server started");
  }

  acceptElection(stream: Stream): void {
    this.election.accept(stream);
  }

  acceptQuorum(stream: Stream): void {
    this.quorumPort.accept(stream);
  }

  onDurable(): void {
    this.role?.onDurable();
  }

  /** A leader first sees through what it has proposed. */
  stop(done: () => void): void {
    const cause = "the server is stopping";
    this.onStopped = done;
    if (this.role instanceof Leader) this.role.retire(cause);
    else if (this.role) this.role.end(cause);
    else this.ended(cause);
  }

  synced(kind: CatchUpKind): void {
    this.syncs[kind]++;
    if (this.role instanceof Learner) this.context.ports.log.info("In step with the leader", { by: kind });
    else this.syncsLed[kind]++;
  }

  established(epoch: number): void {
    const { ports, roster, history } = this.context;
    const leader = this.role instanceof Learner ? this.role.leaderId : roster.selfId;
    const { cause = "", sinceMs = 0 } = this.outage ?? {};
    const durationMs = Math.round(ports.clock.monotonicMs() - sinceMs);
    this.outageMs.record(durationMs);
    this.outage = undefined;
    this.lastCause = "";
    this.backoffMs = 0;
    this.elections.push({ atMs: ports.clock.wallMs(), cause, durationMs, leader, epoch });
    if (this.elections.length > MAX_REMEMBERED_ELECTIONS) this.elections.shift();
    this.election.established(epoch);
    const doing = leader === roster.selfId ? "Leading" : roster.isObserver ? "Observing" : "Following";
    ports.log.info(doing, { leader, epoch, zxid: hex(history.appliedZxid), afterMs: durationMs });
  }

  ended(cause: string, successor?: number): void {
    const { ports, application, history } = this.context;
    this.role = undefined;
    this.backoff?.cancel();
    this.election.suspend();
    this.quorumPort.setPolicy("hold");
    if (this.onStopped) {
      this.election.close();
      this.quorumPort.close();
    }
    application.standDown();
    // The next role announces its last zxid, which must be on disk and must not move (ZOOKEEPER-4712, 4882).
    history.flush();
    if (this.onStopped) {
      this.onStopped();
      return;
    }
    this.outage ??= { cause, sinceMs: ports.clock.monotonicMs() };
    if (cause !== this.lastCause) ports.log.info("Looking for a leader", { cause });
    this.lastCause = cause;
    const delayMs = this.backoffMs;
    this.backoffMs = Math.min(Math.max(2 * delayMs, FIRST_BACKOFF_MS), MAX_BACKOFF_MS);
    if (successor !== undefined) {
      this.election.appoint(successor);
      this.assume(successor, this.context.roster.voters);
    } else if (delayMs === 0) {
      this.look();
    } else {
      this.backoff = ports.clock.after(delayMs * (0.5 + ports.random.fraction()), () => this.look());
    }
  }

  private look(): void {
    const { history, application } = this.context;
    this.lookingCount++;
    this.lookingSinceMs = this.context.ports.clock.monotonicMs();
    application.cutOff();
    this.election.look(history.repairing ? undefined : { zxid: history.loggedZxid, epoch: history.currentEpoch });
  }

  private assume(leaderId: number, supporters: readonly number[]): void {
    this.context.application.standDown();
    if (leaderId === this.context.roster.selfId) {
      const leader = new Leader(this.context, this, supporters);
      this.role = leader;
      leader.start();
      if (this.role === leader) this.quorumPort.setPolicy((applicant) => leader.admit(applicant));
    } else {
      this.role = new Learner(this.context, this, leaderId);
      this.quorumPort.setPolicy("refuse");
      this.role.start();
    }
  }
}
