import type { Zxid } from "../../../base/zxid.ts";
import { CreateMode, Op } from "../../../protocol/codes.ts";
import { Fields } from "../../../protocol/fields.ts";
import { DecodeError, type Reader } from "../../../protocol/jute.ts";
import { isCreate, operationOf, txnLayoutOf } from "../../../protocol/operations.ts";
import { partLayoutOf } from "../../../protocol/requests.ts";
import { readCzxidCheck } from "../../../protocol/resumption.ts";

/** A request that concerns one node. One is reused for every request. */
export class NodeRequest extends Fields {
  op = 0;
  /** It is a part of a multi. */
  isPart = false;
  /** Of the node that a setData or a delete is meant for, if the client says. */
  czxid: Zxid | undefined;

  get isEphemeral(): boolean {
    return this.flags === CreateMode.ephemeral || this.flags === CreateMode.ephemeralSequential;
  }

  get isSequential(): boolean {
    return (
      this.flags === CreateMode.persistentSequential ||
      this.flags === CreateMode.ephemeralSequential ||
      this.flags === CreateMode.persistentSequentialWithTtl
    );
  }

  get hasTtlMode(): boolean {
    return this.flags === CreateMode.persistentWithTtl || this.flags === CreateMode.persistentSequentialWithTtl;
  }

  get hasKnownMode(): boolean {
    return this.flags >= CreateMode.persistent && this.flags <= CreateMode.persistentSequentialWithTtl;
  }

  /** Throws DecodeError. */
  readWhole(op: number, body: Reader): this {
    this.op = op;
    this.isPart = false;
    // The reaper's deleteContainer is no client's request, and has the fields of its txn.
    this.read(operationOf(op)?.request ?? txnLayoutOf(op), body);
    this.czxid = op === Op.setData || op === Op.delete ? readCzxidCheck(body) : undefined;
    return this;
  }

  /** Inside a multi, ZooKeeper lets a create's mode overrule its opcode (MultiOperationRecord, Op.create). */
  readPart(op: number, body: Reader): this {
    this.op = op;
    this.isPart = true;
    this.czxid = undefined;
    this.read(partLayoutOf(op, Op.multi), body);
    if (!isCreate(op)) return this;
    if (op !== Op.createTTL && (this.hasTtlMode || !this.hasKnownMode)) {
      throw new DecodeError(`a create in a multi has the mode ${this.flags}`);
    }
    if (this.hasTtlMode) return this;
    if (this.flags === CreateMode.container) this.op = Op.createContainer;
    else if (op === Op.createTTL) this.op = Op.create;
    this.ttlMs = -1;
    return this;
  }
}
