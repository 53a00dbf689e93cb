import { CreateMode, Op } from "../../protocol/codes.ts";
import { Reader } from "../../protocol/jute.ts";
import { MisplacedPartError, type Request, readRequest } from "../../protocol/requests.ts";

export type RequestKind = "read" | "write" | "sync" | "auth" | "unknown";

const scratch = new Reader();

export function kindOf(op: number): RequestKind {
  switch (op) {
    case Op.getData:
    case Op.exists:
    case Op.ping:
    case Op.getChildren:
    case Op.getChildren2:
    case Op.getACL:
    case Op.getAllChildrenNumber:
    case Op.getEphemerals:
    case Op.whoAmI:
    case Op.multiRead:
    case Op.setWatches:
    case Op.setWatches2:
    case Op.addWatch:
    case Op.checkWatches:
    case Op.removeWatches:
      return "read";
    case Op.setData:
    case Op.create:
    case Op.create2:
    case Op.createContainer:
    case Op.createTTL:
    case Op.delete:
    case Op.setACL:
    case Op.multi:
    case Op.reconfig:
    case Op.closeSession:
      return "write";
    case Op.sync:
      return "sync";
    case Op.auth:
    case Op.sasl:
      return "auth";
    default:
      // A `check` too: it has a meaning only inside a multi (ZOOKEEPER-2623).
      return "unknown";
  }
}

/** Decodes the body and leaves it unread. */
export function peekRequest(op: number, body: Reader): Request | undefined {
  return readRequest(op, scratch.point(body, body.offset, body.end));
}

/** ZooKeeper answers a multi with a part of the wrong kind with MarshallingError. Throws DecodeError for other faults. */
export function hasMisplacedPart(op: number, body: Reader): boolean {
  try {
    peekRequest(op, body);
    return false;
  } catch (error) {
    if (error instanceof MisplacedPartError) return true;
    throw error;
  }
}

/** Throws DecodeError unless the write is whole. A Java leader would give a truncated one the zxid of another txn. */
export function checkWrite(op: number, body: Reader): void {
  if (op !== Op.setData) {
    peekRequest(op, body);
    return;
  }
  // The commonest write, checked without making its path and data.
  scratch.point(body, body.offset, body.end);
  scratch.skip(Math.max(scratch.length(), 0));
  scratch.skip(Math.max(scratch.length(), 0) + 4);
}

export function makesEphemeral(request: Request | undefined): boolean {
  if (request?.op === Op.multi) return request.parts.some(makesEphemeral);
  const flags = request && "flags" in request ? request.flags : undefined;
  return flags === CreateMode.ephemeral || flags === CreateMode.ephemeralSequential;
}
