/** Replies as plain values that two servers can agree on: without times, session ids or the order of sets. */

import { Code, codeName, Op, opName } from "../../src/protocol/codes.ts";
import type { Reader } from "../../src/protocol/jute.ts";
import { readAcl, readIdentity, readStat, readString } from "../../src/protocol/records.ts";
import { readMultiHeader } from "../../src/protocol/requests.ts";
import type { Reply } from "../support/wire.ts";

/** `sessions` holds every session id of that server, in the order in which they were opened. */
export function describeReply(op: number, { xid, zxid, code, body }: Reply, sessions: bigint[]) {
  const result = code === Code.Ok ? readResult(op, body, sessions) : undefined;
  return { xid, zxid, code: codeName(code), result, unread: body.copyOfRest().toString("hex") };
}

function readResult(op: number, body: Reader, sessions: bigint[]): unknown {
  const stat = () => {
    const { ctime, mtime, ephemeralOwner, ...rest } = readStat(body);
    const owner = ephemeralOwner === 0n ? "none" : sessions.indexOf(ephemeralOwner);
    return { ...rest, owner, hasCtime: ctime > 0, hasMtime: mtime > 0 };
  };
  switch (op) {
    case Op.create:
    case Op.sync:
      return body.string();
    case Op.create2:
    case Op.createContainer:
    case Op.createTTL:
      return { path: body.string(), stat: stat() };
    case Op.exists:
    case Op.setData:
    case Op.setACL:
      return stat();
    case Op.getData:
      return { data: body.buffer()?.toString("latin1"), stat: stat() };
    case Op.getACL:
      return { acl: body.vector(readAcl), stat: stat() };
    case Op.getChildren:
    case Op.getEphemerals:
      return body.vector(readString).sort();
    case Op.getChildren2:
      return { children: body.vector(readString).sort(), stat: stat() };
    case Op.getAllChildrenNumber:
    case Op.addWatch:
    case Op.error:
      return body.int();
    case Op.whoAmI:
      return body.vector(readIdentity).sort((a, b) => a.scheme.localeCompare(b.scheme));
    case Op.multi:
    case Op.multiRead: {
      const parts: unknown[] = [];
      for (let part = readMultiHeader(body); part !== undefined; part = readMultiHeader(body)) {
        const code = body.view.getInt32(body.offset - 4);
        parts.push({ op: opName(part), code, result: readResult(part, body, sessions) });
      }
      return parts;
    }
    default:
      return undefined;
  }
}
