import type { SessionId } from "../base/zxid.ts";
import type { Reader } from "./jute.ts";
import type { Identity } from "./records.ts";

/** A request on its way to becoming a txn. The body is lent, and stays unread. */
export interface Write {
  readonly sessionId: SessionId;
  readonly cxid: number;
  readonly op: number;
  readonly body: Reader;
  readonly identities: readonly Identity[];
}
