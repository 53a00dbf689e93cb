import type { Zxid } from "../../../base/zxid.ts";
import type { ReconfigRequest } from "../../../protocol/requests.ts";

export type { Write } from "../../../protocol/write.ts";

export interface PrepareHooks {
  /** A session that is not in the tree's table may be some server's local one. */
  readonly acceptsLocalSessions: boolean;
  /** Changes nothing, as the ACL is checked last. Returns the new config text, with `zxid` for version, or an error code. */
  reconfigure(request: ReconfigRequest, zxid: Zxid): string | number;
}
