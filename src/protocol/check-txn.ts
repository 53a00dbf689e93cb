/** Walks a txn as the tree will, so that a server can refuse one before it logs it. It allocates nothing. */

import { Op } from "./codes.ts";
import { DecodeError, Reader } from "./jute.ts";
import { TXN_HEADER_BYTES, txnOp } from "./txn-header.ts";
import { isMultiPart, listsEphemerals, readParentCversion } from "./txns.ts";

const SLASH = 0x2f;
const whole = new Reader();
const part = new Reader();

/** Throws DecodeError unless the txn can be applied. Leaves `txn` unread. */
export function checkTxn(txn: Reader): void {
  whole.point(txn, txn.offset, txn.end).skip(TXN_HEADER_BYTES);
  checkBody(txnOp(txn), whole);
}

function checkBody(op: number, body: Reader): void {
  switch (op) {
    case Op.setData:
    case Op.reconfig:
      skipSized(body);
      skipSized(body);
      body.int();
      return;
    case Op.create:
    case Op.create2:
    case Op.createContainer:
    case Op.createTTL:
      skipChildPath(body);
      skipSized(body);
      skipAcl(body);
      if (op === Op.create || op === Op.create2) body.boolean();
      readParentCversion(op, body);
      if (op === Op.createTTL) body.skip(8);
      return;
    case Op.delete:
    case Op.deleteContainer:
      skipChildPath(body);
      return;
    case Op.setACL:
    case Op.check:
      skipSized(body);
      if (op === Op.setACL) skipAcl(body);
      body.int();
      return;
    case Op.multi:
      for (let left = body.length(); left > 0; left--) {
        const partOp = body.int();
        if (!isMultiPart(partOp)) throw new DecodeError(`a multi txn has a part of type ${partOp}`);
        checkBody(partOp, part.point(body, skipSized(body), body.offset));
      }
      return;
    case Op.createSession:
    case Op.error:
      body.int();
      return;
    case Op.closeSession:
      for (let left = listsEphemerals(body) ? body.length() : 0; left > 0; left--) skipChildPath(body);
      return;
    default:
      throw new DecodeError(`a txn has the unknown type ${op}`);
  }
}

/** Returns where the string or buffer starts. */
function skipSized(body: Reader): number {
  return body.skip(Math.max(0, body.length()));
}

function skipAcl(body: Reader): void {
  for (let left = body.length(); left > 0; left--) {
    body.int();
    skipSized(body);
    skipSized(body);
  }
}

/** A node that is created or deleted must have a parent and a name. */
function skipChildPath(body: Reader): void {
  const start = skipSized(body);
  const { bytes, offset: end } = body;
  let slash = end - 1;
  while (slash >= start && bytes[slash] !== SLASH) slash--;
  if (slash < start || slash === start + 1 || slash === end - 1) {
    throw new DecodeError(`a txn has the invalid path ${JSON.stringify(bytes.toString("utf8", start, end))}`);
  }
}
