import { assert } from "../../../base/assert.ts";
import { Queue } from "../../../base/queue.ts";
import type { Zxid } from "../../../base/zxid.ts";
import type { Context } from "../context.ts";
import type { CatchUpKind } from "../events.ts";
import type { StateImage } from "../history.ts";
import { Silence } from "../time-limits.ts";
import type { Cursor } from "../window.ts";
import type { Channel } from "../wire/channel.ts";
import type { LearnerExtension } from "../wire/extension.ts";
import type { Features } from "../wire/features.ts";
import { NO_ZXID } from "../wire/packets.ts";

/** In their order. The first three belong to discovery, the next three to synchronization, and the last to broadcast. */
const STEPS = [
  "introduced",
  "epochProposed",
  "epochAcknowledged",
  "syncing",
  "newLeaderSent",
  "synced",
  "upToDate",
] as const;

export type LinkStep = (typeof STEPS)[number];

/** What a learner says in FOLLOWERINFO or OBSERVERINFO. */
export interface LearnerInfo {
  readonly channel: Channel;
  readonly id: number;
  readonly isObserver: boolean;
  readonly acceptedEpoch: number;
  readonly configVersion: bigint;
  readonly extension: LearnerExtension | undefined;
  readonly features: Features;
}

/** How a learner is brought to the leader's history. */
export interface CatchUp {
  readonly kind: CatchUpKind;
  readonly endZxid: Zxid;
  /** For NEWLEADER, and for a SNAP. */
  readonly membershipText: string;
  /** Sends the digests that the tree had at `endZxid`. */
  readonly sendDigests: () => void;
  /** Stands before the next txn whose commit the learner has yet to be sent. */
  readonly commits: Cursor;
  /** Likewise for proposals. */
  readonly proposals: Cursor;
  /** The tree, until all of a SNAP has been sent. */
  image: StateImage | undefined;
  imageCrc: number;
}

/** A `sync` request. It is due once `zxid` is committed and the leader is known to have led since it came. */
export interface ReadBarrier {
  readonly zxid: Zxid;
  /** The first round of pings sent after it came, or 0 if it needs none. */
  readonly round: number;
}

/**
 * What a leader knows of one follower or observer. It lasts as long as their link. So does all that the learner has
 * acknowledged on that link, and no commit can rest on a txn that it has dropped since.
 */
export class LearnerHandler {
  readonly id: number;
  readonly isObserver: boolean;
  readonly channel: Channel;
  readonly features: Features;
  step: LinkStep = "introduced";
  readonly silence: Silence;

  /** From ACKEPOCH. The learner's `sendAckEpoch` says what -1 means in each. */
  currentEpoch = -1;
  lastZxid = NO_ZXID;

  catchUp: CatchUp | undefined;
  /** It has been sent the backlog that built up during its synchronization. */
  hasCaughtUp = false;

  /** A follower logs in order, so an ack covers all before it. */
  ackedZxid = NO_ZXID;
  /** How far it has been told that the leader's log is durable. See `FollowerCommits`. */
  toldZxid = NO_ZXID;
  /** The highest counter that it has acknowledged in the input that is being read. */
  newlyAckedCounter = 0;
  /** The ack that it owes, and for how long it has. */
  awaitedZxid = NO_ZXID;
  readonly awaited: Silence;
  /** The rounds of the pings that it has yet to answer, and the last that it has answered. */
  readonly pingRounds = new Queue<number>();
  answeredRound = 0;
  readonly syncs = new Queue<ReadBarrier>();
  /** Its tree differs from the leader's. */
  isDisputed = false;

  constructor(
    readonly info: LearnerInfo,
    { config }: Context,
  ) {
    this.id = info.id;
    this.isObserver = info.isObserver;
    this.channel = info.channel;
    this.features = info.features;
    this.silence = new Silence(config);
    this.awaited = new Silence(config);
  }

  /** A follower that holds the leader's history durably. */
  get isInStep(): boolean {
    return !this.isObserver && (this.step === "synced" || this.step === "upToDate");
  }

  canBeTold(feature: Exclude<keyof Features, "version">): boolean {
    return this.step === "upToDate" && this.features[feature];
  }

  /** The txns from here on are kept in memory for this learner. */
  get unreadPosition(): number {
    return this.catchUp?.commits.position ?? Infinity;
  }

  enter(step: LinkStep): void {
    assert(STEPS.indexOf(step) === STEPS.indexOf(this.step) + 1, "a link takes the steps of Zab in their order");
    this.step = step;
    this.silence.reset();
  }

  /** For a packet that has its place at this step only. Any other closes the link. */
  expect(step: LinkStep): void {
    if (this.step !== step) this.channel.unexpected(`in the phase ${this.step}`);
  }
}

/** One term of office, as its phases and its extras see it. */
export interface Leadership {
  readonly context: Context;
  readonly learners: ReadonlyMap<number, LearnerHandler>;
  /** A quorum has the leader's history, so all of it is committed. */
  readonly isEstablished: boolean;
  readonly hasEnded: boolean;
  /** This server, and the followers in step with it that pass the test. */
  followers(test?: (learner: LearnerHandler) => boolean): number[];
  /** At the end of this turn, each learner is sent what has become due. */
  flushSoon(): void;
  admit(info: LearnerInfo): void;
  /** A server that voted for this leader will not follow it. */
  deserted(id: number): void;
  end(cause: string, successor?: number): void;
}
