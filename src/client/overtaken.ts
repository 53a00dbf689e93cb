/** Calls that are sent again after a lost connection, although a later write of the session may have happened. */

import type { Zxid } from "../base/zxid.ts";
import { Code, Op } from "../protocol/codes.ts";
import { Reader } from "../protocol/jute.ts";
import { readStat } from "../protocol/records.ts";
import { readRequest } from "../protocol/requests.ts";
import { type Call, encodeRequest } from "./link.ts";

/** The replies to the reads of one node end with its Stat. */
const STAT_BYTES = 68;
/** Servers change quota counts without a txn, and the membership may change without one. */
const SYSTEM_PATH = /^\/zookeeper(\/|$)/;

/**
 * A read must not show a later write, nor what others did in answer to it. This gives a call whose answer counts only
 * if its Stat proves that the node is still as it was at `zxid`. It is undefined for a read that can have no such proof.
 */
export function asOf(call: Call, zxid: Zxid, reason: string): Call | undefined {
  const body = new Reader(call.bytes);
  const request = readRequest(body.int(), body);
  switch (request?.op) {
    case Op.exists:
    case Op.getData:
    case Op.getChildren:
    case Op.getChildren2:
    case Op.getACL:
      if (SYSTEM_PATH.test(request.path)) return undefined;
      break;
    case Op.multiRead:
    case Op.getEphemerals:
    case Op.getAllChildrenNumber:
      return undefined;
    default:
      return call;
  }
  return {
    ...call,
    // The reply to the second form is that to the first, and then the Stat.
    bytes: request.op === Op.getChildren ? encodeRequest({ ...request, op: Op.getChildren2 }) : call.bytes,
    onReply(code, reply) {
      if (code === Code.Ok && isUnchanged(reply, zxid)) call.onReply(code, reply);
      else call.onFailure("ConnectionLoss", `${reason}, and the node may have changed since the read's turn`);
    },
  };
}

function isUnchanged(reply: Reader, zxid: Zxid): boolean {
  if (reply.remaining < STAT_BYTES) return false;
  const { mzxid, pzxid, aversion } = readStat(new Reader().point(reply, reply.end - STAT_BYTES, reply.end));
  // A Stat does not say when its ACL changed.
  return mzxid <= zxid && pzxid <= zxid && aversion === 0;
}

/** A call that, once it has its outcome, gives later calls theirs. It is sent even if its own caller has given up. */
export function followedBy(call: Call, outcomes: readonly (() => void)[]): Call {
  const release = (): void => {
    for (const give of outcomes) give();
  };
  return {
    ...call,
    abandoned: false,
    onReply(code, body) {
      call.onReply(code, body);
      release();
    },
    onFailure(code, reason) {
      call.onFailure(code, reason);
      release();
    },
  };
}
