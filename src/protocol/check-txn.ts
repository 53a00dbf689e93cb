/** Walks a txn as the tree will, so that a server can refuse one before it logs it. It allocates nothing. */

import { Op } from "./codes.ts";
import { Fields } from "./fields.ts";
import { Reader } from "./jute.ts";
import { isCreate, txnLayoutOf } from "./operations.ts";
import { TXN_HEADER_BYTES, txnOp } from "./txn-header.ts";
import { enterEphemerals, enterPart } from "./txns.ts";

const whole = new Reader();
const part = new Reader();
const fields = new Fields();

/** Throws DecodeError unless the txn can be applied. Leaves `txn` unread. */
export function checkTxn(txn: Reader): void {
  whole.point(txn, txn.offset, txn.end).skip(TXN_HEADER_BYTES);
  checkBody(txnOp(txn), whole);
}

function checkBody(op: number, body: Reader): void {
  const { path } = fields.read(txnLayoutOf(op), body);
  if (isCreate(op) || op === Op.delete || op === Op.deleteContainer) path.endOfParent();
  if (op === Op.multi) for (let left = body.length(); left > 0; left--) checkBody(enterPart(body, part), part);
  if (op === Op.closeSession) for (let left = enterEphemerals(body); left > 0; left--) path.read(body).endOfParent();
}
