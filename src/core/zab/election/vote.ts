/** What election links carry: a greeting from the side that dialled, then votes both ways. */

import type { Address } from "../../../base/ports.ts";
import { epochOf, type Zxid } from "../../../base/zxid.ts";
import { DecodeError, type Reader, Writer } from "../../../protocol/jute.ts";
import { isWildcard, javaAddressText, parseHost } from "../../config/hosts.ts";
import { readExtension, type VoteExtension, writeExtension } from "../wire/extension.ts";
import { agreeFeatures, FEATURES_VERSION } from "../wire/features.ts";
import { seal, unseal } from "../wire/seal.ts";

const STATES = ["looking", "following", "leading", "observing"] as const;
const FORMAT_WITH_CONFIG = 2;
const ONE_ADDRESS = -65_536n;
const SEVERAL_ADDRESSES = -65_535n;
const MAX_ADDRESS_BYTES = 2048;
const MIN_LONG = -(2n ** 63n);

/** QuorumCnxManager's limit. */
export const MAX_VOTE_BYTES = 512 * 1024;

export interface Candidate {
  readonly leader: number;
  readonly zxid: Zxid;
  /** The candidate's currentEpoch; once it leads, the epoch that it leads. */
  readonly epoch: number;
}

/** The choice of a server that only asks who leads. */
export const NOBODY: Candidate = { leader: Number(MIN_LONG), zxid: MIN_LONG, epoch: Number(MIN_LONG) };

export interface Vote extends Candidate {
  readonly state: (typeof STATES)[number];
  readonly round: bigint;
  /** The sender's committed membership. */
  readonly config: string | undefined;
  readonly extension?: VoteExtension | undefined;
}

export function outranks(a: Candidate, b: Candidate): boolean {
  if (a.epoch !== b.epoch) return a.epoch > b.epoch;
  return a.zxid === b.zxid ? a.leader > b.leader : a.zxid > b.zxid;
}

export function isSameCandidate(a: Candidate, b: Candidate): boolean {
  return a.leader === b.leader && a.zxid === b.zxid && a.epoch === b.epoch;
}

/** With its length in front. Its seal covers the sender's id too, for which the greeting has no checksum. */
export function encodeVote(vote: Vote, senderId?: number): Buffer {
  const out = new Writer();
  const start = out.beginSized();
  out.int(STATES.indexOf(vote.state)).long(BigInt(vote.leader)).long(vote.zxid).long(vote.round);
  out.long(BigInt(vote.epoch)).int(FORMAT_WITH_CONFIG);
  out.string(vote.config ?? "");
  if (vote.extension) writeExtension(out, vote.extension);
  if (senderId !== undefined && agreeFeatures(FEATURES_VERSION, vote.extension).frames) {
    seal(out, start + 4, new Writer().longNumber(senderId));
  }
  return out.endSized(start).written();
}

/** As `readVote`, once any seal has been checked. */
export function readVoteOf(senderId: number, frame: Reader): Vote {
  unseal(frame, new Writer().longNumber(senderId), `a vote changed on its way, or is not from server ${senderId}`);
  return readVote(frame);
}

/** Older releases stop after the round, or after the epoch. */
export function readVote(frame: Reader): Vote {
  const state = STATES[frame.int()];
  if (state === undefined) throw new DecodeError("a vote has an unknown state");
  const leader = Number(frame.long());
  const zxid = frame.long();
  const round = frame.long();
  const epoch = frame.remaining > 0 ? Number(frame.long()) : epochOf(zxid);
  const hasConfig = frame.remaining > 0 && frame.int() >= FORMAT_WITH_CONFIG;
  const config = hasConfig ? frame.string() : undefined;
  return { state, leader, zxid, round, epoch, config, extension: readExtension<VoteExtension>(frame) };
}

export interface Greeting {
  readonly id: number;
  /** Where to call back, unless the sender knows itself only by a wildcard. */
  readonly address: Address | undefined;
}

export function encodeGreeting(id: number, address: Address): Buffer {
  return new Writer().long(ONE_ADDRESS).long(BigInt(id)).string(javaAddressText(address)).written();
}

/** Throws TruncatedError until the greeting is whole. */
export function readGreeting(reader: Reader): Greeting {
  const protocol = reader.long();
  if (protocol !== ONE_ADDRESS && protocol !== SEVERAL_ADDRESSES) throw new DecodeError("it is no election greeting");
  const id = Number(reader.long());
  const length = reader.int();
  if (length <= 0 || length > MAX_ADDRESS_BYTES) throw new DecodeError(`an address has the length ${length}`);
  const text = reader.bytes.toString("utf8", reader.skip(length), reader.offset);
  const [, hostText = "", portText] = /^([^|]*):(\d{1,5})(?:\||$)/.exec(text) ?? [];
  const host = parseHost(hostText);
  const port = Number(portText);
  const isUsable = host !== undefined && !isWildcard(host) && port >= 1 && port <= 65_535;
  return { id, address: isUsable ? { host, port } : undefined };
}
