/** The first frame each way on a client connection. Clients older than 3.4 leave out the read-only flag. */

import type { SessionId, Zxid } from "../base/zxid.ts";
import type { Reader, Writer } from "./jute.ts";
import { type Grant, readGrant, readSignature, writeGrant, writeSignature } from "./resumption.ts";

const PROTOCOL_VERSION = 0;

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
  /** The client understands Zabra's extension. This and a grant can only follow the read-only flag. */
  readonly wantsGrant?: true;
}

export function readConnectRequest(reader: Reader): ConnectRequest {
  reader.int();
  return { lastZxidSeen: reader.long(), ...readSession(reader), wantsGrant: readSignature(reader) || undefined };
}

export function writeConnectRequest(writer: Writer, request: ConnectRequest): void {
  writeSession(writer.int(PROTOCOL_VERSION).long(request.lastZxidSeen), request);
  if (request.wantsGrant) writeSignature(writer);
}

export function readConnectResponse(reader: Reader): ConnectResponse {
  reader.int();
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
