import { hex, type SessionId } from "../../../src/base/zxid.ts";
import { ownFeatures } from "../../../src/core/zab/wire/features.ts";
import type { Machine } from "../machine.ts";
import { check } from "../timeline.ts";
import type { World } from "../world.ts";
import type { SessionRecord } from "./proposals.ts";

/**
 * An election may give a session back only the time in which its client could not have been heard. So this adds up,
 * over all leaders, the calm time for which each session has had no connection: that in which every member served and
 * none was paused. It starts again only where no new leader could know better:
 * - The client's server may not yet have told that the connection has closed.
 * - The new leader did not serve under the last one, or another may have led in between.
 * - A member does not share deadlines.
 */
export class Renewals {
  /** `isKnown` once a calm has lasted long enough for every member to have heard that the client has left. */
  private readonly gone = new Map<SessionRecord, { calmMs: number; isKnown: boolean }>();
  private leadership: { readonly processor: unknown; readonly epoch: number } | undefined;
  /** The processes that have served under it in a calm. */
  private informed = new Set<unknown>();
  private calmMs = 0;
  private committedCount = 0;

  constructor(
    private readonly world: World,
    /** How long a link may be broken before a member notices, and how late a leader may act. */
    private readonly graceMs: number,
  ) {}

  connected(session: SessionRecord): void {
    this.gone.delete(session);
  }

  look(elapsedMs: number, isLeaderSteady: boolean): void {
    const { leader, members, proposals, setup } = this.world;
    for (const { session } of proposals.committed.slice(this.committedCount)) if (session) this.connected(session);
    this.committedCount = proposals.committed.length;
    const processor = leader?.replica?.writeProcessor;
    if (leader && processor && processor !== this.leadership?.processor) this.changeTo(leader);
    const isAtWork = ({ isInQuorum, clock, replica }: Machine) =>
      isInQuorum && !clock.paused && replica?.database.currentEpoch === this.leadership?.epoch;
    const sharesDeadlines = setup.featuresVersions.every((version) => ownFeatures(version).sessionSharing);
    if (!processor || !isLeaderSteady || !sharesDeadlines || !members.every(isAtWork)) {
      // The end of the calm may have come before anyone noticed.
      for (const each of this.gone.values()) each.calmMs -= Math.min(this.calmMs, this.graceMs);
      for (const [session, { isKnown }] of this.gone) if (!isKnown) this.gone.delete(session);
      this.calmMs = 0;
      return;
    }
    this.calmMs += elapsedMs;
    if (this.calmMs > this.graceMs) for (const { replica } of members) this.informed.add(replica);
    for (const id of processor.tracker.sessions.keys()) this.count(id, elapsedMs);
  }

  private count(id: SessionId, elapsedMs: number): void {
    const session = this.world.proposals.sessions.get(id);
    if (!session) return;
    const gone = this.gone.get(session) ?? { calmMs: 0, isKnown: false };
    this.gone.set(session, gone);
    gone.calmMs += elapsedMs;
    gone.isKnown ||= gone.calmMs > this.graceMs;
    check(gone.calmMs <= session.longestTimeoutMs + this.graceMs, "elections renew no session", () => {
      return `${hex(id)} lives on, though it could have been heard for ${Math.round(gone.calmMs)} ms`;
    });
  }

  private changeTo({ replica }: Machine): void {
    const epoch = replica?.database.currentEpoch ?? 0;
    if (!this.informed.has(replica) || epoch !== (this.leadership?.epoch ?? 0) + 1) this.gone.clear();
    this.leadership = { processor: replica?.writeProcessor, epoch };
    this.informed = new Set();
  }
}
