/** The first frame each way on a client connection. Clients older than 3.4 leave out the read-only flag. */

import type { SessionId, Zxid } from "../base/zxid.ts";
import { DecodeError, type Reader, type Writer } from "./jute.ts";
import { type Grant, readGrant, readSignature, writeGrant, writeSignature } from "./resumption.ts";

const PROTOCOL_VERSION = 0;
/** ClickHouse Keeper answers with this version while it has no leader. The rest of that answer means nothing. */
const KEEPER_REFUSAL = 42;
/** ZooKeeper and Keeper ignore the password of a session that is yet to be made, but need it to have 16 bytes. */
const ASKING_PASSWORD = Buffer.from("Zab1 new session");

interface SessionFields {
  /** Zero in a response means that the session has expired. */
  readonly timeoutMs: number;
  readonly sessionId: SessionId;
  readonly password: Buffer;
  readonly readOnly: boolean | undefined;
}

export interface ConnectResponse extends SessionFields {
  readonly grant?: Grant;
}

export interface ConnectRequest extends SessionFields {
  readonly lastZxidSeen: Zxid;
  /** The client understands Zabra's extension. It must also send the read-only flag, which a grant follows. */
  readonly wantsGrant?: true;
}

export function readConnectRequest(reader: Reader): ConnectRequest {
  reader.int();
  const lastZxidSeen = reader.long();
  const session = readSession(reader);
  const asks = readSignature(reader) || (session.sessionId === 0n && session.password.equals(ASKING_PASSWORD));
  return { lastZxidSeen, ...session, wantsGrant: asks || undefined };
}

/**
 * ClickHouse Keeper takes no byte beyond ZooKeeper's fields. So a new session asks for the extension in its password.
 * A resume asks with a signature at the end, unless the password is all zeros, which only Keeper gives.
 */
export function writeConnectRequest(writer: Writer, request: ConnectRequest): void {
  const { wantsGrant, sessionId, lastZxidSeen } = request;
  const password = wantsGrant && sessionId === 0n ? ASKING_PASSWORD : request.password;
  writeSession(writer.int(PROTOCOL_VERSION).long(lastZxidSeen), { ...request, password });
  if (wantsGrant && sessionId !== 0n && password.some(Boolean)) writeSignature(writer);
}

export function readConnectResponse(reader: Reader): ConnectResponse {
  if (reader.int() === KEEPER_REFUSAL) throw new DecodeError("ClickHouse Keeper has no leader");
  return { ...readSession(reader), grant: readGrant(reader) };
}

export function writeConnectResponse(writer: Writer, response: ConnectResponse): void {
  writeSession(writer.int(PROTOCOL_VERSION), response);
  if (response.grant) writeGrant(writer, response.grant);
}

function readSession(reader: Reader): SessionFields {
  return {
    timeoutMs: reader.int(),
    sessionId: reader.long(),
    password: Buffer.from(reader.buffer() ?? []),
    readOnly: reader.remaining > 0 ? reader.boolean() : undefined,
  };
}

function writeSession(writer: Writer, session: SessionFields): void {
  writer.int(session.timeoutMs).long(session.sessionId).buffer(session.password);
  if (session.readOnly !== undefined) writer.boolean(session.readOnly);
}
