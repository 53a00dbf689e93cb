import type { Zxid } from "../../../base/zxid.ts";
import { Code, EventType, Op } from "../../../protocol/codes.ts";
import { Fields } from "../../../protocol/fields.ts";
import { Reader, type Writer } from "../../../protocol/jute.ts";
import { isCreate, txnLayoutOf } from "../../../protocol/operations.ts";
import type { Acl } from "../../../protocol/records.ts";
import { writeMultiEnd, writeMultiHeader } from "../../../protocol/requests.ts";
import { Span } from "../../../protocol/span.ts";
import { TXN_HEADER_BYTES, txnOp, txnSession, txnZxid } from "../../../protocol/txn-header.ts";
import { enterEphemerals, enterPart } from "../../../protocol/txns.ts";
import type { Grants } from "../../auth/grants.ts";
import type { Journal } from "./journal.ts";
import type { Nodes } from "./nodes.ts";
import type { Quotas } from "./quotas.ts";
import { NO_NODE, type NodeId } from "./records.ts";
import { SiblingPaths } from "./sibling-paths.ts";
import type { StoredStat } from "./stat.ts";
import type { Store } from "./store.ts";

export interface TreeListener {
  nodeChanged(type: number, path: string, acl: readonly Acl[], zxid: Zxid, grants: Grants | undefined): void;
  /** While false, no path string is made. */
  readonly hasWatches: boolean;
}

/**
 * What each txn does to the store. Txns state results, so one that a fuzzy snapshot holds already may be applied again:
 * whatever it finds, the store is right once the txns that overlap the snapshot have all been applied.
 */
export class Applier {
  listener: TreeListener | undefined;
  /** After `apply`, this stands at the end of the txn's body. */
  readonly body = new Reader();
  private journal: Journal | undefined;
  private readonly nodes: Nodes;
  private readonly header = new Reader();
  private readonly part = new Reader();
  private readonly path = new Span();
  private readonly parentPath = new Span();
  private readonly fields = new Fields();
  /** This txn has deleted a child of this node, so more deletes leave its Stat as it is. */
  private lastDeletedUnder = NO_NODE;

  constructor(
    private readonly store: Store,
    private readonly quotas: Quotas,
    private readonly newStat: StoredStat,
  ) {
    this.nodes = store.nodes;
  }

  apply(txn: Reader, reply: Writer | undefined, journal?: Journal): number {
    this.journal = journal;
    this.lastDeletedUnder = NO_NODE;
    const body = this.body.point(txn, txn.offset, txn.end);
    this.header.point(txn, body.skip(TXN_HEADER_BYTES), body.offset);
    return this.applyBody(txnOp(txn), body, reply);
  }

  private applyBody(op: number, body: Reader, reply: Writer | undefined): number {
    const fields = this.fields.read(txnLayoutOf(op), body);
    if (op === Op.setData || op === Op.reconfig) return this.setData(op, fields, reply);
    if (isCreate(op)) return this.create(op, fields, reply);
    if (op === Op.delete || op === Op.deleteContainer) return this.delete(fields.path);
    if (op === Op.setACL) return this.setAcl(fields, reply);
    if (op === Op.multi) return this.multi(body, reply);
    if (op === Op.closeSession) return this.closeSession(body);
    if (op === Op.createSession) this.store.sessions.set(txnSession(this.header), fields.timeoutMs);
    return op === Op.error ? fields.code : Code.Ok;
  }

  private setData(op: number, { path, data, version }: Fields, reply: Writer | undefined): number {
    const { store, nodes } = this;
    const node = nodes.find(path);
    if (node === NO_NODE) return Code.NoNode;
    const growth = data.length - nodes.dataLength(node);
    const stat = store.edit(node);
    stat.dataSet(this.header, version);
    store.setData(node, path, data);
    store.seal(node, path, stat);
    if (reply) nodes.showStat(node, op === Op.reconfig ? data.write(reply) : reply);
    this.quotas.changed(path, 0, growth);
    store.namespaces.written(path, data.length);
    this.announce(EventType.dataChanged, path, node);
    return Code.Ok;
  }

  private create(op: number, fields: Fields, reply: Writer | undefined): number {
    const { store, nodes } = this;
    const { path, data, acl, ephemeral, parentCversion, ttlMs } = fields;
    const parent = this.findParent(path);
    if (parent === NO_NODE) return Code.NoNode;

    const parentStat = store.edit(parent);
    parentStat.childCreated(this.header, parentCversion);
    store.seal(parent, this.parentPath, parentStat);
    const aclId = store.acls.acquire(acl);
    const existing = nodes.child(parent, path, this.parentPath.end + 1, path.end);
    if (existing !== NO_NODE) {
      // A fuzzy snapshot can hold the node without its ACL (ZOOKEEPER-3306, 4846).
      store.edit(existing);
      store.setAcl(existing, aclId);
      return Code.NodeExists;
    }
    this.newStat.created(this.header, op, ephemeral, Math.max(ttlMs, 0));
    const node = store.add(parent, path, this.parentPath.end + 1, data, aclId, this.newStat);
    if (reply) {
      path.write(reply);
      if (op !== Op.create) nodes.showStat(node, reply);
    }
    this.quotas.created(path, data.length);
    store.namespaces.written(path, data.length);
    this.announce(EventType.created, path, node);
    this.announce(EventType.childrenChanged, this.parentPath, parent);
    return Code.Ok;
  }

