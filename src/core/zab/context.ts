/** The seams between Zab and the rest of a replica. `history.ts` has one more. */

import type { Ports } from "../../base/ports.ts";
import { MAX_COUNTER, type SessionId, type Zxid } from "../../base/zxid.ts";
import type { Reader } from "../../protocol/jute.ts";
import type { ReconfigRequest } from "../../protocol/requests.ts";
import type { Write } from "../../protocol/write.ts";
import type { PeerAuth } from "../auth/peer-auth.ts";
import type { Config } from "../config/config.ts";
import type { Membership } from "../config/membership.ts";
import type { Events } from "./events.ts";
import type { Divergence } from "./extras/divergence.ts";
import type { EnsembleIdentity } from "./extras/ensemble-identity.ts";
import type { ResumeLogging } from "./extras/resume-logging.ts";
import type { Health } from "./health.ts";
import type { History } from "./history.ts";
import type { Roster } from "./roster.ts";
import { FEATURES_VERSION } from "./wire/features.ts";

/** Sizes that no operator needs to set. Any values are safe; the simulator picks small ones to reach rare paths. */
export interface Tuning {
  /** Recent txns in memory; a peer further behind gets a snapshot. Their results and events each get as much again. */
  readonly windowBytes: number;
  /** How far a learner may fall behind before the leader drops it. */
  readonly maxLagBytes: number;
  /** Past this much that is logged but not durable, a server takes no more. */
  readonly maxUnsyncedBytes: number;
  /** The counter at which a leader steps down, so that the next txn starts a new epoch (ZOOKEEPER-1277). */
  readonly rolloverCounter: number;
  /** How many ephemerals of ended sessions are deleted at a time. See `SessionCloser`. */
  readonly maxClosedNodes: number;
  /** With 0, this member speaks only ZooKeeper's protocol. See `Features`. */
  readonly featuresVersion: number;
}

export const DEFAULT_TUNING: Tuning = {
  windowBytes: 16 * 1024 ** 2,
  maxLagBytes: 512 * 1024 ** 2,
  maxUnsyncedBytes: 64 * 1024 ** 2,
  rolloverCounter: MAX_COUNTER,
  maxClosedNodes: 50_000,
  featuresVersion: FEATURES_VERSION,
};

/** The way from a server's clients to the leader. If the role ends first, no answer comes. */
export interface LeaderRoute {
  /** Undefined unless the leader is a Zabra member of an ensemble. See `ResumeLogging`. */
  readonly resumesLoggedAfter: number | undefined;
  /** Set if the leader cannot be asked about its quorum. It is when its last ping came, by the monotonic clock. */
  readonly pingedMs?: number | undefined;
  /**
   * Calls back once a quorum has answered the leader since the call. It waits for no disk. Under a leader that cannot be
   * asked, it calls back at the next ping.
   */
  confirm(done: () => void): void;
  /** Each write comes back as one txn, in order. */
  submit(write: Write): void;
  /** Calls back once this server has applied all that was proposed before, under a leader that still has a quorum. */
  sync(sessionId: SessionId, done: () => void): void;
  /** Asks whether a session lives, and makes this server its owner. */
  revalidate(sessionId: SessionId, timeoutMs: number, done: (isLive: boolean) => void): void;
  touch(sessionId: SessionId, timeoutMs: number): void;
}

/** What a leader offers to the part that turns writes into txns. */
export interface Proposer extends Pick<LeaderRoute, "resumesLoggedAfter" | "confirm"> {
  /** What every member can take, which may be less than this server's `jute.maxbuffer`. */
  readonly maxRequestBytes?: number;
  runsZooKeeper?(learnerId: number): boolean;
  /** Whether every member is there, and every learner enforces grants. */
  allEnforceGrants?(): boolean;
  /** Undefined once the leader is stepping down: the write is dropped. A held client's goes to the next leader. */
  nextZxid(): Zxid | undefined;
  propose(txn: Reader): void;
  sync(done: () => void): void;
  /** The text of the membership that the request asks for, or an error code. It changes nothing. */
  planReconfig(request: ReconfigRequest, zxid: Zxid): string | number;
}

/** What a leader does with its learners' requests. `origin` is the learner's id. */
export interface RequestProcessor {
  shareDeadlines(members: readonly number[], previousEpoch: number): SharedDeadlines;
  request(origin: number, write: Write): void;
  /** Proposes a reconfig that no client has asked for. */
  changeMembers(membership: Membership): void;
  revalidateFor(origin: number, sessionId: SessionId, timeoutMs: number): boolean;
  /** Without a timeout, the session gets the longest that it has been granted. */
  touchFor(origin: number, sessionId: SessionId, timeoutMs?: number): void;
}

/** This interface and the next two are what `SessionSharing` carries, as bytes. `core/sessions` explains their methods. */
export interface SharedPasswords {
  review(members: readonly number[], isOld: (id: number) => boolean | undefined): boolean;
  encode(): Buffer;
  adopt(data: Reader, isServing: boolean): void;
  followOldLeader(otherMembers: readonly number[]): void;
}

export interface KeptDeadlines {
  beat(): void;
  answer(table: Buffer, epoch: number, isFirst: boolean): Buffer | undefined;
  encodedTableOf(epoch: number): Buffer | undefined;
}

export interface SharedDeadlines {
  readonly wantedEpoch: number | undefined;
  makeTable(epoch: number, learners: readonly number[], isMember: (id: number) => boolean): Buffer;
  receiveTable(data: Reader): void;
  receiveReport(server: number, data: Reader): boolean;
}

/** The side of the replica that serves clients. */
export interface Application {
  lead(proposer: Proposer): RequestProcessor;
  follow(route: LeaderRoute): void;
  /** The role has ended, or a sync is about to change the tree. Clients are held for the next leader, or else closed. */
  standDown(): void;
  /** The search for a leader has begun. Until the next `standDown` the tree does not change. */
  startedLooking(): void;
}

export interface Context {
  readonly config: Config;
  readonly ports: Ports;
  readonly tuning: Tuning;
  readonly roster: Roster;
  readonly auth: PeerAuth;
  readonly history: History;
  readonly application: Application;
  readonly events: Events;
  readonly resumeLogging: ResumeLogging;
  readonly health: Health;
  readonly identity: EnsembleIdentity;
  readonly divergence: Divergence;
  readonly passwords: SharedPasswords;
  readonly deadlines: KeptDeadlines;
}

/** How a leader or learner reports to the peer that runs it. */
export interface RoleListener {
  established(leader: number, epoch: number): void;
  /** The role has let go of everything. A reconfig or a transfer may name the next leader, and who will follow it. */
  ended(cause: string, successor?: number, supporters?: readonly number[]): void;
}
