/**
 * Zabra's extension of the client protocol, by which a client learns what happened while it had no connection.
 * A client asks for it, and a server grants it, in parts of the handshake that ZooKeeper never reads.
 */

import type { SessionId, Zxid } from "../base/zxid.ts";
import { Op } from "./codes.ts";
import { Reader, Writer } from "./jute.ts";
import type { Write } from "./write.ts";

/** "Zab1". */
const SIGNATURE = 0x5a61_6231;

/**
 * A txn's cxid has the id of the server that took the write, two bits, and a number. The first bit keeps clear of the
 * xids that Java members forward. The second says that the outcome of the write is kept, and then the number is from its xid.
 */
export const CXID_NUMBER = 0x3f_ffff;
const TRACKED = 0xc0_0000;

/** The id must fit the cxid's top byte, and 255 there marks the record of a resume. */
export const MAX_RESUMING_SERVER_ID = 254;

export function plainCxid(serverId: number, count: number): number {
  return (serverId << 24) | 0x80_0000 | (count & CXID_NUMBER);
}

export function trackedCxid(serverId: number, xid: number): number {
  return (serverId << 24) | TRACKED | (xid & CXID_NUMBER);
}

export function isTracked(cxid: number): boolean {
  return (cxid & TRACKED) === TRACKED;
}

/** What a server tells a client to which it grants the extension. */
export interface Grant {
  readonly serverId: number;
  /** The server's last txn. Every write of this connection comes after it. */
  readonly zxid: Zxid;
  /** The server has the results, and the events, of every txn after these. */
  readonly resultsAfter: Zxid;
  readonly eventsAfter: Zxid;
  /** The server knows `encodeCzxidCheck`. Every server says so, but for those of Zabra 0.2.0. */
  readonly checksCzxid?: boolean;
}

export function writeSignature(out: Writer): Writer {
  return out.int(SIGNATURE);
}

export function readSignature(rest: Reader): boolean {
  return rest.remaining >= 4 && rest.int() === SIGNATURE;
}

export function writeGrant(out: Writer, grant: Grant): void {
  writeSignature(out).int(grant.serverId).long(grant.zxid).long(grant.resultsAfter).long(grant.eventsAfter);
  out.boolean(true);
}

export function readGrant(rest: Reader): Grant | undefined {
  if (!readSignature(rest)) return undefined;
  const grant = { serverId: rest.int(), zxid: rest.long(), resultsAfter: rest.long(), eventsAfter: rest.long() };
  return { ...grant, checksCzxid: rest.remaining > 0 && rest.boolean() };
}

/**
 * Follows the fields of a setData or a delete, which then fails with BadVersion unless the node has this czxid. The
 * version alone cannot tell a node from one that was made in its place.
 */
export function encodeCzxidCheck(czxid: Zxid): Buffer {
  return writeSignature(new Writer()).long(czxid).written();
}

export function readCzxidCheck(rest: Reader): Zxid | undefined {
  return readSignature(rest) ? rest.long() : undefined;
}

/** Asks what became of the writes that a lost connection to this server had not answered by this zxid. */
export interface OutcomesRequest {
  readonly serverId: number;
  readonly afterZxid: Zxid;
}

export interface WriteResult {
  readonly zxid: Zxid;
  readonly cxid: number;
  readonly code: number;
  /** As in the reply that was lost. */
  readonly body: Buffer;
}

export interface Outcomes {
  /** A write that is not among the results has not happened, and never will. */
  readonly isComplete: boolean;
  readonly results: readonly WriteResult[];
}

export function encodeOutcomesRequest({ serverId, afterZxid }: OutcomesRequest): Buffer {
  return new Writer().int(Op.recallWrites).int(serverId).long(afterZxid).written();
}

export function readOutcomesRequest(body: Reader): OutcomesRequest {
  return { serverId: body.int(), afterZxid: body.long() };
}

export function writeOutcomes(out: Writer, { isComplete, results }: Outcomes): void {
  out.boolean(isComplete);
  out.vector(results, (_, { zxid, cxid, code, body }) => out.long(zxid).int(cxid).int(code).buffer(body));
}

/** The bodies are views of the reader's bytes. */
export function readOutcomes(body: Reader): Outcomes {
  return { isComplete: body.boolean(), results: body.vector(() => readWriteResult(body.long(), body)) };
}

export function readWriteResult(zxid: Zxid, from: Reader): WriteResult {
  return { zxid, cxid: from.int(), code: from.int(), body: from.buffer() ?? Buffer.alloc(0) };
}

/** Asks for the events that such watches would have had since a zxid. It sets no watch. */
export interface ReplayRequest {
  readonly afterZxid: Zxid;
  readonly persistent: readonly string[];
  readonly recursive: readonly string[];
}

export interface PastEvent {
  readonly zxid: Zxid;
  readonly type: number;
  readonly path: string;
}

export interface Replayed {
  /** No event after this is left out. It is later than what was asked for if the server's history is too short. */
  readonly afterZxid: Zxid;
  readonly events: readonly PastEvent[];
}

export function encodeReplay({ afterZxid, persistent, recursive }: ReplayRequest): Buffer {
  const out = new Writer().int(Op.replayEvents).long(afterZxid);
  for (const paths of [persistent, recursive]) out.vector(paths, (_, path) => out.string(path));
  return out.written();
}

export function readReplay(body: Reader): ReplayRequest {
  const paths = (): string[] => body.vector(() => body.string());
  return { afterZxid: body.long(), persistent: paths(), recursive: paths() };
}

export function writeReplayed(out: Writer, { afterZxid, events }: Replayed): void {
  out.long(afterZxid).vector(events, (_, { zxid, type, path }) => out.long(zxid).int(type).string(path));
}

export function readReplayed(body: Reader): Replayed {
  const readEvent = (): PastEvent => ({ zxid: body.long(), type: body.int(), path: body.string() });
  return { afterZxid: body.long(), events: body.vector(readEvent) };
}

/** The write that logs a session's resume on a server. It becomes an error txn, which ZooKeeper applies as nothing. */
export function resumeRecord(sessionId: SessionId, serverId: number): Write {
  return { sessionId, cxid: ~serverId, op: Op.error, body: new Reader(), identities: [] };
}
