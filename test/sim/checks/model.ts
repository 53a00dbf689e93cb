/** ZooKeeper's data model, written plainly and sharing nothing with the tree or the preparer. States never change. */

import type { SessionId, Zxid } from "../../../src/base/zxid.ts";
import { Code, CreateMode, EventType, Op, Permission } from "../../../src/protocol/codes.ts";
import { Writer } from "../../../src/protocol/jute.ts";
import type { Acl, Stat } from "../../../src/protocol/records.ts";
import type { CreateRequest, Request } from "../../../src/protocol/requests.ts";
import { allows, type Caller, OPEN_ACL, resolveAcl } from "./access.ts";
import { GRANTS_PATH, isGranted, leadsToGrant } from "./grants.ts";
import { passesHardLimit, QUOTA_ROOT, quotaPaths, usageOf } from "./quotas.ts";

export interface Node extends Omit<Stat, "dataLength" | "numChildren"> {
  readonly data: Buffer;
  readonly acl: readonly Acl[];
  /** Sorted. */
  readonly children: readonly string[];
  readonly childrenEver: number;
  readonly isContainer: boolean;
  readonly ttlMs: number;
}

export interface State {
  readonly nodes: ReadonlyMap<string, Node>;
  readonly sessions: ReadonlySet<SessionId>;
}

export interface WatchEvent {
  readonly type: number;
  readonly path: string;
  /** Only a client that this lets read hears of it. */
  readonly acl: readonly Acl[];
}

/** What decides a write, besides the state. */
export interface Circumstances {
  readonly caller: Caller;
  /** False once the session has ended. */
  readonly mayWrite: boolean;
  /** Set if quotas are enforced. They are judged by what the leader has applied, not by the writes in flight. */
  readonly applied?: State;
}

export interface Stamp {
  readonly sessionId: SessionId;
  readonly zxid: Zxid;
  readonly timeMs: number;
}

/** The one path that clients get wrong. */
export const INVALID_PATH = "no-slash";

const NO_BYTES = Buffer.alloc(0);

const NEEDED_PERMISSIONS = {
  [Op.setData]: Permission.write,
  [Op.setACL]: Permission.admin,
  [Op.delete]: Permission.delete,
  [Op.check]: Permission.read,
};

export const BLANK: Node = {
  ...{ czxid: 0n, mzxid: 0n, pzxid: 0n, ctime: 0, mtime: 0, version: 0, cversion: 0, aversion: 0, ephemeralOwner: 0n },
  ...{ data: NO_BYTES, acl: OPEN_ACL, children: [], childrenEver: 0, isContainer: false, ttlMs: 0 },
};

/** Of what lies under /zookeeper, only the quotas are the same on every server. The rest is left out. */
export const EMPTY_STATE: State = {
  nodes: new Map([
    ["/", { ...BLANK, cversion: -1, children: ["zookeeper"] }],
    [QUOTA_ROOT, BLANK],
  ]),
  sessions: new Set(),
};

export function writeStat(out: Writer, node: Node): Writer {
  out.long(node.czxid).long(node.mzxid).longNumber(node.ctime).longNumber(node.mtime);
  out.int(node.version).int(node.cversion).int(node.aversion).long(node.ephemeralOwner);
  return out.int(node.data.length).int(node.children.length).long(node.pzxid);
}

export function parentOf(path: string): string {
  return path.slice(0, path.lastIndexOf("/")) || "/";
}

function nameOf(path: string): string {
  return path.slice(path.lastIndexOf("/") + 1);
}

/** One step from a state to the next. */
export class Step implements State {
  nodes: ReadonlyMap<string, Node>;
  sessions: ReadonlySet<SessionId>;
  /** Of the write, or of the part of a multi that failed. */
  failure: number = Code.Ok;
  /** A multi answers Ok even when it fails. */
  replyCode: number = Code.Ok;
  readonly reply = new Writer();
  readonly events: WatchEvent[] = [];

  constructor(
    private readonly before: State,
    private readonly stamp: Stamp,
  ) {
    this.nodes = before.nodes;
    this.sessions = before.sessions;
  }

  write(request: Request, circumstances: Circumstances): void {
    if (request.op !== Op.multi) {
      this.refuse(this.change(request, circumstances));
      return;
    }
    for (const [index, part] of request.parts.entries()) {
      const hasStat = part.op === Op.createContainer || part.op === Op.createTTL;
      this.writePartHeader(hasStat ? Op.create2 : part.op, Code.Ok);
      this.failure = this.change(part, circumstances);
      if (this.failure === Code.Ok) continue;
      this.undoMulti(index, request.parts.length);
      break;
    }
    this.reply.int(-1).boolean(true).int(-1);
  }

