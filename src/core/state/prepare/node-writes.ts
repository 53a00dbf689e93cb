import type { Zxid } from "../../../base/zxid.ts";
import { Code, Op, Permission } from "../../../protocol/codes.ts";
import { Writer } from "../../../protocol/jute.ts";
import { isCreate } from "../../../protocol/operations.ts";
import type { ReconfigRequest } from "../../../protocol/requests.ts";
import { Span } from "../../../protocol/span.ts";
import { resolveAcl } from "../../auth/acl.ts";
import { GRANTS_NODE, Level } from "../../auth/grants.ts";
import type { Config } from "../../config/config.ts";
import { AccessList, decodeAcl, OPEN_ACL } from "../tree/acl-table.ts";
import { NO_NODE } from "../tree/records.ts";
import { SiblingPaths } from "../tree/sibling-paths.ts";
import { Kind, MAX_TTL_MS, type StoredStat } from "../tree/stat.ts";
import { GRANTS_ACCESS, type Store } from "../tree/store.ts";
import { CONFIG_PATH, SYSTEM_PATHS } from "../tree/tree.ts";
import type { Draft } from "./draft.ts";
import type { NodeRequest } from "./node-request.ts";
import type { PendingGrants } from "./pending-grants.ts";
import type { PendingNode, PendingNodes } from "./pending-nodes.ts";
import type { PendingSessions } from "./pending-sessions.ts";
import type { QuotaCheck } from "./quota-check.ts";
import { isReapable } from "./reaper.ts";

const UNDELETABLE = ["/", ...SYSTEM_PATHS].map(Span.of);
const SYSTEM_ROOT = Span.of("/zookeeper");
const CONFIG = Span.of(CONFIG_PATH);
const ANY_VERSION = -1;

export interface PrepareHooks {
  /** A session that is not in the tree's table may be some server's local one. */
  readonly acceptsLocalSessions: boolean;
  /** Changes nothing, as the ACL is checked last. Returns the new config text, with `zxid` for version, or an error code. */
  reconfigure(request: ReconfigRequest, zxid: Zxid): string | number;
  /** False if some member might not enforce grants. */
  mayGrant?(): boolean;
}

/**
 * The rules of each write to one node. Checks come in ZooKeeper's order, because that decides which error a client sees.
 * A method returns a code. With Ok it has appended the txn's body and recorded its effect; otherwise nothing is recorded.
 */
export class NodeWrites {
  private readonly parentPath = new Span();
  private readonly numbered = new Writer();

  constructor(
    private readonly config: Config,
    private readonly hooks: PrepareHooks,
    private readonly draft: Draft,
    private readonly nodes: PendingNodes,
    private readonly sessions: PendingSessions,
    private readonly quotas: QuotaCheck,
    private readonly grants: PendingGrants,
  ) {}

  /** The grants come first, so that outside them a node that exists and one that does not get the same answer. */
  prepare(request: NodeRequest): number {
    if (request.op === Op.deleteContainer) return this.reap(request.path);
    // A create's mode is judged before its session.
    const modeCode = isCreate(request.op) ? this.checkMode(request) : Code.Ok;
    if (modeCode !== Code.Ok) return modeCode;
    if (!this.hasSession(isCreate(request.op) && request.isEphemeral)) return Code.SessionExpired;
    const code = this.grants.check(request);
    if (code !== Code.Ok) return code;
    switch (request.op) {
      case Op.setData:
        return this.setData(request);
      case Op.delete:
        return this.delete(request);
      case Op.setACL:
        return this.setAcl(request);
      case Op.check:
        return this.check(request);
      default:
        return this.create(request);
    }
  }

  /** Whether the session may write. Only a global one may own nodes. */
  hasSession(mustBeGlobal = false): boolean {
    const { sessionId } = this.draft;
    if (this.sessions.isLive(sessionId)) return true;
    return !mustBeGlobal && this.hooks.acceptsLocalSessions && !this.sessions.isClosing(sessionId);
  }

  /**
   * Records the deletion of all the session's ephemerals, and appends nothing. Those that an unapplied txn has looked
   * at may have gone or changed hands. The rest are as the store has them, and go without a row each.
   */
  deleteEphemerals({ nodes: stored, ephemerals }: Store, onDeleted: (path: Span) => void): void {
    const { nodes, sessions } = this;
    const { sessionId } = this.draft;
    // An earlier closeSession, still unapplied, has removed those in the store.
    const owned = nodes.isClosing(sessionId) ? [] : ephemerals.of(sessionId);
    const paths = new SiblingPaths(stored);
    let parent: PendingNode | undefined;
    let parentId = NO_NODE;
    for (const node of owned) {
      const path = paths.of(node);
      if (nodes.has(path)) {
        if (this.deleteIfOwned(path)) onDeleted(path);
        continue;
      }
      if (parent === undefined || stored.parent(node) !== parentId) {
        parent = this.parentOf(path);
        parentId = stored.parent(node);
        this.loseChild(parent);
      } else {
        nodes.addChildren(parent, -1);
      }
      nodes.removeUnseen(node);
      onDeleted(path);
    }
    if (owned.length > 0) nodes.close(sessionId);
    for (const text of sessions.ephemeralsOf(sessionId)) {
      const path = Span.of(text);
      if (this.deleteIfOwned(path)) onDeleted(path);
    }
  }

