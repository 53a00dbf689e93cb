import type { Log } from "../../../base/ports.ts";
import { RareWarnings } from "../../../base/rare-warnings.ts";
import type { Zxid } from "../../../base/zxid.ts";
import { Code, Op } from "../../../protocol/codes.ts";
import { DecodeError, Reader, type Writer } from "../../../protocol/jute.ts";
import { operationOf } from "../../../protocol/operations.ts";
import { type ReconfigRequest, readMultiHeader, readRequest } from "../../../protocol/requests.ts";
import { DIGEST_VERSION } from "../../../protocol/txns.ts";
import type { Write } from "../../../protocol/write.ts";
import type { Config } from "../../config/config.ts";
import { SiblingPaths } from "../tree/sibling-paths.ts";
import type { Tree } from "../tree/tree.ts";
import { Draft } from "./draft.ts";
import { NodeRequest } from "./node-request.ts";
import { NodeWrites, type PrepareHooks } from "./node-writes.ts";
import { PendingGrants } from "./pending-grants.ts";
import { PendingNodes } from "./pending-nodes.ts";
import { PendingSessions } from "./pending-sessions.ts";
import { QuotaCheck } from "./quota-check.ts";

/**
 * The op of a write that only the leader makes up, and that no packet can carry. Its body is a count. It becomes a multi
 * that deletes at most so many of the session's ephemerals.
 */
export const DELETE_EPHEMERALS = 2 ** 31;
/** Likewise. Its body is the text of a membership, and it becomes a reconfig with none of a client's checks. */
export const CHANGE_MEMBERS = DELETE_EPHEMERALS + 1;

/** Turns each write into a txn that states its result, judged against the tree and the txns before it. One per leadership. */
export class Preparer {
  readonly quotaRefusals: ReadonlyMap<string, number>;
  private readonly nodes: PendingNodes;
  readonly sessions: PendingSessions;
  private readonly draft: Draft;
  private readonly grants: PendingGrants;
  private readonly writes: NodeWrites;
  private readonly body = new Reader();
  private readonly request = new NodeRequest();

  /** The tree must hold every txn of earlier leaderships by the first `prepare`. */
  constructor(
    private readonly tree: Tree,
    private readonly config: Config,
    log: Log,
    private readonly hooks: PrepareHooks,
  ) {
    this.nodes = new PendingNodes(tree.store, config.extendedTypesEnabled);
    this.sessions = new PendingSessions(tree.sessions);
    this.draft = new Draft(config.maxPacketBytes);
    const warnings = new RareWarnings(log, () => this.draft.timeMs, 60_000);
    const quotas = new QuotaCheck(tree.quotas, config.enforceQuota, warnings);
    this.quotaRefusals = quotas.refusals;
    this.grants = new PendingGrants(tree.store, this.draft, () => hooks.mayGrant?.() ?? true);
    this.writes = new NodeWrites(config, hooks, this.draft, this.nodes, this.sessions, quotas, this.grants);
  }

  /** Appends exactly one txn: an error txn on any failure, a body that cannot be decoded included, or with `failWith`. */
  prepare(write: Write, zxid: Zxid, timeMs: number, out: Writer, failWith?: number): void {
    const { draft, nodes } = this;
    draft.begin(write, zxid, timeMs, out);
    nodes.begin(zxid);
    let code: number;
    try {
      code = failWith ?? this.prepareBody(write.op, this.body.point(write.body, write.body.offset, write.body.end));
    } catch (error) {
      if (!(error instanceof DecodeError)) throw error;
      code = Code.MarshallingError;
    }
    if (code !== Code.Ok) {
      nodes.rollBack();
      draft.restartAs(Op.error).int(code);
    }
    if (nodes.digest.isEnabled) nodes.digest.write(out.int(DIGEST_VERSION));
  }

  /** For the txns that follow. */
  limitTo(maxPacketBytes: number): void {
    this.draft.maxPacketBytes = maxPacketBytes;
  }

  /** Forgets pending changes that the tree now holds. */
  forgetApplied(): void {
    this.nodes.forgetUpTo(this.tree.lastZxid);
    this.sessions.forgetUpTo(this.tree.lastZxid);
  }

