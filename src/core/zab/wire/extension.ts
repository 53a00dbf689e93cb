/**
 * What Zabra members tell each other beyond ZooKeeper's protocol. It follows the known fields of FOLLOWERINFO, where
 * ZooKeeper ignores it, and a leader adds its own to LEADERINFO only for a learner that sent one.
 * A reader skips fields that it does not know, so new ones can be added.
 */

import { messageOf } from "../../../base/assert.ts";
import { DecodeError, type Reader, type Writer } from "../../../protocol/jute.ts";
import type { KnownLimits } from "../request-limits.ts";

/** "ZBRA" */
const MAGIC = 0x5a425241;

/** A leader reads only a short packet from a server that it has yet to admit. */
export const MAX_CAUSE_LENGTH = 200;

/** It follows a vote's membership, where it is ignored likewise. See `EnsembleIdentity` and `RightToVote`. */
export interface VoteExtension {
  /** See `Features`. */
  readonly version?: number;
  readonly ensembleId?: string | undefined;
  readonly isRecovering?: boolean;
  readonly currentEpoch?: number;
  /** The id of the ensemble whose place `zabra recover` has given to this one. */
  readonly replaces?: string | undefined;
  /** It has a history, or knows that the ensemble has one. */
  readonly knowsHistory?: boolean;
  /** Its history holds more than sessions. */
  readonly hasData?: boolean;
  /** The committed membership, if it has served under one. Without `reconfigEnabled` the vote's own has no version. */
  readonly members?: string | undefined;
  /** A change that it has accepted but not seen committed. */
  readonly proposed?: string | undefined;
}

export interface LearnerExtension extends Pick<VoteExtension, "version" | "ensembleId" | "isRecovering"> {
  /** This field and the next three describe its history, for the leader's `JoinCheck`. */
  readonly currentEpoch: number;
  readonly lastZxid: string;
  readonly lastTxn?: string | undefined;
  readonly isPristine?: boolean;
  /** See `silenceLimit`. */
  readonly silenceLimitMs?: number;
  /** Its `jute.maxbuffer`. */
  readonly maxPacketBytes?: number;
  /** Why it could not save a change of members. */
  readonly whyReadOnly?: string;
}

export interface LeaderExtension {
  readonly version?: number;
  readonly ensembleId?: string | undefined;
  readonly silenceLimitMs: number;
  /** See `ResumeLogging`. */
  readonly resumesLoggedAfter: number;
  /** The committed membership. Undefined if each member must go by its own list: see `Roster`. */
  readonly members?: string | undefined;
  /** See `RequestLimits`. */
  readonly limits?: KnownLimits;
}

const FIELD_TYPES = Object.entries({
  version: "number",
  ensembleId: "string",
  isRecovering: "boolean",
  currentEpoch: "number",
  replaces: "string",
  knowsHistory: "boolean",
  hasData: "boolean",
  members: "string",
  proposed: "string",
  lastZxid: "string",
  lastTxn: "string",
  isPristine: "boolean",
  silenceLimitMs: "number",
  maxPacketBytes: "number",
  whyReadOnly: "string",
  resumesLoggedAfter: "number",
  limits: "object",
} satisfies Record<keyof VoteExtension | keyof LearnerExtension | keyof LeaderExtension, string>);

export function writeExtension(out: Writer, extension: VoteExtension | LearnerExtension | LeaderExtension): Writer {
  return extension.version === 0 ? out : out.int(MAGIC).string(JSON.stringify(extension));
}

/** Undefined if the peer speaks ZooKeeper's protocol only. */
export function readExtension<Extension>(rest: Reader): Extension | undefined {
  if (rest.remaining < 4 || rest.int() !== MAGIC) return undefined;
  try {
    const fields = { ...JSON.parse(rest.string()) };
    for (const [name, type] of FIELD_TYPES) {
      // JSON has null for an infinite number.
      const value = fields[name] ?? undefined;
      if (value !== undefined && typeof value !== type) throw new Error(`${name} is not of the type ${type}`);
    }
    return fields;
  } catch (error) {
    throw new DecodeError(`its extension is unreadable: ${messageOf(error)}`);
  }
}
