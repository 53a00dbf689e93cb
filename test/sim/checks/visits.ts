import type { SessionId, Zxid } from "../../../src/base/zxid.ts";
import type { Replica } from "../../../src/core/server/replica.ts";
import type { Journal } from "../../../src/core/state/tree/journal.ts";
import { Learner } from "../../../src/core/zab/learner/learner.ts";
import type { Machine } from "../machine.ts";
import type { World } from "../world.ts";

/** What one connection's server could tell its client of the past. */
export interface Visit {
  /**
   * False if the server is read-only, or it or its leader speaks only ZooKeeper's dialect. No resume is logged then, so a
   * lost write may still be on its way, and nobody can say that it will not happen.
   */
  readonly canTell: boolean;
  /** Those that the server has had from then on, until the end of its process. */
  journals(): readonly (Journal | undefined)[];
}

/** Notes each session's latest visit to each server. */
export class Visits {
  private readonly latest = new Map<string, Visit>();

  constructor(private readonly world: World) {}

  watch(machine: Machine, replica: Replica): void {
    const journals: (Journal | undefined)[] = [];
    replica.hub.listen({
      loaded: () => journals.push(replica.tree.journal),
      connected: (sessionId) => {
        const role = replica.peer?.role;
        const leader = role instanceof Learner ? this.world.machines[role.leaderId - 1] : machine;
        const canTell = replica.mode !== "read-only" && machine.featuresVersion > 0 && leader?.featuresVersion !== 0;
        const first = journals.length - 1;
        this.latest.set(`${machine.name} ${sessionId}`, { canTell, journals: () => journals.slice(first) });
      },
    });
  }

  to(server: string, sessionId: SessionId): Visit | undefined {
    return this.latest.get(`${server} ${sessionId}`);
  }
}

/**
 * For a client that has heard of everything up to a zxid now, and whose visits go on being added to the list. Later it
 * tells whether a server that the client has used since could not tell what came after, which alone excuses a
 * ConnectionLoss or a resync. What has befallen other servers excuses nothing.
 *
 * A journal may be too short because memory is bounded, or because its tree came whole from a snapshot, which holds no
 * results and no events. Any system that bounds its history has clients that were away for longer.
 */
export function watchForGaps(visits: readonly Visit[], kind: "results" | "events", zxid: Zxid): () => boolean {
  const first = Math.max(0, visits.length - 1);
  const isShort = (journal: Journal | undefined): boolean => (journal?.[kind].afterZxid ?? 0n) > zxid;
  return () => visits.slice(first).some(({ canTell, journals }) => !canTell || journals().some(isShort));
}