  checkConfigAccess(): number {
    const node = this.nodes.look(CONFIG);
    if (!this.nodes.exists(node)) return Code.NoNode;
    return this.allows(node, Permission.write) ? Code.Ok : Code.NoAuth;
  }

  setConfig(text: string): number {
    return this.replaceData(this.nodes.look(CONFIG), CONFIG, Span.of(text), -1);
  }

  private setData({ path, data, version, czxid }: NodeRequest): number {
    const { nodes } = this;
    if (!path.isValidPath()) return Code.BadArguments;
    const node = nodes.look(path);
    if (!nodes.exists(node)) return Code.NoNode;
    if (!this.allows(node, Permission.write)) return Code.NoAuth;
    if (!this.quotas.allows(path, 0, data.length - nodes.dataLength(node))) return Code.QuotaExceeded;
    const stat = nodes.stat(node);
    if (!isExpected(stat.version, version)) return Code.BadVersion;
    if (isAnother(stat, czxid)) return Code.BadVersion;
    return this.replaceData(node, path, data, (stat.version + 1) | 0);
  }

  private replaceData(node: PendingNode, path: Span, data: Span, version: number): number {
    const { draft, nodes } = this;
    data.write(path.write(draft.out)).int(version);
    if (draft.isTooLarge) return Code.BadArguments;
    nodes.stat(node).dataSet(draft, version);
    nodes.setData(node, path, data);
    nodes.seal(node, path);
    return Code.Ok;
  }

  private create(request: NodeRequest): number {
    const { draft, nodes } = this;
    const { op, path, data } = request;
    if (path.lastSlash() < 0 || path.hasNul()) return Code.BadArguments;
    const acl = path.equals(GRANTS_NODE) ? GRANTS_ACCESS : this.resolve(request.acl);
    if (acl === undefined) return Code.InvalidACL;
    const parent = this.parentOf(path);
    if (!nodes.exists(parent)) return Code.NoNode;
    if (!this.allows(parent, Permission.create)) return Code.NoAuth;
    const { cversion: parentCversion, kind: parentKind } = nodes.stat(parent);
    if (request.isSequential) this.appendNumber(path, parentCversion);
    if (!path.isValidPath()) return Code.BadArguments;
    const node = nodes.look(path);
    if (nodes.exists(node)) return Code.NodeExists;
    if (this.grants.levelAt(path) < Level.write) return Code.NoAuth;
    if (parentKind === Kind.ephemeral) return Code.NoChildrenForEphemerals;
    if (!this.quotas.allows(path, 1, data.length)) return Code.QuotaExceeded;

    const cversion = (parentCversion + 1) | 0;
    const out = acl.write(data.write(path.write(draft.out)));
    if (op === Op.create || op === Op.create2) out.boolean(request.isEphemeral);
    out.int(cversion);
    if (op === Op.createTTL) out.longNumber(request.ttlMs);
    if (draft.isTooLarge) return Code.BadArguments;

    nodes.addChildren(parent, 1);
    nodes.stat(parent).childCreated(draft, cversion);
    nodes.seal(parent, this.parentPath);
    nodes.create(node, acl);
    nodes.stat(node).created(draft, op, request.isEphemeral, request.ttlMs);
    nodes.setData(node, path, data);
    nodes.seal(node, path);
    if (request.isEphemeral) this.sessions.addEphemeral(draft.sessionId, draft.zxid, path.toString());
    return Code.Ok;
  }

  private checkMode(request: NodeRequest): number {
    if (!request.hasKnownMode) return Code.BadArguments;
    // ZooKeeper lets createTTL with another mode and a negative TTL through, and then every server fails to apply it.
    if (!request.hasTtlMode) return request.op === Op.createTTL ? Code.BadArguments : Code.Ok;
    if (!this.config.extendedTypesEnabled) return Code.Unimplemented;
    return request.ttlMs > 0 && request.ttlMs <= MAX_TTL_MS ? Code.Ok : Code.BadArguments;
  }

  /** Aims the path at a copy that ends in the number, as Java's %010d prints it. */
  private appendNumber(path: Span, number: number): void {
    const digits = number < 0 ? `-${String(-number).padStart(9, "0")}` : String(number).padStart(10, "0");
    const { numbered } = this;
    numbered.length = 0;
    const start = numbered.copy(path, path.start, path.end).reserve(digits.length);
    for (let index = 0; index < digits.length; index++) numbered.bytes[start + index] = digits.charCodeAt(index);
    path.point(numbered, 0, numbered.length);
  }

