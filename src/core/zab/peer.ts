import type { Stream, Timer } from "../../base/ports.ts";
import { hex } from "../../base/zxid.ts";
import type { Context, RoleListener } from "./context.ts";
import { Election } from "./election/election.ts";
import { Leader } from "./leader/leader.ts";
import { QuorumPort } from "./leader/quorum-port.ts";
import { Learner } from "./learner/learner.ts";

/** Roles that fail one after another, as with a wrong password, must not spin. */
const FIRST_BACKOFF_MS = 25;
const MAX_BACKOFF_MS = 1000;

/** One member of an ensemble: it looks for a leader, then leads or learns until that ends, and looks again. */
export class Peer implements RoleListener {
  role: Leader | Learner | undefined;
  private readonly election: Election;
  private readonly quorumPort: QuorumPort;
  /** Since when this server has not served. */
  private outageSinceMs: number | undefined;
  private lastCause = "";
  private backoffMs = 0;
  private backoff: Timer | undefined;
  private onStopped: (() => void) | undefined;

  constructor(private readonly context: Context) {
    const { config, ports, roster, auth, lineage } = context;
    this.quorumPort = new QuorumPort(context);
    this.election = new Election(config, ports, roster, auth, {
      elected: (leader, supporters) => {
        context.events.elected?.();
        this.assume(leader, supporters);
      },
      deserted: (id) => this.role?.deserted(id),
      heard: (id, vote) => {
        const couldVote = lineage.mayVote;
        const isKin = lineage.heard(id, vote);
        if (!couldVote && lineage.mayVote && !this.role) this.look();
        return isKin;
      },
      voteExtension: () => lineage.voteExtension,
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

  established(leader: number, epoch: number): void {
    const { ports, roster, history, events } = this.context;
    const durationMs = Math.round(ports.clock.monotonicMs() - (this.outageSinceMs ?? 0));
    this.outageSinceMs = undefined;
    this.lastCause = "";
    this.backoffMs = 0;
    events.established?.(leader, epoch);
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
    this.outageSinceMs ??= ports.clock.monotonicMs();
    this.context.events.roleEnded?.(cause);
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
    const { history, application, lineage, divergence } = this.context;
    divergence.setAsideIfDue();
    this.context.events.looking?.();
    const mayVote = lineage.mayVote && !divergence.isProven;
    if (mayVote && !divergence.isDisputed) application.cutOff();
    this.election.look(mayVote ? { zxid: history.loggedZxid, epoch: history.currentEpoch } : undefined);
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