  refuse(code: number): void {
    this.failure = code;
    this.replyCode = code;
  }

  openSession(): void {
    this.sessions = new Set(this.sessions).add(this.stamp.sessionId);
  }

  /** The session is over, though its ephemerals may go only later. */
  endSession(): void {
    this.sessions = new Set([...this.sessions].filter((id) => id !== this.stamp.sessionId));
  }

  /** False unless the node is an ephemeral of this session, and the session is over. */
  deleteEphemeral(path: string): boolean {
    const { sessionId } = this.stamp;
    if (this.sessions.has(sessionId) || this.nodes.get(path)?.ephemeralOwner !== sessionId) return false;
    this.remove(path);
    return true;
  }

  closeSession(): void {
    const { sessionId } = this.stamp;
    this.endSession();
    for (const [path, node] of this.before.nodes) if (node.ephemeralOwner === sessionId) this.remove(path);
  }

  /** False unless the node is an emptied container or an expired TTL node. */
  reap(path: string): boolean {
    const node = this.nodes.get(path);
    if (!node || node.children.length > 0) return false;
    const hasExpired = node.ttlMs > 0 && this.stamp.timeMs - node.mtime > node.ttlMs;
    if (!hasExpired && !(node.isContainer && node.childrenEver > 0)) return false;
    this.remove(path);
    return true;
  }

  private change(request: Request, circumstances: Circumstances): number {
    const { caller, mayWrite, applied } = circumstances;
    if (!mayWrite) return Code.SessionExpired;
    if ("path" in request && request.path === GRANTS_PATH) return this.changeGrants(request);
    if ("flags" in request) return this.create(request, circumstances);
    if (!("version" in request)) throw new Error(`the model has no write with the opcode ${request.op}`);
    const { op, path, version } = request;
    if (!isGranted(this.nodes, caller, path, op === Op.check ? "r" : "rw")) return Code.NoAuth;
    if (path === INVALID_PATH) return Code.BadArguments;
    const acl = op === Op.setACL ? resolveAcl(request.acl, caller) : [];
    if (!acl) return Code.InvalidACL;
    const node = this.nodes.get(path);
    const guard = op === Op.delete ? this.nodes.get(parentOf(path)) : node;
    if (guard && !allows(guard.acl, NEEDED_PERMISSIONS[op], caller)) return Code.NoAuth;
    if (!node) return Code.NoNode;
    const data = op === Op.setData ? (request.data ?? NO_BYTES) : node.data;
    const growth = { count: 0, bytes: data.length - node.data.length };
    if (applied && passesHardLimit(applied.nodes, path, growth)) return Code.QuotaExceeded;
    if (version !== -1 && version !== (op === Op.setACL ? node.aversion : node.version)) return Code.BadVersion;
    if (op === Op.setData) {
      const { zxid: mzxid, timeMs: mtime } = this.stamp;
      writeStat(this.reply, this.put(path, { ...node, data, version: node.version + 1, mzxid, mtime }));
      this.events.push({ type: EventType.dataChanged, path, acl: node.acl });
      this.recount(path);
    } else if (op === Op.setACL) {
      writeStat(this.reply, this.put(path, { ...node, acl, aversion: node.aversion + 1 }));
    } else if (op === Op.delete) {
      if (node.children.length > 0) return Code.NotEmpty;
      this.remove(path);
    }
    return Code.Ok;
  }

