import { counterOf, epochOf } from "../../../base/zxid.ts";
import type { Context } from "../context.ts";
import type { Vote } from "../election/vote.ts";
import { membershipOf } from "../roster.ts";
import type { VoteExtension } from "../wire/extension.ts";
import { Founding } from "./founding.ts";
import { holdsOnlySessions } from "./id-assignment.ts";

const UNDER_REPAIR =
  "It is under repair. It does not vote until it has synced with a leader that a quorum of the others follows. " +
  "If no quorum has its data any more, accept the loss: run zabra recover on the member that has the most.";

const RESTORED =
  "It was restored from a backup. Unless a quorum was, it waits for every voter. To go on without some, run zabra recover.";

/**
 * Whether this member may vote. Zab takes it for granted that a server remembers what it has acknowledged. One that has
 * lost its data does not, and its vote could elect a leader that lacks an acknowledged write. So a member under repair
 * does not vote, and an empty one puts itself under repair as soon as it hears that the ensemble has a history.
 */
export class RightToVote {
  private readonly founding: Founding;
  /** A member that has a history, or knows of one. */
  private holder: number | undefined;
  /** A member with data, of which this one's ensemble knew nothing when it was founded. */
  private overlooked: number | undefined;
  /** It has heard from the survivor of a lost quorum or a restored member, which needs the votes of members under repair. */
  private backsSurvivor = false;
  /** The members that have said, since this one last served, that they still have the history that they served. */
  private readonly intact = new Set<number>();
  /** A ZooKeeper that was a standalone server, and now stands with that data. Only empty members can give it a quorum. */
  private standalone: number | undefined;

  constructor(
    private readonly context: Context,
    onGranted: () => void,
  ) {
    const { config, ports, roster, history, health, identity } = context;
    this.founding = new Founding(config, ports, roster, onGranted);
    health.watch("repair", () => {
      if (history.repairing) return UNDER_REPAIR;
      if (identity.isRestored) return RESTORED;
      return history.isEmpty ? this.founding.wait : undefined;
    });
  }

  /** A vote proves nothing. It is for discovery to decide whether a member under repair counts. */
  get isGranted(): boolean {
    const { history, identity, divergence, roster } = this.context;
    if (identity.refusal !== undefined || divergence.isProven) return false;
    if (history.repairing) return this.backsSurvivor || roster.meetsEveryQuorumButIsNone([...this.intact]);
    return !history.isEmpty || (this.founding.isAllowed && this.holder === undefined);
  }

  /** An empty member that knows where the data is follows nobody else. */
  mayAccept(leaderId: number): boolean {
    return !this.isUndecided || leaderId === (this.standalone ?? leaderId);
  }

  /** Why it must give up its role and its history, if it must. */
  get reasonToGiveWay(): string | undefined {
    const mustGiveWay = this.overlooked !== undefined && this.holdsNothing;
    return mustGiveWay ? `server ${this.overlooked} has data, and it has none` : undefined;
  }

  /** `beforeLooking` has something to act on. */
  get hasNews(): boolean {
    return (this.isUndecided && this.holder !== undefined) || this.reasonToGiveWay !== undefined;
  }

  /** What this member's votes tell of its history. */
  get voteExtension(): VoteExtension {
    const { history, roster, config, identity } = this.context;
    const hasHistory = history.currentEpoch > 0 || history.loggedZxid > 0n;
    const hasServed = hasHistory && !history.repairing && identity.refusal === undefined;
    // With db.autocreate=false, a new member is under repair from its start, and knows nothing.
    const hasLostHistory = history.repairing && (config.trustEmptyDatabase || this.holder !== undefined);
    return {
      currentEpoch: history.currentEpoch,
      knowsHistory: hasHistory || hasLostHistory || !roster.committed.members.has(roster.selfId),
      hasData: hasServed && (identity.id !== undefined || !history.tree.isPristine),
      members: hasServed ? roster.committed.toString() : undefined,
      proposed: roster.proposed?.toString(),
    };
  }

  /** A vote from a server that the membership or the list names. */
  heard(server: number, { leader, epoch, zxid, extension = {} }: Vote): void {
    const { history, roster } = this.context;
    const { committed, selfId } = roster;
    // Only a standalone server has txns of epoch 0. The epoch of a vote is -1 under a leader that was appointed.
    const hasEpochs = epoch > 0 || epoch === -1 || (zxid > 0n && epochOf(zxid) > 0);
    if (extension.knowsHistory || hasEpochs) {
      this.holder ??= server;
    } else if (this.isUndecided && this.holder === undefined) {
      if (zxid > 0n) this.standalone = leader;
      this.founding.heard(server);
    }
    if (extension.members) this.intact.add(server);
    else this.intact.delete(server);
    // Empty members may found an ensemble while those with a history are all down. Until a write, they can take it back.
    if (extension.members && this.holdsNothing) {
      const isFounder = counterOf(committed.version) === 0 && committed.isVoter(selfId) && !roster.proposed;
      const isLeftOut = isFounder && membershipOf(extension.members, committed)?.members.has(selfId) === false;
      if ((extension.isRecovering && extension.hasData) || isLeftOut) this.overlooked = server;
    }
    if (extension.isRecovering && (history.repairing || history.isEmpty || this.overlooked !== undefined)) {
      this.backsSurvivor = true;
    }
  }

  /** Before each election. It may change the history, so there must be no role. */
  beforeLooking(): void {
    const { history, ports } = this.context;
    if (this.overlooked !== undefined && this.holdsNothing) {
      const movedTo = history.setAside().join(" and ");
      ports.log.warn("This server has no data, and joins a member that has", { server: this.overlooked, movedTo });
    }
    this.overlooked = undefined;
    if (!this.isUndecided) return;
    if (this.holder === undefined) {
      if (!this.founding.isAllowed) this.founding.tryOthers();
      return;
    }
    this.founding.stop();
    history.beginRepair();
    ports.log.warn(`This server has no data, and the ensemble has a history. ${UNDER_REPAIR}`, { server: this.holder });
  }

  established(): void {
    this.backsSurvivor = false;
    this.intact.clear();
  }

  close(): void {
    this.founding.stop();
  }

  private get isUndecided(): boolean {
    return this.context.history.isEmpty && !this.context.history.repairing;
  }

  /** It is a member of an ensemble whose history is of sessions only. */
  private get holdsNothing(): boolean {
    const { identity, history } = this.context;
    return (
      !identity.id && !history.repairing && !history.isEmpty && !identity.isRecovering && holdsOnlySessions(history)
    );
  }
}
