import type { Machine } from "../machine.ts";
import { check } from "../timeline.ts";

/**
 * A client takes any answer as proof that its session lives. So a member must not answer for long on its own: a quorum
 * must have confirmed its leader within a third of the session's timeout. This class reckons generously, from what is
 * read on the quorum links, the latest time for which each member could know of such a confirmation.
 */
export class Confirmations {
  private readonly confirmedMs = new Map<Machine, number>();
  /** By leader, and then by the id of the learner. */
  private readonly heardMs = new Map<Machine, Map<number, number>>();
  private readonly unableToAsk = new Set<Machine>();

  constructor(private readonly clock: { readonly nowMs: number }) {}

  /** Call the results as each end of their link reads. */
  link(learner: Machine, leader: Machine): { leaderRead(): void; learnerRead(): void } {
    const heardMs = this.heardMs.get(leader) ?? new Map<number, number>();
    this.heardMs.set(leader, heardMs);
    // In ZooKeeper's dialect a leader's ping says nothing of its quorum, and a learner has no way to ask.
    const canAsk = Math.min(learner.featuresVersion, leader.featuresVersion) > 0;
    return {
      leaderRead: () => {
        // Moved to the end, so that the map is in the order of time.
        heardMs.delete(learner.id);
        heardMs.set(learner.id, this.clock.nowMs);
        this.reckon(leader);
      },
      learnerRead: () => {
        if (canAsk) this.unableToAsk.delete(learner);
        else this.unableToAsk.add(learner);
        this.raise(learner, this.reckon(leader));
      },
    };
  }

  /** A client sends a request with none ahead of it. The result is to be called if it is answered. */
  sent(who: string, server: Machine, timeoutMs: number): () => void {
    const sentMs = this.clock.nowMs;
    this.reckon(server);
    return () => {
      const ageMs = sentMs - this.reckon(server);
      check(ageMs <= timeoutMs / 3, "ping bound", () => {
        return `${server.name} answers ${who} ${Math.round(ageMs)} ms after a quorum last confirmed its leader`;
      });
    };
  }

  private reckon(machine: Machine): number {
    const { replica } = machine;
    if (replica?.writeProcessor) this.unableToAsk.delete(machine);
    if (this.unableToAsk.has(machine)) return this.raise(machine, this.clock.nowMs);
    const quorum = [machine.id];
    const isQuorum = (): boolean => replica !== undefined && (replica.roster?.committed.isQuorum(quorum) ?? true);
    if (isQuorum()) return this.raise(machine, this.clock.nowMs);
    for (const [id, heardMs] of [...(this.heardMs.get(machine) ?? [])].reverse()) {
      quorum.push(id);
      if (isQuorum()) return this.raise(machine, heardMs);
    }
    return this.raise(machine, 0);
  }

  private raise(machine: Machine, timeMs: number): number {
    const latestMs = Math.max(timeMs, this.confirmedMs.get(machine) ?? 0);
    this.confirmedMs.set(machine, latestMs);
    return latestMs;
  }
}
