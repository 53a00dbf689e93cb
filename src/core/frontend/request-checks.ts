import { CreateMode, Op } from "../../protocol/codes.ts";
import { Fields } from "../../protocol/fields.ts";
import { Reader } from "../../protocol/jute.ts";
import { operationOf } from "../../protocol/operations.ts";
import {
  MisplacedPartError,
  partLayoutOf,
  type Request,
  readMultiHeader,
  readRequest,
} from "../../protocol/requests.ts";

const scratch = new Reader();
const fields = new Fields();

/** Decodes the body and leaves it unread. */
export function peekRequest(op: number, body: Reader): Request | undefined {
  return readRequest(op, scratch.point(body, body.offset, body.end));
}

/** ZooKeeper answers a multi with a part of the wrong kind with MarshallingError. Throws DecodeError for other faults. */
export function hasMisplacedPart(op: number, body: Reader): boolean {
  try {
    const parts = scratch.point(body, body.offset, body.end);
    for (let part = readMultiHeader(parts); part !== undefined; part = readMultiHeader(parts)) {
      fields.read(partLayoutOf(part, op), parts);
    }
    return false;
  } catch (error) {
    if (error instanceof MisplacedPartError) return true;
    throw error;
  }
}

/** Throws DecodeError unless the write is whole. A Java leader would give a truncated one the zxid of another txn. */
export function checkWrite(op: number, body: Reader): void {
  fields.read(operationOf(op)?.request ?? [], scratch.point(body, body.offset, body.end));
}

export function makesEphemeral(request: Request | undefined): boolean {
  if (request?.op === Op.multi) return request.parts.some(makesEphemeral);
  const flags = request && "flags" in request ? request.flags : undefined;
  return flags === CreateMode.ephemeral || flags === CreateMode.ephemeralSequential;
}
