/** The first frame each way on a client connection. Clients older than 3.4 leave out the read-only flag. */

import type { SessionId, Zxid } from "../base/zxid.ts";
import type { Reader, Writer } from "./jute.ts";

const PROTOCOL_VERSION = 0;

export interface ConnectResponse {
  /** Zero in a response means that the session has expired. */
  readonly timeoutMs: number;
  readonly sessionId: SessionId;
  readonly password: Buffer;
  readonly readOnly: boolean | undefined;
}

export interface ConnectRequest extends ConnectResponse {
  readonly lastZxidSeen: Zxid;
}

export function readConnectRequest(reader: Reader): ConnectRequest {
  reader.int();
  return { lastZxidSeen: reader.long(), ...readSession(reader) };
}

export function writeConnectRequest(writer: Writer, request: ConnectRequest): void {
  writeSession(writer.int(PROTOCOL_VERSION).long(request.lastZxidSeen), request);
}

export function readConnectResponse(reader: Reader): ConnectResponse {
  reader.int();
  return readSession(reader);
}

export function writeConnectResponse(writer: Writer, response: ConnectResponse): void {
  writeSession(writer.int(PROTOCOL_VERSION), response);
}

function readSession(reader: Reader): ConnectResponse {
  return {
    timeoutMs: reader.int(),
    sessionId: reader.long(),
    password: Buffer.from(reader.buffer() ?? []),
    readOnly: reader.remaining > 0 ? reader.boolean() : undefined,
  };
}

function writeSession(writer: Writer, session: ConnectResponse): void {
  writer.int(session.timeoutMs).long(session.sessionId).buffer(session.password);
  if (session.readOnly !== undefined) writer.boolean(session.readOnly);
}
