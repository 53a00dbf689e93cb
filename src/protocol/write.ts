import type { SessionId } from "../base/zxid.ts";
import { Reader, type Writer } from "./jute.ts";
import type { Identity } from "./records.ts";

/** A request on its way to becoming a txn. The body is lent, and stays unread. */
export interface Write {
  readonly sessionId: SessionId;
  readonly cxid: number;
  readonly op: number;
  readonly body: Reader;
  readonly identities: readonly Identity[];
}

/** A write that no client has sent. Its cxid is 0, which tells it from a client's. */
export function ownWrite(sessionId: SessionId, op: number, body?: Writer): Write {
  return { sessionId, cxid: 0, op, body: new Reader(body?.written()), identities: [] };
}
