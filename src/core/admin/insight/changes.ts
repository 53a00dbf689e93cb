/** What a txn did to the tree, in a person's words. */

import { Op } from "../../../protocol/codes.ts";
import type { Txn, TxnBody } from "../../../protocol/txns.ts";
import type { ChangeView } from "../views/answers.ts";

export type Change = Pick<ChangeView, "op" | "path" | "cause">;

/** None for a write that failed. */
export function changesOf(txn: TxnBody | Txn): Change[] {
  switch (txn.op) {
    case Op.create:
    case Op.create2:
    case Op.createContainer:
    case Op.createTTL:
      return [{ op: "create", path: txn.path }];
    case Op.setData:
    case Op.reconfig:
      return [{ op: "set", path: txn.path }];
    case Op.setACL:
      return [{ op: "setAcl", path: txn.path }];
    case Op.delete:
      return [{ op: "delete", path: txn.path }];
    case Op.deleteContainer:
      return [{ op: "delete", path: txn.path, cause: "an empty container or an expired TTL" }];
    case Op.closeSession: {
      const cause = endOf(txn) === "expired" ? "its session expired" : "its session was closed";
      return txn.paths.map((path) => ({ op: "delete", path, cause }));
    }
    case Op.multi:
      return txn.parts.some(({ op }) => op === Op.error) ? [] : txn.parts.flatMap(changesOf);
    default:
      return [];
  }
}

/** Of a closeSession. A client's own request has an xid. */
export function endOf(txn: TxnBody | Txn): "expired" | "closed" {
  return "cxid" in txn && txn.cxid === 0 ? "expired" : "closed";
}
