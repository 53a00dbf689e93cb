import type { SessionId, Zxid } from "../base/zxid.ts";
import type { Reader } from "../protocol/jute.ts";
import type { Identity } from "../protocol/records.ts";
import type { ReconfigRequest } from "../protocol/requests.ts";

/** A request on its way to becoming a txn. The body is lent, and stays unread. */
export interface Write {
  readonly sessionId: SessionId;
  readonly cxid: number;
  readonly op: number;
  readonly body: Reader;
  readonly identities: readonly Identity[];
}

export interface PrepareHooks {
  /** A session that is not in the tree's table may be some server's local one. */
  readonly acceptsLocalSessions: boolean;
  /** Called after every other check. Returns the new config text, with `zxid` for version, or an error code. */
  reconfigure(request: ReconfigRequest, zxid: Zxid): string | number;
}
