import { CreateMode, Op } from "../../../protocol/codes.ts";
import { DecodeError, type Reader } from "../../../protocol/jute.ts";
import { readAclSpan } from "../tree/acl-table.ts";
import { Span } from "../tree/span.ts";

const NO_TTL = -1;

/** The fields of a request that concerns one node, left where they lie. One is reused for every request. */
export class NodeRequest {
  op = 0;
  readonly path = new Span();
  readonly data = new Span();
  readonly acl = new Span();
  version = 0;
  mode = 0;
  ttlMs = NO_TTL;

  get isEphemeral(): boolean {
    return this.mode === CreateMode.ephemeral || this.mode === CreateMode.ephemeralSequential;
  }

  get isSequential(): boolean {
    return (
      this.mode === CreateMode.persistentSequential ||
      this.mode === CreateMode.ephemeralSequential ||
      this.mode === CreateMode.persistentSequentialWithTtl
    );
  }

  get hasTtlMode(): boolean {
    return this.mode === CreateMode.persistentWithTtl || this.mode === CreateMode.persistentSequentialWithTtl;
  }

  get hasKnownMode(): boolean {
    return this.mode >= CreateMode.persistent && this.mode <= CreateMode.persistentSequentialWithTtl;
  }

  /** Throws DecodeError. */
  read(op: number, body: Reader): this {
    this.op = op;
    this.path.read(body);
    if (isCreate(op)) {
      this.data.read(body);
      readAclSpan(body, this.acl);
      this.mode = body.int();
      this.ttlMs = op === Op.createTTL ? body.longNumber() : NO_TTL;
    } else if (op !== Op.deleteContainer) {
      if (op === Op.setData) this.data.read(body);
      if (op === Op.setACL) readAclSpan(body, this.acl);
      this.version = body.int();
    }
    return this;
  }

  /** Inside a multi, ZooKeeper lets a create's mode overrule its opcode (MultiOperationRecord, Op.create). */
  readPart(op: number, body: Reader): this {
    if (!isCreate(op) && op !== Op.delete && op !== Op.setData && op !== Op.check) {
      throw new DecodeError(`opcode ${op} cannot be part of a multi`);
    }
    this.read(op, body);
    if (!isCreate(op)) return this;
    if (op !== Op.createTTL && (this.hasTtlMode || !this.hasKnownMode)) {
      throw new DecodeError(`a create in a multi has the mode ${this.mode}`);
    }
    if (this.hasTtlMode) return this;
    if (this.mode === CreateMode.container) this.op = Op.createContainer;
    else if (op === Op.createTTL) this.op = Op.create;
    this.ttlMs = NO_TTL;
    return this;
  }
}

function isCreate(op: number): boolean {
  return op === Op.create || op === Op.create2 || op === Op.createContainer || op === Op.createTTL;
}