  private delete(path: Span): number {
    const parent = this.findParent(path);
    if (parent === NO_NODE) return Code.NoNode;
    return this.deleteChild(parent, this.nodes.child(parent, path, this.parentPath.end + 1, path.end), path);
  }

  /** `parentPath` must be aimed. */
  private deleteChild(parent: NodeId, node: NodeId, path: Span): number {
    const { store, nodes } = this;
    // Also when a fuzzy snapshot has missed the child (ZOOKEEPER-3125).
    if (parent !== this.lastDeletedUnder) {
      const stat = store.edit(parent);
      if (stat.childDeleted(this.header)) store.seal(parent, this.parentPath, stat);
      this.lastDeletedUnder = parent;
    }
    if (node === NO_NODE) return Code.NoNode;
    if (nodes.childCount(node) > 0) this.dropDescendants(node);
    store.namespaces.deleted(path);
    this.announce(EventType.deleted, path, node);
    this.remove(node, path);
    this.announce(EventType.childrenChanged, this.parentPath, parent);
    return Code.Ok;
  }

  /** Only a fuzzy snapshot has children here. They belong to a later node of this name, and later txns bring them back. */
  private dropDescendants(top: NodeId): void {
    const descendants: NodeId[] = [];
    for (let node = this.nodes.firstChild(top); node !== NO_NODE; node = this.nodes.nextBelow(top, node)) {
      descendants.push(node);
    }
    const path = new Span();
    for (const node of descendants.reverse()) this.remove(node, this.store.pathOf(node, path));
  }

  private remove(node: NodeId, path: Span): void {
    const bytes = this.nodes.dataLength(node);
    this.store.remove(node, path);
    this.quotas.deleted(path, bytes);
  }

  private setAcl({ path, acl, version }: Fields, reply: Writer | undefined): number {
    const { store, nodes } = this;
    const node = nodes.find(path);
    if (node === NO_NODE) return Code.NoNode;
    const stat = store.edit(node);
    stat.aversion = version;
    store.setAcl(node, store.acls.acquire(acl));
    store.seal(node, path, stat);
    if (reply) nodes.showStat(node, reply);
    return Code.Ok;
  }

  private closeSession(body: Reader): number {
    const { store } = this;
    const session = txnSession(this.header);
    // The txn's list comes first: it reaches the parents of nodes that a fuzzy snapshot has missed (ZOOKEEPER-3145).
    for (let left = enterEphemerals(body); left > 0; left--) this.delete(this.path.read(body));
    const paths = new SiblingPaths(this.nodes);
    for (const node of store.ephemerals.of(session)) {
      // A fuzzy replay can put one below another, and then it has gone with it.
      if (!this.nodes.records.isInUse(node)) continue;
      const path = paths.of(node);
      this.parentPath.point(path, path.start, path.endOfParent());
      this.deleteChild(this.nodes.parent(node), node, path);
    }
    store.sessions.delete(session);
    return Code.Ok;
  }

  /** A failed multi changes nothing, and still answers Ok, with a code for each part. */
  private multi(body: Reader, reply: Writer | undefined): number {
    const count = body.length();
    const start = body.offset;
    let failure: number | undefined;
    for (let left = count; left > 0; left--) {
      if (enterPart(body, this.part) === Op.error) failure ??= this.part.int();
    }
    if (failure === Code.SessionMoved) return failure;

    body.offset = start;
    let codeOfSkipped: number = Code.Ok;
    for (let left = count; left > 0; left--) {
      const op = enterPart(body, this.part);
      if (op === Op.error) codeOfSkipped = Code.RuntimeInconsistency;
      const mark = reply?.length ?? 0;
      if (reply) writeMultiHeader(reply, resultTypeOf(op), Code.Ok);
      const code = failure === undefined || op === Op.error ? this.applyBody(op, this.part, reply) : codeOfSkipped;
      if (reply && (failure !== undefined || code !== Code.Ok)) {
        reply.length = mark;
        writeMultiHeader(reply, Op.error, code).int(code);
      }
    }
    if (reply) writeMultiEnd(reply);
    return Code.Ok;
  }

  /** Also aims `parentPath`. */
  private findParent(path: Span): NodeId {
    return this.nodes.findParent(path, this.parentPath.point(path, path.start, path.endOfParent()).end);
  }

  private announce(type: number, path: Span, node: NodeId): void {
    this.journal?.addEvent(this.header, type, path, this.store.acl(node));
    if (!this.listener?.hasWatches) return;
    const { store, header } = this;
    this.listener.nodeChanged(type, path.toString() || "/", store.acl(node).entries, txnZxid(header), store.grants);
  }
}

function resultTypeOf(op: number): number {
  if (op === Op.createContainer || op === Op.createTTL) return Op.create2;
  return op === Op.deleteContainer ? Op.delete : op;
}