  private prepareBody(op: number, body: Reader): number {
    switch (op) {
      case Op.multi:
        return this.multi(body);
      case DELETE_EPHEMERALS:
        return this.deleteEphemerals(body.int());
      case Op.createSession:
        this.draft.out.int(body.int());
        this.sessions.setLive(this.draft.sessionId, this.draft.zxid, true);
        return Code.Ok;
      case Op.closeSession:
        return this.closeSession();
      case Op.error:
        // The record of a resumed session.
        this.draft.out.int(Code.Ok);
        return Code.Ok;
      case CHANGE_MEMBERS:
        this.draft.restartAs(Op.reconfig);
        return this.writes.setConfig(body.string());
      case Op.reconfig:
        return this.reconfigure(readRequest(op, body) as ReconfigRequest);
      default:
        // Not a check outside a multi: ZooKeeper could not read that txn back (ZOOKEEPER-2623).
        if (op === Op.check || !operationOf(op)?.txn) return Code.Unimplemented;
        return this.grants.note(this.request.readWhole(op, body), this.writes.prepare(this.request));
    }
  }

  /** A part that fails makes no error txn: it and the parts after it become error parts, and then none is applied. */
  private multi(body: Reader): number {
    const { out } = this.draft;
    this.nodes.allowRollBack();
    const countAt = out.reserve(4);
    let count = 0;
    let hasFailed = false;
    for (let op = readMultiHeader(body); op !== undefined; op = readMultiHeader(body)) {
      const request = this.request.readPart(op, body);
      const partAt = out.length;
      const sizeAt = out.int(request.op).beginSized();
      const code: number = hasFailed ? Code.RuntimeInconsistency : this.writes.prepare(request);
      if (code === Code.Ok) {
        out.endSized(sizeAt);
      } else {
        hasFailed = true;
        out.length = partAt;
        out.int(Op.error).int(4).int(code);
      }
      count++;
    }
    out.view.setInt32(countAt, count);
    if (hasFailed) this.nodes.rollBack();
    return this.draft.isTooLarge ? Code.BadArguments : Code.Ok;
  }

  /**
   * The txn lists the session's ephemerals, unless the list would pass `jute.maxbuffer`. Then it is empty, and each
   * server, Java's too, finds them in its own table.
   */
  private closeSession(): number {
    const { out, sessionId, zxid } = this.draft;
    const countAt = out.reserve(4);
    let count = 0;
    const fits = () => out.length - countAt <= this.draft.maxPacketBytes && !this.draft.isTooLarge;
    this.writes.deleteEphemerals(this.tree.store, (path) => {
      if (!fits()) return;
      path.write(out);
      count++;
    });
    if (fits()) out.view.setInt32(countAt, count);
    else this.draft.restartAs(Op.closeSession).int(0);
    this.sessions.setLive(sessionId, zxid, false);
    return Code.Ok;
  }

  private deleteEphemerals(maxCount: number): number {
    const { draft } = this;
    const { store } = this.tree;
    const out = draft.restartAs(Op.multi);
    const countAt = out.reserve(4);
    const paths = new SiblingPaths(store.nodes);
    let count = 0;
    for (const node of store.ephemerals.newestOf(draft.sessionId, maxCount)) {
      const path = paths.of(node);
      if (count > 0 && out.length - draft.offset + path.length > draft.maxPacketBytes / 2) break;
      if (!this.writes.deleteIfOwned(path)) continue;
      const sizeAt = out.int(Op.delete).beginSized();
      path.write(out).endSized(sizeAt);
      count++;
    }
    out.view.setInt32(countAt, count);
    return Code.Ok;
  }

  private reconfigure(request: ReconfigRequest): number {
    if (!this.grants.mayReconfigure) return Code.NoAuth;
    if (!this.config.reconfigEnabled) return Code.ReconfigDisabled;
    if (!this.writes.hasSession()) return Code.SessionExpired;
    if (this.config.membership === undefined) return Code.Unimplemented;
    const result = this.hooks.reconfigure(request, this.draft.zxid);
    if (typeof result === "number") return result;
    // PrepRequestProcessor checks the ACL last, so anyone is told of a bad request. kazoo's tests count on it.
    const access = this.writes.checkConfigAccess();
    return access === Code.Ok ? this.writes.setConfig(result) : access;
  }
}