  private create(request: CreateRequest, { caller, applied }: Circumstances): number {
    const { op, path: stem, flags, ttlMs } = request;
    const { sessionId, zxid, timeMs } = this.stamp;
    const data = request.data ?? NO_BYTES;
    const isEphemeral = flags === CreateMode.ephemeral || flags === CreateMode.ephemeralSequential;
    if (isEphemeral && !this.sessions.has(sessionId)) return Code.SessionExpired;
    const isSequential = flags === CreateMode.persistentSequential || flags === CreateMode.ephemeralSequential;
    const above = stem === INVALID_PATH ? "/" : parentOf(stem);
    const mayTry = isSequential ? isGranted(this.nodes, caller, above, "rw") : leadsToGrant(this.nodes, caller, stem);
    if (!mayTry) return Code.NoAuth;
    if (stem === INVALID_PATH) return Code.BadArguments;
    const acl = resolveAcl(request.acl, caller);
    if (!acl) return Code.InvalidACL;
    const parent = this.nodes.get(parentOf(stem));
    if (!parent) return Code.NoNode;
    if (!allows(parent.acl, Permission.create, caller)) return Code.NoAuth;
    const path = isSequential ? stem + String(parent.childrenEver).padStart(10, "0") : stem;
    if (this.nodes.has(path)) return Code.NodeExists;
    if (!isGranted(this.nodes, caller, path, "rw")) return Code.NoAuth;
    if (parent.ephemeralOwner !== 0n) return Code.NoChildrenForEphemerals;
    if (applied && passesHardLimit(applied.nodes, path, { count: 1, bytes: data.length })) return Code.QuotaExceeded;
    const node = this.put(path, {
      ...BLANK,
      ...{ czxid: zxid, mzxid: zxid, pzxid: zxid, ctime: timeMs, mtime: timeMs, data, acl },
      ephemeralOwner: isEphemeral ? sessionId : 0n,
      isContainer: op === Op.createContainer,
      ttlMs: Number(ttlMs ?? 0),
    });
    this.events.push({ type: EventType.created, path, acl });
    this.recount(path.startsWith(QUOTA_ROOT) ? path.slice(QUOTA_ROOT.length) : path);
    const children = [...parent.children, nameOf(path)].sort();
    this.changeChildren(parentOf(path), { ...parent, children, childrenEver: parent.childrenEver + 1 });
    this.reply.string(path);
    if (op !== Op.create) writeStat(this.reply, node);
    return Code.Ok;
  }

  /** Only an operator asks for it, and nobody watches the node. Its parent is not in the model. */
  private changeGrants(request: Request): number {
    const { zxid, timeMs } = this.stamp;
    const node = this.nodes.get(GRANTS_PATH);
    const changed = { mzxid: zxid, mtime: timeMs, data: (request as CreateRequest).data ?? NO_BYTES };
    if (request.op === Op.create) {
      if (node) return Code.NodeExists;
      this.put(GRANTS_PATH, { ...BLANK, ...changed, czxid: zxid, pzxid: zxid, ctime: timeMs, acl: request.acl });
      this.reply.string(GRANTS_PATH);
    } else if (!node) {
      return request.op === Op.delete ? Code.NoNode : Code.BadArguments;
    } else if (request.op === Op.delete) {
      this.ownNodes().delete(GRANTS_PATH);
    } else {
      writeStat(this.reply, this.put(GRANTS_PATH, { ...node, ...changed, version: node.version + 1 }));
    }
    return Code.Ok;
  }

  private remove(path: string): void {
    const parent = this.nodes.get(parentOf(path)) as Node;
    this.events.push({ type: EventType.deleted, path, acl: (this.nodes.get(path) as Node).acl });
    this.ownNodes().delete(path);
    this.recount(path);
    this.changeChildren(parentOf(path), {
      ...parent,
      children: parent.children.filter((name) => name !== nameOf(path)),
    });
  }

  private changeChildren(path: string, node: Node): void {
    this.put(path, { ...node, cversion: node.cversion + 1, pzxid: this.stamp.zxid });
    this.events.push({ type: EventType.childrenChanged, path, acl: node.acl });
  }

  /** Servers show what a quota covers in a node of its own, with no change of its Stat and no event. */
  private recount(path: string): void {
    const [, , statsPath] = quotaPaths(path);
    const stats = this.nodes.get(statsPath);
    if (!stats) return;
    const { count, bytes } = usageOf(this.nodes, path);
    this.put(statsPath, { ...stats, data: Buffer.from(`count=${count},bytes=${bytes}`) });
  }

  private undoMulti(failedIndex: number, partCount: number): void {
    this.nodes = this.before.nodes;
    this.events.length = 0;
    this.reply.length = 0;
    for (let index = 0; index < partCount; index++) {
      const skipped = index < failedIndex ? Code.Ok : Code.RuntimeInconsistency;
      const code = index === failedIndex ? this.failure : skipped;
      this.writePartHeader(Op.error, code).int(code);
    }
  }

  private writePartHeader(op: number, code: number): Writer {
    return this.reply.int(op).boolean(false).int(code);
  }

  private put(path: string, node: Node): Node {
    this.ownNodes().set(path, node);
    return node;
  }

  private ownNodes(): Map<string, Node> {
    if (this.nodes === this.before.nodes) this.nodes = new Map(this.nodes);
    return this.nodes as Map<string, Node>;
  }
}