  private delete({ path, version, czxid }: NodeRequest): number {
    const { nodes } = this;
    if (!isDeletable(path)) return Code.BadArguments;
    const parent = this.parentOf(path);
    if (!nodes.exists(parent)) return Code.NoNode;
    if (!this.allows(parent, Permission.delete)) return Code.NoAuth;
    const node = nodes.look(path);
    if (!nodes.exists(node)) return Code.NoNode;
    const stat = nodes.stat(node);
    if (!isExpected(stat.version, version)) return Code.BadVersion;
    if (isAnother(stat, czxid)) return Code.BadVersion;
    if (nodes.childCount(node) > 0) return Code.NotEmpty;
    path.write(this.draft.out);
    this.remove(node, parent);
    return Code.Ok;
  }

  private reap(path: Span): number {
    const { nodes } = this;
    if (!isDeletable(path)) return Code.BadArguments;
    const node = nodes.look(path);
    if (!nodes.exists(node)) return Code.NoNode;
    if (nodes.childCount(node) > 0) return Code.NotEmpty;
    // The reaper saw the applied tree. A write in flight may have renewed the node, or put another in its place.
    if (!isReapable(nodes.stat(node), this.draft.timeMs, this.config)) return Code.BadVersion;
    path.write(this.draft.out);
    this.remove(node, this.parentOf(path));
    return Code.Ok;
  }

  deleteIfOwned(path: Span): boolean {
    const { nodes } = this;
    const node = nodes.look(path);
    if (
      !nodes.exists(node) ||
      nodes.stat(node).kind !== Kind.ephemeral ||
      nodes.stat(node).owner !== this.draft.sessionId
    )
      return false;
    this.remove(node, this.parentOf(path));
    return true;
  }

  private remove(node: PendingNode, parent: PendingNode): void {
    this.loseChild(parent);
    this.nodes.remove(node);
  }

  /** `parentOf` must have just given the parent. */
  private loseChild(parent: PendingNode): void {
    const { nodes } = this;
    nodes.addChildren(parent, -1);
    if (nodes.stat(parent).childDeleted(this.draft)) nodes.seal(parent, this.parentPath);
  }

  private setAcl(request: NodeRequest): number {
    const { nodes } = this;
    const { path } = request;
    if (!path.isValidPath()) return Code.BadArguments;
    const acl = this.resolve(request.acl);
    if (acl === undefined) return Code.InvalidACL;
    const node = nodes.look(path);
    if (!nodes.exists(node)) return Code.NoNode;
    if (!this.allows(node, Permission.admin)) return Code.NoAuth;
    if (!isExpected(nodes.stat(node).aversion, request.version)) return Code.BadVersion;
    const aversion = (nodes.stat(node).aversion + 1) | 0;
    acl.write(path.write(this.draft.out)).int(aversion);
    if (this.draft.isTooLarge) return Code.BadArguments;
    nodes.setAcl(node, acl);
    nodes.stat(node).aversion = aversion;
    nodes.seal(node, path);
    return Code.Ok;
  }

  private check({ path, version }: NodeRequest): number {
    const { nodes } = this;
    if (!path.isValidPath()) return Code.BadArguments;
    const node = nodes.look(path);
    if (!nodes.exists(node)) return Code.NoNode;
    if (!this.allows(node, Permission.read)) return Code.NoAuth;
    if (!isExpected(nodes.stat(node).version, version)) return Code.BadVersion;
    path.write(this.draft.out).int(nodes.stat(node).version + 1);
    return Code.Ok;
  }

  /** Also aims `parentPath`. */
  private parentOf(path: Span): PendingNode {
    return this.nodes.lookAtParent(this.parentPath.point(path, path.start, path.lastSlash()));
  }

  private allows(node: PendingNode, permission: number): boolean {
    return this.config.skipAcl || this.nodes.acl(node).allows(permission, this.draft.identities, this.config.security);
  }

  private resolve(encoded: Span): AccessList | undefined {
    if (encoded.equals(OPEN_ACL.encoded)) return OPEN_ACL;
    const entries = resolveAcl(decodeAcl(encoded), this.draft.identities, this.config);
    return entries && new AccessList(entries);
  }
}

function isExpected(version: number, expected: number): boolean {
  return expected === ANY_VERSION || expected === version;
}

function isAnother(stat: StoredStat, czxid: Zxid | undefined): boolean {
  return czxid !== undefined && czxid !== stat.czxid;
}

function isDeletable(path: Span): boolean {
  const mayBeSystem = path.length === 1 || path.startsWith(SYSTEM_ROOT);
  if (mayBeSystem && UNDELETABLE.some((system) => path.equals(system))) return false;
  return path.lastSlash() >= 0 && !path.hasNul();
}
